"""The help screen. It lists another screen's key bindings, so it cannot go stale."""

from typing import Any, ClassVar

from textual.binding import BindingType
from textual.screen import Screen

from stillframe.tui import markers, styles
from stillframe.tui.bindings import bind, list_bindings
from stillframe.tui.screens.text import TextScreen
from stillframe.tui.styled_document import StyledDocument

# The footer's keys come first, so that a small terminal shows them without scrolling.
_FIRST_KEYS = "jkwt/r[]hp?q"
_COMMON_KEYS = {
    "tab": "Give the focus to the next pane",
    "J K": "Scroll it by a row, or with Space and b by a page. Also Home and End",
    "mouse": "Click a step or a row, scroll a pane, drag or double-click to select",
    "ctrl+c": "Copy the selection",
    "ctrl+p": "Find a command by its name",
}


class HelpScreen(TextScreen):
    BINDINGS: ClassVar[list[BindingType]] = [bind("?", "back", "")]

    def __init__(self, screen: Screen[Any]) -> None:
        super().__init__("Keys", _build_help(screen))

    def on_mount(self) -> None:
        self.show_status(("j and k scroll this list.", styles.FAINT))


def _build_help(screen: Screen[Any]) -> StyledDocument:
    help_texts = {key: binding.tooltip for key, binding in list_bindings(screen)}
    first = {key: help_texts[key] for key in _FIRST_KEYS if key in help_texts}
    document = StyledDocument()
    for key, help_text in (first | help_texts | _COMMON_KEYS).items():
        document.add_field(key.rjust(6), help_text, width=7)
    document.add_line().add("Signs on the timeline:")
    for kind, (sign, style) in reversed(markers.SIGNS.items()):
        document.add(f"  {sign} ", style).add(kind)
    return document.add_line().add("A hole in a public text: ").add_line("⟦EMAIL1⟧", styles.HOLE)
