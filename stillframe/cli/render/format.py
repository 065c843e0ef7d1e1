"""Formats a run for output: as a line, a table row, or --json fields."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from stillframe._core.evidence.analysis.totals import Totals
from stillframe._core.evidence.base.text import count, one_line
from stillframe._core.evidence.run import Header, Run, Summary

_ENDINGS = {
    "killed": "unfinished (killed)",
    "interrupted": "unfinished (interrupted)",
    "aborted": "unfinished (aborted)",
}


def format_outcome(summary: Summary) -> str:
    if summary.ending != "exited":
        return _ENDINGS.get(summary.ending, summary.ending)
    verdict = {True: "passed", False: "failed", None: "no outcome"}[summary.passed]
    return f"{verdict} (exit {summary.exit_code})" if summary.exit_code else verdict


def format_checks(summary: Summary) -> str | None:
    passed = sum(check.ok for check in summary.checks)
    return f"{passed}/{len(summary.checks)}" if summary.checks else None


def format_duration(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return f"{seconds:.2f} s" if seconds < 120 else f"{seconds // 60:.0f} min {seconds % 60:.0f} s"


def format_timestamp(started: float | None) -> str | None:
    return None if started is None else f"{datetime.fromtimestamp(started):%Y-%m-%d %H:%M:%S}"


def run_line(run: Run) -> str:
    header, summary = run.header, run.summary
    parts = [format_outcome(summary)]
    if summary.checks:
        parts.append(f"{format_checks(summary)} checks")
    if summary.steps is not None:
        parts.append(count(summary.steps, "step"))
    if duration := format_duration(summary.seconds):
        parts.append(duration)
    name = header.id if header.label == header.id else f"{header.label} ({header.id})"
    return f"{name}: {', '.join(parts)}."


def totals_line(totals: Totals) -> str:
    parts = [count(totals.responses, "response")]
    if totals.errors:
        parts.append(count(totals.errors, "error"))
    if totals.tool_calls:
        parts.append(count(totals.tool_calls, "tool call"))
    if totals.input_tokens is not None:
        parts.append(f"{totals.input_tokens:,} tokens in")
    if totals.output_tokens is not None:
        parts.append(f"{totals.output_tokens:,} tokens out")
    return ", ".join(parts) + "."


def run_rows(runs: Iterable[Run]) -> Iterator[tuple[object, ...]]:
    yield "ID", "NAME", "STARTED", "OUTCOME", "CHECKS", "STEPS", "TIME", "MODEL"
    for header, summary in ((run.header, run.summary) for run in runs):
        in_series = f"{header.series}/{header.position}" if header.series else None
        yield (
            header.id,
            ", ".join(filter(None, (header.name, in_series))) or None,
            format_timestamp(header.started),
            format_outcome(summary),
            format_checks(summary),
            summary.steps,
            format_duration(summary.seconds),
            summary.model and one_line(summary.model.rpartition("/")[2], 40),
        )


def run_fields(run: Run) -> dict[str, Any]:
    """The --json fields of a run that need none of its entries."""
    return fields_of(run.reference, run.header, run.summary)


def fields_of(reference: str, header: Header, summary: Summary) -> dict[str, Any]:
    return {
        "run": reference,
        **_pick_fields(header, "id name series position origin parent started command"),
        "taps": [_pick_fields(tap, "name url proxied") for tap in header.taps],
        **_pick_fields(summary, "passed ending exit_code seconds steps model"),
        "checks": [_pick_fields(check, "name ok by step") for check in summary.checks],
    }


def _pick_fields(value: object, names: str) -> dict[str, Any]:
    """Fields are picked by name, so that a new field of the store does not appear in --json."""
    return {name: getattr(value, name) for name in names.split()}
