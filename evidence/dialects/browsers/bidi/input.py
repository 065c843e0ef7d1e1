"""Reads BiDi's input actions. One command can hold many gestures, or only half of one."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from stillframe._core.evidence.datamodel.events import Effect
from stillframe._core.evidence.dialects.exchanges import Exchange
from stillframe._core.evidence.dialects.gestures import click_effect
from stillframe._core.evidence.dialects.page.keys import MODIFIERS, press_key
from stillframe._core.evidence.dialects.page.state import PageState, PointerPress
from stillframe._core.evidence.dialects.payloads import Json

_BUTTON_NAMES = {1: "middle", 2: "right"}
# WebDriver writes a key that is no character as a code point of the private use area.
# Each row names the keys from its code point on.
_KEY_RANGES = {
    0xE000: "Unidentified Cancel Help Backspace Tab Clear Enter Enter",
    0xE008: "Shift Control Alt Pause Escape",
    0xE00E: "PageUp PageDown End Home ArrowLeft ArrowUp ArrowRight ArrowDown Insert Delete ; =",
    0xE01A: "0 1 2 3 4 5 6 7 8 9 * + , - . /",
    0xE031: "F1 F2 F3 F4 F5 F6 F7 F8 F9 F10 F11 F12 Meta",
    0xE050: "Shift Control Alt Meta",
    0xE054: "PageUp PageDown End Home ArrowLeft ArrowUp ArrowRight ArrowDown",
}
KEY_NAMES = {"\ue00d": " "} | {
    chr(code): name
    for first, names in _KEY_RANGES.items()
    for code, name in enumerate(names.split(), first)
}


def read_perform_actions(page: PageState, exchange: Exchange) -> Iterator[Effect]:
    click_count = 0
    for action in _interleave(exchange.params["actions"]):
        if action["type"] not in ("pointerDown", "pointerUp"):
            click_count = 0
        match action["type"]:
            case "keyDown":
                yield from _key_down(page, _key_name(action))
            case "keyUp":
                page.modifiers.discard(_key_name(action))
            case "scroll":
                page.forget_positions()
                yield Effect(action="scroll", value=f"{action['deltaX']:g},{action['deltaY']:g}")
            case "pointerMove":
                _pointer_move(page, action)
            case "pointerDown":
                _pointer_down(page, exchange)
            case "pointerUp":
                click_count += 1
                yield from _pointer_up(page, exchange, action, click_count)


def read_release_actions(page: PageState, exchange: Exchange) -> Iterable[Effect]:
    page.modifiers.clear()
    return []


def _interleave(sources: list[Json]) -> Iterator[Json]:
    """The actions in order of time: the first of each input source, then the second of each."""
    for tick in zip_longest(*(source["actions"] for source in sources)):
        yield from filter(None, tick)


def _key_name(action: Json) -> str:
    key: str = action["value"]
    return KEY_NAMES.get(key, key)


def _key_down(page: PageState, key: str) -> Iterator[Effect]:
    if key in MODIFIERS:
        page.modifiers.add(key)
        return
    if page.modifiers == {"Shift"} and len(key) == 1:
        key = key.upper()
    yield press_key(page, key, page.modifiers)


def _pointer_move(page: PageState, action: Json) -> None:
    origin = action.get("origin", "viewport")
    x, y = action["x"], action["y"]
    if origin == "pointer":
        x, y = x + page.pointer[0], y + page.pointer[1]
    page.pointer = x, y
    if isinstance(origin, dict):
        page.click_target = page.element(origin["element"]["sharedId"])
    else:
        page.click_target = page.element_at(x, y) if origin == "viewport" else None


def _pointer_down(page: PageState, exchange: Exchange) -> None:
    page.press = PointerPress(exchange, page.click_target, *page.pointer)
    page.tab.focused = page.click_target
    page.measured_boxes.clear()


def _pointer_up(
    page: PageState, exchange: Exchange, action: Json, click_count: int
) -> Iterator[Effect]:
    press = page.press
    if not press:
        return
    page.press = None
    if press.exchange is not exchange:
        exchange.absorb(press.exchange)
    x, y = page.pointer
    if page.click_target and page.click_target != press.element:
        yield Effect(action="drag", element=press.element, value=str(page.click_target))
    elif press.is_drag_to(x, y):
        yield Effect(action="drag", element=press.element, value=f"{x:g},{y:g}")
    else:
        yield click_effect(press.element, _BUTTON_NAMES.get(action["button"], "left"), click_count)
