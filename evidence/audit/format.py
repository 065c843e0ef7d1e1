"""Formats an audit's figures as text."""

from collections.abc import Iterator
from itertools import islice

from stillframe._core.evidence.analysis.series import Change
from stillframe._core.evidence.analysis.statistics import Rate
from stillframe._core.evidence.audit.context.choices import Actor
from stillframe._core.evidence.audit.many_runs import Audit
from stillframe._core.evidence.audit.results import UNREAD_VERDICTS, VerdictCounts
from stillframe._core.evidence.base.text import count, one_line
from stillframe._core.evidence.datamodel.describe import CHECKED_BY

_MAX_REASONS = 5
_VERDICT_PHRASES = CHECKED_BY | {
    "agent": "by the agent itself",
    "output": "by a pattern in the agent's output",
    "harness": "by the harness, which may mean only that the run ended with no error",
    "unknown": "by someone whom the log does not name",
    "exit code": "by the agent's exit code",
}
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


def format_rate(rate: Rate) -> str:
    interval = f"95% interval {rate.low:.1%} to {rate.high:.1%}"
    return f"{rate.successes:,} of {rate.trials:,}, {rate.rate:.1%} ({interval})"


def format_answer(question: str, audit: Audit) -> str:
    """As in "Holds for 12 of 300 runs; 288 have no pages."."""
    verdict, coverage = audit.answers[question], audit.coverage[question]
    total = coverage.held + coverage.failed + sum(coverage.unchecked.values())
    if not total or (total == 1 and not coverage.unchecked):
        return f"{verdict.capitalize()}."
    of_all = f"of {count(total, coverage.unit)}"
    parts: list[str] = [verdict]
    if verdict == "fails" and coverage.failed:
        parts = [f"fails for {coverage.failed:,} {of_all}"]
    if coverage.held:
        holds = f"holds for {coverage.held:,} {of_all}"
        parts = [holds] if verdict == "holds" else [*parts, holds]
    for reason, times in sorted(coverage.unchecked.items(), key=lambda item: -item[1]):
        number = "it" if total == 1 else f"{times:,}"
        parts.append(f"{number} {'has' if times == 1 else 'have'} {reason}")
    text = "; ".join(parts)
    return f"{text[0].upper()}{text[1:]}."


def rate_rows(audit: Audit) -> Iterator[tuple[str, str]]:
    """The pass rate and what it rests on, as labels and values."""
    figures = audit.figures
    reasons = islice(figures.unjudged_as.items(), _MAX_REASONS)
    why = ", ".join(f"{times:,} {one_line(reason, 40)}" for reason, times in reasons)
    unread = [("not read", it.message) for it in audit.remarks if it.kind == UNREAD_VERDICTS]
    if not (figures.rate and figures.judged_rate):
        yield "passed", "no outcome: no run has a verdict"
        yield from unread
        return
    yield "passed", format_rate(figures.rate)
    if figures.unjudged:
        yield "unjudged", f"{figures.unjudged:,}, counted as not passed ({why})"
        yield "of those judged", format_rate(figures.judged_rate)
    whose = (f"{times:,} {_VERDICT_PHRASES[by]}" for by, times in figures.verdicts_by.items())
    yield "verdicts", "; ".join(whose)
    yield from unread
    if 1 < figures.task_count < figures.run_count:
        best = f"{figures.tasks_passed:,} passed at some attempt"
        yield "tasks", f"{figures.task_count:,}, of which {best}. Intervals are clustered by task"
    if tasks := audit.tasks:
        names = "missing", "added", "repeated", "reworded"
        differences = (f"{len(getattr(tasks, name)):,} {name}" for name in names)
        yield "task list", f"{count(tasks.listed, 'task')}: {', '.join(differences)}"


def _format_change(change: Change, unit: str) -> str:
    return f"{change.start:g}{unit} to {change.end:g}{unit}"


def figure_rows(audit: Audit) -> Iterator[tuple[str, str]]:
    """The other figures, as labels and values."""
    figures = audit.figures
    totals = figures.totals
    for check in audit.checks[:20]:
        by = CHECKED_BY[check.by]
        yield f"check {check.name}", f"{check.passed:,}/{check.run_count:,} ({by})"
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
    if totals.screenshots:
        yield "screenshots", f"{totals.screenshots:,}"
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
    # Halves show drift, which needs runs that are in the order of time.
    halves = figures.halves if figures.rate and figures.seconds else None
    for name, half in zip(("first half", "second half"), halves or (), strict=False):
        median = "" if half.median_seconds is None else f", median {half.median_seconds:,.1f} s"
        yield name, f"{half.passed:,} of {half.run_count:,} passed{median}"
