"""The keys of a screen. They are read from its bindings, so the list cannot go stale."""

from collections.abc import Iterator
from typing import Any, ClassVar

from textual.binding import Binding, BindingType
from textual.screen import Screen

from stillframe.tui import looks, marks
from stillframe.tui.document import Document
from stillframe.tui.screens.frame import key
from stillframe.tui.screens.text import TextScreen

_EVERYWHERE = {
    "tab": "Give the focus to the next pane",
    "J K": "Scroll it by a row, or with Space and b by a page. Also Home and End",
    "mouse": "Click a step or a row, scroll a pane, drag or double-click to select",
    "ctrl+c": "Copy the selection",
    "ctrl+p": "Find a command by its name",
}
_KEY_NAMES = {"escape": "esc", "slash": "/", "colon": ":", "question_mark": "?"} | {
    "left_square_bracket": "[",
    "right_square_bracket": "]",
}


def keys_of(screen: Screen[Any]) -> Iterator[tuple[str, Binding]]:
    """Each action that has words, with its first key as one would say it."""
    kinds = [*reversed(type(screen).__mro__), type(screen.app)]
    own = (binding for kind in kinds for binding in vars(kind).get("BINDINGS", ()))
    named = {b.key: b for b in own if isinstance(b, Binding) and b.tooltip and b.id}
    for keys, binding in sorted(named.items(), key=lambda item: item[0] == "escape"):
        if screen.check_action(binding.action, ()):
            first = keys.partition(",")[0]
            yield _KEY_NAMES.get(first, first), binding


class HelpScreen(TextScreen):
    BINDINGS: ClassVar[list[BindingType]] = [key("question_mark", "back", "")]

    def __init__(self, screen: Screen[Any]) -> None:
        document = Document()
        keys = {name: binding.tooltip for name, binding in keys_of(screen)}
        # Those of the footer come first, so that a small terminal shows them unscrolled.
        first = {name: keys[name] for name in "jk/r[]p?q" if name in keys}
        for name, words in (first | keys | _EVERYWHERE).items():
            document.field(name.rjust(6), words, width=7)
        document.line().add("Signs on the timeline:")
        for kind, (sign, style) in reversed(marks.SIGNS.items()):
            document.add(f"  {sign} ", style).add(kind)
        document.line().add("A hole in a public text: ").line("⟦EMAIL1⟧", looks.HOLE)
        super().__init__("Keys", document)

    def on_mount(self) -> None:
        self.say(("j and k scroll this list.", looks.FAINT))
