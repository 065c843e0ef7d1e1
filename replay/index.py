"""An index of a run's traffic: a few numbers for each entry, which is read again when needed."""

from array import array
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from sys import intern
from typing import Any

import msgspec

from evidence.entries import (
    PAGES,
    SWITCHING_PROTOCOLS,
    Damaged,
    End,
    Facts,
    Message,
    Reply,
    Request,
    Traffic,
    header,
)
from evidence.errors import Damage
from evidence.run import Run
from recorder.hooks import Clock
from replay import questions
from replay.questions import NO_ID, Question

# A scope is a tap's name for an HTTP request, and for a message the index of its socket's request.
Scope = str | int
NONE, PUSHED = -1, -2


class Queues:
    """Indexes by scope and text, in recorded order. Nearly every text has just one."""

    def __init__(self) -> None:
        self._queues: dict[bytes, int | deque[int]] = {}

    def add(self, scope: Scope, text: bytes, index: int) -> None:
        known = self._queues.setdefault(key := _key(scope, text), index)
        if isinstance(known, deque):
            known.append(index)
        elif known != index:
            self._queues[key] = deque((known, index))

    def waiting(self, scope: Scope, text: bytes, seen: bytearray) -> Iterator[int] | None:
        """Those not yet seen, or None if there never were any."""
        found = self._queues.get(_key(scope, text))
        if found is None:
            return None
        queue = deque((found,)) if isinstance(found, int) else found
        while queue and seen[queue[0]]:
            queue.popleft()
        return (index for index in queue if not seen[index])


def _key(scope: Scope, text: bytes) -> bytes:
    return sha256(f"{scope!r}\n".encode() + text).digest()[:16]


@dataclass
class _OpenCall:
    index: int
    last: int
    is_get: bool
    pushes: bool = False
    asked: dict[str, list[tuple[Any, int]]] = field(default_factory=dict)

    def answered_by(self, message: Message) -> int | None:
        its_id, session = questions.answered_id(message) if self.asked else (NO_ID, None)
        if not (waiting := self.asked.pop(repr(its_id), None)):
            return None
        # An error about an unknown session names none.
        request = next((pair for pair in waiting if pair[0] == session), waiting[0])
        waiting.remove(request)
        if waiting:
            self.asked[repr(its_id)] = waiting
        return request[1]


class Index:
    def __init__(self, run: Run, plays: Callable[[int, Request], bool] = lambda *_: True) -> None:
        """`plays` is given each request and its index, and can leave its call out."""
        self.run = run
        self.requests = array("i")
        """The index of each request and of each message of the agent's. `scopes` is in step."""
        self.scopes: list[Scope] = []
        self.by_text = Queues()
        self.times = array("d")
        self.following = array("i")
        """For each entry, the service's next one in the same call."""
        self.partner = array("i")
        """For a request on a socket its answer, and the reverse. PUSHED for what came unasked."""
        self.clock = Clock()
        self.drawn: dict[str, str] = {}
        """With `clock`, what the agent's Python noted: see recorder/hooks.py."""
        self._taps = {tap.name: tap for tap in run.header.taps}
        calls: dict[int, _OpenCall] = {}
        for index, entry in enumerate(run.entries()):
            self.times.append(entry.time)
            self.following.append(NONE)
            self.partner.append(NONE)
            if isinstance(entry, Damaged):
                label = run.header.label
                raise Damage(f"{label} cannot be replayed: {entry.error}. See `stillframe verify`.")
            if isinstance(entry, Request) and (entry.tap == PAGES or not plays(index, entry)):
                continue
            if isinstance(entry, Facts):
                self._note(entry)
            elif isinstance(entry, Request):
                calls[entry.call] = _OpenCall(index, index, entry.method == "GET")
                self._expect(index, intern(entry.tap), self._question(entry))
            elif isinstance(entry, Traffic) and (call := calls.get(entry.call)):
                self._add(index, entry, call)
                if isinstance(entry, End):
                    del calls[entry.call]

    def _note(self, facts: Facts) -> None:
        # In a bundle these can have holes. Without them a replay only takes longer.
        with suppress(ValueError):
            if facts.topic == "clock":
                self.clock = msgspec.json.decode(facts.body, type=Clock)
            elif facts.topic == "drawn":
                self.drawn = msgspec.json.decode(facts.body, type=dict[str, str])

    def _add(self, index: int, entry: Traffic, call: _OpenCall) -> None:
        if isinstance(entry, Message) and entry.by == "agent":
            question = self._question(entry)
            self._expect(index, call.index, question)
            if question.id is not NO_ID:
                call.asked.setdefault(repr(question.id), []).append((question.session, index))
        elif not (isinstance(entry, End) and entry.by == "agent"):
            self.following[call.last], call.last = index, index
            if isinstance(entry, Reply):
                is_stream = call.is_get and "event-stream" in header(entry.headers, "content-type")
                call.pushes = entry.status == SWITCHING_PROTOCOLS or is_stream
            elif isinstance(entry, Message) and (request := call.answered_by(entry)) is not None:
                self.partner[index], self.partner[request] = request, index
            elif call.pushes:
                self.partner[index] = PUSHED

    def _expect(self, index: int, scope: Scope, question: Question) -> None:
        self.requests.append(index)
        self.scopes.append(scope)
        self.by_text.add(scope, question.text, index)

    def _question(self, entry: Traffic) -> Question:
        if isinstance(entry, Request):
            return questions.of_request(entry, self._taps.get(entry.tap))
        return questions.of_message(entry.body)

    def question(self, index: int) -> Question:
        return self._question(self.entry(index))

    def entry(self, index: int) -> Traffic:
        entry = self.run.entry(index)
        if not isinstance(entry, Traffic):
            raise Damage(f"{self.run.header.label} changed while it was being replayed.")
        return entry

    def rest_of_call(self, index: int) -> Iterator[Traffic]:
        while (index := self.following[index]) != NONE:
            yield self.entry(index)
