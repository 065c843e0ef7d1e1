"""What a key that goes down does: it types a character, or it is a press."""

from collections.abc import Collection

from stillframe._core.evidence.datamodel.events import Effect
from stillframe._core.evidence.dialects.browsers.page import Page
from stillframe._core.evidence.dialects.gestures import KEYSTROKE

MODIFIERS = ("Alt", "Control", "Meta", "Shift")
_NAMES = {"\r": "Enter", "\n": "Enter", "\t": "Tab", "\b": "Backspace"}


def key_effect(page: Page, key: str, modifiers: Collection[str] = ()) -> Effect:
    """`key` is a character, or a name such as Enter."""
    key, element = _NAMES.get(key, key), page.tab.focus
    if is_character(key) and set(modifiers) <= {"Shift"}:
        return Effect(action=KEYSTROKE, element=element, value=key)
    if key == "Tab":
        page.tab.focus = None
    elif key in ("PageDown", "PageUp", "Home", "End", "ArrowDown", "ArrowUp"):
        page.scrolled()
    held = [modifier for modifier in MODIFIERS if modifier in modifiers]
    return Effect(action="press", element=element, value="+".join([*held, key]))


def is_character(key: str) -> bool:
    # Keys have ASCII names, and one character can be several code points.
    return key not in _NAMES and (len(key) == 1 or not key.isascii())
