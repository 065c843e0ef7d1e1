"""The figures of an experiment, all taken from its recorded runs."""

from collections.abc import Mapping, Sequence
from statistics import median
from typing import NamedTuple

from msgspec import Struct

from stillframe._core.evidence.analysis.series import CheckCount, check_counts
from stillframe._core.evidence.analysis.totals import Totals
from stillframe._core.evidence.datamodel.events import Effect, Note
from stillframe._core.evidence.run import Run
from stillframe.experiments.trials import ArmComparison


class ArmResult(Struct, frozen=True, kw_only=True):
    """The figures of one side of a comparison, which is one series. `--json` prints the fields."""

    arm: str | None
    """None where the experiment compares nothing."""
    series: str | None
    model: str | None
    run_count: int
    passed: int
    passed_first_try: int
    """Runs that passed with no setback and no refusal."""
    checks: list[CheckCount]
    refusals: int
    median_seconds: float | None
    median_input_tokens: float | None
    median_typing_seconds: float | None
    """The browser's time for the longest text that was typed."""


class ArmRatio(Struct, frozen=True):
    """One arm's figure divided by another's. `--json` prints the fields."""

    of: str
    to: str
    figure: str
    """The name of a field of ArmResult."""
    ratio: float


class _TrialFigures(NamedTuple):
    input_tokens: int | None
    typing_seconds: float | None
    passed_first_try: bool
    refusals: int


def summarize_arm(name: str, runs: Sequence[Run]) -> ArmResult:
    figures = [_measure_run(run) for run in runs]
    summaries = [run.summary for run in runs]
    return ArmResult(
        arm=name or None,
        series=runs[0].header.series,
        model=next((summary.model for summary in summaries if summary.model), None),
        run_count=len(runs),
        passed=sum(summary.passed is True for summary in summaries),
        passed_first_try=sum(run.passed_first_try for run in figures),
        checks=[check for check in check_counts(summaries) if check.by == "script"],
        refusals=sum(run.refusals for run in figures),
        median_seconds=_median([summary.seconds for summary in summaries]),
        median_input_tokens=_median([run.input_tokens for run in figures]),
        median_typing_seconds=_median([run.typing_seconds for run in figures]),
    )


def compare_arms(
    arms: Mapping[str, ArmResult], comparisons: Sequence[ArmComparison]
) -> list[ArmRatio]:
    """The ratio for each comparison whose figures are both known."""
    ratios = []
    for of, to, figure in comparisons:
        numerator = getattr(arms.get(of), figure, None)
        denominator = getattr(arms.get(to), figure, None)
        if numerator is not None and denominator:
            ratios.append(ArmRatio(of, to, figure, numerator / denominator))
    return ratios


def _measure_run(run: Run) -> _TrialFigures:
    totals = Totals()
    events = list(totals.count_events(run.events()))
    # The agent notes each setback and refusal, with its kind under "event".
    setbacks = [
        note.data["event"]
        for note in events
        if isinstance(note, Note) and isinstance(note.data, dict) and "event" in note.data
    ]
    typed = [event for event in events if isinstance(event, Effect) and event.action == "type"]
    longest = max(typed, key=lambda effect: len(effect.value or ""), default=None)
    return _TrialFigures(
        input_tokens=totals.input_tokens,
        typing_seconds=longest.seconds if longest else None,
        passed_first_try=run.summary.passed is True and not setbacks,
        refusals=setbacks.count("refusal"),
    )


def _median(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None
