"""Comparing two runs step by step."""

from msgspec import Struct

from stillframe._api.find import Reference, find_one
from stillframe._core.evidence.run import Run, Summary
from stillframe._core.evidence.store import Location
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
        """Whether nothing differs."""
        return self.same_outcome and not any(step.differences for step in self.by_step)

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


def _outcome(summary: Summary) -> object:
    exit_code = (summary.exit_code or 0) if summary.ending == "exited" else None
    checks_passed = sum(check.ok for check in summary.checks)
    return summary.ending, summary.passed, exit_code, checks_passed, len(summary.checks)
