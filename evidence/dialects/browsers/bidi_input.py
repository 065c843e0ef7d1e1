"""BiDi's input actions. One command can hold many gestures, or only half of one."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from math import hypot

from stillframe._core.evidence.datamodel.events import Effect
from stillframe._core.evidence.dialects.browsers import keys
from stillframe._core.evidence.dialects.browsers.page import Page, Press
from stillframe._core.evidence.dialects.exchanges import Exchange
from stillframe._core.evidence.dialects.gestures import DRAG_PIXELS, click
from stillframe._core.evidence.dialects.payloads import Json

_BUTTONS = {1: "middle", 2: "right"}
# WebDriver writes a key that is no character as a code point of the private use area.
_KEY_NAMES = {
    0xE000: "Unidentified Cancel Help Backspace Tab Clear Enter Enter",
    0xE008: "Shift Control Alt Pause Escape",
    0xE00E: "PageUp PageDown End Home ArrowLeft ArrowUp ArrowRight ArrowDown Insert Delete ; =",
    0xE01A: "0 1 2 3 4 5 6 7 8 9 * + , - . /",
    0xE031: "F1 F2 F3 F4 F5 F6 F7 F8 F9 F10 F11 F12 Meta",
    0xE050: "Shift Control Alt Meta",
    0xE054: "PageUp PageDown End Home ArrowLeft ArrowUp ArrowRight ArrowDown",
}
_KEYS = {"\ue00d": " "} | {
    chr(code): name
    for first, names in _KEY_NAMES.items()
    for code, name in enumerate(names.split(), first)
}


def perform(page: Page, exchange: Exchange) -> Iterator[Effect]:
    """The sources act together: first the first action of each, then the second."""
    clicks = 0
    for tick in zip_longest(*(source["actions"] for source in exchange.params["actions"])):
        for action in filter(None, tick):
            kind = action["type"]
            clicks = clicks + 1 if kind == "pointerUp" else clicks * (kind == "pointerDown")
            if kind in ("keyDown", "keyUp"):
                yield from _key(
                    page, _KEYS.get(action["value"], action["value"]), kind == "keyDown"
                )
            elif kind == "scroll":
                page.scrolled()
                yield Effect(action="scroll", value=f"{action['deltaX']:g},{action['deltaY']:g}")
            else:
                yield from _pointer(page, exchange, action, clicks)


def release(page: Page, exchange: Exchange) -> Iterable[Effect]:
    page.modifiers.clear()
    return []


def _key(page: Page, key: str, down: bool) -> Iterator[Effect]:
    if key in keys.MODIFIERS:
        (page.modifiers.add if down else page.modifiers.discard)(key)
    elif down:
        key = key.upper() if page.modifiers == {"Shift"} and len(key) == 1 else key
        yield keys.key_effect(page, key, page.modifiers)


def _pointer(page: Page, exchange: Exchange, action: Json, clicks: int) -> Iterator[Effect]:
    x, y = page.pointer
    if action["type"] == "pointerMove":
        _move(page, action)
    elif action["type"] == "pointerDown":
        page.press, page.tab.focus = Press(exchange, page.aim, x, y), page.aim
        page.measured.clear()
    elif action["type"] == "pointerUp" and (press := page.press):
        page.press = None
        if press.exchange is not exchange:
            exchange.continues(press.exchange)
        onto = page.aim if page.aim != press.element else None
        if onto or hypot(x - press.x, y - press.y) > DRAG_PIXELS:
            yield Effect(action="drag", element=press.element, value=str(onto or f"{x:g},{y:g}"))
        else:
            yield click(press.element, _BUTTONS.get(action["button"], "left"), clicks)


def _move(page: Page, action: Json) -> None:
    origin, x, y = action.get("origin", "viewport"), action["x"], action["y"]
    if origin == "pointer":
        x, y = x + page.pointer[0], y + page.pointer[1]
    page.pointer = x, y
    if isinstance(origin, dict):
        page.aim = page.element(origin["element"]["sharedId"])
    else:
        page.aim = page.element_at(x, y) if origin == "viewport" else None
