"""The panes of a step: in two columns on a wide terminal, and otherwise stacked.

The picture and the page come first. A pane with nothing in it takes no room.
"""

import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical

from stillframe._core.evidence.run import Run
from stillframe.tui.graphics import GraphicsWidget
from stillframe.tui.pane_layout import PaneLayout, lay_out
from stillframe.tui.step_pictures import StepPicture
from stillframe.tui.styled_document import PaneContent
from stillframe.tui.widgets.pager import Highlight, Pager
from stillframe.tui.widgets.picture_pane import PicturePane

_NAMES = ("page", "response", "effects", "prompt")


class StepPanes(Container):
    DEFAULT_CSS = """
    StepPanes { width: 1fr; height: 1fr; }
    StepPanes > Container, StepPanes > Vertical { height: auto; }
    StepPanes > .beside { layout: horizontal; }
    StepPanes Pager { width: 1fr; }
    StepPanes.wide { layout: horizontal; }
    StepPanes.wide > Container, StepPanes.wide > Vertical { width: 1fr; height: 100%; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "cycle_focus(1)", show=False),
        Binding("shift+tab", "cycle_focus(-1)", show=False),
    ]

    def __init__(self, graphics: GraphicsWidget | None, *, is_half: bool = False) -> None:
        """Two that are each half of a screen never have columns, and take no focus."""
        super().__init__()
        self.pagers = {name: Pager(id=name) for name in _NAMES}
        for pager in self.pagers.values():
            pager.can_focus = not is_half
        self._picture = PicturePane(graphics)
        self._seen = Container(self._picture, self.pagers["page"])
        self._decided = Vertical(*(self.pagers[name] for name in _NAMES[1:]))
        self._is_half = is_half
        self._contents: Mapping[str, PaneContent] = {}
        self._has_picture = False
        self._zoomed_pane: str | None = None
        self._pane_layout: PaneLayout | None = None

    @property
    def is_zoomed(self) -> bool:
        return self._zoomed_pane is not None

    def compose(self) -> ComposeResult:
        yield self._seen
        yield self._decided

    def show(
        self,
        run: Run,
        contents: Mapping[str, PaneContent],
        picture: StepPicture | None = None,
        highlights: Sequence[Highlight] = (),
    ) -> None:
        self._has_picture = bool(picture and self._picture.can_draw(picture))
        self._contents = {
            name: content
            for name, content in contents.items()
            if not (self._has_picture and content.is_only_address and len(contents) > 1)
        }
        for name, content in self._contents.items():
            self.pagers[name].show(content.document, content.title, content.subtitle, highlights)
        self._resize_panes()
        self._picture.show(picture if self._has_picture else None, run)

    def scroll_to_first_matches(self, pattern: re.Pattern[str]) -> None:
        for name in self._contents:
            self.pagers[name].scroll_to_match(pattern)

    def scroll_to_next_match(self, pattern: re.Pattern[str]) -> bool:
        """Scroll the first pane that has a match below its visible rows. False if none has."""
        for pager in self.pagers.values():
            if pager.display and pager.scroll_to_match(pattern, below_view=True):
                return True
        return False

    def toggle_zoom(self) -> None:
        """Give all the room to the pane that has the focus, or share it again."""
        self._zoomed_pane = None if self.is_zoomed else self._focused_pane
        self._resize_panes()

    def action_cycle_focus(self, by: int) -> None:
        """Move the focus, and the zoom with it."""
        names = [name for name in _NAMES if name in self._contents or name == self._focused_pane]
        name = names[(names.index(self._focused_pane) + by) % len(names)]
        if self.is_zoomed:
            self._zoomed_pane = name
            self._resize_panes()
        self.screen.set_focus(self.pagers[name], scroll_visible=False)

    def on_resize(self) -> None:
        self._resize_panes()

    @property
    def _focused_pane(self) -> str:
        for name, pager in self.pagers.items():
            if pager is self.screen.focused:
                return name
        return "page"

    def _resize_panes(self) -> None:
        if not self.size.height:
            return
        texts = {name: content.document.text for name, content in self._contents.items()}
        if self._zoomed_pane and texts:
            name = self._zoomed_pane if self._zoomed_pane in texts else next(iter(texts))
            layout = PaneLayout({name: self.size.height})
        else:
            layout = lay_out(texts, self._has_picture, self.size, may_be_wide=not self._is_half)
        if layout != self._pane_layout:
            self._pane_layout = layout
            self._apply(layout)

    def _apply(self, layout: PaneLayout) -> None:
        heights, focused = layout.heights, self._focused_pane
        self.set_class(bool(layout.left_width), "wide")
        self._seen.styles.width = layout.left_width or "100%"
        self._seen.set_class(bool(layout.picture_width), "beside")
        self._picture.styles.width = layout.picture_width or "100%"
        for name, pane in (("picture", self._picture), *self.pagers.items()):
            pane.display = name in heights
            pane.styles.height = heights.get(name, 0)
        shown = [name for name in _NAMES if name in heights]
        if shown and not self._is_half and (focused not in shown or not self.screen.focused):
            self.screen.set_focus(self.pagers[shown[0]], scroll_visible=False)
