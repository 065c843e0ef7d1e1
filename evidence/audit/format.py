"""Formats an audit's figures as text."""

from collections.abc import Iterator

from stillframe._core.evidence.analysis.series import Change
from stillframe._core.evidence.audit.context.choices import Actor
from stillframe._core.evidence.audit.figures import GroupFigures
from stillframe._core.evidence.audit.many_runs import Audit
from stillframe._core.evidence.audit.results import VerdictCounts
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.describe import CHECKED_BY

_ACTOR_PHRASES: dict[Actor, str] = {
    "model": "chosen by the model",
    "harness": "by the harness",
    "unknown": "of unknown origin",
}


def format_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def format_counts(tally: VerdictCounts) -> str:
    parts = {"held": tally.held, "failed": tally.failed, "not checked": tally.unchecked}
    return ", ".join(f"{times:,} {what}" for what, times in parts.items() if times)


def _format_passes(group: GroupFigures) -> str:
    rate = group.rate
    if not rate:
        return "no outcome"
    no_outcome = group.run_count - rate.trials
    rest = f", and {no_outcome:,} with no outcome" if no_outcome else ""
    interval = f"95% interval {rate.low:.1%} to {rate.high:.1%}"
    return f"{rate.successes:,} of {rate.trials:,}, {rate.rate:.1%} ({interval}){rest}"


def _format_change(change: Change, unit: str) -> str:
    return f"{change.start:g}{unit} to {change.end:g}{unit}"


def figure_rows(audit: Audit) -> Iterator[tuple[str, str]]:
    """The table at the top of an audit, as labels and values."""
    figures = audit.figures
    totals = figures.totals
    yield "passed", _format_passes(figures)
    # A table's verdict may be a grader's, but the table is all that says so.
    by = CHECKED_BY | ({"agent": "the log's own word"} if audit.is_imported else {})
    for check in audit.checks[:20]:
        yield f"check {check.name}", f"{check.passed:,}/{check.run_count:,} ({by[check.by]})"
    if audit.own_word:
        yield (
            "unconfirmed",
            f"{count(audit.own_word, 'pass', 'passes')} with no outside check on record",
        )
    if time := figures.seconds:
        spread = f"min {time.min:,.1f} s, median {time.median:,.1f} s, max {time.max:,.1f} s"
        source = f" (from {figures.seconds_field})" if figures.seconds_field else ""
        yield "time", (spread if figures.run_count > 1 else f"{time.median:,.1f} s") + source
    if totals.responses:
        tokens = {"in": totals.input_tokens, "out": totals.output_tokens}
        parts = [f"{n:,} tokens {way}" for way, n in tokens.items() if n is not None]
        yield "model", ", ".join([count(totals.responses, "response"), *parts])
    if audit.effects_by:
        counts = {phrase: audit.effects_by.get(actor) for actor, phrase in _ACTOR_PHRASES.items()}
        yield (
            "effects",
            ", ".join(f"{times:,} {phrase}" for phrase, times in counts.items() if times),
        )
    if figures.battery:
        yield "battery", _format_change(figures.battery, "%")
    if figures.temperature:
        yield "temperature", _format_change(figures.temperature, " °C")
    for name, half in zip(("first half", "second half"), figures.halves or (), strict=False):
        median = "" if half.median_seconds is None else f", median {half.median_seconds:,.1f} s"
        yield name, f"{half.passed:,} of {half.run_count:,} passed{median}"
