"""Walks a recorded text and a current one, and accounts for each place where they differ."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

DrawName = tuple[str, str, int]


class Mismatch(NamedTuple):
    """A place where two texts part."""

    recorded: bytes
    current: bytes
    recorded_at: int
    current_at: int
    agreed: int
    """How many bytes before it are equal, and are part of no other change."""


class Change(NamedTuple):
    """A recorded value, and the one that stands in its place."""

    kind: str
    recorded: bytes
    now: bytes
    lead: int
    """How many bytes before the mismatch both begin."""
    draws: tuple[DrawName, DrawName] | None = None
    is_guess: bool = False

    @property
    def is_stand_in(self) -> bool:
        """Whether the new draw was made in another function, or another turn, than the old."""
        return self.draws is not None and self.draws[0] != self.draws[1]


Explain = Callable[[Mismatch, Sequence[Change]], Iterable[Change]]
"""Gives the changes that may account for a mismatch. It is also given those that come before it."""


def find_changes(recorded: bytes, current: bytes, explain: Explain) -> list[Change] | None:
    """The changes that turn one text into the other. None if any difference is left over.

    The search is depth first, since a change may turn out to be part of a longer one.
    """
    changes: list[Change] = []
    branches: list[tuple[Mismatch, Iterator[Change]]] = []
    ends = (0, 0)
    visited = {ends}
    while mismatch := _find_mismatch(recorded, current, *ends):
        branches.append((mismatch, iter(explain(mismatch, changes))))
        while ends in visited:
            mismatch, options = branches[-1]
            del changes[len(branches) - 1 :]
            change = next(options, None)
            if change is None:
                branches.pop()
                if not branches:
                    return None
            elif _covers(change, mismatch):
                changes.append(change)
                ends = (
                    mismatch.recorded_at - change.lead + len(change.recorded),
                    mismatch.current_at - change.lead + len(change.now),
                )
        visited.add(ends)
    return changes


def _covers(change: Change, mismatch: Mismatch) -> bool:
    """If one value is the start of the other, the texts can agree beyond its end."""
    return (
        change.recorded != change.now
        and 0 <= change.lead <= min(mismatch.agreed, max(len(change.recorded), len(change.now)))
        and mismatch.recorded.startswith(change.recorded, mismatch.recorded_at - change.lead)
        and mismatch.current.startswith(change.now, mismatch.current_at - change.lead)
    )


def _find_mismatch(
    recorded: bytes, current: bytes, recorded_start: int, current_start: int
) -> Mismatch | None:
    """Compares in blocks that grow until one differs and then shrink, so it costs a `memcmp`."""
    rest = memoryview(recorded)[recorded_start:]
    agreed, size, is_growing = 0, 64, True
    while size and agreed < len(rest):
        block = rest[agreed : agreed + size]
        if current.startswith(block, current_start + agreed):
            agreed += len(block)
        else:
            is_growing = False
        size = size * 2 if is_growing else size // 2
    if agreed == len(rest) == len(current) - current_start:
        return None
    return Mismatch(recorded, current, recorded_start + agreed, current_start + agreed, agreed)


def pair_spans(
    kind: str,
    mismatch: Mismatch,
    recorded_spans: Iterable[tuple[int, int]],
    current_spans: Iterable[tuple[int, int]],
) -> Iterator[Change]:
    """A change for each two spans that hold the mismatch, and begin equally far before it."""
    end_by_lead = {mismatch.current_at - start: end for start, end in current_spans}
    for start, end in recorded_spans:
        lead = mismatch.recorded_at - start
        if lead >= 0 and end >= mismatch.recorded_at and lead in end_by_lead:
            now = mismatch.current[mismatch.current_at - lead : end_by_lead[lead]]
            if len(now) >= lead:
                yield Change(kind, mismatch.recorded[start:end], now, lead)
