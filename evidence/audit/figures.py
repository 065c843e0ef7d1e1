"""Recomputes from the runs the figures that people publish: pass rates, times and tokens."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from msgspec import Struct

from stillframe._core.evidence.analysis.series import Change, Half, Spread, change, halves, spread
from stillframe._core.evidence.analysis.statistics import Rate, wilson_rate
from stillframe._core.evidence.analysis.totals import Totals
from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.importers.mapped.fields import leaf_fields, lookup
from stillframe._core.evidence.importers.origin import record_of
from stillframe._core.evidence.run import Run

_DURATION_FIELD = re.compile(
    r"(?i)(?:^|\.)(?:(?:wall\w*|total|run|elapsed|duration)[_ ])?(?:time[_ ])?(?:seconds|secs?)$"
    r"|(?:^|\.)(?:elapsed|duration|wall\w*|(?:total_|run_?)?time)_s$"
)
_NOT_A_MEASUREMENT = re.compile(
    r"(?i)(?:^|[._])(?:id|run|trial|seed|epoch|index|ts|timestamp|attempt)$"
)
_MAX_FIELDS = 24
_BUILT_IN_FIELDS = ("model", "device", "series")


class AuditedFigures(Struct, frozen=True, kw_only=True):
    """The measurements of one run."""

    passed: bool | None
    seconds: float | None
    seconds_field: str | None
    group: str | None
    totals: Totals
    numbers: dict[str, float]
    battery: Change | None
    temperature: Change | None


class GroupFigures(Struct, frozen=True, kw_only=True):
    """The figures of several runs together. A figure that no run gives is None."""

    name: str | None
    run_count: int
    passed: int
    rate: Rate | None
    """The pass rate among the runs that have an outcome."""
    seconds: Spread | None
    seconds_field: str | None
    """Where the times come from, if that was guessed from a field's name."""
    totals: Totals
    means: dict[str, float]
    """The mean of each numeric field of the runs' source records."""
    battery: Change | None
    temperature: Change | None
    halves: tuple[Half, Half] | None


def measure_run(run: Run, totals: Totals, by: str | None = None) -> AuditedFigures:
    """`by` names the field that runs are grouped by."""
    record = record_of(run)
    readings = run.telemetry()
    fields = leaf_fields(record) if isinstance(record, dict) else ()
    numbers = {
        path: float(value)
        for path, value in fields
        if type(value) in (int, float)
        and abs(value) < 1e100
        and not _NOT_A_MEASUREMENT.search(path)
    }
    durations = [path for path in numbers if _DURATION_FIELD.search(path)]
    field = durations[0] if len(durations) == 1 and run.summary.seconds is None else None
    return AuditedFigures(
        passed=run.summary.passed,
        seconds=numbers[field] if field else run.summary.seconds,
        seconds_field=field,
        group=_find_group_name(run, record, by) if by else None,
        totals=totals,
        numbers=dict(list(numbers.items())[:_MAX_FIELDS]),
        battery=change([reading.battery for reading in readings]),
        temperature=change([reading.temperature for reading in readings]),
    )


def _find_group_name(run: Run, record: Any, by: str) -> str | None:
    try:
        value = lookup(record, by)
    except ValueError as error:
        raise BadInput(f"--by {error}") from None
    if value is None and by.lower() == "device":
        provenance = run.provenance()
        value = provenance.device or provenance.cpu
    elif value is None:
        value = {"model": run.summary.model, "series": run.header.series}.get(by.lower())
    return value if isinstance(value, str | None) else jsontext.dumps(value)


def unknown_field_error(by: str, run: Run) -> BadInput:
    record = record_of(run)
    fields = [path for path, _ in leaf_fields(record)] if isinstance(record, dict) else []
    known = [name for name in dict.fromkeys([*_BUILT_IN_FIELDS, *fields]) if name != by][:40]
    return BadInput(f"No run has a value for --by {by}. Try one of: {', '.join(known)}.")


def summarize_groups(runs: Sequence[AuditedFigures]) -> list[GroupFigures]:
    """The figures of each group, in order of first appearance. Runs with no value have no name.

    Values that differ only in letter case or outer spaces are one, under its first spelling.
    """
    members = defaultdict[str | None, list[AuditedFigures]](list)
    for run in runs:
        members[run.group and run.group.strip().casefold()].append(run)
    return [summarize_runs(group, group[0].group) for group in members.values()]


def summarize_runs(runs: Sequence[AuditedFigures], name: str | None = None) -> GroupFigures:
    totals = Totals()
    for run in runs:
        totals.add(run.totals)
    verdicts = [run.passed for run in runs if run.passed is not None]
    fields = Counter(path for run in runs for path in run.numbers).most_common(_MAX_FIELDS)
    return GroupFigures(
        name=name,
        run_count=len(runs),
        passed=sum(verdicts),
        rate=wilson_rate(sum(verdicts), len(verdicts)),
        seconds=spread(run.seconds for run in runs),
        seconds_field=next((run.seconds_field for run in runs if run.seconds_field), None),
        totals=totals,
        means={
            path: fmean(run.numbers[path] for run in runs if path in run.numbers)
            for path, _ in fields
        },
        battery=_overall_change([run.battery for run in runs]),
        temperature=_overall_change([run.temperature for run in runs]),
        halves=halves(runs),
    )


def _overall_change(changes: list[Change | None]) -> Change | None:
    """The change from the first run's start to the last run's end."""
    return change([value for span in changes if span for value in (span.start, span.end)])
