"""The hide, undo and publish actions, which the runs, steps and redact screens all offer."""

from collections.abc import Callable

from stillframe.tui.bindings import bind
from stillframe.tui.publish_state import PublishState
from stillframe.tui.screens.base import BaseScreen
from stillframe.tui.screens.hide_dialog import HideDialog
from stillframe.tui.screens.publish import PublishScreen
from stillframe.tui.widgets.pager import Pager
from stillframe.tui.workspace import Workspace

PUBLISH_BINDINGS = (
    bind("h", "hide", "Hide the selected text, or a text that you type", "Hide"),
    bind("u", "undo", "Undo the last choice"),
    bind("p", "publish", "Publish a bundle", "Publish"),
)


class PublishActions:
    """A screen owns one of these, and passes it the actions of `PUBLISH_BINDINGS`."""

    def __init__(
        self,
        screen: BaseScreen,
        workspace: Workspace,
        get_state: Callable[[], PublishState | None],
        on_change: Callable[[], None],
    ) -> None:
        """Where nothing can be published, `get_state` tells the user why and returns None."""
        self._screen = screen
        self._workspace = workspace
        self._get_state = get_state
        self._on_change = on_change

    def hide(self, default_text: str = "") -> None:
        """Open the dialog, filled in with the selection or else with `default_text`."""
        if state := self._get_state():
            dialog = HideDialog(state, self._selected_text() or default_text)
            self._screen.app.push_screen(dialog, self._after_hide)

    def undo(self) -> None:
        if state := self._get_state():
            undone = state.undo()
            self._on_change()
            self._screen.show_status(f"Undid {undone}." if undone else "There is nothing to undo.")

    def publish(self) -> None:
        if state := self._get_state():
            self._screen.app.push_screen(PublishScreen(self._workspace, state))

    def _selected_text(self) -> str:
        texts = [
            widget.get_selection(selection)[0]
            for widget, selection in self._screen.selections.items()
            if isinstance(widget, Pager)
        ]
        return "\n".join(texts).strip()

    def _after_hide(self, message: str | None) -> None:
        if message:
            self._screen.clear_selection()
            self._on_change()
            self._screen.show_status(message)
