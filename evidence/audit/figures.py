"""Recomputes from the runs the figures that people publish: pass rates, times and tokens."""

import posixpath
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from statistics import fmean
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.analysis.series import (
    Change,
    Half,
    Spread,
    change,
    halves,
    spread,
    whose_verdict,
)
from stillframe._core.evidence.analysis.statistics import Rate, clustered_rate, wilson_rate
from stillframe._core.evidence.analysis.totals import Totals
from stillframe._core.evidence.audit.one_run import RunAudit
from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.attempt import Attempt
from stillframe._core.evidence.importers.mapped.fields import leaf_fields, lookup
from stillframe._core.evidence.importers.origin import origin_of, record_of
from stillframe._core.evidence.importers.parsers.chat import to_text
from stillframe._core.evidence.importers.parsers.values import parse_duration
from stillframe._core.evidence.run import Run, Summary

_DURATION_FIELD = re.compile(
    r"(?i)(?:^|\.)(?:(?:wall\w*|total|run|elapsed|duration|execution)[_ ])?(?:time[_ ])?"
    r"(?:seconds|secs?)$"
    r"|(?:^|\.)(?:elapsed|duration|wall\w*|(?:total|run|execution)?[_ ]?time)[_ ]\(?s\)?$"
)
_TRY_FIELD = re.compile(
    r"(?i)(?:^|\.)(?:(?:n|num|number|total)[_ ]?(?:of[_ ])?)?(attempts?|tries|retries|best[_ ]?of)"
    r"(?:[_ ]?(?:n|no|num|number|count|used))?$"
)
_NOT_A_MEASUREMENT = re.compile(
    r"(?i)(?:^|[._])(?:id|task_?id|run|trial|seed|epoch|index|ts|timestamp|attempt)$"
)
_MAX_FIELDS = 24
_MAX_FOLDERS = 20
_BUILT_IN_FIELDS = ("model", "device", "series", "folder", "task_id")
_MAX_CATEGORY_LENGTH = 40


class AuditedFigures(Struct, frozen=True, kw_only=True):
    """The measurements of one run."""

    run: str
    task_id: str | None
    task: str | None
    is_task_stated: bool
    passed: bool | None
    verdict_by: str | None
    unjudged_as: str | None
    tries: tuple[int, str] | None
    """How often the record says that the task was tried, and in which field."""
    categories: tuple[tuple[str, str], ...]
    """The record's short texts, by their fields."""
    folder: str | None
    seconds: float | None
    seconds_field: str | None
    unread_time: str | None
    """The text in `seconds_field`, where that is no duration."""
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
    """The pass rate over all attempts. None if none of them has a verdict."""
    judged_rate: Rate | None
    """The pass rate among the attempts that have a verdict."""
    unjudged: int
    unjudged_as: dict[str, int]
    """The unjudged attempts, by the log's word for why."""
    verdicts_by: dict[str, int]
    """The judged attempts, by whose verdict it is."""
    task_count: int
    """How many tasks were attempted. A run with no known task counts as one."""
    tasks_passed: int
    """How many tasks passed at any attempt."""
    seconds: Spread | None
    seconds_field: str | None
    """Where the times come from, if that was guessed from a field's name."""
    totals: Totals
    means: dict[str, float]
    """The mean of each numeric field of the runs' source records."""
    battery: Change | None
    temperature: Change | None
    halves: tuple[Half, Half] | None


def measure_run(run: Run, audit: RunAudit, by: str | None = None) -> AuditedFigures:
    """`by` names the field that runs are grouped by."""
    record, summary, attempt = record_of(run), run.summary, audit.attempt
    readings = run.telemetry()
    fields = dict(leaf_fields(record)) if isinstance(record, dict) else {}
    seconds_field, try_field, measured = _classify_fields(tuple(fields))
    numbers = {
        path: float(value)
        for path in measured
        if type(value := fields[path]) in (int, float) and abs(value) < 1e100
    }
    seconds, unread_time = _read_time(summary, fields)
    folder = _find_folder(run, attempt.task_id)
    return AuditedFigures(
        run=audit.run,
        task_id=attempt.task_id,
        task=attempt.task,
        is_task_stated=audit.is_task_stated,
        passed=summary.passed,
        verdict_by=whose_verdict(summary),
        unjudged_as=why_unjudged(summary, attempt),
        tries=_count_tries(try_field, fields),
        categories=tuple(
            (path, sys.intern(value))
            for path, value in islice(fields.items(), _MAX_FIELDS)
            if type(value) is str and len(value) <= _MAX_CATEGORY_LENGTH
        ),
        folder=folder,
        seconds=seconds,
        seconds_field=seconds_field if summary.seconds is None else None,
        unread_time=unread_time,
        group=_find_group_name(run, record, by, attempt.task_id) if by else None,
        totals=audit.totals,
        numbers=dict(islice(numbers.items(), _MAX_FIELDS)),
        battery=change([reading.battery for reading in readings]),
        temperature=change([reading.temperature for reading in readings]),
    )


def seconds_of(run: Run) -> float | None:
    """How long a run took. An imported one may say so only in a field of its record."""
    record = record_of(run) if run.summary.seconds is None else None
    return _read_time(run.summary, dict(leaf_fields(record)) if isinstance(record, dict) else {})[0]


def why_unjudged(summary: Summary, attempt: Attempt) -> str | None:
    """None for a run that has a verdict."""
    if summary.passed is not None:
        return None
    return attempt.unjudged_as or ("no verdict" if summary.ending == "exited" else summary.ending)


