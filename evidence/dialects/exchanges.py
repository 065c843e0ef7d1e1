"""Pairs the commands on a socket with their replies."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from msgspec import Raw
from msgspec.structs import replace

from stillframe._core.evidence.base.jsonrpc import (
    Envelope,
    PendingRequests,
    parse_envelope,
    parse_object,
)
from stillframe._core.evidence.datamodel.entries import Side
from stillframe._core.evidence.dialects.errors import UnreadableTraffic
from stillframe._core.evidence.dialects.nested_sessions import WRAPPER_METHODS, unwrap
from stillframe._core.evidence.dialects.payloads import Json, error_text


@dataclass
class Exchange:
    """A command with its reply, or a notification."""

    command: Envelope
    path: str
    """The path at which the socket was opened."""
    first_entry: int
    last_entry: int
    time: float
    seconds: float | None = None
    reply: Envelope | None = None
    error: str | None = None

    @property
    def method(self) -> str:
        return self.command.method

    @cached_property
    def params(self) -> Json:
        return _parse_payload(self.command.params)

    @cached_property
    def result(self) -> Json:
        """Empty if the command failed or had no reply."""
        return _parse_payload(self.reply.result) if self.reply and not self.error else {}

    def add_reply(self, reply: Envelope, index: int, time: float) -> None:
        self.reply = reply
        self.last_entry = index
        self.seconds = time - self.time
        self.time = time
        if reply.error:
            self.error = error_text(reply.message or reply.error)

    def absorb(self, earlier: "Exchange") -> None:
        """Count an earlier exchange as part of this one, as a press is part of a click."""
        self.first_entry = earlier.first_entry
        self.error = earlier.error or self.error
        self.seconds = (self.seconds or 0) + (earlier.seconds or 0)


class _Wrapper(NamedTuple):
    """A command that carries another to a nested session."""

    inner_id: int | str | None
    inner_session: str


class ExchangeTracker:
    """Makes exchanges of the messages on one socket.

    `speaks` tells whether a command is of the socket's protocol, and `wants` whether its method
    is worth reading.
    """

    def __init__(
        self, path: str, speaks: Callable[[Envelope], bool], wants: Callable[[str], bool]
    ) -> None:
        self._path = path
        self._speaks = speaks
        self._wants = wants
        # An unwanted command is kept as None, so that its reply is still expected.
        self._pending: PendingRequests[Exchange | _Wrapper | None] = PendingRequests()

    def add(self, envelope: Envelope, sender: Side, index: int, time: float) -> Exchange | None:
        """Add a message, and return the wanted exchange that it completes, if any.

        Raises UnreadableTraffic for a message of another protocol, or a reply to nothing.
        """
        if not envelope.method:
            return self._add_reply(envelope, index, time) if sender == "service" else None
        if not self._speaks(envelope):
            raise UnreadableTraffic("a message of another protocol")
        if envelope.method in WRAPPER_METHODS:
            return self._add_wrapper(envelope, sender, index, time)
        is_wanted = self._wants(envelope.method)
        exchange = Exchange(envelope, self._path, index, index, time) if is_wanted else None
        if sender == "service" or envelope.id is None:
            return exchange
        self._pending.add(envelope.id, envelope.session, exchange)
        return None

    def _add_wrapper(
        self, wrapper: Envelope, sender: Side, index: int, time: float
    ) -> Exchange | None:
        try:
            inner = unwrap(wrapper).envelope
        except (ValueError, RecursionError):
            raise UnreadableTraffic("a wrapper without a session's message") from None
        if sender == "agent" and wrapper.id is not None:
            self._pending.add(wrapper.id, wrapper.session, _Wrapper(inner.id, inner.session))
        return self.add(inner, sender, index, time)

    def _add_reply(self, reply: Envelope, index: int, time: float) -> Exchange | None:
        try:
            exchange = self._pending.pop(reply.id, reply.session)
        except KeyError:
            raise UnreadableTraffic("a reply to no command") from None
        if isinstance(exchange, _Wrapper):
            return self._fail_wrapped(exchange, reply, index, time) if reply.error else None
        if exchange:
            exchange.add_reply(reply, index, time)
        return exchange

    def _fail_wrapped(
        self, wrapper: _Wrapper, refusal: Envelope, index: int, time: float
    ) -> Exchange | None:
        """The command in a wrapper that was refused gets no reply of its own."""
        reply = replace(refusal, id=wrapper.inner_id, session=wrapper.inner_session)
        return self._add_reply(reply, index, time)

    def fail_unanswered(self) -> list[Exchange]:
        """Give an error to each wanted command that has had no reply, and return them in order."""
        unanswered = [pending for pending in self._pending if isinstance(pending, Exchange)]
        unanswered.sort(key=lambda exchange: exchange.first_entry)
        for exchange in unanswered:
            exchange.error = "no reply was recorded"
        return unanswered


def parse_message(body: bytes) -> Envelope:
    """Raises UnreadableTraffic unless the body is a command, a reply or a notification."""
    try:
        return parse_envelope(body)
    except (ValueError, RecursionError):
        raise UnreadableTraffic("not a JSON-RPC message") from None


def _parse_payload(payload: Raw) -> Json:
    try:
        return parse_object(bytes(payload))
    except ValueError:
        raise UnreadableTraffic("the params or the result are not an object") from None
