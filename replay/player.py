"""Serving a tape through taps: the timers and lines around the matcher."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from math import inf
from time import monotonic
from typing import Any

from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.datamodel.entries import PIPE, End, Entry, Message, Request, Traffic
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.wire.peer import Deliver
from stillframe._core.replay import answers, questions
from stillframe._core.replay.index import NONE
from stillframe._core.replay.tape import Miss, Playing, Tape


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
        awaited, link = self.tape.awaited, self.tape.index.link
        self.last_traffic = monotonic()
        self.on_progress(inf if awaited is None else link(awaited).time, self._served)

    def note_served(self, index: int) -> None:
        self._served = max(self._served, self.tape.index.link(index).time)

    def patience(self, *, ran_out: bool = False) -> float:
        if ran_out:
            self._patience = max(self._patience / 2, 0.002)
        return self._patience


class Line:
    def __init__(self, player: Player, tap: Tap, deliver: Deliver) -> None:
        self._player, self._tap, self._deliver = player, tap, deliver
        self._call: Playing | None = None
        self._reply: deque[tuple[int, Traffic]] = deque()
        """What is left to serve of an HTTP reply, each entry with its index."""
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
        self._reply.clear()
        self._player.waiting.pop(self, None)
        self._player.lines.discard(self)
        self._set_timer()

    def release(self) -> None:
        self._serve_reply(self._player.tape.awaited)
        if self._call and not self._reply and not self._paused:
            self._serve(self._player.tape.due(self._call))
        if not self._reply and (not self._call or self._call.cursor == NONE):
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
        self._call = call
        player.waiting[self] = None
        player.lines.add(self)
        # If the agent gave up on this call when it was recorded, there is nothing to serve.
        if indexes := [index for index, _ in self._at_once(call)]:
            entries = list(map(tape.index.entry, indexes))
            fitted = answers.fitted_reply(entries, request, question.id, tape.bindings)
            places = indexes if len(fitted) == len(indexes) else indexes[-1:] * len(fitted)
            self._reply += zip(places, fitted, strict=True)

    def _serve_reply(self, awaited: int | None) -> None:
        entries = []
        while self._reply and (awaited is None or self._reply[0][0] < awaited):
            index, entry = self._reply.popleft()
            self._player.note_served(index)
            entries.append(entry)
        if entries and isinstance(entries[-1], End):
            self.close()
        if entries:
            self._deliver(entries)

    def _at_once(self, call: Playing) -> Iterable[tuple[int, Any]]:
        tape = self._player.tape
        for due in tape.due(call):
            yield due
            if call.cursor != NONE and tape.index.link(call.cursor).partner != NONE:
                return

    def _say(self, call: Playing, message: Message) -> None:
        question = questions.of_message(message.body)
        if miss := self._player.tape.say(call, question):
            self._player.misses.append(miss)
            self._deliver([answers.socket_refusal(question)])

    def _end(self) -> None:
        if self._call and self._is_pipe:  # A program answers what it has read, and then ends.
            self._serve_reply(None)
            self._serve(self._player.tape.overdue(self._call))
            self._deliver([End()])
        self.close()

    def _serve(self, due: Iterable[tuple[int, Any]]) -> None:
        tape = self._player.tape
        for index, new_id in due:
            self._player.note_served(index)
            self._deliver([answers.fitted_entry(tape.index.entry(index), new_id, tape.bindings)])
            if self._paused:
                return

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        if self._call and (self._reply or (self._call.owed and not self._paused)):
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(self._player.patience(), self._give_up_order, self._call)

    def _give_up_order(self, call: Playing) -> None:
        self._player.patience(ran_out=True)
        self._serve_reply(None)
        self._serve(self._player.tape.overdue(call))
        self.release()
