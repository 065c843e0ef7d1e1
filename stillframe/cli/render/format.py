"""How the commands speak of a run, to a person and to a script."""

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


def outcome(summary: Summary) -> str:
    if summary.ending != "exited":
        return _ENDINGS.get(summary.ending, summary.ending)
    verdict = {True: "passed", False: "failed", None: "no outcome"}[summary.passed]
    return f"{verdict} (exit {summary.exit_code})" if summary.exit_code else verdict


def checks(summary: Summary) -> str | None:
    passed = sum(check.ok for check in summary.checks)
    return f"{passed}/{len(summary.checks)}" if summary.checks else None


def duration(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return f"{seconds:.2f} s" if seconds < 120 else f"{seconds // 60:.0f} min {seconds % 60:.0f} s"


def when(started: float | None) -> str | None:
    return None if started is None else f"{datetime.fromtimestamp(started):%Y-%m-%d %H:%M:%S}"


def run_line(run: Run) -> str:
    header, summary = run.header, run.summary
    parts = (
        outcome(summary),
        summary.checks and f"{checks(summary)} checks",
        summary.steps is not None and count(summary.steps, "step"),
        duration(summary.seconds),
    )
    name = header.id if header.label == header.id else f"{header.label} ({header.id})"
    return f"{name}: {', '.join(part for part in parts if isinstance(part, str))}."


def totals_line(totals: Totals) -> str:
    parts = (
        count(totals.responses, "response"),
        totals.errors and count(totals.errors, "error"),
        totals.tool_calls and count(totals.tool_calls, "tool call"),
        totals.input_tokens is not None and f"{totals.input_tokens:,} tokens in",
        totals.output_tokens is not None and f"{totals.output_tokens:,} tokens out",
    )
    return ", ".join(part for part in parts if isinstance(part, str)) + "."


def run_rows(runs: Iterable[Run]) -> Iterator[tuple[object, ...]]:
    yield "ID", "NAME", "STARTED", "OUTCOME", "CHECKS", "STEPS", "TIME", "MODEL"
    for header, summary in ((run.header, run.summary) for run in runs):
        place = f"{header.series}/{header.position}" if header.series else None
        yield (
            header.id,
            ", ".join(filter(None, (header.name, place))) or None,
            when(header.started),
            outcome(summary),
            checks(summary),
            summary.steps,
            duration(summary.seconds),
            summary.model and one_line(summary.model.rpartition("/")[2], 40),
        )


def run_fields(run: Run) -> dict[str, Any]:
    """All that a script gets of a run without its entries being read."""
    return fields_of(run.reference, run.header, run.summary)


def fields_of(reference: str, header: Header, summary: Summary) -> dict[str, Any]:
    return {
        "run": reference,
        **_picked(header, "id name series position origin parent started command"),
        "taps": [_picked(tap, "name url proxied") for tap in header.taps],
        **_picked(summary, "passed ending exit_code seconds steps model"),
        "checks": [_picked(check, "name ok by step") for check in summary.checks],
    }


def _picked(value: object, names: str) -> dict[str, Any]:
    """The store's records can gain a field without that becoming a promise."""
    return {name: getattr(value, name) for name in names.split()}
