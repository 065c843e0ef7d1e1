"""A table of values to find in texts, and to replace there."""

import re
from collections.abc import Iterator
from itertools import pairwise

from stillframe._core.recorder.draws.renderings import MIN_LONG
from stillframe._core.replay.match.values.align import Change, Mismatch
from stillframe._core.replay.match.values.folders import is_path_at

MIN_BYTES = 5
"""A shorter value is too often in a text by chance."""
_MAX_PLAIN_SEARCHES = 200
_NOT_INSIDE = re.compile(rb"(?<![\da-fA-F])(?<!\d\.)|(?<=%[\dA-F]{2})|(?<=\\u[\da-f]{4})|(?=\W)")
_NO_MORE_DIGITS = re.compile(rb"(?![\da-fA-F])|(?<=\W)")
_PART_OF_ID = re.compile(rb"[\w+/-]")

Edit = tuple[int, int, bytes]
"""The start and end of a stretch of text, and what takes its place."""


class Replacements:
    def __init__(self) -> None:
        self._new_by_old: dict[bytes, bytes] = {}
        self._by_start: dict[bytes, list[bytes]] = {}
        self._distinct: set[bytes] = set()

    def __bool__(self) -> bool:
        return bool(self._new_by_old)

    def __contains__(self, old: bytes) -> bool:
        return old in self._new_by_old

    def add(self, old: bytes, new: bytes, *, is_random: bool = False) -> None:
        """A value inside a longer number or path counts only if it is long and random."""
        if is_random and len(old) >= MIN_LONG:
            self._distinct.add(old)
        if len(old) >= MIN_BYTES:
            if old not in self._new_by_old:
                self._by_start.setdefault(old[:MIN_BYTES], []).append(old)
            self._new_by_old[old] = new

    def find_edits(self, text: bytes) -> list[Edit]:
        """In order. Of two that overlap, the first or else the longer is taken."""
        found = [edit for old in self._list_candidates(text) for edit in self._find(old, text)]
        edits: list[Edit] = []
        for edit in sorted(found, key=lambda edit: (edit[0], -edit[1])):
            if not edits or edit[0] >= edits[-1][1]:
                edits.append(edit)
        return edits

    def apply(self, text: bytes) -> bytes:
        return apply_edits(text, self.find_edits(text))

    def _list_candidates(self, text: bytes) -> list[bytes]:
        if len(self._new_by_old) <= min(_MAX_PLAIN_SEARCHES, len(text)):
            return list(self._new_by_old)
        grams = (text[start : start + MIN_BYTES] for start in range(len(text)))
        return [old for gram in self._by_start.keys() & grams for old in self._by_start[gram]]

    def _find(self, old: bytes, text: bytes) -> Iterator[Edit]:
        start = text.find(old)
        while start >= 0:
            end = start + len(old)
            if old in self._distinct or _stands_alone(text, start, end):
                yield start, end, self._new_by_old[old]
            start = text.find(old, end)


def _stands_alone(text: bytes, start: int, end: int) -> bool:
    if text.startswith(b"/", start):
        return is_path_at(text, start, end)
    return bool(_NOT_INSIDE.match(text, start) and _NO_MORE_DIGITS.match(text, end))


def apply_edits(text: bytes, edits: list[Edit]) -> bytes:
    """The edits are in order, and do not overlap."""
    if not edits:
        return text
    padded = [(0, 0, b""), *edits, (len(text), len(text), b"")]
    return b"".join(new + text[end:start] for (_, end, new), (start, _, _) in pairwise(padded))


class KnownChanges:
    """The changes that earlier requests were matched with. A chat repeats them in every prompt."""

    def __init__(self) -> None:
        self._by_start: dict[bytes, dict[tuple[bytes, bytes], Change]] = {}
        self._longest = 0

    def add(self, change: Change) -> None:
        values = change.recorded, change.now
        if min(map(len, values)) >= MIN_BYTES:
            self._by_start.setdefault(change.recorded[:MIN_BYTES], {})[values] = change
            self._longest = max(self._longest, *map(len, values))

    def explain(self, mismatch: Mismatch) -> Iterator[Change]:
        for lead in range(min(mismatch.agreed, self._longest) + 1):
            start = mismatch.recorded_at - lead
            changes = self._by_start.get(mismatch.recorded[start : start + MIN_BYTES], {})
            for change in changes.values():
                # More of the same draw may follow, and then all of it must be bound as one.
                may_go_on = _PART_OF_ID.match(mismatch.recorded, start + len(change.recorded))
                if not (change.draws and may_go_on):
                    yield change._replace(lead=lead)
