"""Plots as inline SVG. Places are in per cent, so that their text keeps its size on a phone."""

from collections.abc import Iterator, Sequence
from math import fsum

from stillframe._core.evidence.analysis.statistics import Rate
from stillframe._core.evidence.report.v1.markup import Markup, anchor, duration, kind_of, plain
from stillframe._core.evidence.report.v1.measures import Measures
from stillframe._core.evidence.report.v1.subject import Shown, Subject

_HEIGHT = 120
_SPENT = {"model": "model", "browser": "browser commands", "rest": "the agent, and waiting"}
_READINGS = {"battery": ("Battery", "%"), "temperature": ("Temperature", " °C")}


def plots(subject: Subject, measures: list[Measures], safe: Markup) -> Iterator[str]:
    # A slice lacks some calls, and a retest's snapshots took their time in another run.
    is_timed = not subject.is_slice and not subject.attempts[0].is_retest
    figures = [
        _run_times(subject.attempts),
        _time_spent(subject.attempts, measures) if is_timed else "",
        *(_telemetry(name, subject.attempts, measures) for name in _READINGS),
        _rates(subject.rates, safe),
    ]
    if any(figures):
        yield f'<section id="plots"><h2>Plots</h2><div class="plots">{"".join(figures)}</div>'
        yield "</section>\n"


def _figure(title: str, inner: str, *under: str) -> str:
    legend = "".join(f"<span>{each}</span>" for each in under)
    return f'<figure><figcaption>{title}</figcaption>{inner}<p class="axis">{legend}</p></figure>\n'


def _svg(label: str, height: int, shapes: str, more: str = "") -> str:
    return f'<svg aria-label="{label}" width="100%" height="{height}"{more}>{shapes}</svg>'


def _key(kind: str, words: str) -> str:
    return f'<i class="key {kind}"></i>{words}'


def _run_times(runs: Sequence[Shown]) -> str:
    longest = max([0, *(run.seconds or 0 for run in runs)])
    if len(runs) < 2 or not longest:
        return ""
    shapes, width = [], 100 / len(runs)
    for index, run in enumerate(runs):
        height = max((run.seconds or 0) / longest * (_HEIGHT - 20), 1)
        told = duration(run.seconds) if run.seconds else "no time"
        shapes.append(
            f'<a href="#{anchor(run.number)}"><rect class="{kind_of(run.passed)}" '
            f'x="{(index + 0.1) * width:.3f}%" y="{_HEIGHT - height:.1f}" '
            f'width="{0.8 * width:.3f}%" height="{height:.1f}">'
            f"<title>{plain(run.name)}: {told}</title></rect></a>"
        )
    top = f'<line x2="100%" y1="20" y2="20"/><text y="13">{duration(longest)}</text>'
    outcomes = {True: "passed", False: "failed", None: "no outcome"}
    present = {run.passed for run in runs}
    keys = " ".join(_key(kind_of(it), words) for it, words in outcomes.items() if it in present)
    svg = _svg("The time of each run", _HEIGHT, top + "".join(shapes))
    return _figure(f'Run time <span class="dim">{keys}</span>', svg, "run 1", f"run {len(runs):,}")


def _time_spent(runs: Sequence[Shown], measures: Sequence[Measures]) -> str:
    spent = {name: fsum(it.spent[name] for it in measures) for name in ("model", "browser")}
    if not fsum(spent.values()):
        return ""
    rest = (
        max((r.seconds or 0) - fsum(m.spent.values()), 0)
        for r, m in zip(runs, measures, strict=True)
    )
    spent["rest"] = fsum(rest)
    total, left, shapes, rows = fsum(spent.values()), 0.0, "", ""
    for name, seconds in spent.items():
        if seconds:
            share = seconds / total
            shapes += f'<rect class="{name}" x="{left:.2%}" width="{share:.2%}" height="28"/>'
            rows += f"<tr><td>{_key(name, _SPENT[name])}<td>{duration(seconds)}<td>{share:.0%}"
            left += share
    table = f'<table class="legend">{rows}</table>'
    return _figure("Where the time went", _svg("Shares of the time", 28, shapes) + table)


def _telemetry(name: str, runs: Sequence[Shown], measures: Sequence[Measures]) -> str:
    """Runs stand end to end. Where readings have no times, they stand evenly in their order."""
    points, start = [], 0.0
    for run, each in zip(runs, measures, strict=True):
        own = each.readings.get(name, [])
        points += [(start + time, value) for time, value in own]
        start += max([run.seconds or 0, *(time for time, _ in own)])
    if len(points) < 2:
        return ""
    (title, unit), values = _READINGS[name], [value for _, value in points]
    low, high = min(values), max(values)
    places = [
        time / start if start else at / (len(points) - 1) for at, (time, _) in enumerate(points)
    ]
    heights = [(high - value) / (high - low) if high > low else 0.5 for value in values]
    line = " ".join(
        f"{x * 1000:.0f},{20 + y * 80:.1f}" for x, y in zip(places, heights, strict=True)
    )
    stretched = f' viewBox="0 0 1000 {_HEIGHT}" preserveAspectRatio="none"'
    shapes = (
        '<line x2="100%" y1="20" y2="20"/><line x2="100%" y1="100" y2="100"/>'
        f'<text y="13">{high:g}{unit}</text><text y="115">{low:g}{unit}</text>'
        + _svg(title, _HEIGHT, f'<polyline points="{line}"/>', stretched)
    )
    ends = ("0 s", duration(start)) if start else ("first reading", "last reading")
    caption = f'{title} <span class="dim">{values[0]:g}{unit} to {values[-1]:g}{unit}</span>'
    return _figure(caption, _svg(title, _HEIGHT, shapes), *ends)


def _rates(rates: Sequence[tuple[str, Rate]], safe: Markup) -> str:
    rows = ""
    for label, it in rates:
        told = f"{it.successes:,} of {it.trials:,} ({it.low:.0%} to {it.high:.0%})"
        shapes = (
            '<line x2="100%" y1="8" y2="8"/>'
            f'<line class="interval" x1="{it.low:.1%}" x2="{it.high:.1%}" y1="8" y2="8"/>'
            f'<circle class="model" cx="{it.rate:.1%}" cy="8" r="6"/>'
        )
        rows += f'<p class="axis"><b>{safe(label)}</b><span>{told}</span></p>'
        rows += _svg(told, 16, shapes)
    caption = 'Retests <span class="dim">the same choice as recorded, with 95% intervals</span>'
    return _figure(caption, rows, "0%", "50%", "100%") if rates else ""
