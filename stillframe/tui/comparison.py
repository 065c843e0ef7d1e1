"""Compares a run with another run, or with its retests, as one row for each step."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stillframe._core.evidence.run import Run
from stillframe._core.evidence.step_index.summary import describe_step
from stillframe._core.evidence.store import Store
from stillframe._core.replay.diff import diff_steps
from stillframe._core.replay.differences import format_differences

_MAX_DIFFERENCES = 30


class ComparisonCell(NamedTuple):
    """What one run decided at one step."""

    text: str
    agrees: bool | None = None
    """None for the run that the others are compared with, and where nothing was scored."""


class ComparisonRow(NamedTuple):
    step: int
    cells: list[ComparisonCell]
    """One for each run, starting with the run that the others are compared with."""
    differences: dict[str, list[str]]
    """Lines that show what differs, by aspect, such as "decision"."""

    @property
    def disagrees(self) -> bool:
        return any(cell.agrees is False for cell in self.cells)


def compare(run: Run, others: Sequence[Run]) -> Iterator[ComparisonRow]:
    """Compare with all of `others` if they are the run's retests, and else with the first."""
    if all(is_retest_of(other, run) for other in others):
        return _compare_with_retests(run, others)
    return _compare_with_run(run, others[0])


def is_retest_of(candidate: Run, run: Run) -> bool:
    return candidate.header.origin == "retest" and candidate.header.parent == run.header.id


def find_retests(store: Store, run: Run) -> list[Run]:
    # The retest package is slow to import, and the first screen does not need it.
    from stillframe._core.replay.retest import store as retest_store

    return retest_store.find_retests(store, [run]) if run.header.id else []


def _compare_with_run(run: Run, other: Run) -> Iterator[ComparisonRow]:
    labels = run.header.label, other.header.label
    for step in diff_steps(run, other):
        ours, theirs = (
            "(no such step)" if text is None else text for text in (step.first, step.second)
        )
        differences = {
            aspect: list(format_differences(found, labels, _MAX_DIFFERENCES))
            for aspect, found in step.differences.items()
        }
        agrees = None if step.not_compared else not step.decision_differs
        cells = [ComparisonCell(ours), ComparisonCell(theirs, agrees)]
        yield ComparisonRow(step.step, cells, differences)


def _compare_with_retests(run: Run, retests: Sequence[Run]) -> Iterator[ComparisonRow]:
    from stillframe._core.replay.retest.store import load_scores  # Slow to import, as above.

    columns = [{score.step: score for score in load_scores(retest)} for retest in retests]
    for step in run.steps():
        cells = [ComparisonCell(describe_step(step))]
        for scores in columns:
            score = scores.get(step.number)
            if score is None:
                cells.append(ComparisonCell("(not asked)"))
            else:
                text = score.detail if score.agreed else f"{score.kind}: {score.detail}"
                cells.append(ComparisonCell(text, score.agreed))
        yield ComparisonRow(step.number, cells, {})