def _read_time(summary: Summary, fields: dict[str, Any]) -> tuple[float | None, str | None]:
    """The seconds, or else the text of a field that should have held them."""
    field, _, _ = _classify_fields(tuple(fields))
    if summary.seconds is not None or not field:
        return summary.seconds, None
    try:
        return parse_duration(fields[field]), None
    except ValueError:
        return None, to_text(fields[field])


@lru_cache(256)
def _classify_fields(paths: tuple[str, ...]) -> tuple[str | None, str | None, list[str]]:
    """By their names: the field with the run's time, the one with its try, and the measurements."""
    durations = [path for path in paths if _DURATION_FIELD.search(path)]
    tries = (path for path in paths if _TRY_FIELD.search(path))
    measured = [path for path in paths if not _NOT_A_MEASUREMENT.search(path)]
    return durations[0] if len(durations) == 1 else None, next(tries, None), measured


def _count_tries(field: str | None, fields: dict[str, Any]) -> tuple[int, str] | None:
    # A nested count of retries is more likely that of a request.
    if not field or type(fields[field]) is not int or ("retries" in field.lower() and "." in field):
        return None
    return fields[field] + ("retries" in field.lower()), field


def _find_folder(run: Run, task_id: str | None) -> str | None:
    """Where a run of an imported folder is: its table, or the folder that holds its task."""
    origin = origin_of(run)
    if not (origin and origin.path):
        return None
    if origin.place and not run.header.name:  # The rows of a table have no names.
        return origin.path
    parent, name = posixpath.split(origin.path)
    # In AGENT/TASK/run2 the task has a folder of its own, and in AGENT/run2 it has none.
    is_try = task_id and task_id in posixpath.basename(parent) and task_id not in name
    return (posixpath.dirname(parent) if is_try else parent) or "."


def _find_group_name(run: Run, record: Any, by: str, task_id: str | None) -> str | None:
    try:
        value = lookup(record, by)
    except ValueError as error:
        raise BadInput(f"--by {error}") from None
    if value is None and by.lower() == "device":
        provenance = run.provenance()
        value = provenance.device or provenance.cpu
    elif value is None:
        built_in = {"model": run.summary.model, "series": run.header.series}
        value = (built_in | {"folder": _find_folder(run, task_id), "task_id": task_id}).get(
            by.lower()
        )
    return value if isinstance(value, str | None) else jsontext.dumps(value)


def group_by_task(runs: Sequence[AuditedFigures]) -> list[list[AuditedFigures]]:
    """The attempts at each task. Where ids only number the runs, the tasks' texts tell."""
    ids = {run.task_id for run in runs}
    texts = {run.task for run in runs}
    by_text = None not in texts and 2 * len(texts) <= len(ids)
    tasks = defaultdict[object, list[AuditedFigures]](list)
    for index, run in enumerate(runs):
        tasks[(run.task if by_text else run.task_id) or index].append(run)
    return list(tasks.values())


def _pass_rate(tasks: list[list[AuditedFigures]]) -> Rate | None:
    """Attempts at one task go alike, so the interval is clustered by task.

    Where there is just one task, the interval is about that task, and its attempts are the sample.
    """
    counts = [(sum(run.passed is True for run in tries), len(tries)) for tries in tasks if tries]
    return wilson_rate(*counts[0]) if len(counts) == 1 else clustered_rate(counts)


def unknown_field_error(by: str, run: Run) -> BadInput:
    record = record_of(run)
    fields = [path for path, _ in leaf_fields(record)] if isinstance(record, dict) else []
    known = [name for name in dict.fromkeys([*_BUILT_IN_FIELDS, *fields]) if name != by][:40]
    return BadInput(f"No run has a value for --by {by}. Try one of: {', '.join(known)}.")


def summarize_folders(runs: Sequence[AuditedFigures]) -> list[GroupFigures]:
    """The figures of each folder or table, where a few of them hold several runs each."""
    sizes = Counter(run.folder for run in runs)
    several = sum(size > 1 for size in sizes.values())
    tasks_in_several = len({(run.folder, run.task_id) for run in runs}) > len(sizes)
    if not (several and 1 < len(sizes) <= _MAX_FOLDERS and tasks_in_several):
        return []
    return summarize_groups([replace(run, group=run.folder) for run in runs])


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
    tasks = group_by_task(runs)
    fields = Counter(path for run in runs for path in run.numbers).most_common(_MAX_FIELDS)
    return GroupFigures(
        name=name,
        run_count=len(runs),
        passed=sum(verdicts),
        rate=_pass_rate(tasks) if verdicts else None,
        judged_rate=_pass_rate([[it for it in tries if it.passed is not None] for tries in tasks]),
        unjudged=len(runs) - len(verdicts),
        unjudged_as=dict(Counter(run.unjudged_as for run in runs if run.unjudged_as).most_common()),
        verdicts_by=dict(Counter(run.verdict_by for run in runs if run.verdict_by).most_common()),
        task_count=len(tasks),
        tasks_passed=sum(any(run.passed for run in tries) for tries in tasks),
        seconds=spread(run.seconds for run in runs if (run.seconds or 0) >= 0),
        seconds_field=next((run.seconds_field for run in runs if run.seconds_field), None),
        totals=totals,
        means={
            path: fmean(run.numbers[path] for run in runs if path in run.numbers)
            for path, _ in fields
        },
        battery=_overall_change([run.battery for run in runs]),
        temperature=_overall_change([run.temperature for run in runs]),
        halves=halves([it if (it.seconds or 0) >= 0 else replace(it, seconds=None) for it in runs]),
    )


def _overall_change(changes: list[Change | None]) -> Change | None:
    """The change from the first run's start to the last run's end."""
    return change([value for span in changes if span for value in (span.start, span.end)])
