"""Which CSS values hide an element's text, and which of them its children inherit."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import tinycss2  # type: ignore[import-untyped]
from tinycss2.color4 import parse_color  # type: ignore[import-untyped]

from stillframe._core.evidence.audit.visibility.text_nodes import UnreadablePage

Token = Any
"""A node of tinycss2's, which has no type hints."""
Style = Mapping[str, Token | None]
"""An element's own cascaded values, by property. None is a value that is not known."""
HidingCauses = dict[str, str]
"""For each property that hides an element's text, the reason in words. The outermost is first."""

_OFFSETS = ("left", "top", "text-indent", "margin-left")
_INHERITED = ("visibility", "color", "font-size")
_PROPERTIES = {"display", "opacity", "background", "animation", *_INHERITED, *_OFFSETS}
_LONGHANDS = {"background-color": "background", "animation-name": "animation"}
_RELATIVE_UNITS = ("em", "ex", "ch")
_MAX_CSS_CHARACTERS = 2 << 20
_DISPLAY_NONE = tinycss2.parse_one_component_value("none")


class CssDeclaration(NamedTuple):
    name: str
    value: Token | None
    """None if it has several parts. No such value hides text."""
    is_important: bool


def parse_css(css: str) -> list[Token]:
    """Tokenize CSS. That cannot be interrupted, so its size is limited."""
    if len(css) > _MAX_CSS_CHARACTERS:
        raise UnreadablePage("a style sheet is too large")
    return list(tinycss2.parse_component_value_list(css, skip_comments=True))


def select_declarations(nodes: Iterable[Token]) -> list[CssDeclaration]:
    """The declarations among a block's contents that bear on visibility."""
    declarations = []
    for node in nodes:
        if node.type != "declaration":
            continue
        name = _LONGHANDS.get(node.lower_name, node.lower_name)
        parts = [token for token in node.value if token.type != "whitespace"]
        if name in _PROPERTIES and parts:
            value = parts[0] if len(parts) == 1 else None
            declarations.append(CssDeclaration(name, value, node.important))
    return declarations


def parse_inline_style(attributes: Mapping[str, str]) -> list[CssDeclaration]:
    if "style" not in attributes:
        return []
    return select_declarations(tinycss2.parse_declaration_list(parse_css(attributes["style"])))


def default_style(attributes: Mapping[str, str]) -> dict[str, Token | None]:
    """What the browser's own style sheet says. Any rule of the page overrides it."""
    return {"display": _DISPLAY_NONE} if "hidden" in attributes else {}


def find_hiding_causes(style: Style, inherited: HidingCauses) -> HidingCauses:
    """What hides an element's text, given what hides its parent's."""
    if not style:
        return inherited
    own = {name: value for name, value in style.items() if not _keeps_inherited(name, value)}
    # A child can undo an inherited property, but nothing brings it out of `display: none`.
    undone = {name for name in (*_INHERITED, "background") if name in own}
    if "color" in own:
        undone.add("background")
    causes = {name: reason for name, reason in inherited.items() if name not in undone}
    return causes | _find_own_causes(own)


def first_reason(causes: HidingCauses) -> str:
    return next(iter(causes.values()), "")


def _find_own_causes(style: Style) -> HidingCauses:
    causes = {}
    colour = _parse_colour(style.get("color"))
    # Only its own background counts: an ancestor's may lie behind a picture.
    if colour is not None and colour == _parse_colour(style.get("background")):
        causes["background"] = "in the colour of its background"
    if _keyword(style.get("display")) == "none":
        causes["display"] = "not displayed"
    if _keyword(style.get("visibility")) in ("hidden", "collapse"):
        causes["visibility"] = "not displayed"
    # Text that fades in starts out transparent.
    is_animated = "animation" in style and _keyword(style["animation"]) != "none"
    if _is_faint(style.get("opacity")) and not is_animated:
        causes["opacity"] = "transparent"
    if getattr(colour, "alpha", None) == 0:
        causes["color"] = "transparent"
    if _is_tiny(style.get("font-size")):
        causes["font-size"] = "too small to read"
    if any(_is_far_negative(style.get(name)) for name in _OFFSETS):
        causes["offset"] = "off the screen"
    return causes


def _keeps_inherited(name: str, value: Token | None) -> bool:
    """Whether a value leaves the text as hidden as the parent's is, as `2em` of size 0 does."""
    keyword = _keyword(value)
    if name == "background":
        return keyword in ("none", "transparent", "inherit")
    if name == "font-size" and value is not None and not _is_tiny(value):
        is_relative = value.type == "percentage" or _unit(value) in _RELATIVE_UNITS
        return is_relative or keyword in ("inherit", "unset")
    return name in _INHERITED and keyword in ("inherit", "unset", "currentcolor")


def _keyword(value: Token | None) -> str:
    return value.lower_value if value is not None and value.type == "ident" else ""


def _unit(value: Token) -> str:
    return value.lower_unit if value.type == "dimension" else ""


def _number(value: Token | None) -> float | None:
    if value is None or value.type not in ("number", "dimension", "percentage"):
        return None
    return float(value.value)


def _parse_colour(value: Token | None) -> object:
    """A colour, or the source text of something like `var(--paper)`, which equals only itself."""
    if value is None:
        return None
    return parse_color(value) or (value.serialize() if value.type == "function" else None)


def _is_faint(opacity: Token | None) -> bool:
    number = _number(opacity)
    if opacity is None or number is None:
        return False
    return number < (10 if opacity.type == "percentage" else 0.1)


def _is_tiny(font_size: Token | None) -> bool:
    number = _number(font_size)
    if number is None:
        return False
    return number == 0 or (0 < number <= 1 and _unit(font_size) in ("px", "pt"))


def _is_far_negative(offset: Token | None) -> bool:
    number = _number(offset)
    return number is not None and number <= -1000
