"""Figures of a series. What no run tells is None."""

from collections.abc import Iterable, Sequence
from math import isfinite
from statistics import median
from typing import Protocol

from msgspec import Struct

from stillframe._core.evidence.analysis.totals import Figures, Totals, figures
from stillframe._core.evidence.datamodel.provenance import telemetry_of
from stillframe._core.evidence.run import Run, Summary


class Timed(Protocol):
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
    run_count: int
    passed: int
    median_seconds: float | None


class Change(Struct, frozen=True):
    start: float
    end: float


class SeriesFigures(Struct, frozen=True, kw_only=True):
    passed: int
    off_the_recording: int
    checks: list[CheckCount]
    totals: Totals
    seconds: Spread | None
    tokens_per_second: Spread | None
    time_shares: dict[str, float] | None
    """Of the model, the browser and the agent, adding up to 1."""
    halves: tuple[Half, Half] | None
    battery: Change | None
    temperature: Change | None


def spread(values: Iterable[float | None]) -> Spread | None:
    known = [value for value in values if value is not None]
    return Spread(min(known), median(known), max(known)) if known else None


def series_figures(runs: Iterable[Run]) -> tuple[SeriesFigures, list[Totals]]:
    """The figures of the whole, and each run's totals."""
    summaries, each, readings, totals = [], [], [], Totals()
    for run in runs:
        summaries.append(run.summary)
        each.append(figures(run))
        readings += telemetry_of(run)
        totals.add(each[-1].totals)
    whole = SeriesFigures(
        passed=sum(summary.passed is True for summary in summaries),
        off_the_recording=sum(summary.ending == "off the recording" for summary in summaries),
        checks=check_counts(summaries),
        totals=totals,
        seconds=spread(summary.seconds for summary in summaries),
        tokens_per_second=spread(speed for one in each for speed in one.tokens_per_second),
        time_shares=_shares(summaries, each),
        halves=halves(summaries),
        battery=change(reading.battery for reading in readings),
        temperature=change(reading.temperature for reading in readings),
    )
    return whole, [one.totals for one in each]


def check_counts(summaries: Sequence[Summary]) -> list[CheckCount]:
    verdicts: dict[tuple[str, str], dict[int, bool]] = {}
    for position, summary in enumerate(summaries):
        for check in summary.checks:  # One made several times in a run must hold each time.
            by_run = verdicts.setdefault((check.name, check.by), {})
            by_run[position] = by_run.get(position, True) and check.ok
    return [CheckCount(*key, sum(oks.values()), len(oks)) for key, oks in verdicts.items()]


def _shares(summaries: Sequence[Summary], each: Sequence[Figures]) -> dict[str, float] | None:
    timed = [(s.seconds, one) for s, one in zip(summaries, each, strict=True) if s.seconds]
    model = sum(one.model_seconds for _, one in timed)
    browser = sum(one.browser_seconds for _, one in timed)
    if not model + browser:
        return None
    total = max(sum(seconds for seconds, _ in timed), model + browser)
    agent = total - model - browser
    return {"model": model / total, "browser": browser / total, "agent": agent / total}


def halves(runs: Sequence[Timed]) -> tuple[Half, Half] | None:
    """With an odd number of runs, the middle one is in neither."""
    size = len(runs) // 2
    return (_half(runs[:size]), _half(runs[-size:])) if size else None


def _half(runs: Sequence[Timed]) -> Half:
    seconds = spread(run.seconds for run in runs)
    passed = sum(run.passed is True for run in runs)
    return Half(len(runs), passed, seconds.median if seconds else None)


def change(values: Iterable[float | None]) -> Change | None:
    known = [value for value in values if value is not None and isfinite(value)]
    return Change(known[0], known[-1]) if known else None
