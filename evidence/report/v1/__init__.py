"""Version 1 of the report. Published bundles depend on its every byte: see evidence.report.

So it imports nothing of ours that may change, and reads no clock, locale or setting.
"""

from collections import defaultdict
from collections.abc import Iterator
from importlib.resources import files

from stillframe._core.evidence.report.v1 import summary
from stillframe._core.evidence.report.v1.markup import Markup, anchor, counted, outcome, plain
from stillframe._core.evidence.report.v1.measures import measured
from stillframe._core.evidence.report.v1.plots import plots
from stillframe._core.evidence.report.v1.steps import steps
from stillframe._core.evidence.report.v1.subject import Found, Subject, text

DOCTYPE = "<!doctype html>\n"
# There is no script at all. This is a second guard, should any text ever get out as markup.
_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; "
    "form-action 'none'"
)


def page(subject: Subject) -> Iterator[str]:
    """All that follows the doctype. Each run's events are read twice, and never held."""
    runs, safe = subject.runs, Markup(subject.has_holes)
    measures, attempts = [measured(run) for run in runs], subject.attempts
    counting = [measures[run.number - 1] for run in attempts]
    series = {text(run.record, "header.series") for run in attempts}
    title = attempts[0].name if len(attempts) == 1 else min(series) * (len(series) == 1)
    title = title or counted(len(attempts), "run")
    models = dict.fromkeys(filter(None, (text(run.record, "model") for run in attempts)))
    yield (
        '<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<link rel="icon" href="data:,"><title>{plain(title)} · stillframe</title>\n'
        f"<style>\n{(files(__name__) / 'style.css').read_text('utf-8')}</style></head><body>\n"
        f'<header id="top"><p class="dim">stillframe report</p><h1>{safe(title)}</h1>'
        f'<p class="dim">{safe(", ".join(models), 300)}</p>\n'
        f'<div class="tiles">{"".join(summary.tiles(subject, counting))}</div>\n'
        f'<div class="notice">{subject.notice}</div></header><main>\n'
    )
    yield from summary.audit(subject, safe)
    yield from plots(subject, counting, safe)
    if len(runs) > 1:
        yield from summary.run_list(subject, measures, safe)
    found = defaultdict[int, list[Found]](list)
    for finding in subject.findings:
        found[finding.run].append(finding)
    for at, run in enumerate(runs, 1):
        back = '<a class="back" href="#runs">all runs</a>'
        heading = f"{safe(run.name) or at} {outcome(run)} {back}" if len(runs) > 1 else "Steps"
        yield f'<section id="{anchor(at)}"><h2>{heading}</h2>{summary.about(run, safe)}\n'
        yield from steps(at, run.events(), found[at], safe)
        yield "</section>\n"
    yield "</main></body></html>\n"
