"""A run beside another, or beside its retests, as rows of one shape."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stillframe._core.evidence.run import Run
from stillframe._core.replay.diff import diff
from stillframe._core.replay.differences import as_lines
from stillframe._core.replay.retest.stored import marks_of
from stillframe.tui.step_index import in_words

_MOST_DIFFERENCES = 30


class Said(NamedTuple):
    words: str
    agrees: bool | None = None
    """None for the run that the others are compared with, and where nothing is scored."""


class Compared(NamedTuple):
    step: int
    said: list[Said]
    """One for each run, in their order."""
    aspects: dict[str, list[str]]
    """What differs, in lines."""

    @property
    def disagrees(self) -> bool:
        return any(said.agrees is False for said in self.said)


def compare(run: Run, others: Sequence[Run]) -> Iterator[Compared]:
    if all(is_retest(other, run) for other in others):
        return _with_retests(run, others)
    return _with_another(run, others[0])


def is_retest(other: Run, run: Run) -> bool:
    return other.header.origin == "retest" and other.header.parent == run.header.id


def _with_another(run: Run, other: Run) -> Iterator[Compared]:
    names = run.header.label, other.header.label
    for step in diff(run, other):
        ours, theirs = ("(no such step)" if it is None else it for it in step.decisions)
        aspects = {
            aspect: list(as_lines(found, names, _MOST_DIFFERENCES))
            for aspect, found in step.differences.items()
        }
        yield Compared(step.step, [Said(ours), Said(theirs, "decision" not in aspects)], aspects)


def _with_retests(run: Run, retests: Sequence[Run]) -> Iterator[Compared]:
    columns = [{mark.step: mark for mark in marks_of(retest)} for retest in retests]
    for step in run.steps():
        said = [Said(in_words(step))]
        for mark in (column.get(step.number) for column in columns):
            if mark is None:
                said.append(Said("(not asked)"))
            else:
                words = mark.detail if mark.agreed else f"{mark.kind}: {mark.detail}"
                said.append(Said(words, mark.agreed))
        yield Compared(step.number, said, {})
