"""The Chrome DevTools Protocol."""

import re
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from evidence.dialects.browsers import cdp_trees
from evidence.dialects.browsers.page import Box, Page
from evidence.dialects.exchanges import Envelope, Exchange
from evidence.dialects.gestures import KEYSTROKE
from evidence.events import Effect, Event, Snapshot

_METHOD = re.compile(r"[A-Z]\w+\.[a-z]\w+")


class Cdp:
    def __init__(self) -> None:
        self._page = Page()

    @staticmethod
    def speaks(envelope: Envelope) -> bool:
        return bool(_METHOD.fullmatch(envelope.method)) and not envelope.jsonrpc

    def wants(self, method: str) -> bool:
        return method in _READERS

    def read(self, exchange: Exchange) -> Iterable[Event]:
        event = _READERS[exchange.method](self._page, exchange)
        return [replace(event, error=event.error or exchange.error)] if event else []


def _tree(page: Page, exchange: Exchange) -> Snapshot:
    snapshot = Snapshot() if exchange.error else cdp_trees.accessibility(page, exchange.result)
    return replace(snapshot, how=exchange.method)


def _measure(page: Page, exchange: Exchange) -> None:
    result = exchange.result
    for quad in [result["model"]["border"]] if "model" in result else result.get("quads", ()):
        xs, ys = quad[::2], quad[1::2]
        node = str(exchange.params.get("backendNodeId", ""))
        page.measured.append(Box(min(xs), min(ys), max(xs), max(ys), node))


def _mouse(page: Page, exchange: Exchange) -> Effect | None:
    params = exchange.params
    if params["type"] == "mousePressed":
        page.pressed = exchange, page.element_at(params["x"], params["y"])
    elif params["type"] == "mouseReleased" and page.pressed:
        (press, page.focus), page.pressed = page.pressed, None
        exchange.continues(press)
        return Effect(action="click", element=page.focus)
    return None


def _insert(page: Page, exchange: Exchange) -> Effect:
    return Effect(action=KEYSTROKE, element=page.focus, value=exchange.params["text"])


def _navigate(page: Page, exchange: Exchange) -> Effect:
    page.arrive(exchange.params["url"])
    return Effect(action="navigate", value=page.url, error=exchange.result.get("errorText"))


_READERS: dict[str, Callable[[Page, Exchange], Snapshot | Effect | None]] = {
    "Accessibility.getFullAXTree": _tree,
    "DOM.getBoxModel": _measure,
    "DOM.getContentQuads": _measure,
    "Input.dispatchMouseEvent": _mouse,
    "Input.insertText": _insert,
    "Page.navigate": _navigate,
}
