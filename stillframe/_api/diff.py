"""Comparing two runs step by step, or two series task by task."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec import Struct

from stillframe._api.find import AnyPath, Reference, find_one, reference_text
from stillframe._api.open_runs import OpenRuns, open_runs
from stillframe._core.evidence.analysis.paired_series import SeriesDiff, pair_series
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.run import Run, Summary
from stillframe._core.evidence.store import Location, Store
from stillframe._core.replay.diff import StepDiff, diff_steps, is_retest


class Diff(Struct, frozen=True, kw_only=True):
    """How two runs differ."""

    runs: tuple[Run, Run]
    by_step: list[StepDiff]
    """Each step that either run has, whether it differs or not."""
    same_outcome: bool
    """Whether they ended alike. A retest has no outcome, so it is never said to differ."""

    @property
    def ok(self) -> bool:
        """Whether every step was compared, and nothing differs."""
        is_open = any(step.differences or step.not_compared or step.holes for step in self.by_step)
        return self.same_outcome and not is_open

    @property
    def first_difference(self) -> int | None:
        """The first step at which the decision differs."""
        return next((step.step for step in self.by_step if step.decision_differs), None)


def diff(first: Reference, second: Reference, *, store: Location = None) -> Diff:
    """Compare the decisions, prompts, pages and outcomes of two runs."""
    left, right = find_one(first, store), find_one(second, store)
    has_outcomes = not (is_retest(left) or is_retest(right))
    return Diff(
        runs=(left, right),
        by_step=list(diff_steps(left, right)),
        same_outcome=not has_outcomes or _outcome(left.summary) == _outcome(right.summary),
    )


def diff_series(
    first: Reference,
    second: Reference,
    *,
    passed: str | Sequence[str] = (),
    map: AnyPath | None = None,
    store: Location = None,
) -> SeriesDiff:
    """Pair the tasks of two series, folders or files, and test whether they pass alike.

    `passed` names the field with the verdicts of both files, or gives one field for each.
    """
    with open_pair(first, second, passed=passed, map=map, store=store) as pair:
        return pair_tasks(*pair)


@contextmanager
def open_pair(
    first: Reference,
    second: Reference,
    *,
    passed: str | Sequence[str] = (),
    map: AnyPath | None = None,
    store: Location = None,
) -> Iterator[tuple[OpenRuns, OpenRuns]]:
    fields = [passed] if isinstance(passed, str) else list(passed)
    if len(fields) > 2:
        raise BadInput("Give --passed once for both files, or once for each.")
    opened = Store(store)
    references = reference_text(first), reference_text(second)
    are_paths = [Path(reference).exists() for reference in references]
    with ExitStack() as stack:
        sides = []
        for index, reference in enumerate(references):
            # One side may be in the store, and have its outcomes.
            is_read = are_paths[index] or not any(are_paths)
            field = fields[index % len(fields)] if fields and is_read else None
            side = open_runs(opened, reference, map=map if is_read else None, passed=field)
            sides.append(stack.enter_context(side))
        yield sides[0], sides[1]


def pair_tasks(first: OpenRuns, second: OpenRuns) -> SeriesDiff:
    for side in first, second:
        if all(run.summary.passed is None for run in side.runs):
            raise BadInput(
                f"No run of {side.reference} has a verdict, so its tasks cannot be compared. Name "
                "the field with --passed, or compare two single runs, as in SERIES/1."
            )
    result = pair_series(first.runs, second.runs)
    if not result.tasks:
        raise BadInput(
            f"{first.reference} and {second.reference} have no task in common. Give runs their "
            "tasks with `record --task` or a map's task_id, or compare two single runs, as in "
            "SERIES/1."
        )
    return result


def _outcome(summary: Summary) -> object:
    exit_code = (summary.exit_code or 0) if summary.ending == "exited" else None
    checks_passed = sum(check.ok for check in summary.checks)
    return summary.ending, summary.passed, exit_code, checks_passed, len(summary.checks)
