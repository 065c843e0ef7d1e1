"""Serving a tape through taps: the timers and lines around the matcher."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from math import inf
from time import monotonic
from typing import Any

from evidence.entries import PIPE, SWITCHING_PROTOCOLS, End, Entry, Message, Reply, Request, Traffic
from evidence.errors import StillframeError
from evidence.run import Tap
from recorder.wire.peer import Deliver
from replay import answers, questions
from replay.index import NONE
from replay.tape import Miss, Playing, Tape


class Player:
    """Stands in for every service. No request goes further than this."""

    tape: Tape

    def __init__(self, scrub: Callable[[Entry], Entry]) -> None:
        self.misses: list[Miss] = []
        self.failure: StillframeError | None = None
        self.last_traffic = monotonic()
        self.on_progress: Callable[[float, float], None] = lambda awaited, served: None
        """Told the recorded times of the first request not yet seen, and of the last answer."""
        self.scrub = scrub
        self.waiting: dict[Line, None] = {}
        """The lines on which the service has more to say."""
        self.lines: set[Line] = set()
        """Those on which the agent may be waiting for something."""
        self._served = -inf
        # How long an answer waits for the requests that were recorded before it. The order of a
        # recording is worth keeping, but an agent that asks in another order must not crawl.
        self._patience = 0.5

    def serves(self, name: str) -> bool:
        return True

    def connect(self, tap: Tap, deliver: Deliver) -> "Line":
        return Line(self, tap, deliver)

    def advance(self) -> None:
        """A request has come, which may release messages on any line."""
        for line in list(self.waiting):
            line.release()
        awaited, times = self.tape.awaited, self.tape.index.times
        self.last_traffic = monotonic()
        self.on_progress(inf if awaited is None else times[awaited], self._served)

    def read(self, index: int) -> Traffic:
        self._served = max(self._served, self.tape.index.times[index])
        return self.tape.index.entry(index)

    def patience(self, *, ran_out: bool = False) -> float:
        if ran_out:
            self._patience = max(self._patience / 2, 0.002)
        return self._patience


class Line:
    def __init__(self, player: Player, tap: Tap, deliver: Deliver) -> None:
        self._player, self._tap, self._deliver = player, tap, deliver
        self._call: Playing | None = None
        self._is_pipe = self._paused = False
        self._timer: asyncio.TimerHandle | None = None

    def send(self, entries: Sequence[Traffic]) -> None:
        try:
            for entry in map(self._player.scrub, entries):
                if isinstance(entry, Request):
                    self._begin(entry)
                elif isinstance(entry, Message) and self._call:
                    self._say(self._call, entry)
                elif isinstance(entry, End):
                    self._end()
            self._player.advance()
        except StillframeError as error:
            self._player.failure = error
            self._deliver([End(error=str(error))])

    def pause(self, paused: bool) -> None:
        self._paused = paused
        if not paused:
            asyncio.get_running_loop().call_soon(self._player.advance)

    def close(self) -> None:
        self._call = None
        self._player.waiting.pop(self, None)
        self._player.lines.discard(self)
        self._set_timer()

    def release(self) -> None:
        if call := self._call:
            if not self._paused:
                self._serve(self._player.tape.due(call))
            if call.cursor == NONE:
                self._player.waiting.pop(self, None)
            self._set_timer()

    def _begin(self, request: Request) -> None:
        player, tape = self._player, self._player.tape
        question = questions.of_request(request, self._tap)
        call, self._is_pipe = tape.begin(request.tap, question), request.method == PIPE
        if isinstance(call, Miss):
            player.misses.append(call)
            self._deliver([End()] if self._is_pipe else answers.http_refusal())
            return
        entries = [player.read(index) for index, _ in self._at_once(call)]
        is_socket = (
            entries and isinstance(entries[0], Reply) and entries[0].status == SWITCHING_PROTOCOLS
        )
        if is_socket or call.cursor != NONE:
            self._call = call
            player.waiting[self] = None
        if not (entries and isinstance(entries[-1], End)):
            player.lines.add(self)
        if entries:  # If the agent gave up on this call when it was recorded, it must again.
            self._deliver(answers.fitted_reply(entries, request, question.id, tape.bindings))

    def _at_once(self, call: Playing) -> Iterable[tuple[int, Any]]:
        tape = self._player.tape
        for due in tape.due(call):
            yield due
            if call.cursor != NONE and tape.index.partner[call.cursor] != NONE:
                return

    def _say(self, call: Playing, message: Message) -> None:
        question = questions.of_message(message.body)
        if miss := self._player.tape.say(call, question):
            self._player.misses.append(miss)
            self._deliver([answers.socket_refusal(question)])

    def _end(self) -> None:
        if self._call and self._is_pipe:  # A program answers what it has read, and then ends.
            self._serve(self._player.tape.overdue(self._call))
            self._deliver([End()])
        self.close()

    def _serve(self, due: Iterable[tuple[int, Any]]) -> None:
        bindings = self._player.tape.bindings
        for index, new_id in due:
            self._deliver([answers.fitted_entry(self._player.read(index), new_id, bindings)])
            if self._paused:
                return

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        if self._call and self._call.owed and not self._paused:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(self._player.patience(), self._give_up_order, self._call)

    def _give_up_order(self, call: Playing) -> None:
        self._player.patience(ran_out=True)
        self._serve(self._player.tape.overdue(call))
