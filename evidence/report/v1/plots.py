"""Renders the plots as inline SVG. Positions are percentages, so text keeps its size on a phone."""

from collections.abc import Iterator, Sequence
from math import fsum

from stillframe._core.evidence.report.v1.data import ReportData, ReportRun
from stillframe._core.evidence.report.v1.intervals import RateInterval
from stillframe._core.evidence.report.v1.markup import (
    OUTCOME_CLASSES,
    OUTCOME_LABELS,
    HtmlEscaper,
    anchor_id,
    escape_plain,
    format_duration,
)
from stillframe._core.evidence.report.v1.metrics import RunMetrics

_HEIGHT = 120
_ACTIVITY_LABELS = {
    "model": "model",
    "browser": "browser commands",
    "rest": "the agent, and waiting",
}
_TELEMETRY_TITLES_AND_UNITS = {"battery": ("Battery", "%"), "temperature": ("Temperature", " °C")}


def render_plots(
    data: ReportData, metrics: Sequence[RunMetrics], escaper: HtmlEscaper
) -> Iterator[str]:
    """`metrics` are those of `data.attempts`. A plot with no data is left out."""
    runs = data.attempts
    # A slice lacks some calls, and a retest's snapshots took their time in another run.
    has_all_timings = not data.is_slice and not runs[0].is_retest
    figures = [
        _plot_run_times(runs),
        _plot_time_spent(runs, metrics) if has_all_timings else "",
        *(_plot_telemetry(name, runs, metrics) for name in _TELEMETRY_TITLES_AND_UNITS),
        _plot_retest_rates(data.rates, escaper),
    ]
    if any(figures):
        yield f'<section id="plots"><h2>Plots</h2><div class="plots">{"".join(figures)}</div>'
        yield "</section>\n"


def _render_figure(caption: str, body: str, *axis_labels: str) -> str:
    axis = "".join(f"<span>{label}</span>" for label in axis_labels)
    return f'<figure><figcaption>{caption}</figcaption>{body}<p class="axis">{axis}</p></figure>\n'


def _render_svg(label: str, height: int, shapes: str, attributes: str = "") -> str:
    return f'<svg aria-label="{label}" width="100%" height="{height}"{attributes}>{shapes}</svg>'


def _render_legend_key(css_class: str, label: str) -> str:
    return f'<i class="key {css_class}"></i>{label}'


def _plot_run_times(runs: Sequence[ReportRun]) -> str:
    """A bar for each run, coloured by its outcome and linked to its section."""
    longest = max([0, *(run.seconds or 0 for run in runs)])
    if len(runs) < 2 or not longest:
        return ""
    shapes = [f'<line x2="100%" y1="20" y2="20"/><text y="13">{format_duration(longest)}</text>']
    slot_width = 100 / len(runs)
    for index, run in enumerate(runs):
        height = max((run.seconds or 0) / longest * (_HEIGHT - 20), 1)
        time = format_duration(run.seconds) if run.seconds else "no time"
        shapes.append(
            f'<a href="#{anchor_id(run.number)}"><rect class="{OUTCOME_CLASSES[run.passed]}" '
            f'x="{(index + 0.1) * slot_width:.3f}%" y="{_HEIGHT - height:.1f}" '
            f'width="{0.8 * slot_width:.3f}%" height="{height:.1f}">'
            f"<title>{escape_plain(run.name)}: {time}</title></rect></a>"
        )
    outcomes = {run.passed for run in runs}
    legend = " ".join(
        _render_legend_key(OUTCOME_CLASSES[outcome], label)
        for outcome, label in OUTCOME_LABELS.items()
        if outcome in outcomes
    )
    svg = _render_svg("The time of each run", _HEIGHT, "".join(shapes))
    caption = f'Run time <span class="dim">{legend}</span>'
    return _render_figure(caption, svg, "run 1", f"run {len(runs):,}")


