"""The keys that redact and publish, for each screen that has something to publish."""

from abc import abstractmethod

from stillframe.tui.choices import Choices
from stillframe.tui.screens.frame import Frame, key
from stillframe.tui.widgets.pager import Pager

EDITING_KEYS = (
    key("h", "hide", "Hide the selected text, or a text that you type"),
    key("u", "undo", "Undo the last choice"),
    key("p", "publish", "Publish a bundle", "Publish"),
)


class Editing(Frame):
    @abstractmethod
    def choices(self) -> Choices | None:
        """None, after saying why, where nothing here can be published."""

    @abstractmethod
    def changed(self) -> None:
        """Show the choices as they now are."""

    def text_to_hide(self) -> str:
        pagers = [(it, part) for it, part in self.selections.items() if isinstance(it, Pager)]
        return "\n".join(pager.get_selection(part)[0] for pager, part in pagers).strip()

    def action_hide(self) -> None:
        from stillframe.tui.screens.hide import HideDialog

        def hidden(message: str | None) -> None:
            if message:
                self.clear_selection()
                self.changed()
                self.say(message)

        if choices := self.choices():
            self.app.push_screen(HideDialog(choices, self.text_to_hide()), hidden)

    def action_undo(self) -> None:
        if choices := self.choices():
            undone = choices.undo()
            self.changed()
            self.say(f"Undid {undone}." if undone else "There is nothing to undo.")

    def action_publish(self) -> None:
        from stillframe.tui.screens.publish import PublishScreen

        if choices := self.choices():
            self.app.push_screen(PublishScreen(choices))
