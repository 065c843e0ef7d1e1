"""A retest as test cases, for `--junit`. What was not compared is a case that is skipped."""

from collections.abc import Iterator, Sequence

from stillframe._core.evidence.decisions.failures import ERROR
from stillframe._core.evidence.exporters.junit import CaseOutcome, JUnitCase
from stillframe._core.evidence.store import Store
from stillframe._core.replay.finish.report import FinishReport, FinishScore
from stillframe._core.replay.retest.report import Retest, Score
from stillframe._core.replay.retest.score import StepScore
from stillframe._core.replay.retest.store import load_scores

_FINISH_OUTCOMES: dict[str, CaseOutcome] = {
    "passed": "passed",
    "failed": "failure",
    "off the recording": "skipped",
    "unfinished": "error",
}


def retest_cases(report: Retest, min_share: float | None) -> Iterator[JUnitCase]:
    """A case for each model, run and step, from the stored answers."""
    store = Store()
    for row in report.models:
        suite = f"retest {row.model}"
        for run in (run for name in row.stored for run in store.find(name)):
            for score in load_scores(run):
                name = f"{run.reference}, step {score.step}"
                detail = f"{score.kind}: {score.detail}"
                yield JUnitCase(suite, name, _step_outcome(score), detail, score.seconds)
        if min_share is not None:
            detail = f"It agreed in {row.agreed} of {row.decisions}."
            yield _share_case(suite, row, report.under(min_share), min_share, detail)
    for name in report.skipped:
        yield JUnitCase("retest", name, "skipped", "It holds no prompt.")


def _step_outcome(score: StepScore) -> CaseOutcome:
    if score.agreed is None:
        return "error" if score.kind == ERROR else "skipped"
    return "passed" if score.agreed else "failure"


def finish_cases(report: FinishReport, min_share: float | None) -> Iterator[JUnitCase]:
    """A case for each attempt."""
    for attempt in report.attempts:
        suite, name = f"retest {attempt.model}", attempt.parent
        reason = f": {attempt.reason}" if attempt.reason else "."
        stored = f"\nIt is stored as {attempt.run}." if attempt.run else ""
        detail = f"{attempt.outcome.capitalize()}{reason}{stored}"
        yield JUnitCase(suite, name, _FINISH_OUTCOMES[attempt.outcome], detail)
        if attempt.unchecked:
            yield JUnitCase(suite, f"{name}, other checks", "skipped", "\n".join(attempt.unchecked))
    if min_share is None:
        return
    for row in report.models:
        detail = f"It passed {row.passed} of {row.attempts} attempts."
        yield _share_case(f"retest {row.model}", row, report.under(min_share), min_share, detail)


def _share_case(
    suite: str, row: object, failing: Sequence[Score | FinishScore], share: float, detail: str
) -> JUnitCase:
    outcome: CaseOutcome = "failure" if row in failing else "passed"
    return JUnitCase(suite, f"At least {share * 100:g}%", outcome, detail)
