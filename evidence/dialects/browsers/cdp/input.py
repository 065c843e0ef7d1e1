"""Reads CDP's mouse, touch and keyboard commands."""

from collections.abc import Iterator

from stillframe._core.evidence.datamodel.events import Effect
from stillframe._core.evidence.dialects.exchanges import Exchange
from stillframe._core.evidence.dialects.gestures import KEYSTROKE, click_effect
from stillframe._core.evidence.dialects.page.keys import MODIFIERS, is_character, press_key
from stillframe._core.evidence.dialects.page.state import PageState, PointerPress

_VIRTUAL_KEY_NAMES = {8: "Backspace", 9: "Tab", 13: "Enter", 27: "Escape", 46: "Delete"}
_MODIFIER_BITS = {"Alt": 1, "Control": 2, "Meta": 4, "Shift": 8}


def _read_mouse_event(page: PageState, exchange: Exchange) -> Iterator[Effect]:
    params = exchange.params
    x, y = params["x"], params["y"]
    match params["type"]:
        case "mousePressed":
            _press(page, exchange, x, y, is_repeat=params.get("clickCount", 1) > 1)
        case "mouseReleased":
            yield from _release(page, exchange, x, y)
        case "mouseWheel":
            yield _scroll(page, params.get("deltaX", 0), params.get("deltaY", 0))


def _read_touch_event(page: PageState, exchange: Exchange) -> Iterator[Effect]:
    match exchange.params["type"]:
        case "touchStart":
            point = exchange.params["touchPoints"][0]
            _press(page, exchange, point["x"], point["y"])
        case "touchMove":
            page.press = None
            page.forget_positions()
        case "touchEnd" if page.press:
            yield from _release(page, exchange, page.press.x, page.press.y)
        case "touchEnd":
            yield Effect(action="scroll")


def _read_tap_gesture(page: PageState, exchange: Exchange) -> Iterator[Effect]:
    page.tab.focused = page.element_at(exchange.params["x"], exchange.params["y"])
    yield click_effect(page.tab.focused, count=exchange.params.get("tapCount", 1))


def _read_scroll_gesture(page: PageState, exchange: Exchange) -> Iterator[Effect]:
    yield _scroll(page, -exchange.params.get("xDistance", 0), -exchange.params.get("yDistance", 0))


def _scroll(page: PageState, right: float, down: float) -> Effect:
    page.forget_positions()
    return Effect(action="scroll", value=f"{right:g},{down:g}")


def _press(
    page: PageState, exchange: Exchange, x: float, y: float, is_repeat: bool = False
) -> None:
    element = page.click_target or page.element_at(x, y)
    if not element and is_repeat:
        element = page.tab.focused
    page.press = PointerPress(exchange, element, x, y)
    page.tab.focused = element
    page.click_target = None
    page.measured_boxes.clear()


def _release(page: PageState, exchange: Exchange, x: float, y: float) -> Iterator[Effect]:
    press = page.press
    if not press:
        return
    page.press = None
    exchange.absorb(press.exchange)
    if press.is_drag_to(x, y):
        yield Effect(action="drag", element=press.element, value=f"{x:g},{y:g}")
    else:
        params = exchange.params
        yield click_effect(press.element, params.get("button", "left"), params.get("clickCount", 1))


def _read_key_event(page: PageState, exchange: Exchange) -> Iterator[Effect]:
    """A character comes as the text of a keyDown, or in a `char` after a keyDown with no text."""
    params = exchange.params
    event_type = params["type"]
    text = params.get("text") or ""
    was_reported = bool(page.key_down)
    page.key_down = None
    bits = params.get("modifiers") or 0
    modifiers = [name for name, bit in _MODIFIER_BITS.items() if bits & bit]
    key = params.get("key") or _VIRTUAL_KEY_NAMES.get(params.get("windowsVirtualKeyCode", 0), text)
    if event_type == "keyUp" or not key or key in MODIFIERS:
        return
    if event_type == "char":
        if not was_reported:
            yield press_key(page, text, modifiers)
    elif text and event_type == "keyDown" and is_character(text):
        yield press_key(page, text, modifiers)
    else:
        effect = press_key(page, key, modifiers)
        if effect.action != KEYSTROKE and key != "Space":
            page.key_down = key
            yield effect


def _read_insert_text(page: PageState, exchange: Exchange) -> Iterator[Effect]:
    text = exchange.params["text"]
    action = KEYSTROKE if len(text) == 1 else "type"
    yield Effect(action=action, element=page.tab.focused, value=text)


INPUT_HANDLERS = {
    "Input.dispatchKeyEvent": _read_key_event,
    "Input.dispatchMouseEvent": _read_mouse_event,
    "Input.dispatchTouchEvent": _read_touch_event,
    "Input.insertText": _read_insert_text,
    "Input.synthesizeScrollGesture": _read_scroll_gesture,
    "Input.synthesizeTapGesture": _read_tap_gesture,
}
