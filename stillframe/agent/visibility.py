"""Whether a person could see a node. Pages hide text to give orders to an agent unnoticed."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from stillframe.agent.browsers import Node

Hidden = Literal["undrawn", "transparent", "clipped", "off-screen", "tiny", "same colour"]

_LEAST_PIXELS = 6
_LEAST_OPACITY = 0.1
_LEAST_DIFFERENCE = 24  # In one of red, green and blue, of 255.
_RGB = re.compile(r"rgba?\((\d+), (\d+), (\d+)")
_ALPHA = re.compile(r"(?:^rgba\(.*, | / )([\d.]+)\)$")
_CLIPPED = re.compile(r"rect\((?:[01]px,? ?){4}\)|inset\((?:50|100)%\)|circle\(0")


class Paint(NamedTuple):
    """What an element and those around it do to all that is drawn in it."""

    style: Mapping[str, str] = {}
    opacity: float = 1.0
    background: str | None = "rgb(255, 255, 255)"
    """None where it is a picture, or a blend."""
    is_clipped: bool = False
    scrolls: bool = False
    width: float = 0
    """Of the page."""
    is_cut_out: bool = False
    """Whether letters are cut out of a picture, and so need no colour."""

    def inside(self, element: Node) -> "Paint":
        if not (box := element.box) or not (style := element.style):
            return self
        overflow = style["overflow-x"], style["overflow-y"]
        is_root = element.tag in ("html", "body")  # Their overflow is the window's.
        is_shut = overflow != ("visible",) * 2 and min(box.width, box.height) <= 2 and not is_root
        return Paint(
            style,
            self.opacity * float(style["opacity"]),
            self._background_of(element),
            (self.is_clipped and style["position"] != "fixed")
            or is_shut
            or any(_CLIPPED.match(style[name]) for name in ("clip", "clip-path")),
            self.scrolls or (not is_root and not {"auto", "scroll"}.isdisjoint(overflow)),
            self.width or box.width,
            self.is_cut_out
            or (style["background-clip"] == "text" and style["background-image"] != "none"),
        )

    def hides(self, node: Node) -> Hidden | None:
        """Why a node cannot be seen. An element has its own paint, and text its parent's."""
        if not (box := node.box) or self.style.get("visibility") != "visible":
            return "undrawn"
        if self.opacity < _LEAST_OPACITY:
            return "transparent"
        if self.is_clipped:
            return "clipped"
        # What is scrolled out of a list is one turn of the wheel away.
        is_far = box.y + box.height <= 0 or box.x > 3 * max(self.width, 1000)
        if box.x + box.width <= 0 or (is_far and not self.scrolls):
            return "off-screen"
        if node.role == "text":
            return self._hides_letters(box.height)
        return "tiny" if max(box.width, box.height) <= 2 else None

    def _hides_letters(self, height: float) -> Hidden | None:
        colour = self.style["-webkit-text-fill-color"]
        if min(float(self.style["font-size"].removesuffix("px")), height) < _LEAST_PIXELS:
            return "tiny"
        if self.is_cut_out:
            return None
        if self.opacity * _alpha(colour) < _LEAST_OPACITY:
            return "transparent"
        return "same colour" if self.background and _alike(colour, self.background) else None

    def _background_of(self, element: Node) -> str | None:
        style = element.style
        alpha = _alpha(style["background-color"])
        if style["background-image"] != "none":
            return None
        if alpha >= 1 - _LEAST_OPACITY:
            return style["background-color"]
        may_be_dark = element.tag == "html" and "dark" in style["color-scheme"]
        return None if alpha > _LEAST_OPACITY or may_be_dark else self.background


def _alpha(colour: str) -> float:
    return float(found[1]) if (found := _ALPHA.search(colour)) else 1.0


def _alike(one: str, other: str) -> bool:
    first, second = _RGB.match(one), _RGB.match(other)
    if not (first and second):
        return one == other
    channels = zip(first.groups(), second.groups(), strict=True)
    return all(abs(int(a) - int(b)) < _LEAST_DIFFERENCE for a, b in channels)
