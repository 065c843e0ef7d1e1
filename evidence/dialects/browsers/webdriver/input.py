"""Reads the commands that use the mouse and the keyboard."""

import re
from collections.abc import Iterable, Iterator

from stillframe._core.evidence.datamodel.events import Effect
from stillframe._core.evidence.dialects.browsers.bidi.input import (
    KEY_NAMES,
    read_perform_actions,
)
from stillframe._core.evidence.dialects.browsers.webdriver.elements import list_references
from stillframe._core.evidence.dialects.browsers.webdriver.session import Session, SessionCall
from stillframe._core.evidence.dialects.gestures import KEYSTROKE, click_effect
from stillframe._core.evidence.dialects.page.keys import MODIFIERS, press_key
from stillframe._core.evidence.dialects.payloads import Json

_RELEASE_MODIFIERS = "\ue000"
_TEXT_OR_KEY = re.compile(r"([^\ue000-\ue05d\r\n\t\x08]+)|(.)", re.DOTALL)


def read_click(call: SessionCall) -> Iterator[Effect]:
    call.session.page.focused = call.element
    yield click_effect(call.element)


def read_send_keys(call: SessionCall) -> Iterator[Effect]:
    """Text, with keys among it. A modifier is held until it comes again, or the command ends."""
    page = call.session.page
    page.focused = call.element
    held: set[str] = set()
    for text, key in _TEXT_OR_KEY.findall(call.params["text"]):
        name = KEY_NAMES.get(key, key)
        if key == _RELEASE_MODIFIERS:
            held.clear()
        elif name in MODIFIERS:
            held ^= {name}
        elif key:
            yield press_key(page, name, held)
        elif held <= {"Shift"}:
            yield Effect(
                action=KEYSTROKE, element=page.focused, value=text.upper() if held else text
            )
        else:
            yield from (press_key(page, character, held) for character in text)


def read_actions(call: SessionCall) -> Iterator[Effect]:
    """BiDi took its input actions from classic WebDriver, so its reader does the work."""
    page = call.session.page
    types = set()
    for source in call.params["actions"]:
        source["actions"] = [_to_bidi(call.session, action) for action in source["actions"]]
        types |= {action["type"] for action in source["actions"] if action}
    yield from read_perform_actions(page, call.exchange)
    if types == {"pointerMove"} and page.click_target and not page.press:
        yield Effect(action="hover", element=page.click_target)


def track_release_actions(call: SessionCall) -> Iterable[Effect]:
    call.session.page.modifiers.clear()
    return []


def _to_bidi(session: Session, action: Json) -> Json | None:
    """None for an empty pause, with which Selenium pads the devices that are idle in a tick."""
    if action["type"] == "pause" and not action.get("duration"):
        return None
    action = {"x": 0, "y": 0} | action
    if references := list_references(action.get("origin")):
        action["origin"] = {"element": {"sharedId": session.element(references[0]).id}}
    return action
