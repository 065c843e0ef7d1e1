"""What a key does when it goes down: it types a character, or it is a `press` effect."""

from collections.abc import Collection

from stillframe._core.evidence.datamodel.events import Effect
from stillframe._core.evidence.dialects.gestures import KEYSTROKE
from stillframe._core.evidence.dialects.page.state import PageState

MODIFIERS = ("Alt", "Control", "Meta", "Shift")
_CONTROL_KEY_NAMES = {"\r": "Enter", "\n": "Enter", "\t": "Tab", "\b": "Backspace"}
_SCROLLING_KEYS = ("PageDown", "PageUp", "Home", "End", "ArrowDown", "ArrowUp")


def press_key(page: PageState, key: str, modifiers: Collection[str] = ()) -> Effect:
    """Apply a key to the page, and return its effect. `key` is a character, or a name: Enter."""
    key = _CONTROL_KEY_NAMES.get(key, key)
    element = page.tab.focused
    if is_character(key) and set(modifiers) <= {"Shift"}:
        return Effect(action=KEYSTROKE, element=element, value=key)
    if key == "Tab":
        page.tab.focused = None
    elif key in _SCROLLING_KEYS:
        page.forget_positions()
    held = [modifier for modifier in MODIFIERS if modifier in modifiers]
    return Effect(action="press", element=element, value="+".join([*held, key]))


def is_character(key: str) -> bool:
    # Keys have ASCII names, and one character can be several code points.
    return key not in _CONTROL_KEY_NAMES and (len(key) == 1 or not key.isascii())
