"""CDP's mouse, touch and keyboard commands."""

from collections.abc import Iterator
from math import hypot

from stillframe._core.evidence.datamodel.events import Effect
from stillframe._core.evidence.dialects.browsers import keys
from stillframe._core.evidence.dialects.browsers.page import Page, Press
from stillframe._core.evidence.dialects.exchanges import Exchange
from stillframe._core.evidence.dialects.gestures import DRAG_PIXELS, KEYSTROKE, click

_VIRTUAL_KEYS = {8: "Backspace", 9: "Tab", 13: "Enter", 27: "Escape", 46: "Delete"}


def mouse(page: Page, exchange: Exchange) -> Iterator[Effect]:
    params = exchange.params
    kind, x, y = params["type"], params["x"], params["y"]
    if kind == "mousePressed":
        _press(page, exchange, x, y, again=params.get("clickCount", 1) > 1)
    elif kind == "mouseReleased":
        yield from _release(page, exchange, x, y)
    elif kind == "mouseWheel":
        yield _scroll(page, params.get("deltaX", 0), params.get("deltaY", 0))


def touch(page: Page, exchange: Exchange) -> Iterator[Effect]:
    params = exchange.params
    if params["type"] == "touchStart":
        _press(page, exchange, params["touchPoints"][0]["x"], params["touchPoints"][0]["y"])
    elif params["type"] == "touchMove":
        page.press = None
        page.scrolled()
    elif params["type"] == "touchEnd":
        if page.press:
            yield from _release(page, exchange, page.press.x, page.press.y)
        else:
            yield Effect(action="scroll")


def tap(page: Page, exchange: Exchange) -> Iterator[Effect]:
    page.tab.focus = page.element_at(exchange.params["x"], exchange.params["y"])
    yield click(page.tab.focus, count=exchange.params.get("tapCount", 1))


def scroll_gesture(page: Page, exchange: Exchange) -> Iterator[Effect]:
    yield _scroll(page, -exchange.params.get("xDistance", 0), -exchange.params.get("yDistance", 0))


def _scroll(page: Page, right: float, down: float) -> Effect:
    page.scrolled()
    return Effect(action="scroll", value=f"{right:g},{down:g}")


def _press(page: Page, exchange: Exchange, x: float, y: float, again: bool = False) -> None:
    element = page.aim or page.element_at(x, y) or (page.tab.focus if again else None)
    page.press, page.tab.focus, page.aim = Press(exchange, element, x, y), element, None
    page.measured.clear()


def _release(page: Page, exchange: Exchange, x: float, y: float) -> Iterator[Effect]:
    press, page.press = page.press, None
    if not press:
        return
    exchange.continues(press.exchange)
    if hypot(x - press.x, y - press.y) > DRAG_PIXELS:
        yield Effect(action="drag", element=press.element, value=f"{x:g},{y:g}")
    else:
        params = exchange.params
        yield click(press.element, params.get("button", "left"), params.get("clickCount", 1))


def key(page: Page, exchange: Exchange) -> Iterator[Effect]:
    """A character comes as the text of a keyDown, or in a `char` after a keyDown with no text."""
    params = exchange.params
    kind, text = params["type"], params.get("text") or ""
    down, page.key = page.key, None
    bits = params.get("modifiers") or 0
    held = [name for place, name in enumerate(keys.MODIFIERS) if bits >> place & 1]
    name = params.get("key") or _VIRTUAL_KEYS.get(params.get("windowsVirtualKeyCode", 0)) or text
    if kind == "keyUp" or not name or name in keys.MODIFIERS:
        return
    if kind == "char":
        if not down:
            yield keys.key_effect(page, text, held)
    elif text and kind == "keyDown" and keys.is_character(text):
        yield keys.key_effect(page, text, held)
    elif (effect := keys.key_effect(page, name, held)).action != KEYSTROKE and name != "Space":
        page.key = name
        yield effect


def insert(page: Page, exchange: Exchange) -> Iterator[Effect]:
    text = exchange.params["text"]
    yield Effect(action=KEYSTROKE if len(text) == 1 else "type", element=page.tab.focus, value=text)
