"""The matcher: which recorded request a new one is, and what the service may say by now."""

import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from evidence.bodies import decoded
from evidence.entries import SWITCHING_PROTOCOLS, Reply, Request
from replay.index import NONE, Index, Queues, Scope
from replay.questions import NO_ID, Question
from replay.volatile import Bindings, with_pieces


class Miss(NamedTuple):
    """A request that the recording cannot answer."""

    tap: str
    question: Question
    nearest: int | None
    is_repeat: bool
    """The recording has this very request, but not this many times."""
    reached: int
    """The index of the last request that was matched."""


@dataclass(eq=False)
class Playing:
    """A recorded call that the agent has begun again."""

    index: int
    tap: str
    cursor: int
    """The service's next entry."""
    owed: dict[int, Any] = field(default_factory=dict)
    """Recorded answers whose request has come, with the id that it came with."""


class Tape:
    def __init__(self, index: Index, bindings: Bindings) -> None:
        self.index, self.bindings = index, bindings
        self._seen = bytearray(len(index.times))
        self._first_unseen = self._reached = 0
        # Only a run with volatile values pays for these.
        self._by_shape: dict[bytes, Queues] = {}
        self._unscanned, self._passed = array("i"), set[bytes]()

    def notes(self, misses: Sequence[Miss]) -> Iterator[str]:
        """What else may explain a divergence."""
        return iter(())

    def begin(self, tap: str, question: Question) -> Playing | Miss:
        found = self._match(tap, tap, question)
        return (
            found if isinstance(found, Miss) else Playing(found, tap, self.index.following[found])
        )

    def say(self, call: Playing, question: Question) -> Miss | None:
        found = self._match(call.tap, call.index, question)
        if isinstance(found, Miss):
            return found
        if (answer := self.index.partner[found]) != NONE:
            call.owed[answer] = question.id
        return None

    @property
    def awaited(self) -> int | None:
        """The index of the first request that has not come."""
        requests = self.index.requests
        return requests[self._first_unseen] if self._first_unseen < len(requests) else None

    def has_seen(self, index: int) -> bool:
        return bool(self._seen[index])

    def unasked(self) -> Iterator[tuple[int, Scope]]:
        places = range(self._first_unseen, len(self.index.requests))
        pairs = ((self.index.requests[place], self.index.scopes[place]) for place in places)
        return (pair for pair in pairs if not self._seen[pair[0]])

    def due(self, call: Playing) -> Iterator[tuple[int, Any]]:
        """The service's next entries, in recorded order, each with the id to answer under."""
        awaited = self.awaited
        while (index := call.cursor) != NONE:
            partner = self.index.partner[index]
            if partner != NONE and awaited is not None and awaited < index:
                return
            call.cursor = self.index.following[index]
            if partner < 0 or index in call.owed:
                self._unscanned.append(index)
                yield index, call.owed.pop(index, NO_ID)

    def overdue(self, call: Playing) -> Iterator[tuple[int, Any]]:
        """Answers out of their turn, for an agent that asks in another order."""
        for index in sorted(call.owed):
            self._unscanned.append(index)
            yield index, call.owed.pop(index)

    def _match(self, tap: str, scope: Scope, question: Question) -> int | Miss:
        text = self.bindings.as_recorded(question.text)
        same = self.index.by_text.waiting(scope, text, self._seen)
        index = next(same, None) if same else None
        if index is None and not self.bindings.strict:
            index = self._match_volatile(scope, text)
        if index is not None:
            self._pass(index)
            self._unscanned.append(index)
            self._reached = max(self._reached, index)
            return index
        nearest = self._nearest(scope, question.label, text, alike_only=bool(same))
        if nearest is not None:  # It will not be asked now, and need not be reported twice.
            self._pass(nearest)
        return Miss(tap, question._replace(text=text), nearest, bool(same), self._reached)

    def _pass(self, index: int) -> None:
        self._seen[index] = True
        while (awaited := self.awaited) is not None and self._seen[awaited]:
            self._first_unseen += 1

    def _match_volatile(self, scope: Scope, text: bytes) -> int | None:
        if (index := self._match_by_shape(scope, text)) is not None:
            return index
        for twins in self.bindings.pieces(text):
            guess = with_pieces(text, twins)
            same = self.index.by_text.waiting(scope, guess, self._seen)
            index = next(same, None) if same else self._match_by_shape(scope, guess)
            if index is not None:
                self.bindings.bind_pieces(twins)
                break
        return index

    def _match_by_shape(self, scope: Scope, text: bytes) -> int | None:
        bindings, question = self.bindings, self.index.question
        if (shape := bindings.shape(text)) == text:
            return None
        alike = self._shapes(_method(text)).waiting(scope, shape, self._seen) or ()
        return next((i for i in alike if bindings.bind(question(i).text, text, self._knew)), None)

    def _shapes(self, method: bytes) -> Queues:
        """One method at a time: shaping is slow, and Playwright sends scripts of 300 KB."""
        if method not in self._by_shape:
            self._by_shape[method] = Queues()
            for index, scope in self.unasked():
                if _method(text := self.index.question(index).text) == method:
                    self._by_shape[method].add(scope, self.bindings.shape(text), index)
        return self._by_shape[method]

    def _knew(self, value: bytes) -> bool:
        while self._unscanned:
            self._passed |= self.bindings.tokens(self._text(self._unscanned.pop()))
        return value in self._passed

    def _text(self, index: int) -> bytes:
        entry = self.index.entry(index)
        if isinstance(entry, Request):
            return self.index.question(index).text
        if isinstance(entry, Reply) and entry.status != SWITCHING_PROTOCOLS:
            # Its chunks can be compressed, or cut through a value.
            body = b"".join(part.body for part in self.index.rest_of_call(index))
            return repr(entry.headers).encode() + decoded(body, entry.headers)
        return entry.body

    def _nearest(self, scope: Scope, label: str, text: bytes, *, alike_only: bool) -> int | None:
        """The next request of this sort. Of several that were made at once, the most alike."""
        waiting = list(islice((index for index, its in self.unasked() if its == scope), 200))
        alike = [index for index in waiting if self.index.question(index).label == label]
        if not alike:
            return waiting[0] if waiting and not alike_only else None
        answered = max(self.index.following[alike[0]], self.index.partner[alike[0]], alike[0])
        words = set(text.split())
        return min(
            (index for index in alike if index <= answered),
            key=lambda index: len(words ^ set(self.index.question(index).text.split())),
        )


def _method(text: bytes) -> bytes:
    """That of a remote call on a socket, which sorted keys put first. Empty for all else."""
    found = re.match(rb'\n\n\{"method":"[A-Za-z./]+"', text)
    return found[0] if found else b""
