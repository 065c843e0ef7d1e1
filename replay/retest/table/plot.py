"""Draws each model's agreement against its time and its tokens, as SVG."""

from collections.abc import Iterator, Sequence
from html import escape
from math import ceil, dist, floor, log10
from typing import NamedTuple

from stillframe._core.evidence.analysis.statistics import Rate
from stillframe._core.evidence.base.text import count, one_line, printable_line
from stillframe._core.replay.retest.report import Retest, Score

_WIDTH, _PANEL_WIDTH, _TOP, _BOTTOM = 900, 370, 44, 324
_LEGEND_TOP, _LEGEND_LINE = 396, 22
_BADGE_RADIUS = 8
# Okabe and Ito's colours, which most colour-blind readers can tell apart.
_COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"


class _Point(NamedTuple):
    number: int
    colour: str
    value: float
    agreement: Rate


class _Axis(NamedTuple):
    """A horizontal axis from its first tick to its last."""

    left: int
    ticks: Sequence[float]
    is_log: bool

    def place(self, value: float) -> float:
        values = self.ticks[0], value, self.ticks[-1]
        first, at, last = map(log10, values) if self.is_log else values
        return self.left + (at - first) / (last - first) * _PANEL_WIDTH


def to_svg(report: Retest) -> str:
    """A point has its model's number and its device's colour, so it can be read in grey too."""
    devices = list(dict.fromkeys(row.device for row in report.models))
    rows = [
        (number, _COLOURS[devices.index(row.device) % len(_COLOURS)], row)
        for number, row in enumerate(report.models, 1)
    ]
    height = _LEGEND_TOP + _LEGEND_LINE * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
        f'viewBox="0 0 {_WIDTH} {height}" font-family="sans-serif" font-size="12">',
        "<title>Agreement with the recording, against time and tokens</title>",
        f'<rect width="{_WIDTH}" height="{height}" fill="white"/>',
        _text(16, 20, "Agreement with the recording, and its 95% interval", "start"),
    ]
    for left, unit in (56, "seconds"), (496, "tokens"):
        points = [
            _Point(number, colour, value, row.agreement)
            for number, colour, row in rows
            if row.agreement and (value := getattr(row, unit))
        ]
        parts += _draw_panel(left, unit, points)
    for number, colour, row in rows:
        y = _LEGEND_TOP + _LEGEND_LINE * (number - 1)
        parts += _badge(64, y, number, colour), _text(80, y, _describe(row), "start")
    return "\n".join([*parts, "</svg>", ""])


def _describe(row: Score) -> str:
    name = one_line(row.model, 50) + (f", on {one_line(row.device, 40)}" if row.device else "")
    if not row.agreement:
        return f"{name}: no step was scored"
    # A point at 100% may rest on a few of the steps.
    if left_out := row.errors + row.not_compared:
        name += f": {count(left_out, 'answer')} not scored"
    missing = [what for what, value in (("time", row.seconds), ("tokens", row.tokens)) if not value]
    return f"{name} ({' and '.join(missing)} not known)" if missing else name


def _draw_panel(left: int, unit: str, points: Sequence[_Point]) -> Iterator[str]:
    middle = left + _PANEL_WIDTH / 2
    for percent in range(0, 101, 25):
        y = _height_of(percent / 100)
        yield _line(left, y, left + _PANEL_WIDTH, y, "#dddddd")
        yield _text(left - 8, y, f"{percent}%", "end")
    if not points:
        yield _text(middle, _BOTTOM + 40, f"No {unit} are known")
        return
    axis = _fit_axis(left, [point.value for point in points])
    for tick in axis.ticks:
        x = axis.place(tick)
        yield _line(x, _TOP, x, _BOTTOM, "#eeeeee")
        yield _text(x, _BOTTOM + 18, f"{tick:,.10g}")
    scale = " (log scale)" if axis.is_log else ""
    yield _text(middle, _BOTTOM + 40, f"Mean {unit} for an answer{scale}")
    yield from _draw_points(axis, points)


def _draw_points(axis: _Axis, points: Sequence[_Point]) -> Iterator[str]:
    places = [(axis.place(point.value), _height_of(point.agreement.rate)) for point in points]
    taken = list(places)
    badges = []
    for point, (x, y) in zip(points, places, strict=True):
        low, high = _height_of(point.agreement.low), _height_of(point.agreement.high)
        yield _line(x, low, x, high, point.colour)
        for end in low, high:
            yield _line(x - 3, end, x + 3, end, point.colour)
        badge_x, badge_y = _find_room(axis, x, y, taken)
        taken.append((badge_x, badge_y))
        yield _line(x, y, badge_x, badge_y, "#999999")
        badges.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3.5" fill="{point.colour}"/>')
        badges.append(_badge(badge_x, badge_y, point.number, point.colour))
    yield from badges  # Last, so that no line crosses a number.


def _find_room(
    axis: _Axis, x: float, y: float, taken: Sequence[tuple[float, float]]
) -> tuple[float, float]:
    """The nearest place for a point's number that covers nothing. Models often score alike."""
    step = 2 * _BADGE_RADIUS + 2
    spots = [
        (x + side * across * step, y + down * step)
        for across in range(1, 6)
        for down in range(-5, 6)
        for side in (1, -1)
    ]
    spots.sort(key=lambda spot: dist(spot, (x, y)))
    free = (
        spot
        for spot in spots
        if axis.left + _BADGE_RADIUS <= spot[0] <= axis.left + _PANEL_WIDTH + step
        and _TOP <= spot[1] <= _BOTTOM
        and all(dist(spot, other) > step - 1 for other in taken)
    )
    return next(free, spots[0])


def _fit_axis(left: int, values: Sequence[float]) -> _Axis:
    """From zero in round steps, or in powers of ten where the values are far apart."""
    least, most = min(values), max(values)
    if most > 30 * least:
        powers = range(floor(log10(least)), ceil(log10(most)) + 1)
        return _Axis(left, [10.0**power for power in powers], is_log=True)
    unit = 10.0 ** floor(log10(most / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10, 20) if unit * factor * 5 > most)
    return _Axis(left, [step * index for index in range(int(most / step) + 2)], is_log=False)


def _height_of(rate: float) -> float:
    return _BOTTOM - rate * (_BOTTOM - _TOP)


def _line(x1: float, y1: float, x2: float, y2: float, colour: str) -> str:
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="{colour}"/>'


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    content = escape(printable_line(text))
    return f'<text x="{x:.1f}" y="{y + 4:.1f}" text-anchor="{anchor}">{content}</text>'


def _badge(x: float, y: float, number: int, colour: str) -> str:
    ring = f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{_BADGE_RADIUS}" fill="white" stroke="{colour}"/>'
    return f'<g font-size="11">{ring}{_text(x, y, str(number))}</g>'
