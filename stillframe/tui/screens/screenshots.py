"""The screen that draws each of a step's pictures as large as it can."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from stillframe._core.evidence.run import Run
from stillframe.tui import styles
from stillframe.tui.bindings import bind
from stillframe.tui.screens.base import BaseScreen
from stillframe.tui.screens.browser_actions import BrowserActions
from stillframe.tui.step_pictures import StepPicture
from stillframe.tui.widgets.picture_pane import PicturePane
from stillframe.tui.workspace import Workspace


class ScreenshotsScreen(BaseScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("j", "move(1)", "Next picture", "Picture", "j k"),
        bind("k", "move(-1)", "Previous picture"),
        bind("w", "open_picture", "Open this picture in your browser", "Browser"),
        Binding("down,right", "move(1)", show=False),
        Binding("up,left", "move(-1)", show=False),
        Binding("s", "back", show=False),
    ]

    def __init__(
        self, workspace: Workspace, run: Run, pictures: Sequence[StepPicture], step: int
    ) -> None:
        super().__init__()
        self._run = run
        self._pictures = pictures
        self._step = step
        self._index = 0
        self._pane = PicturePane(workspace.graphics)
        self._browser = BrowserActions(self, workspace)

    def compose_body(self) -> ComposeResult:
        yield self._pane

    def on_mount(self) -> None:
        self.action_move(0)

    def action_move(self, by: int) -> None:
        self._index = (self._index + by) % len(self._pictures)
        position = f"  picture {self._index + 1} of {len(self._pictures)}"
        self.title_bar.show((f"Step {self._step:,}", styles.STRONG), position)
        picture = self._pictures[self._index]
        can_draw = self._pane.can_draw(picture)
        self._pane.show(picture if can_draw else None, self._run)
        if not can_draw:
            self.show_status(picture.why_absent or "With no colours, w opens it in your browser.")
        elif picture.image.is_covered:
            self.show_status("The publisher covered the striped parts.")
        else:
            self.show_status()

    def action_open_picture(self) -> None:
        self._browser.open_picture(self._pictures[self._index], self._run)
