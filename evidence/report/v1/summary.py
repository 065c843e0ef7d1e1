"""Renders the summaries: the tiles, the audit, the table of runs, and each run's details."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from statistics import median

from stillframe._core.evidence.report.v1.data import (
    ReportData,
    ReportFinding,
    ReportRun,
    get_list,
    get_number,
    get_text,
    get_value,
)
from stillframe._core.evidence.report.v1.intervals import wilson_interval
from stillframe._core.evidence.report.v1.markup import (
    CHECK_SOURCES,
    OUTCOME_CLASSES,
    HtmlEscaper,
    anchor_id,
    format_count,
    format_duration,
    render_chip,
    render_details,
    render_dim,
    render_outcome,
)
from stillframe._core.evidence.report.v1.metrics import TOKEN_FIELDS, RunMetrics

AUDIT_QUESTIONS = {
    "whole": "Is the record whole?",
    "story": "Does the story hang together?",
}
STORY_LINKS = {
    "offered": "The prompt’s candidates were on the page",
    "chosen": "The model chose one of the candidates",
    "done": "The effect is the one that the model chose",
    "reported": "A reported fact is on a page that was seen",
    "reply": "A reply is not the sent text echoed",
    "sent": "A send was not repeated",
    "visible": "A person could see what the model was shown",
}
"""The checks that together answer the question "story"."""
_AUDIT_NOTE = (
    '<p class="dim">This section is the publisher’s word, which <code>verify</code> does not work '
    "out again. <code>stillframe audit .</code> does, and explains each finding.</p>"
)
_ORIGIN_NOTES = {
    "import": "Imported from another tool’s log.",
    "retest": "A retest: the pages and prompts are another run’s, and only the answers are new.",
}
_PROVENANCE_LABELS = {
    "device": "Device",
    "platform": "Platform",
    "cpu": "CPU",
    "git_commit": "Commit",
}


def render_tiles(data: ReportData, metrics: Sequence[RunMetrics]) -> list[str]:
    """`metrics` are those of `data.attempts`. A tile with no data is an empty string."""
    return [
        _render_outcome_tile(data),
        _render_time_tile(data.attempts, metrics),
        _render_responses_tile(metrics, data.is_slice),
        _render_audit_tile(data),
    ]


def _render_tile(label: str, value: str, caption: str) -> str:
    return f"<div><span>{label}</span><b>{value}</b><span>{caption}</span></div>"


def _render_outcome_tile(data: ReportData) -> str:
    runs = data.attempts
    if len(runs) == 1:
        checks = runs[0].checks
        held = sum(ok for _, ok, _ in checks)
        caption = f"{held} of {format_count(len(checks), 'check')}" if checks else ""
        return _render_tile("Outcome", render_outcome(runs[0]), caption)
    outcomes = [run.passed for run in runs if run.passed is not None]
    rate = wilson_interval(sum(outcomes), len(outcomes))
    if rate is None:
        return _render_tile("Runs", f"{len(runs):,}", "with no outcome")
    caption = f"95% interval {rate.low:.0%} to {rate.high:.0%}"
    if len(runs) > rate.trials:
        caption += f"; {len(runs) - rate.trials:,} with no outcome"
    label = "Passed, of those shown" if data.is_partial else "Passed"
    return _render_tile(label, f"{rate.successes:,} of {rate.trials:,}", caption)


def _render_time_tile(runs: Sequence[ReportRun], metrics: Sequence[RunMetrics]) -> str:
    times = [run.seconds for run in runs if run.seconds]
    if not times:
        return ""
    if len(times) == 1:
        steps = format_count(sum(measured.steps for measured in metrics), "step")
        return _render_tile("Time", format_duration(times[0]), steps)
    spread = f"{format_duration(min(times))} to {format_duration(max(times))}"
    return _render_tile("Median time", format_duration(median(times)), spread)


def _render_responses_tile(metrics: Sequence[RunMetrics], is_slice: bool) -> str:
    responses = sum(measured.responses for measured in metrics)
    if not responses:
        return ""
    totals = []
    for direction in TOKEN_FIELDS:
        counts = [int(run.tokens[direction]) for run in metrics if direction in run.tokens]
        if counts:
            totals.append(f"{sum(counts):,} {direction}")
    label = "Responses in the slice" if is_slice else "Responses"
    return _render_tile(label, f"{responses:,}", f"tokens: {', '.join(totals)}" if totals else "")


def _render_audit_tile(data: ReportData) -> str:
    failures = sum(failed for key, (_, failed, _) in data.tallies.items() if key in AUDIT_QUESTIONS)
    if failures:
        chip = render_chip("bad", format_count(failures, "finding"))
    else:
        chip = render_chip("none", "no finding")
    return _render_tile("Audit", f'<a href="#audit">{chip}</a>', "the publisher’s word")


def render_audit(data: ReportData, escaper: HtmlEscaper) -> Iterator[str]:
    yield f'<section id="audit"><h2>Audit</h2>{_AUDIT_NOTE}<ul class="verdicts">\n'
    for key, question in AUDIT_QUESTIONS.items():
        held, failed, _ = data.tallies[key]
        yield f"<li>{_render_verdict(held, failed)}<div>{question}"
        if key == "story":
            yield _render_story_links(data)
        findings = [finding for finding in data.findings if _question_of(finding) == key]
        for finding in findings:
            yield _render_finding(finding, data.runs, escaper)
        if failed > len(findings):
            yield render_dim(f"And {failed - len(findings):,} more.")
        yield "</div></li>\n"
    yield "</ul></section>\n"


def _question_of(finding: ReportFinding) -> str:
    return "story" if finding.about in STORY_LINKS else finding.about


def _render_verdict(held: int, failed: int) -> str:
    if failed:
        return render_chip("bad", "fails")
    return render_chip("good", "holds") if held else render_chip("none", "not checked")


def _render_story_links(data: ReportData) -> str:
    rows = ""
    for key, statement in STORY_LINKS.items():
        held, failed, unchecked = data.tallies.get(key, (0, 0, 0))
        counts = {"held": held, "failed": failed, "not checked": unchecked}
        tally = ", ".join(f"{count:,} {label}" for label, count in counts.items() if count)
        verdict = _render_verdict(held, failed)
        rows += f'<li>{verdict}<div>{statement} <span class="dim">{tally}</span></div></li>'
    return render_details("Link by link", f'<ul class="verdicts">{rows}</ul>')


def _render_finding(finding: ReportFinding, runs: Sequence[ReportRun], escaper: HtmlEscaper) -> str:
    label = escaper.inline(runs[finding.run - 1].name)
    if finding.step:
        label += f", step {finding.step}"
    link = f'<a href="#{anchor_id(finding.run, finding.step)}">{label}</a>: '
    return f'<p class="finding">{link}{escaper.inline(finding.message)}</p>'


def render_run_table(
    data: ReportData, metrics: Sequence[RunMetrics], escaper: HtmlEscaper
) -> Iterator[str]:
    """`metrics` are those of `data.runs`."""
    yield '<section id="runs"><h2>Runs</h2><div class="runs"><table>'
    yield '<tr><th>Run<th>Outcome<th>Steps<th>Time<th class="wide">Model\n'
    for number, (run, measured) in enumerate(zip(data.runs, metrics, strict=True), 1):
        time = format_duration(run.seconds) if run.seconds else ""
        yield (
            f'<tr><td><a href="#{anchor_id(number)}">{escaper.inline(run.name) or number}</a>'
            f"<td>{render_outcome(run)}<td>{measured.steps:,}<td>{time}"
            f'<td class="wide">{escaper.inline(run.model)}\n'
        )
    yield "</table></div></section>\n"


def render_run_details(run: ReportRun, escaper: HtmlEscaper) -> str:
    """Render where a run came from, its checks and its provenance."""
    html = render_dim(_ORIGIN_NOTES.get(get_text(run.record, "header.origin"), ""))
    checks = ""
    for name, ok, by in run.checks:
        label = escaper.inline(name) if isinstance(name, str) else "a check"
        chip = render_chip(OUTCOME_CLASSES[ok], label)
        checks += f'<li>{chip} <span class="dim">{CHECK_SOURCES.get(by, "")}</span>'
    if checks:
        html += f'<ul class="checks">{checks}</ul>'
    provenance = "".join(
        f"<dt>{escaper.inline(label)}<dd>{escaper.inline(value)}"
        for label, value in _describe_provenance(run).items()
        if value
    )
    if provenance:
        html += render_details("Provenance", f"<dl>{provenance}</dl>")
    return html


def _describe_provenance(run: ReportRun) -> dict[str, str]:
    record = run.record
    command = [word for word in get_list(record, "header.command") if isinstance(word, str)]
    rows = {
        "Model": run.model,
        "Origin": get_text(record, "header.origin"),
        "Started": _format_timestamp(get_number(record, "header.started")),
        "Command": " ".join(command),
    }
    for key, label in _PROVENANCE_LABELS.items():
        rows[label] = get_text(record, f"provenance.{key}")
    services = get_value(record, "provenance.services")
    if isinstance(services, dict):
        for name, service in services.items():
            parts = get_text(service, "version"), get_text(service, "model_sha256")
            rows[name] = " ".join(filter(None, parts))
    return rows


def _format_timestamp(seconds: float | None) -> str:
    if seconds is None or not 0 < seconds < 1e11:  # Much later would be beyond the year 9999.
        return ""
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"
