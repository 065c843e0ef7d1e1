"""The relay: joins one connection of the agent's to its upstream, and logs what passes.

Each entry is logged before it is passed on. docs/relay.md is the theory of operation.
"""

from collections import deque
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.entries import PIPE, End, Message, Reply, Request, Traffic
from stillframe._core.evidence.datamodel.events import Note, to_entry
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.log import EntryLog
from stillframe._core.recorder.taps import rewrite
from stillframe._core.recorder.taps.upstream import Connector
from stillframe._core.recorder.taps.wire.codec import Codec
from stillframe._core.recorder.taps.wire.peer import REFUSED_PREFIX, Peer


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
        """A DevTools discovery reply, which is rewritten once it is whole."""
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

    def _start_next_call(self) -> None:
        if self._pipelined and not self._open_request:
            self._open_request = self._pipelined.popleft()
            self._call_number = self._log.new_call_number()
            self._forward_upstream(self._open_request)

    def _forward_upstream(self, entry: Traffic) -> None:
        if self._log_or_abort([entry]):
            self._upstream.send([entry])

    def _receive_agent_end(self, end: End) -> None:
        if not self._open_request:
            if end.error.startswith(REFUSED_PREFIX):  # There is no call to put the error on.
                note = Note(by="stillframe", tap=self._tap.name, text=end.error)
                self._log.add([to_entry(note)])
        elif self._open_request.method == PIPE:
            # Answers may still be on their way, so the call ends when the program's side does.
            self._agent_closed_pipe = True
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
        if not self._log_or_abort(entries):
            return

        first = entries[0]
        must_buffer = bool(self._buffered_reply)
        if isinstance(first, Reply):
            entries = [rewrite.point_location_at_tap(first, self._tap), *entries[1:]]
            must_buffer = must_buffer or rewrite.is_devtools_discovery(request, first)
        if must_buffer:
            self._buffered_reply += entries
            if not is_last:
                return
            entries = rewrite.point_websockets_at_tap(self._buffered_reply, self._tap)
            self._buffered_reply = []
        self.agent.send(entries)
        self._start_next_call()

    def _cut_at_end(self, entries: Sequence[Traffic]) -> Sequence[Traffic]:
        """The entries up to the first End: a close frame and a lost connection can both come."""
        for position, entry in enumerate(entries):
            if isinstance(entry, End):
                return [*entries[:position], End(by="agent") if self._agent_closed_pipe else entry]
        return entries

    def _log_or_abort(self, entries: Sequence[Traffic]) -> bool:
        """Log entries of the open call. If that fails, drop the agent's connection."""
        is_logged = self._log.add(entries, call=self._call_number)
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
