"""The relay: joins one connection of the agent's to its upstream, and logs what passes.

Each entry is logged before it is passed on. docs/relay.md is the theory of operation.
"""

from collections import deque
from collections.abc import Callable, Sequence
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.datamodel.entries import (
    PIPE,
    Chunk,
    End,
    Message,
    Reply,
    Request,
    Traffic,
)
from stillframe._core.evidence.datamodel.events import Note, to_entry
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.log import UNRECORDED_PREFIX, EntryLog
from stillframe._core.recorder.taps import rewrite
from stillframe._core.recorder.taps.config import host_and_port
from stillframe._core.recorder.taps.cookies import CookieScopes
from stillframe._core.recorder.taps.upstream import Connector
from stillframe._core.recorder.taps.wire.codec import Codec, DuplexCodec
from stillframe._core.recorder.taps.wire.http import STREAMED_UPLOAD
from stillframe._core.recorder.taps.wire.peer import REFUSED_PREFIX, Peer
from stillframe._core.recorder.taps.wire.signals import Backpressure, Signal

# The relays of one session have only its log in common.
_cookie_scopes: WeakKeyDictionary[EntryLog, CookieScopes] = WeakKeyDictionary()


class Relay:
    """Carries one call at a time. Pipelined requests wait for the open call to end."""

    def __init__(
        self,
        tap: Tap,
        codec: Codec,
        connect: Connector,
        log: EntryLog,
        on_closed: Callable[["Relay"], None],
    ) -> None:
        self._tap = tap
        self._log = log
        self._on_closed = on_closed
        self._call_number = 0
        self._open_request: Request | None = None
        self._pipelined: deque[Request] = deque()
        self._buffered_reply: list[Traffic] = []
        """A reply that may name WebSockets, which is rewritten once it is whole."""
        self._cookies = _cookie_scopes.setdefault(log, CookieScopes())
        self._max_body = BODY.value
        self._reply_size = 0
        self._is_recorded = True
        """False once the rest of the open call passes without being logged."""
        self._agent_closed_pipe = False
        self._upstream = connect(tap, self._receive_from_service)
        self.agent = Peer(
            codec,
            self.receive_from_agent,
            on_backpressure=self._upstream.set_paused,
            on_lost=self._close,
        )

    def receive_from_agent(self, entries: Sequence[Traffic]) -> None:
        for entry in entries:
            if isinstance(entry, Request):
                self._pipelined.append(replace(entry, tap=self._tap.name))
                self._start_next_call()
            elif isinstance(entry, End):
                self._receive_agent_end(entry)
            elif isinstance(entry, Message) and self._open_request:
                self._forward_upstream(entry)
            elif isinstance(entry, Signal) and self._open_request:
                self._upstream.send([entry])

    def _start_next_call(self) -> None:
        if not self._pipelined or self._open_request:
            return
        request = self._open_request = self._pipelined.popleft()
        self._call_number = self._log.new_call_number()
        self._reply_size = 0
        self._is_recorded = True
        logged = request
        if STREAMED_UPLOAD in request.headers:
            # No request of a replay can match this body, so none passes without being compared.
            reason = self._note_unrecorded(BODY.refusal("A request's body"))
            logged = replace(request, body=reason.encode())
        if self._log_or_abort([logged]):
            self._upstream.send([self._prepare_for_service(request)])

    def _prepare_for_service(self, request: Request) -> Request:
        has_host = any(name.lower() == "host" for name, _ in request.headers)
        if self._tap.url and not has_host:  # HTTP/1.0 needs none.
            host = "Host", host_and_port(self._tap.url)
            request = replace(request, headers=(host, *request.headers))
        return self._cookies.filter_request(request, self._tap)

    def _forward_upstream(self, entry: Traffic) -> None:
        if self._log_or_abort([entry]):
            self._upstream.send([entry])

    def _receive_agent_end(self, end: End) -> None:
        if not self._open_request:
            if end.error.startswith(REFUSED_PREFIX):  # There is no call to put the error on.
                self._note(end.error)
        elif self._open_request.method == PIPE or (
            isinstance(self.agent.codec, DuplexCodec) and not end.error
        ):
            # Answers may still be on their way, so the call ends when the service's side does.
            self._agent_closed_pipe = self._open_request.method == PIPE
            self._upstream.send([end])
        else:
            self._open_request = None
            self._forward_upstream(end)

    def _receive_from_service(self, entries: Sequence[Traffic]) -> None:
        request = self._open_request
        if not request:
            return
        entries = self._cut_at_end(entries)
        is_last = isinstance(entries[-1], End)
        if is_last:
            self._open_request = None
            if STREAMED_UPLOAD in request.headers:
                self.agent.set_paused(False)
        if not self._log_from_service(request, entries):
            return

        for_agent: list[Traffic] = []
        for entry in entries:
            if isinstance(entry, Backpressure):
                self.agent.set_paused(entry.paused and not is_last)
            elif isinstance(entry, Reply):
                reply = rewrite.point_location_at_tap(entry, self._tap)
                reply = self._cookies.adapt_reply(reply, self._tap)
                must_wait = reply.status == 200 and rewrite.may_name_sockets(
                    request, reply, self._tap
                )
                (self._buffered_reply if must_wait else for_agent).append(reply)
            else:
                (self._buffered_reply or for_agent).append(entry)
        if self._buffered_reply and (is_last or not self._is_recorded):
            whole, self._buffered_reply = self._buffered_reply, []
            for_agent += rewrite.point_websockets_at_tap(whole, self._tap) if is_last else whole
        self.agent.send(for_agent)
        self._start_next_call()

    def _log_from_service(self, request: Request, entries: Sequence[Traffic]) -> bool:
        """Log the service's entries, up to the first that cannot be recorded."""
        recordable: list[Traffic] = []
        obstacle = None
        for entry in entries if self._is_recorded else ():
            if isinstance(entry, Signal):
                continue
            if isinstance(entry, Chunk):
                self._reply_size += len(entry.body)
                if self._reply_size > self._max_body:
                    obstacle = str(BODY.refusal("A reply's body"))
                    break
            recordable.append(entry)
            if request.method == "CONNECT" and isinstance(entry, Reply) and entry.status == 200:
                obstacle = f"The tunnel to {request.target} cannot be read."
                break
        if obstacle:  # In a replay the call breaks off here.
            recordable.append(End(error=self._note_unrecorded(obstacle), reset=True))
        is_logged = not recordable or self._log_or_abort(recordable)
        if obstacle:
            self._is_recorded = False
        return is_logged

    def _note_unrecorded(self, reason: object) -> str:
        text = f"{UNRECORDED_PREFIX}{reason}"
        self._note(text)
        return text

    def _note(self, text: str) -> None:
        self._log.add([to_entry(Note(by="stillframe", tap=self._tap.name, text=text))])

    def _cut_at_end(self, entries: Sequence[Traffic]) -> Sequence[Traffic]:
        """The entries up to the first End: a close frame and a lost connection can both come."""
        for position, entry in enumerate(entries):
            if isinstance(entry, End):
                return [*entries[:position], End(by="agent") if self._agent_closed_pipe else entry]
        return entries

    def _log_or_abort(self, entries: Sequence[Traffic]) -> bool:
        """Log entries of the open call. If that fails, drop the agent's connection."""
        is_logged = not self._is_recorded or self._log.add(entries, call=self._call_number)
        if not is_logged:
            self.agent.abort()
        return is_logged

    def _close(self) -> None:
        """The agent's connection is gone. End the call, if one is still open."""
        self._on_closed(self)
        if self._open_request:
            self._log_or_abort([End(by="agent")])
        self._open_request = None
        self._upstream.close()
