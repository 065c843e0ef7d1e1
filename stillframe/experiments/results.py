"""The figures of an experiment, all taken from its recorded runs."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from msgspec import Struct

from stillframe._core.evidence.analysis.series import CheckCount, check_counts
from stillframe._core.evidence.analysis.totals import Totals
from stillframe._core.evidence.datamodel.events import Effect, Note
from stillframe._core.evidence.run import Run


class Arm(Struct, frozen=True, kw_only=True):
    """One series."""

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


class Ratio(Struct, frozen=True):
    of: str
    to: str
    figure: str
    """The name of a field of both arms."""
    ratio: float


def arm_of(name: str, runs: Sequence[Run]) -> Arm:
    tokens, typing, clean, refusals = [], [], 0, 0
    for run in runs:
        totals = Totals()
        events = [*totals.counting(run.events())]
        notes = (it.data for it in events if isinstance(it, Note) and isinstance(it.data, dict))
        mishaps = [data["event"] for data in notes if "event" in data]
        typed = [it for it in events if isinstance(it, Effect) and it.action == "type"]
        longest = max(typed, key=lambda effect: len(effect.value or ""), default=None)
        tokens.append(totals.input_tokens)
        typing.append(longest.seconds if longest else None)
        clean += run.summary.passed is True and not mishaps
        refusals += mishaps.count("refusal")
    summaries = [run.summary for run in runs]
    return Arm(
        arm=name or None,
        series=runs[0].header.series,
        model=next(filter(None, (summary.model for summary in summaries)), None),
        run_count=len(runs),
        passed=sum(summary.passed is True for summary in summaries),
        passed_first_try=clean,
        checks=[check for check in check_counts(summaries) if check.by == "script"],
        refusals=refusals,
        median_seconds=_median([summary.seconds for summary in summaries]),
        median_input_tokens=_median(tokens),
        median_typing_seconds=_median(typing),
    )


def ratios(arms: Mapping[str, Arm], wanted: Sequence[tuple[str, str, str]]) -> Iterator[Ratio]:
    for of, to, figure in wanted:
        above, below = (getattr(arms.get(name), figure, None) for name in (of, to))
        if above is not None and below:
            yield Ratio(of, to, figure, above / below)


def _median(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None
