"""The figures that people publish, worked out again from the runs."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from msgspec import Struct

from stillframe._core.evidence.analysis.series import Change, Half, Spread, change, halves, spread
from stillframe._core.evidence.analysis.statistics import Rate, wilson
from stillframe._core.evidence.analysis.totals import Totals
from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.provenance import provenance_of, telemetry_of
from stillframe._core.evidence.importers.mapped.fields import leaves, lookup
from stillframe._core.evidence.importers.origin import record_of
from stillframe._core.evidence.run import Run

_SECONDS = re.compile(
    r"(?i)(?:^|\.)(?:(?:wall\w*|total|run|elapsed|duration)[_ ])?(?:time[_ ])?(?:seconds|secs?)$"
    r"|(?:^|\.)(?:elapsed|duration|wall\w*|(?:total_|run_?)?time)_s$"
)
_NO_MEASURE = re.compile(r"(?i)(?:^|[._])(?:id|run|trial|seed|epoch|index|ts|timestamp|attempt)$")
_MOST_FIELDS = 24
_OWN_FIELDS = ("model", "device", "series")


class Row(Struct, frozen=True, kw_only=True):
    """What the figures need of one run."""

    passed: bool | None
    seconds: float | None
    seconds_field: str | None
    group: str | None
    totals: Totals
    numbers: dict[str, float]
    battery: Change | None
    temperature: Change | None


class Group(Struct, frozen=True, kw_only=True):
    """What no run tells is None."""

    name: str | None
    run_count: int
    passed: int
    rate: Rate | None
    """Of the runs that have an outcome."""
    seconds: Spread | None
    seconds_field: str | None
    """Where the times come from, if that was guessed from a field's name."""
    totals: Totals
    means: dict[str, float]
    """Of each number in the runs' source records."""
    battery: Change | None
    temperature: Change | None
    halves: tuple[Half, Half] | None


def row_of(run: Run, totals: Totals, by: str | None = None) -> Row:
    record, readings = record_of(run), telemetry_of(run)
    fields = leaves(record) if isinstance(record, dict) else ()
    numbers = {
        path: float(value)
        for path, value in fields
        if type(value) in (int, float) and abs(value) < 1e100 and not _NO_MEASURE.search(path)
    }
    timed = [path for path in numbers if _SECONDS.search(path)]
    field = timed[0] if len(timed) == 1 and run.summary.seconds is None else None
    return Row(
        passed=run.summary.passed,
        seconds=numbers[field] if field else run.summary.seconds,
        seconds_field=field,
        group=_group_of(run, record, by) if by else None,
        totals=totals,
        numbers=dict(list(numbers.items())[:_MOST_FIELDS]),
        battery=change([it.battery for it in readings]),
        temperature=change([it.temperature for it in readings]),
    )


def _group_of(run: Run, record: Any, by: str) -> str | None:
    try:
        value = lookup(record, by)
    except ValueError as error:
        raise BadInput(f"--by {error}") from None
    if value is None and by.lower() == "device":
        made = provenance_of(run)
        value = made.device or made.cpu
    elif value is None:
        value = {"model": run.summary.model, "series": run.header.series}.get(by.lower())
    return value if isinstance(value, str | None) else jsontext.dumps(value)


def no_such_field(by: str, run: Run) -> BadInput:
    record = record_of(run)
    fields = [path for path, _ in leaves(record)] if isinstance(record, dict) else []
    known = [name for name in dict.fromkeys([*_OWN_FIELDS, *fields]) if name != by][:40]
    return BadInput(f"No run has a value for --by {by}. Try one of: {', '.join(known)}.")


def groups_of(rows: Sequence[Row]) -> list[Group]:
    """In order of first appearance. Runs with no value make a group with no name.

    Values that differ only in letter case or outer spaces are one, under its first spelling.
    """
    members = defaultdict[str | None, list[Row]](list)
    for row in rows:
        members[row.group and row.group.strip().casefold()].append(row)
    return [group_of(each, each[0].group) for each in members.values()]


def group_of(rows: Sequence[Row], name: str | None = None) -> Group:
    totals = Totals()
    for row in rows:
        totals.add(row.totals)
    verdicts = [row.passed for row in rows if row.passed is not None]
    fields = Counter(path for row in rows for path in row.numbers).most_common(_MOST_FIELDS)
    return Group(
        name=name,
        run_count=len(rows),
        passed=sum(verdicts),
        rate=wilson(sum(verdicts), len(verdicts)),
        seconds=spread(row.seconds for row in rows),
        seconds_field=next((row.seconds_field for row in rows if row.seconds_field), None),
        totals=totals,
        means={
            path: fmean(row.numbers[path] for row in rows if path in row.numbers)
            for path, _ in fields
        },
        battery=_across([row.battery for row in rows]),
        temperature=_across([row.temperature for row in rows]),
        halves=halves(rows),
    )


def _across(changes: list[Change | None]) -> Change | None:
    return change([value for it in changes if it for value in (it.start, it.end)])
