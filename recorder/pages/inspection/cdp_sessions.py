"""Lets the CDP probe treat every session on the agent's socket as flat, even a nested one."""

import asyncio
from functools import partial
from typing import NamedTuple

from stillframe._core.evidence.base.bounded_dict import BoundedDict
from stillframe._core.evidence.base.jsonrpc import Envelope, parse_envelope, parse_object
from stillframe._core.evidence.base.jsontext import dumps
from stillframe._core.evidence.datamodel.entries import Message, Traffic
from stillframe._core.evidence.dialects.nested_sessions import SEND_METHOD, WRAPPER_METHODS, unwrap
from stillframe._core.recorder.pages.devtools import DevToolsClient, Json
from stillframe._core.recorder.pages.inspection.shared_socket import read_envelope
from stillframe._core.recorder.taps.upstream import Upstream

MAX_SESSIONS = 4096


class _Route(NamedTuple):
    """The wrapper in which a session's messages travel."""

    parent_session: str
    nested_session: str
    """The session itself, or the nested one of which it is a flat child."""


class SessionRouter:
    """Learns from the traffic which sessions are nested, and wraps `client`'s commands for them."""

    def __init__(self, upstream: Upstream) -> None:
        self.client = DevToolsClient(self._send)
        self._upstream = upstream
        self._routes: BoundedDict[str, _Route] = BoundedDict(MAX_SESSIONS)

    def unwrap(self, entry: Traffic) -> tuple[Traffic, Envelope]:
        """The innermost message of an entry, and its envelope. Raises ValueError."""
        envelope = read_envelope(entry)
        while isinstance(entry, Message) and envelope.method in WRAPPER_METHODS:
            nested = unwrap(envelope)
            self._routes[nested.envelope.session] = _Route(envelope.session, nested.session)
            entry, envelope = Message(by=entry.by, body=nested.body), nested.envelope
        return entry, envelope

    def is_nested(self, session: str) -> bool:
        return self._routes.get(session) is not None

    def add_flat_child(self, parent_session: str, session: str) -> None:
        if route := self._routes.get(parent_session):
            self._routes[session] = route

    def _send(self, body: bytes) -> None:
        session = parse_envelope(body).session
        route = self._routes.get(session)
        if not route:
            self._upstream.send([Message(by="agent", body=body)])
            return
        command = parse_object(body)
        if session == route.nested_session:
            del command["sessionId"]
        sent = self.client.call(
            SEND_METHOD,
            route.parent_session,
            sessionId=route.nested_session,
            message=dumps(command),
        )
        sent.add_done_callback(partial(self._fail_if_refused, command["id"]))

    def _fail_if_refused(self, command_id: int, sent: asyncio.Future[Json]) -> None:
        if not sent.cancelled() and (error := sent.exception()):
            self.client.receive({"id": command_id, "error": {"message": str(error)}})
