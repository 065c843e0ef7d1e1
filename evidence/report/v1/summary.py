"""The top of a report, and of each run in it."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from statistics import median

from stillframe._core.evidence.analysis.statistics import wilson
from stillframe._core.evidence.report.v1.markup import (
    Markup,
    anchor,
    checked_by,
    chip,
    counted,
    duration,
    folded,
    kind_of,
    outcome,
)
from stillframe._core.evidence.report.v1.measures import Measures
from stillframe._core.evidence.report.v1.subject import (
    Found,
    Shown,
    Subject,
    items,
    member,
    number,
    text,
)

QUESTIONS = {
    "files": "Are the files the ones that the checksums name?",
    "whole": "Is the record whole?",
    "story": "Does the story hang together?",
    "numbers": "Do the published numbers follow from the records?",
}
LINKS = {
    "offered": "The prompt’s candidates were on the page",
    "chosen": "The model chose one of the candidates",
    "done": "The effect is the one that the model chose",
    "reported": "A reported fact is on a page that was seen",
    "reply": "A reply is not the sent text echoed",
    "sent": "A send was not repeated",
    "visible": "A person could see what the model was shown",
}
_ORIGINS = {
    "import": "Imported from another tool’s log.",
    "retest": "A retest: the pages and prompts are another run’s, and only the answers are new.",
}
_PROVENANCE = {"device": "Device", "platform": "Platform", "cpu": "CPU", "git_commit": "Commit"}


def _tile(label: str, value: str, under: str = "") -> str:
    return f"<div><span>{label}</span><b>{value}</b><span>{under}</span></div>"


def tiles(subject: Subject, measures: Sequence[Measures]) -> Iterator[str]:
    runs = subject.attempts
    verdicts = [run.passed for run in runs if run.passed is not None]
    if len(runs) == 1:
        held = sum(ok for _, ok, _ in runs[0].checks)
        checks = f"{held} of {counted(len(runs[0].checks), 'check')}" * bool(runs[0].checks)
        yield _tile("Outcome", outcome(runs[0]), checks)
    elif rate := wilson(sum(verdicts), len(verdicts)):
        rest = f"; {len(runs) - rate.trials:,} with no outcome" * (len(runs) > rate.trials)
        under = f"95% interval {rate.low:.0%} to {rate.high:.0%}{rest}"
        label = "Passed, of those shown" if subject.is_part else "Passed"
        yield _tile(label, f"{rate.successes:,} of {rate.trials:,}", under)
    else:
        yield _tile("Runs", f"{len(runs):,}", "with no outcome")
    steps = counted(sum(it.steps for it in measures), "step")
    if len(times := [run.seconds for run in runs if run.seconds]) > 1:
        spread = f"{duration(min(times))} to {duration(max(times))}"
        yield _tile("Median time", duration(median(times)), spread)
    elif times:
        yield _tile("Time", duration(times[0]), steps)
    if responses := sum(it.responses for it in measures):
        known = [
            (way, [it.tokens[way] for it in measures if way in it.tokens]) for way in ("in", "out")
        ]
        tokens = ", ".join(f"{sum(map(int, each)):,} {way}" for way, each in known if each)
        label = "Responses in the slice" if subject.is_slice else "Responses"
        yield _tile(label, f"{responses:,}", tokens and f"tokens: {tokens}")
    failed = sum(subject.tallies[key][1] for key in QUESTIONS if key in subject.tallies)
    verdict = chip("bad", counted(failed, "finding")) if failed else chip("none", "no finding")
    yield _tile(
        "Audit",
        f'<a href="#audit">{verdict}</a>',
        "the publisher’s word" * bool(subject.audit_note),
    )


def _verdict(held: int, failed: int) -> str:
    if failed:
        return chip("bad", "fails")
    return chip("good", "holds") if held else chip("none", "not checked")


def audit(subject: Subject, safe: Markup) -> Iterator[str]:
    yield f'<section id="audit"><h2>Audit</h2>{subject.audit_note}<ul class="verdicts">\n'
    for key, question in QUESTIONS.items():
        if key not in subject.tallies:
            continue
        yield f"<li>{_verdict(*subject.tallies[key][:2])}<div>{question}"
        if key == "story":
            yield _links(subject)
        found = [
            it for it in subject.findings if key == ("story" if it.about in LINKS else it.about)
        ]
        yield from (_finding(it, subject.runs, safe) for it in found)
        if (more := subject.tallies[key][1] - len(found)) > 0:
            yield f'<p class="dim">And {more:,} more.</p>'
        yield "</div></li>\n"
    yield "</ul></section>\n"


def _links(subject: Subject) -> str:
    rows = ""
    for key, link in LINKS.items():
        tally = subject.tallies.get(key, (0, 0, 0))
        parts = zip(tally, ("held", "failed", "not checked"), strict=True)
        told = ", ".join(f"{times:,} {what}" for times, what in parts if times)
        rows += f'<li>{_verdict(*tally[:2])}<div>{link} <span class="dim">{told}</span></div></li>'
    return folded("Link by link", f'<ul class="verdicts">{rows}</ul>')


def _finding(found: Found, runs: Sequence[Shown], safe: Markup) -> str:
    name = safe(runs[found.run - 1].name) if found.run else ""
    place = f"{name}, step {found.step}" if found.step else name
    link = f'<a href="#{anchor(found.run, found.step)}">{place}</a>: ' * bool(found.run)
    return f'<p class="finding">{link}{safe(found.message)}</p>'


def run_list(subject: Subject, measures: Sequence[Measures], safe: Markup) -> Iterator[str]:
    yield '<section id="runs"><h2>Runs</h2><div class="runs"><table>'
    yield '<tr><th>Run<th>Outcome<th>Steps<th>Time<th class="wide">Model\n'
    for at, (run, its) in enumerate(zip(subject.runs, measures, strict=True), 1):
        yield (
            f'<tr><td><a href="#{anchor(at)}">{safe(run.name) or at}</a><td>{outcome(run)}'
            f"<td>{its.steps:,}<td>{duration(run.seconds) if run.seconds else ''}"
            f'<td class="wide">{safe(text(run.record, "model"))}\n'
        )
    yield "</table></div></section>\n"


def about(run: Shown, safe: Markup) -> str:
    """Its checks and its provenance."""
    record, started = run.record, number(run.record, "header.started")
    services = member(record, "provenance.services")
    rows = {
        "Model": text(record, "model"),
        "Origin": text(record, "header.origin"),
        "Started": f"{datetime.fromtimestamp(started, UTC):%Y-%m-%d %H:%M:%S} UTC"
        if started and 0 < started < 1e11
        else "",
        "Command": " ".join(it for it in items(record, "header.command") if isinstance(it, str)),
        **{label: text(record, f"provenance.{key}") for key, label in _PROVENANCE.items()},
        **{
            name: " ".join(filter(None, (text(it, "version"), text(it, "model_sha256"))))
            for name, it in (services.items() if isinstance(services, dict) else ())
        },
    }
    listed = "".join(f"<dt>{safe(k)}<dd>{safe(value)}" for k, value in rows.items() if value)
    checks = "".join(
        f"<li>{chip(kind_of(ok), safe(name) if isinstance(name, str) else 'a check')} "
        f'<span class="dim">{checked_by(by)}</span>'
        for name, ok, by in run.checks
    )
    made = folded("Provenance", listed and f"<dl>{listed}</dl>")
    origin = _ORIGINS.get(text(record, "header.origin"), "")
    told = origin and f'<p class="dim">{origin}</p>'
    return told + (checks and f'<ul class="checks">{checks}</ul>') + made
