"""An audit's figures in words."""

from collections.abc import Iterator

from stillframe._core.evidence.analysis.series import Change
from stillframe._core.evidence.audit.choices import By
from stillframe._core.evidence.audit.figures import Group
from stillframe._core.evidence.audit.many_runs import Audit
from stillframe._core.evidence.audit.results import Tally
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.describe import CHECKED_BY

_WHOSE: dict[By, str] = {
    "model": "chosen by the model",
    "harness": "by the harness",
    "unknown": "of unknown origin",
}


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def counted(tally: Tally) -> str:
    parts = {"held": tally.held, "failed": tally.failed, "not checked": tally.unchecked}
    return ", ".join(f"{times:,} {what}" for what, times in parts.items() if times)


def passes(group: Group) -> str:
    if not (rate := group.rate):
        return "no outcome"
    untold = group.run_count - rate.trials
    rest = f", and {untold:,} with no outcome" * (untold > 0)
    interval = f"95% interval {rate.low:.1%} to {rate.high:.1%}"
    return f"{rate.successes:,} of {rate.trials:,}, {rate.rate:.1%} ({interval}){rest}"


def _change(change: Change, unit: str) -> str:
    return f"{change.start:g}{unit} to {change.end:g}{unit}"


def figure_rows(audit: Audit) -> Iterator[tuple[str, str]]:
    whole, totals = audit.figures, audit.figures.totals
    yield "passed", passes(whole)
    # A table's verdict may be a grader's, but the table is all that says so.
    by = CHECKED_BY | ({"agent": "the log's own word"} if audit.is_imported else {})
    for check in audit.checks[:20]:
        yield f"check {check.name}", f"{check.passed:,}/{check.run_count:,} ({by[check.by]})"
    if audit.own_word:
        yield (
            "unconfirmed",
            f"{count(audit.own_word, 'pass', 'passes')} with no outside check on record",
        )
    if time := whole.seconds:
        told = f"min {time.min:,.1f} s, median {time.median:,.1f} s, max {time.max:,.1f} s"
        source = f" (from {whole.seconds_field})" if whole.seconds_field else ""
        yield "time", (told if whole.run_count > 1 else f"{time.median:,.1f} s") + source
    if totals.responses:
        tokens = {"in": totals.input_tokens, "out": totals.output_tokens}
        parts = [f"{n:,} tokens {way}" for way, n in tokens.items() if n is not None]
        yield "model", ", ".join([count(totals.responses, "response"), *parts])
    if audit.effects_by:
        whose = [(audit.effects_by.get(key), told) for key, told in _WHOSE.items()]
        yield "effects", ", ".join(f"{times:,} {told}" for times, told in whose if times)
    if whole.battery:
        yield "battery", _change(whole.battery, "%")
    if whole.temperature:
        yield "temperature", _change(whole.temperature, " °C")
    for name, half in zip(("first half", "second half"), whole.halves or (), strict=False):
        median = "" if half.median_seconds is None else f", median {half.median_seconds:,.1f} s"
        yield name, f"{half.passed:,} of {half.run_count:,} passed{median}"
