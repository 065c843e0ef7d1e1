"""The matcher: which recorded request a new one is, and what the service may say by now."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from stillframe._core.evidence.base.content_encoding import decompress
from stillframe._core.evidence.datamodel.entries import SWITCHING_PROTOCOLS, Reply, Request
from stillframe._core.replay.index import NONE, Index, Scope
from stillframe._core.replay.questions import NO_ID, Question
from stillframe._core.replay.queues import Queues
from stillframe._core.replay.volatile import Bindings, with_pieces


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
        self._seen = bytearray(index.entry_count)
        self._reached = 0
        self.awaited: int | None = 0
        """The index of the first request that has not come."""
        self._await_next()
        self._unscanned = bytearray(index.entry_count)
        """Marks the entries that are behind us, until their values go into `_passed`."""
        # Only a run with volatile values fills these.
        self._passed, self._shaped, self._by_shape = set[bytes](), set[bytes](), Queues()

    def notes(self, misses: Sequence[Miss]) -> Iterator[str]:
        """What else may explain a divergence."""
        return iter(())

    def begin(self, tap: str, question: Question) -> Playing | Miss:
        found = self._match(tap, self.index.scope_of(tap), question)
        if isinstance(found, Miss):
            return found
        return Playing(found, tap, self.index.link(found).following)

    def say(self, call: Playing, question: Question) -> Miss | None:
        found = self._match(call.tap, call.index, question)
        if isinstance(found, Miss):
            return found
        if (answer := self.index.link(found).partner) != NONE:
            call.owed[answer] = question.id
        return None

    def has_seen(self, index: int) -> bool:
        return bool(self._seen[index])

    def unasked(self, scope: Scope | None = None) -> Iterator[tuple[int, Scope]]:
        rest = () if self.awaited is None else self.index.requests(self.awaited, scope)
        return (pair for pair in rest if not self._seen[pair[0]])

    def due(self, call: Playing) -> Iterator[tuple[int, Any]]:
        """The service's next entries, in recorded order, each with the id to answer under."""
        awaited = self.awaited
        while (index := call.cursor) != NONE:
            _, following, partner = self.index.link(index)
            if partner != NONE and awaited is not None and awaited < index:
                return
            call.cursor = following
            if partner < 0 or index in call.owed:
                self._unscanned[index] = True
                yield index, call.owed.pop(index, NO_ID)

    def overdue(self, call: Playing) -> Iterator[tuple[int, Any]]:
        """Answers out of their turn, for an agent that asks in another order."""
        for index in sorted(call.owed):
            self._unscanned[index] = True
            yield index, call.owed.pop(index)

    def _match(self, tap: str, scope: Scope, question: Question) -> int | Miss:
        text = self.bindings.as_recorded(question.text)
        index = self._match_exactly(scope, text)
        if index is None and not self.bindings.strict:
            index = self._match_volatile(scope, text)
        if index is not None:
            self._pass(index)
            self._unscanned[index] = True
            self._reached = max(self._reached, index)
            return index
        is_repeat = self.index.by_text.has(scope, text)
        nearest = self._nearest(scope, question.label, text, alike_only=is_repeat)
        if nearest is not None:  # It will not be asked now, and need not be reported twice.
            self._pass(nearest)
        return Miss(tap, question._replace(text=text), nearest, is_repeat, self._reached)

    def _pass(self, index: int) -> None:
        self._seen[index] = True
        if index == self.awaited:
            self._await_next()

    def _await_next(self) -> None:
        self.awaited = next((index for index, _ in self.unasked()), None)

    def _match_exactly(self, scope: Scope, text: bytes) -> int | None:
        return next(self.index.by_text.waiting(scope, text, self._seen), None)

    def _match_volatile(self, scope: Scope, text: bytes) -> int | None:
        if (index := self._match_by_shape(scope, text)) is not None:
            return index
        for twins in self.bindings.pieces(text):
            guess = with_pieces(text, twins)
            is_known = self.index.by_text.has(scope, guess)
            index = (self._match_exactly if is_known else self._match_by_shape)(scope, guess)
            if index is not None:
                self.bindings.bind_pieces(twins)
                break
        return index

    def _match_by_shape(self, scope: Scope, text: bytes) -> int | None:
        bindings, question = self.bindings, self.index.question
        if (shape := bindings.shape(text)) == text:
            return None
        self._shape_all(_method(text))
        alike = self._by_shape.waiting(scope, shape, self._seen)
        return next((i for i in alike if bindings.bind(question(i).text, text, self._knew)), None)

    def _shape_all(self, method: bytes) -> None:
        """One method at a time: shaping is slow, and Playwright sends scripts of 300 KB."""
        if method not in self._shaped:
            self._shaped.add(method)
            for index, scope in self.unasked():
                if _method(text := self.index.question(index).text) == method:
                    self._by_shape.add(scope, self.bindings.shape(text), index)

    def _knew(self, value: bytes) -> bool:
        index = 0
        while (index := self._unscanned.find(True, index)) >= 0:
            self._unscanned[index] = False
            self._passed |= self.bindings.tokens(self._text(index))
        return value in self._passed

    def _text(self, index: int) -> bytes:
        entry = self.index.entry(index)
        if isinstance(entry, Request):
            return self.index.question(index).text
        if isinstance(entry, Reply) and entry.status != SWITCHING_PROTOCOLS:
            # Its chunks can be compressed, or cut through a value.
            body = b"".join(part.body for part in self.index.rest_of_call(index))
            return repr(entry.headers).encode() + decompress(body, entry.headers)
        return entry.body

    def _nearest(self, scope: Scope, label: str, text: bytes, *, alike_only: bool) -> int | None:
        """The next request of this sort. Of several that were made at once, the most alike."""
        waiting = [index for index, _ in islice(self.unasked(scope), 200)]
        alike = [index for index in waiting if self.index.question(index).label == label]
        if not alike:
            return waiting[0] if waiting and not alike_only else None
        first = self.index.link(alike[0])
        answered = max(first.following, first.partner, alike[0])
        words = set(text.split())
        return min(
            (index for index in alike if index <= answered),
            key=lambda index: len(words ^ set(self.index.question(index).text.split())),
        )


def _method(text: bytes) -> bytes:
    """That of a remote call on a socket, which sorted keys put first. Empty for all else."""
    found = re.match(rb'\n\n\{"method":"[A-Za-z./]+"', text)
    return found[0] if found else b""
