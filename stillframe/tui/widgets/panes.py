"""The four panes of a step: side by side where there is room, and else stacked."""

import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical

from stillframe.tui.texts import Pane
from stillframe.tui.widgets.pager import Highlight, Pager
from stillframe.tui.wrapping import Rows

NAMES = ("page", "prompt", "response", "effects")
_WIDE = 100
_EXTRA_ROWS = {"response": 1, "effects": -1}
"""Beyond a fair share. The response is the point of a step, and the effects mostly repeat it."""


class Panes(Container):
    DEFAULT_CSS = """
    Panes { width: 1fr; height: 1fr; }
    Panes > Vertical { height: auto; }
    Panes.wide { layout: horizontal; }
    Panes.wide > Vertical { width: 1fr; height: 100%; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "turn(1)", show=False),
        Binding("shift+tab", "turn(-1)", show=False),
    ]

    _panes: Mapping[str, Pane] = {}
    _zoomed: str | None = None

    def compose(self) -> ComposeResult:
        self.pagers = {name: Pager(id=name) for name in NAMES}
        yield Vertical(self.pagers["page"])
        yield Vertical(*(self.pagers[name] for name in NAMES[1:]))

    def show(self, panes: Mapping[str, Pane], highlights: Sequence[Highlight]) -> None:
        self._panes = panes
        for name, pane in panes.items():
            self.pagers[name].highlights = highlights
            self.pagers[name].show(pane.document, pane.title, pane.detail)
        self.on_resize()

    def reveal(self, pattern: re.Pattern[str]) -> None:
        for pager in self.pagers.values():
            pager.reveal(pattern)

    def reveal_further(self, pattern: re.Pattern[str]) -> bool:
        in_sight = (pager for pager in self.pagers.values() if pager.display)
        return any(pager.reveal(pattern, further=True) for pager in in_sight)

    def zoom(self) -> None:
        """Give all the room to the pane that has the focus, or share it again."""
        self._zoomed = None if self._zoomed else self._focused
        self.on_resize()

    def action_turn(self, by: int) -> None:
        """Move the focus, and with it the zoom."""
        name = NAMES[(NAMES.index(self._zoomed or self._focused) + by) % len(NAMES)]
        if self._zoomed:
            self._zoomed = name
            self.on_resize()
        self.screen.set_focus(self.pagers[name], scroll_visible=False)

    @property
    def _focused(self) -> str:
        return next(
            (name for name, pager in self.pagers.items() if pager is self.screen.focused), "page"
        )

    @property
    def is_zoomed(self) -> bool:
        return bool(self._zoomed)

    def on_resize(self) -> None:
        if not (self._panes and self.size.height):
            return
        width, height = self.size
        is_wide = width >= _WIDE and not self._zoomed
        self.set_class(is_wide, "wide")
        if self._zoomed:
            heights = {self._zoomed: height}
        elif is_wide:
            right = self._shared(NAMES[1:], width // 2 - 2, height, edges=2)
            heights = {"page": height} | right
        else:
            heights = self._shared(NAMES, width, height, edges=1)
        for name, pager in self.pagers.items():
            pager.display = name in heights
            pager.styles.height = heights.get(name, 0)

    def _shared(self, names: Sequence[str], width: int, room: int, edges: int) -> dict[str, int]:
        """Each pane gets the rows that it needs, or else a fair share of those that are left."""
        needs = {}
        for name in names:
            rows = Rows(self._panes[name].document.text, width - 2)
            rows.extend(room)
            needs[name] = max(1, len(rows)) + edges
        heights: dict[str, int] = {}
        for name in sorted(names, key=needs.__getitem__):
            left = len(names) - len(heights)
            share = room // left + (_EXTRA_ROWS.get(name, 0) if left > 1 else 0)
            heights[name] = min(needs[name], max(share, edges + 1))
            room -= heights[name]
        heights[max(names, key=needs.__getitem__)] += room
        return heights
