"""Shares the room of a step between its panes. It draws nothing."""

from collections.abc import Mapping
from typing import NamedTuple

from textual.geometry import Size

from stillframe.tui.wrapped_text import WrappedText

_MIN_WIDTH_FOR_COLUMNS = 100
_MIN_WIDTH_BESIDE_PAGE = 56
_MIN_HEIGHT_ABOVE_PAGE = 20
_COLUMNS_PER_ROW = 3.2
"""Of a picture in the usual 16:10, since a cell is twice as high as it is wide."""
_WEIGHTS = {"page": 5, "response": 3, "effects": 3, "prompt": 1}
"""The prompt mostly repeats the page, and the effects the response."""


class PaneLayout(NamedTuple):
    heights: dict[str, int]
    """Of each pane that is shown, with its border."""
    left_width: int | None = None
    """Given if the picture and the page have a column of their own."""
    picture_width: int | None = None
    """Given if the picture stands beside the page, and not above it."""


def lay_out(
    texts: Mapping[str, str], has_picture: bool, size: Size, *, may_be_wide: bool
) -> PaneLayout:
    """`texts` has the text of each pane that is not empty, by the pane's name."""
    width, height = size
    others = {name: text for name, text in texts.items() if name != "page"}
    has_page = "page" in texts
    if may_be_wide and width >= _MIN_WIDTH_FOR_COLUMNS and (has_picture or has_page) and others:
        if not has_page:
            columns = min(width * 3 // 5, int((height - 2) * _COLUMNS_PER_ROW) + 4)
            heights = _share_height(others, width - columns - 2, height, border_rows=2)
            return PaneLayout(heights | {"picture": height}, left_width=columns)
        heights = _share_height(others, width // 2 - 2, height, border_rows=2)
        if has_picture:
            heights["picture"] = min(height * 3 // 5, int((width // 2 - 4) / _COLUMNS_PER_ROW) + 2)
        heights["page"] = height - heights.get("picture", 0)
        return PaneLayout(heights, left_width=width // 2)
    if has_picture and not has_page:
        rest = _share_height(others, width, height // 2, border_rows=1, fill=False)
        return PaneLayout({"picture": height - sum(rest.values())} | rest)
    if has_picture and width >= _MIN_WIDTH_BESIDE_PAGE:
        top = min(height * 5 // 9, int(width / 2 / _COLUMNS_PER_ROW) + 4) if others else height
        rest = _share_height(others, width, height - top, border_rows=1)
        columns = min(width // 2, int((top - 1) * _COLUMNS_PER_ROW) + 2)
        return PaneLayout({"picture": top, "page": top} | rest, picture_width=columns)
    if has_picture and height >= _MIN_HEIGHT_ABOVE_PAGE:
        top = min(height // 3, int(width / _COLUMNS_PER_ROW) + 1)
        return PaneLayout(
            {"picture": top} | _share_height(texts, width, height - top, border_rows=1)
        )
    return PaneLayout(_share_height(texts, width, height, border_rows=1))


def _share_height(
    texts: Mapping[str, str], width: int, height: int, border_rows: int, *, fill: bool = True
) -> dict[str, int]:
    """Give each pane the rows that it needs, or else its share of those that are left."""
    needed = {}
    for name, text in texts.items():
        rows = WrappedText(text, width - 2)
        rows.wrap_more(height)
        needed[name] = max(1, len(rows))
    heights: dict[str, int] = {}
    spare_rows = max(0, height - len(texts) * (border_rows + 1))  # Each pane has at least one.
    weight_left = sum(_WEIGHTS[name] for name in texts)
    for name in sorted(texts, key=lambda name: (needed[name] - 1) / _WEIGHTS[name]):
        more = min(needed[name] - 1, round(spare_rows * _WEIGHTS[name] / weight_left))
        heights[name] = border_rows + 1 + more
        spare_rows -= more
        weight_left -= _WEIGHTS[name]
    if texts and fill:
        heights[list(texts)[-1]] += spare_rows
    return heights
