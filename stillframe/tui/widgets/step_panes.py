"""The four panes of a step: in two columns on a wide terminal, and otherwise stacked."""

import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical

from stillframe.tui.pane_content import PaneContent
from stillframe.tui.widgets.pager import Highlight, Pager
from stillframe.tui.wrapped_text import WrappedText

_RIGHT_COLUMN = ("prompt", "response", "effects")
_NAMES = ("page", *_RIGHT_COLUMN)
_MIN_WIDTH_FOR_COLUMNS = 100
_EXTRA_ROWS = {"response": 1, "effects": -1}
"""Beyond a fair share. The response is the point of a step, and the effects mostly repeat it."""


class StepPanes(Container):
    DEFAULT_CSS = """
    StepPanes { width: 1fr; height: 1fr; }
    StepPanes > Vertical { height: auto; }
    StepPanes.wide { layout: horizontal; }
    StepPanes.wide > Vertical { width: 1fr; height: 100%; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "cycle_focus(1)", show=False),
        Binding("shift+tab", "cycle_focus(-1)", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._pagers = {name: Pager(id=name) for name in _NAMES}
        self._contents: Mapping[str, PaneContent] = {}
        self._zoomed_pane: str | None = None

    @property
    def is_zoomed(self) -> bool:
        return self._zoomed_pane is not None

    def compose(self) -> ComposeResult:
        yield Vertical(self._pagers["page"])
        yield Vertical(*(self._pagers[name] for name in _RIGHT_COLUMN))

    def show(
        self, contents: Mapping[str, PaneContent], highlights: Sequence[Highlight] = ()
    ) -> None:
        self._contents = contents
        for name, content in contents.items():
            self._pagers[name].show(content.document, content.title, content.subtitle, highlights)
        self._resize_panes()

    def scroll_to_first_matches(self, pattern: re.Pattern[str]) -> None:
        for pager in self._pagers.values():
            pager.scroll_to_match(pattern)

    def scroll_to_next_match(self, pattern: re.Pattern[str]) -> bool:
        """Scroll the first pane that has a match below its visible rows. False if none has."""
        for pager in self._pagers.values():
            if pager.display and pager.scroll_to_match(pattern, below_view=True):
                return True
        return False

    def toggle_zoom(self) -> None:
        """Give all the room to the pane that has the focus, or share it again."""
        self._zoomed_pane = None if self.is_zoomed else self._focused_pane
        self._resize_panes()

    def action_cycle_focus(self, by: int) -> None:
        """Move the focus, and the zoom with it."""
        index = _NAMES.index(self._zoomed_pane or self._focused_pane)
        name = _NAMES[(index + by) % len(_NAMES)]
        if self.is_zoomed:
            self._zoomed_pane = name
            self._resize_panes()
        self.screen.set_focus(self._pagers[name], scroll_visible=False)

    def on_resize(self) -> None:
        self._resize_panes()

    @property
    def _focused_pane(self) -> str:
        for name, pager in self._pagers.items():
            if pager is self.screen.focused:
                return name
        return "page"

    def _resize_panes(self) -> None:
        width, height = self.size
        if not (self._contents and height):
            return
        is_wide = width >= _MIN_WIDTH_FOR_COLUMNS and not self.is_zoomed
        self.set_class(is_wide, "wide")
        if self._zoomed_pane:
            heights = {self._zoomed_pane: height}
        elif is_wide:
            heights = self._share_height(_RIGHT_COLUMN, width // 2 - 2, height, border_rows=2)
            heights["page"] = height
        else:
            heights = self._share_height(_NAMES, width, height, border_rows=1)
        for name, pager in self._pagers.items():
            pager.display = name in heights
            pager.styles.height = heights.get(name, 0)

    def _share_height(
        self, names: Sequence[str], width: int, height: int, border_rows: int
    ) -> dict[str, int]:
        """Give each pane the rows that it needs, or else a fair share of those that are left."""
        needed = {}
        for name in names:
            rows = WrappedText(self._contents[name].document.text, width - 2)
            rows.wrap_more(height)
            needed[name] = max(1, len(rows)) + border_rows
        heights: dict[str, int] = {}
        rows_left = height
        for name in sorted(names, key=needed.__getitem__):
            panes_left = len(names) - len(heights)
            share = rows_left // panes_left
            if panes_left > 1:
                share += _EXTRA_ROWS.get(name, 0)
            heights[name] = min(needed[name], max(share, border_rows + 1))
            rows_left -= heights[name]
        heights[max(names, key=needed.__getitem__)] += rows_left
        return heights
