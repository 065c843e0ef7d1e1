"""An index of a run's traffic: a few numbers for each entry, in a scratch database."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from stillframe._core.evidence.base.errors import Damage
from stillframe._core.evidence.base.scratch import ScratchDatabase
from stillframe._core.evidence.datamodel.entries import (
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
from stillframe._core.evidence.run import Run
from stillframe._core.recorder.hooks import Clock
from stillframe._core.replay import questions
from stillframe._core.replay.questions import NO_ID, Question
from stillframe._core.replay.queues import Queues

Scope = int
"""For an HTTP request its tap's, and for a message the index of its socket's request."""
NONE, PUSHED = -1, -2
_TABLES = f"""
    CREATE TABLE links (
        entry INTEGER PRIMARY KEY,
        time REAL NOT NULL ON CONFLICT REPLACE DEFAULT 0, -- SQLite takes NaN for NULL.
        following INT DEFAULT {NONE},
        partner INT DEFAULT {NONE}
    );
    CREATE TABLE requests (entry INTEGER PRIMARY KEY, scope INT);
"""
_NEXT_REQUEST = """
    SELECT entry, scope FROM requests WHERE entry >= ? AND scope = coalesce(?, scope)
    ORDER BY entry LIMIT 1
"""


class Link(NamedTuple):
    """An entry's place in the traffic."""

    time: float
    following: int
    """The service's next entry in the same call."""
    partner: int
    """For a request on a socket its answer, and the reverse. PUSHED for what came unasked."""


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
        self.entry_count = self.request_count = 0
        """A message of the agent's counts as a request."""
        self.seconds = self.longest_pause = 0.0
        self.by_text = Queues()
        self.link = lru_cache(256)(self._link)
        self.clock = Clock()
        self.drawn: dict[str, str] = {}
        """With `clock`, what the agent's Python noted: see recorder/hooks.py."""
        self._taps = {tap.name: tap for tap in run.header.taps}
        self._scopes: dict[str, Scope] = {}
        self._db = ScratchDatabase(_TABLES)
        self._read(plays)

    def scope_of(self, tap: str) -> Scope:
        return self._scopes.setdefault(tap, ~len(self._scopes))

    def requests(self, first: int, scope: Scope | None = None) -> Iterator[tuple[int, Scope]]:
        """The index and scope of each request from this index on, or of those in one scope."""
        while row := self._db.run(_NEXT_REQUEST, first, scope):
            yield row
            first = row[0] + 1

    def question(self, index: int) -> Question:
        return self._question(self.entry(index))

    def entry(self, index: int) -> Traffic:
        entry = self.run.entry(index)
        if not isinstance(entry, Traffic):
            raise Damage(f"{self.run.header.label} changed while it was being replayed.")
        return entry

    def rest_of_call(self, index: int) -> Iterator[Traffic]:
        while (index := self.link(index).following) != NONE:
            yield self.entry(index)

    def _link(self, index: int) -> Link:
        query = "SELECT time, following, partner FROM links WHERE entry = ?"
        return Link(*self._db.run(query, index))

    def _read(self, plays: Callable[[int, Request], bool]) -> None:
        calls: dict[int, _OpenCall] = {}
        before = 0.0
        for index, entry in enumerate(self.run.entries()):
            self._db.run("INSERT INTO links (entry, time) VALUES (?, ?)", index, entry.time)
            self.entry_count += 1
            self.seconds = max(self.seconds, entry.time)
            self.longest_pause, before = max(self.longest_pause, entry.time - before), entry.time
            if isinstance(entry, Damaged):
                label = self.run.header.label
                raise Damage(f"{label} cannot be replayed: {entry.error}. See `stillframe verify`.")
            if isinstance(entry, Request) and (entry.tap == PAGES or not plays(index, entry)):
                continue
            if isinstance(entry, Facts):
                self._note(entry)
            elif isinstance(entry, Request):
                calls[entry.call] = _OpenCall(index, index, entry.method == "GET")
                self._expect(index, self.scope_of(entry.tap), self._question(entry))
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
            self._db.run("UPDATE links SET following = ? WHERE entry = ?", index, call.last)
            call.last = index
            if isinstance(entry, Reply):
                is_stream = call.is_get and "event-stream" in header(entry.headers, "content-type")
                call.pushes = entry.status == SWITCHING_PROTOCOLS or is_stream
            elif isinstance(entry, Message) and (request := call.answered_by(entry)) is not None:
                self._set_partner(index, request)
                self._set_partner(request, index)
            elif call.pushes:
                self._set_partner(index, PUSHED)

    def _set_partner(self, index: int, partner: int) -> None:
        self._db.run("UPDATE links SET partner = ? WHERE entry = ?", partner, index)

    def _expect(self, index: int, scope: Scope, question: Question) -> None:
        self.request_count += 1
        self._db.run("INSERT INTO requests VALUES (?, ?)", index, scope)
        self.by_text.add(scope, question.text, index)

    def _question(self, entry: Traffic) -> Question:
        if isinstance(entry, Request):
            return questions.of_request(entry, self._taps.get(entry.tap))
        return questions.of_message(entry.body)
