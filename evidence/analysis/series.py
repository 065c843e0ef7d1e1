"""Aggregate figures of a series of runs. A figure that no run provides is None."""

from collections.abc import Iterable, Sequence
from math import isfinite
from statistics import median
from typing import Protocol

from msgspec import Struct

from stillframe._core.evidence.analysis.totals import RunFigures, Totals, run_figures
from stillframe._core.evidence.run import Run, Summary

_BY_INDEPENDENCE = ("person", "script", "judge", "output", "unknown", "harness", "agent")


class TimedOutcome(Protocol):
    @property
    def passed(self) -> bool | None: ...

    @property
    def seconds(self) -> float | None: ...


class Spread(Struct, frozen=True):
    min: float
    median: float
    max: float


class CheckCount(Struct, frozen=True):
    name: str
    by: str
    passed: int
    run_count: int
    """How many runs made the check."""


class Half(Struct, frozen=True):
    """The first or second half of a series. Comparing them shows drift, as from throttling."""

    run_count: int
    passed: int
    median_seconds: float | None


class Change(Struct, frozen=True):
    """The first and the last reading of a sensor."""

    start: float
    end: float


class SeriesFigures(Struct, frozen=True, kw_only=True):
    passed: int
    unjudged: int
    off_the_recording: int
    checks: list[CheckCount]
    totals: Totals
    seconds: Spread | None
    tokens_per_second: Spread | None
    time_shares: dict[str, float] | None
    """The shares of the model, the browser and the agent, which add up to 1."""
    halves: tuple[Half, Half] | None
    battery: Change | None
    temperature: Change | None


def spread(values: Iterable[float | None]) -> Spread | None:
    known = [value for value in values if value is not None]
    return Spread(min(known), median(known), max(known)) if known else None


def series_figures(runs: Iterable[Run]) -> tuple[SeriesFigures, list[Totals]]:
    """The figures of the series, and each run's totals."""
    summaries: list[Summary] = []
    per_run: list[RunFigures] = []
    readings = []
    totals = Totals()
    for run in runs:
        summaries.append(run.summary)
        per_run.append(run_figures(run))
        readings += run.telemetry()
        totals.add(per_run[-1].totals)
    figures = SeriesFigures(
        passed=sum(summary.passed is True for summary in summaries),
        unjudged=sum(summary.passed is None for summary in summaries),
        off_the_recording=sum(summary.ending == "off the recording" for summary in summaries),
        checks=check_counts(summaries),
        totals=totals,
        seconds=spread(summary.seconds for summary in summaries),
        tokens_per_second=spread(speed for run in per_run for speed in run.tokens_per_second),
        time_shares=_time_shares(summaries, per_run),
        halves=halves(summaries),
        battery=change(reading.battery for reading in readings),
        temperature=change(reading.temperature for reading in readings),
    )
    return figures, [run.totals for run in per_run]


def whose_verdict(summary: Summary) -> str | None:
    """Who decided a run's outcome: the most independent of those who checked it."""
    if summary.passed is None:
        return None
    checked_by = {check.by for check in summary.checks}
    return next((by for by in _BY_INDEPENDENCE if by in checked_by), "exit code")


def check_counts(summaries: Sequence[Summary]) -> list[CheckCount]:
    verdicts: dict[tuple[str, str], dict[int, bool]] = {}
    for position, summary in enumerate(summaries):
        for check in summary.checks:  # A repeated check must hold every time.
            by_run = verdicts.setdefault((check.name, check.by), {})
            by_run[position] = by_run.get(position, True) and check.ok
    return [
        CheckCount(name, by, passed=sum(by_run.values()), run_count=len(by_run))
        for (name, by), by_run in verdicts.items()
    ]


def _time_shares(
    summaries: Sequence[Summary], per_run: Sequence[RunFigures]
) -> dict[str, float] | None:
    model = browser = total = 0.0
    for summary, figures in zip(summaries, per_run, strict=True):
        if summary.seconds:
            model += figures.model_seconds
            browser += figures.browser_seconds
            total += summary.seconds
    if not model + browser:
        return None
    total = max(total, model + browser)
    agent = total - model - browser
    return {"model": model / total, "browser": browser / total, "agent": agent / total}


def halves(runs: Sequence[TimedOutcome]) -> tuple[Half, Half] | None:
    """With an odd number of runs, the middle one is in neither."""
    size = len(runs) // 2
    return (_half(runs[:size]), _half(runs[-size:])) if size else None


def _half(runs: Sequence[TimedOutcome]) -> Half:
    seconds = spread(run.seconds for run in runs)
    passed = sum(run.passed is True for run in runs)
    return Half(len(runs), passed, seconds.median if seconds else None)


def change(values: Iterable[float | None]) -> Change | None:
    known = [value for value in values if value is not None and isfinite(value)]
    return Change(known[0], known[-1]) if known else None