def _plot_time_spent(runs: Sequence[ReportRun], metrics: Sequence[RunMetrics]) -> str:
    """One stacked bar: the model, the browser and the rest."""
    spent = {
        activity: fsum(measured.seconds[activity] for measured in metrics)
        for activity in ("model", "browser")
    }
    if not fsum(spent.values()):
        return ""
    spent["rest"] = fsum(
        max((run.seconds or 0) - fsum(measured.seconds.values()), 0)
        for run, measured in zip(runs, metrics, strict=True)
    )
    total = fsum(spent.values())
    left = 0.0
    shapes = rows = ""
    for activity, seconds in spent.items():
        if seconds:
            share = seconds / total
            key = _render_legend_key(activity, _ACTIVITY_LABELS[activity])
            shapes += f'<rect class="{activity}" x="{left:.2%}" width="{share:.2%}" height="28"/>'
            rows += f"<tr><td>{key}<td>{format_duration(seconds)}<td>{share:.0%}"
            left += share
    svg = _render_svg("Shares of the time", 28, shapes)
    return _render_figure("Where the time went", f'{svg}<table class="legend">{rows}</table>')


def _plot_telemetry(name: str, runs: Sequence[ReportRun], metrics: Sequence[RunMetrics]) -> str:
    """A line through the runs, laid end to end. Readings with no times are spaced evenly."""
    times, values = [], []
    elapsed = 0.0
    for run, measured in zip(runs, metrics, strict=True):
        readings = measured.telemetry.get(name, [])
        times += [elapsed + time for time, _ in readings]
        values += [value for _, value in readings]
        elapsed += max([run.seconds or 0, *(time for time, _ in readings)])
    if len(values) < 2:
        return ""
    if elapsed:
        xs = [time / elapsed for time in times]
        axis_labels = "0 s", format_duration(elapsed)
    else:
        xs = [index / (len(times) - 1) for index in range(len(times))]
        axis_labels = "first reading", "last reading"
    low, high = min(values), max(values)
    ys = [(high - value) / (high - low) if high > low else 0.5 for value in values]
    points = " ".join(f"{x * 1000:.0f},{20 + y * 80:.1f}" for x, y in zip(xs, ys, strict=True))
    title, unit = _TELEMETRY_TITLES_AND_UNITS[name]
    stretch = f' viewBox="0 0 1000 {_HEIGHT}" preserveAspectRatio="none"'
    shapes = (
        '<line x2="100%" y1="20" y2="20"/><line x2="100%" y1="100" y2="100"/>'
        f'<text y="13">{high:g}{unit}</text><text y="115">{low:g}{unit}</text>'
        + _render_svg(title, _HEIGHT, f'<polyline points="{points}"/>', stretch)
    )
    caption = f'{title} <span class="dim">{values[0]:g}{unit} to {values[-1]:g}{unit}</span>'
    return _render_figure(caption, _render_svg(title, _HEIGHT, shapes), *axis_labels)


def _plot_retest_rates(rates: Sequence[tuple[str, RateInterval]], escaper: HtmlEscaper) -> str:
    """For each retest, a dot at its rate of agreement on a line for its interval."""
    if not rates:
        return ""
    rows = ""
    for name, rate in rates:
        label = f"{rate.successes:,} of {rate.trials:,} ({rate.low:.0%} to {rate.high:.0%})"
        shapes = (
            '<line x2="100%" y1="8" y2="8"/>'
            f'<line class="interval" x1="{rate.low:.1%}" x2="{rate.high:.1%}" y1="8" y2="8"/>'
            f'<circle class="model" cx="{rate.rate:.1%}" cy="8" r="6"/>'
        )
        rows += f'<p class="axis"><b>{escaper.inline(name)}</b><span>{label}</span></p>'
        rows += _render_svg(label, 16, shapes)
    caption = 'Retests <span class="dim">the same choice as recorded, with 95% intervals</span>'
    return _render_figure(caption, rows, "0%", "50%", "100%")
