"""One connection of the agent's to a tap. Each entry is logged before it is passed on."""

from collections import deque
from collections.abc import Sequence

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.entries import PIPE, End, Message, Reply, Request, Traffic
from stillframe._core.evidence.datamodel.events import Note, to_entry
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder import addresses
from stillframe._core.recorder.lines import Connect
from stillframe._core.recorder.log import Log
from stillframe._core.recorder.wire.codec import Codec
from stillframe._core.recorder.wire.peer import REFUSED, Peer


class Relay:
    def __init__(self, tap: Tap, codec: Codec, connect: Connect, log: Log) -> None:
        self.agent = Peer(codec, self.from_agent)
        self._line = connect(tap, self._from_service)
        self.agent.on_pressure = self._line.pause
        self._tap, self._log = tap, log
        self._call = 0
        self._request: Request | None = None
        self._pipelined: deque[Request] = deque()
        self._held: list[Traffic] = []
        self._agent_is_done = False

    def from_agent(self, entries: Sequence[Traffic]) -> None:
        for entry in entries:
            if isinstance(entry, Request):
                self._pipelined.append(replace(entry, tap=self._tap.name))
                self._begin_next()
            elif isinstance(entry, End):
                self._hang_up(entry)
            elif isinstance(entry, Message) and self._request and self._keep([entry]):
                self._line.send([entry])

    def drop(self) -> None:
        """The connection is gone. Ends a call that is still open."""
        if self._request:
            self._keep([End(by="agent")])
        self._request = None
        self._line.close()

    def _begin_next(self) -> None:
        if self._pipelined and not self._request:
            self._request, self._call = self._pipelined.popleft(), next(self._log.calls)
            if self._keep([self._request]):
                self._line.send([self._request])

    def _hang_up(self, end: End) -> None:
        request = self._request
        if request and request.method == PIPE:  # Its answers may still be on their way.
            self._agent_is_done = True
        else:
            self._request = None
        if request:
            if request.method == PIPE or self._keep([end]):
                self._line.send([end])
        elif end.error.startswith(REFUSED):
            self._log.add([to_entry(Note(by="stillframe", tap=self._tap.name, text=end.error))])

    def _from_service(self, entries: Sequence[Traffic]) -> None:
        if not (request := self._request):
            return
        # A socket's close and the loss of its connection can both arrive.
        end = next((i for i, entry in enumerate(entries) if isinstance(entry, End)), None)
        if end is not None:
            entries = [*entries[:end], End(by="agent") if self._agent_is_done else entries[end]]
            self._request = None
        if not self._keep(entries):
            return
        if isinstance(first := entries[0], Reply):
            entries = [addresses.with_own_location(first, self._tap), *entries[1:]]
        if self._held or (isinstance(first, Reply) and addresses.lists_sockets(request, first)):
            self._held += entries
            if end is None:
                return
            entries, self._held = addresses.with_own_sockets(self._held, self._tap), []
        self.agent.send(entries)
        self._begin_next()

    def _keep(self, entries: Sequence[Traffic]) -> bool:
        kept = self._log.add(entries, call=self._call)
        if not kept:
            self.agent.abort()
        return kept
