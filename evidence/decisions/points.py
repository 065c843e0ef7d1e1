"""Finds the coordinates in an action, and tells whether two points hit the same element."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from stillframe._core.evidence.datamodel.events import Box, Element

MAX_DISTANCE = 8
"""How far apart two points may be where no box decides. A small control is 16 pixels wide."""
POINTER_VERB = re.compile(r"\w*(?:click|hover|move|drag|mouse|tap|long_press)\w*")
_OTHER_VERBS_WITH_POINT = re.compile(r"type|scroll\w*")
_RELATIVE_VERB = re.compile(r"_(?:rel|by|offset)$")
_AMOUNT_KEY = re.compile(r"scroll|delta|direction|amount|distance|pixels|clicks|value|^d[xy]$")
_X_KEY = re.compile(r"((?:coordinate|destination|from|to|start|end)_?)?x")
_POINT_KEY = re.compile(r"(?:(?:start|end)_)?(?:coordinates?|point|box|position)|path")
_MARKUP = re.compile(r"<[^<>]*>")
_NUMBER = re.compile(r"-?\d{1,9}(?:\.\d+)?")
_ONLY_NUMBERS = re.compile(r"[\d\s.,()\[\]-]+")
# Where one clicks within a slider, a canvas or a container matters, so their boxes decide nothing.
_CONTROL_ROLE = re.compile(
    r"link|button|(?:text|search|combo|check)box|radio|option|tab|menuitem\w*|switch"
)
_GRID = 1000
"""Gemini and UI-TARS may give a point in thousandths of the screen."""


class Point(NamedTuple):
    x: float
    y: float


class Layout(NamedTuple):
    """The elements of one step whose boxes were recorded."""

    acted_on: tuple[Element, ...] = ()
    """Those that the browser found under the recorded actions."""
    on_screen: tuple[Element, ...] = ()
    has_effects: bool = False
    """Whether the recorded response led to anything on the page, with a box or without."""


class PointMatch(NamedTuple):
    is_same: bool
    by_distance: bool = False


def split_points(verb: str, values: dict[str, Any]) -> tuple[list[Point], dict[str, Any]]:
    """The points that an action's arguments give, and its other arguments."""
    if not (POINTER_VERB.fullmatch(verb) or _OTHER_VERBS_WITH_POINT.fullmatch(verb)):
        return [], values
    # With nothing else to say how far, the x and y of a scroll are the distance.
    is_distance = verb.startswith("scroll") and not any(map(_AMOUNT_KEY.search, values))
    if is_distance or _RELATIVE_VERB.search(verb):
        return [], values
    points: list[Point] = []
    others = dict(values)
    for key in sorted(values, key=lambda key: (key.startswith(("end", "dest", "to")), key)):
        y_key = f"{key[:-1]}y"
        if _X_KEY.fullmatch(key) and (found := _read_points([values[key], values.get(y_key)])):
            del others[key], others[y_key]
            points += found
        elif _POINT_KEY.fullmatch(key) and (found := _read_points(values[key])):
            if "drag" in verb and len(found) == 1 and _is_line(key, values[key]):
                continue
            del others[key]
            points += found
    return points, others


def match_points(verb: str, new: Point, recorded: Point, layout: Layout) -> PointMatch:
    if new == recorded:
        return PointMatch(True)
    if "drag" not in verb and (scale := _find_scale(recorded, layout)):
        elements = layout.acted_on + layout.on_screen
        new_hit, recorded_hit = (
            _find_control(Point(point.x * scale.x, point.y * scale.y), elements)
            for point in (new, recorded)
        )
        if new_hit or recorded_hit:
            return PointMatch(new_hit == recorded_hit)
    unit = _GRID if _is_fraction(recorded) else 1
    return PointMatch(math.dist(new, recorded) * unit <= MAX_DISTANCE, by_distance=True)


def _is_line(key: str, value: Any) -> bool:
    """Whether four numbers are a start and an end, and not a box. They are compared as written."""
    return not key.endswith("box") and len(_NUMBER.findall(str(value))) == 4


def _read_points(value: Any) -> list[Point]:
    """Read `[x, y]`, `"(x,y)"`, `{"x": x, "y": y}`, the centre of a box, or a path."""
    if isinstance(value, str) and _ONLY_NUMBERS.fullmatch(text := _MARKUP.sub(" ", value)):
        value = _NUMBER.findall(text)
    if isinstance(value, dict) and value.keys() == {"x", "y"}:
        value = [value["x"], value["y"]]
    if not isinstance(value, list | tuple):
        return []
    if not all(_NUMBER.fullmatch(str(item)) for item in value):
        path = [_read_points(item) if isinstance(item, dict | list) else [] for item in value]
        return [point for points in path for point in points] if all(path) else []
    match [float(item) for item in value]:
        case [x, y]:
            return [Point(x, y)]
        case [left, top, right, bottom]:
            return [Point((left + right) / 2, (top + bottom) / 2)]
    return []


def _find_scale(recorded: Point, layout: Layout) -> Point | None:
    """What turns the model's units into the page's pixels. None where that is not known.

    A scale is right if it puts the recorded point on the element that the browser found there.
    """
    scales = [Point(1, 1)]
    unit = 1 if _is_fraction(recorded) else _GRID
    scales += [
        Point(element.box.width / unit, element.box.height / unit)
        for element in layout.on_screen
        if element.role == "viewport" and element.box
    ]
    if not layout.acted_on:
        return scales[0]
    for scale in scales:
        point = Point(recorded.x * scale.x, recorded.y * scale.y)
        if any(_holds(element.box, point) for element in layout.acted_on):
            return scale
    return None


def _find_control(point: Point, elements: Sequence[Element]) -> Box | None:
    """The box of the smallest control under a point."""
    boxes = [
        element.box
        for element in elements
        if element.box and _holds(element.box, point) and _CONTROL_ROLE.fullmatch(element.role)
    ]
    return min(boxes, key=lambda box: box.width * box.height, default=None)


def _holds(box: Box | None, point: Point) -> bool:
    return (
        box is not None and 0 <= point.x - box.x < box.width and 0 <= point.y - box.y < box.height
    )


def _is_fraction(point: Point) -> bool:
    return 0 <= point.x <= 1 and 0 <= point.y <= 1
