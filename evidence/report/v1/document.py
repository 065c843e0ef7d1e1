"""Renders the whole HTML document from its sections."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.resources import files

from stillframe._core.evidence.report.v1 import summary
from stillframe._core.evidence.report.v1.data import ReportData, ReportFinding, ReportRun, get_text
from stillframe._core.evidence.report.v1.markup import (
    HtmlEscaper,
    anchor_id,
    escape_plain,
    format_count,
    render_outcome,
)
from stillframe._core.evidence.report.v1.metrics import measure_run
from stillframe._core.evidence.report.v1.plots import render_plots
from stillframe._core.evidence.report.v1.steps import render_steps

DOCTYPE = "<!doctype html>\n"
# The report has no script. This is a second defence, should recorded text ever escape as markup.
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; "
    "form-action 'none'"
)


def render_page(data: ReportData) -> Iterator[str]:
    """Yield all that follows the doctype. Each run's events are read twice, and never held."""
    escaper = HtmlEscaper()
    attempts = data.attempts
    metrics = [measure_run(run) for run in data.runs]
    attempt_metrics = [metrics[run.number - 1] for run in attempts]
    title = _choose_title(attempts)
    models = dict.fromkeys(run.model for run in attempts if run.model)
    stylesheet = (files(__package__) / "style.css").read_text("utf-8")
    yield (
        '<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_CONTENT_SECURITY_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<link rel="icon" href="data:,"><title>{escape_plain(title)} · stillframe</title>\n'
        f"<style>\n{stylesheet}</style></head><body>\n"
        f'<header id="top"><p class="dim">stillframe report</p><h1>{escaper.inline(title)}</h1>'
        f'<p class="dim">{escaper.inline(", ".join(models), 300)}</p>\n'
        f'<div class="tiles">{"".join(summary.render_tiles(data, attempt_metrics))}</div>\n'
        f'<div class="notice">{data.notice}</div></header><main>\n'
    )
    yield from summary.render_audit(data, escaper)
    yield from render_plots(data, attempt_metrics, escaper)
    if len(data.runs) > 1:
        yield from summary.render_run_table(data, metrics, escaper)
    yield from _render_runs(data, escaper)
    yield "</main></body></html>\n"


def _choose_title(attempts: Sequence[ReportRun]) -> str:
    """The name of the only run, or of the only series, or else the number of runs."""
    if len(attempts) == 1:
        name = attempts[0].name
    else:
        series = {get_text(run.record, "header.series") for run in attempts}
        name = series.pop() if len(series) == 1 else ""
    return name or format_count(len(attempts), "run")


def _render_runs(data: ReportData, escaper: HtmlEscaper) -> Iterator[str]:
    findings_by_run = defaultdict[int, list[ReportFinding]](list)
    for finding in data.findings:
        findings_by_run[finding.run].append(finding)
    for number, run in enumerate(data.runs, 1):
        heading = "Steps"
        if len(data.runs) > 1:
            back_link = '<a class="back" href="#runs">all runs</a>'
            heading = f"{escaper.inline(run.name) or number} {render_outcome(run)} {back_link}"
        details = summary.render_run_details(run, escaper)
        yield f'<section id="{anchor_id(number)}"><h2>{heading}</h2>{details}\n'
        yield from render_steps(number, run.events(), findings_by_run[number], escaper)
        yield "</section>\n"
