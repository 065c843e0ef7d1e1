"""Formats runs and series as text, for both the commands and the viewer."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec.structs import asdict

from stillframe._core.evidence.analysis.series import SeriesFigures, Spread
from stillframe._core.evidence.analysis.totals import Totals
from stillframe._core.evidence.base.text import count, one_line
from stillframe._core.evidence.datamodel.describe import CHECKED_BY
from stillframe._core.evidence.datamodel.entries import Exit
from stillframe._core.evidence.run import Run, Summary

PARTLY_CAPTURED = "not captured whole"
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


def format_passes(summaries: Sequence[Summary]) -> str:
    """As in "3 of 5 runs passed, and 1 is unjudged"."""
    off = sum(summary.ending == "off the recording" for summary in summaries)
    verdicts = [it.passed for it in summaries if it.ending != "off the recording"]
    unjudged = verdicts.count(None)
    parts = [f"{verdicts.count(True):,} of {count(len(verdicts), 'run')} passed"]
    if verdicts and unjudged == len(verdicts):
        parts = [f"{count(unjudged, 'run')}, with no outcome"]
    elif unjudged:
        parts.append(f"{unjudged:,} of them {'is' if unjudged == 1 else 'are'} unjudged")
    if off:
        parts.append(f"{off} more went off the recording")
    return ", and ".join(parts)


def format_checks(summary: Summary) -> str | None:
    passed = sum(check.ok for check in summary.checks)
    return f"{passed}/{len(summary.checks)}" if summary.checks else None


def format_duration(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return f"{seconds:.2f} s" if seconds < 120 else f"{seconds // 60:.0f} min {seconds % 60:.0f} s"


def format_tokens(tokens: int | None, unit: str = "") -> str | None:
    """In at most five characters, as in "950", "12.4k" or "3.1M"."""
    if tokens is None:
        return None
    for limit, size, letter in (10**6 - 500, 10**3, "k"), (10**9, 10**6, "M"):
        if 10_000 <= tokens < limit:
            return f"{tokens / size:.3g}{letter}{unit}"
    return f"{tokens:,}{unit}"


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
    if summary.uncaptured:
        parts.append(PARTLY_CAPTURED)
    has_both = header.id and header.label != header.id
    name = f"{header.label} ({header.id})" if has_both else header.id or run.reference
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
    if totals.screenshots:
        parts.append(count(totals.screenshots, "screenshot"))
    return ", ".join(parts) + "."


def provenance_rows(run: Run) -> Iterator[tuple[str, str | None]]:
    def join(*parts: object) -> str:
        return ", ".join(str(part) for part in parts if part)

    header, provenance = run.header, run.provenance()
    yield "started", format_timestamp(header.started)
    yield "parent", header.parent
    yield "command", shlex.join(header.command)
    yield from (("stopped", end.error) for end in run.entries_of(Exit))
    yield from (("tap", f"{tap.name} to {tap.url}") for tap in run.taps())
    for service in provenance.services.values():
        digest = f"SHA-256 {service.model_sha256}" if service.model_sha256 else None
        yield service.kind, join(service.model, service.version, digest)
    yield "device", join(provenance.device, provenance.platform, provenance.cpu)
    yield "git", join(provenance.git_commit, "with changes" if provenance.git_dirty else None)
    yield "hidden", one_line(" ".join(run.header_holes()), 200)


def figure_rows(figures: SeriesFigures) -> Iterator[tuple[str, str]]:
    for check in figures.checks:
        yield f"check {check.name}", f"{check.passed}/{check.run_count} ({CHECKED_BY[check.by]})"
    if figures.seconds:
        yield "run time", _format_spread(figures.seconds, " s")
    if figures.time_shares:
        yield (
            "time spent",
            ", ".join(f"{k} {share:.0%}" for k, share in figures.time_shares.items()),
        )
    if figures.tokens_per_second:
        yield "tokens a second", _format_spread(figures.tokens_per_second, "")
    halves = figures.halves if figures.seconds else None
    has_verdicts = figures.unjudged < sum(half.run_count for half in halves or ())
    for name, half in zip(("first half", "second half"), halves or (), strict=False):
        passed = f"{half.passed}/{half.run_count} passed, " if has_verdicts else ""
        yield name, f"{passed}median {format_duration(half.median_seconds) or '-'}"
    for name, change, unit in (
        ("battery", figures.battery, "%"),
        ("temperature", figures.temperature, " °C"),
    ):
        yield name, f"{change.start:g}{unit} to {change.end:g}{unit}" if change else "unavailable"


def _format_spread(spread: Spread, unit: str) -> str:
    return ", ".join(f"{name} {value:.2f}{unit}" for name, value in asdict(spread).items())
