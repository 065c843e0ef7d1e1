"""Decides whether a person could see a node. Pages use hidden text for prompt injection."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from stillframe.agent.browsers.base import PageNode

HiddenReason = Literal[
    "not rendered", "transparent", "clipped", "off-screen", "tiny", "same colour"
]

_MIN_TEXT_PIXELS = 6
_MIN_OPACITY = 0.1
_MIN_COLOUR_DIFFERENCE = 24  # In one of red, green and blue, of 255.
_RGB = re.compile(r"rgba?\((\d+), (\d+), (\d+)")
_ALPHA = re.compile(r"(?:^rgba\(.*, | / )([\d.]+)\)$")
_EMPTY_CLIP = re.compile(r"rect\((?:[01]px,? ?){4}\)|inset\((?:50|100)%\)|circle\(0")


class PaintContext(NamedTuple):
    """The combined effect of an element and its ancestors on all that is drawn inside it."""

    style: Mapping[str, str] = {}
    opacity: float = 1.0
    background: str | None = "rgb(255, 255, 255)"
    """None where it is a picture, or a blend."""
    is_clipped: bool = False
    is_scrollable: bool = False
    page_width: float = 0
    text_shows_image: bool = False
    """Whether letters are cut out of a background image, and so need no colour."""

    def enter(self, element: PageNode) -> "PaintContext":
        """The context inside a child element."""
        box, style = element.box, element.style
        if not box or not style:
            return self
        is_root = element.tag in ("html", "body")  # Their overflow is the window's.
        overflow = {"visible"} if is_root else {style["overflow-x"], style["overflow-y"]}
        is_collapsed = overflow != {"visible"} and min(box.width, box.height) <= 2
        has_empty_clip = any(_EMPTY_CLIP.match(style[name]) for name in ("clip", "clip-path"))
        inherits_clip = self.is_clipped and style["position"] != "fixed"
        clips_to_text = style["background-clip"] == "text" and style["background-image"] != "none"
        return PaintContext(
            style=style,
            opacity=self.opacity * float(style["opacity"]),
            background=self._background_inside(element),
            is_clipped=inherits_clip or is_collapsed or has_empty_clip,
            is_scrollable=self.is_scrollable or "auto" in overflow or "scroll" in overflow,
            page_width=self.page_width or box.width,
            text_shows_image=self.text_shows_image or clips_to_text,
        )

    def why_hidden(self, node: PageNode) -> HiddenReason | None:
        """None if the node can be seen. An element has its own context, and text its parent's."""
        box = node.box
        if not box or self.style.get("visibility") != "visible":
            return "not rendered"
        if self.opacity < _MIN_OPACITY:
            return "transparent"
        if self.is_clipped:
            return "clipped"
        # What is scrolled out of a list is one turn of the wheel away.
        is_far = box.y + box.height <= 0 or box.x > 3 * max(self.page_width, 1000)
        if box.x + box.width <= 0 or (is_far and not self.is_scrollable):
            return "off-screen"
        if node.role == "text":
            return self._why_text_hidden(box.height)
        return "tiny" if max(box.width, box.height) <= 2 else None

    def _why_text_hidden(self, height: float) -> HiddenReason | None:
        colour = self.style["-webkit-text-fill-color"]
        if min(float(self.style["font-size"].removesuffix("px")), height) < _MIN_TEXT_PIXELS:
            return "tiny"
        if self.text_shows_image:
            return None
        if self.opacity * _parse_alpha(colour) < _MIN_OPACITY:
            return "transparent"
        if self.background and _are_similar(colour, self.background):
            return "same colour"
        return None

    def _background_inside(self, element: PageNode) -> str | None:
        style = element.style
        if style["background-image"] != "none":
            return None
        alpha = _parse_alpha(style["background-color"])
        if alpha >= 1 - _MIN_OPACITY:
            return style["background-color"]
        may_be_dark = element.tag == "html" and "dark" in style["color-scheme"]
        return None if alpha > _MIN_OPACITY or may_be_dark else self.background


def _parse_alpha(colour: str) -> float:
    match = _ALPHA.search(colour)
    return float(match[1]) if match else 1.0


def _are_similar(colour: str, other_colour: str) -> bool:
    rgb, other_rgb = _RGB.match(colour), _RGB.match(other_colour)
    if not (rgb and other_rgb):
        return colour == other_colour
    channels = zip(rgb.groups(), other_rgb.groups(), strict=True)
    return all(abs(int(a) - int(b)) < _MIN_COLOUR_DIFFERENCE for a, b in channels)
