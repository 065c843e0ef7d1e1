"""WebDriver BiDi."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Effect, Element, Event, Image, Snapshot
from stillframe._core.evidence.dialects.browsers import bidi_input, dom, markup, playwright, scripts
from stillframe._core.evidence.dialects.browsers.page import Page, Pages
from stillframe._core.evidence.dialects.exchanges import Envelope, Exchange
from stillframe._core.evidence.dialects.gestures import dialog
from stillframe._core.evidence.dialects.payloads import Json, as_written
from stillframe._core.evidence.dialects.recent import Recent

_METHOD = re.compile(
    r"(session|browser|browsingContext|emulation|input|log|network|permissions|script|storage"
    r"|webExtension|bluetooth|speculation|\w+:[\w.]+)\.\w+"
)


class Bidi:
    def __init__(self) -> None:
        self._pages = Pages()
        self._contexts: Recent[str, str] = Recent(4096)
        """The browsing context of each realm."""

    @staticmethod
    def speaks(envelope: Envelope) -> bool:
        return bool(_METHOD.fullmatch(envelope.method)) and not envelope.jsonrpc

    def wants(self, method: str) -> bool:
        return method in _READERS or method in ("browsingContext.getTree", "script.realmCreated")

    def read(self, exchange: Exchange) -> Iterable[Event]:
        if exchange.method == "browsingContext.getTree":
            self._follow(exchange.result.get("contexts", []), None)
            return []
        place = exchange.params.get("target") or exchange.params
        realm = place.get("realm") or exchange.result.get("realm")
        context = place.get("context") or self._contexts.get(realm or "", "")
        if realm:
            self._contexts[realm] = context
        reader = _READERS.get(exchange.method)
        return reader(self._pages.named(context), exchange) if reader else []

    def _follow(self, contexts: list[Json], tab: Page | None) -> None:
        for context in contexts:
            page = self._pages.named(context["context"])
            page.parent_tab = tab or page.parent_tab
            page.move(context["url"])
            self._follow(context.get("children") or [], page.tab)


def _navigate(page: Page, exchange: Exchange) -> Iterator[Effect]:
    page.move(exchange.result.get("url"))
    yield Effect(action="navigate", value=exchange.params.get("url") or page.url)


def _traverse(page: Page, exchange: Exchange) -> Iterator[Effect]:
    page.arrive(None)
    yield Effect(action="navigate", value="back" if exchange.params["delta"] < 0 else "forward")


def _navigated(page: Page, exchange: Exchange) -> Iterable[Event]:
    page.move(exchange.params["url"])
    return []


def _moved(page: Page, exchange: Exchange) -> Iterable[Event]:
    """The address has changed, and the document has not."""
    page.url = exchange.params["url"]
    return []


def _screenshot(page: Page, exchange: Exchange) -> Iterator[Snapshot]:
    kind = (exchange.params.get("format") or {}).get("type", "image/png")
    image = None if exchange.error else Image(url=f"data:{kind};base64,{exchange.result['data']}")
    yield page.saw(Snapshot(how=exchange.method, image=image))


def _locate(page: Page, exchange: Exchange) -> Iterator[Snapshot]:
    nodes, locator = exchange.result.get("nodes", []), exchange.params["locator"]
    if (exchange.params.get("serializationOptions") or {}).get("maxDomDepth", 0) is None:
        yield page.saw(replace(dom.from_remote(page, nodes), how=exchange.method))
        return
    sought = {"accessibility": locator["value"], "innerText": {"name": locator["value"]}}
    name = sought.get(locator["type"], {}).get("name", "")
    elements = tuple(element for node in nodes if (element := _element(page, node, name)))
    text = "\n".join(map(str, elements))
    yield page.saw(Snapshot(how=exchange.method, text=text, elements=elements))


def _script(page: Page, exchange: Exchange) -> Iterator[Event]:
    params, result = exchange.params, exchange.result
    arguments = params.get("arguments", [])
    nodes = (
        it.get("sharedId") or page.nodes.get(it.get("handle"))
        for it in [params.get("this") or {}, *arguments]
    )
    source = params.get("expression") or params.get("functionDeclaration", "")
    yield from playwright.read(
        page,
        scripts.Script(
            how=exchange.method,
            source=source,
            arguments=[_plain(page, argument) for argument in arguments],
            node=next(filter(None, nodes), None),
            value=_plain(page, result.get("result", {})),
            error=result.get("exceptionDetails", {}).get("text") or exchange.error,
        ),
    )


def _plain(page: Page, remote: Json) -> Any:
    """A value without BiDi's types. The page learns the nodes in it."""
    match remote:
        case {"type": "node"}:
            page.learn(filter(None, [_element(page, remote)]))
            return None
        case {"type": "array" | "set" | "nodelist" | "htmlcollection", "value": items}:
            return [_plain(page, item) for item in items]
        case {"type": "object" | "map", "value": pairs}:
            return {as_written(key): _plain(page, item) for key, item in pairs}
    return remote.get("value")


def _element(page: Page, remote: Json, label: str = "") -> Element | None:
    node = remote.get("value", {})
    if node.get("nodeType") != dom.ELEMENT or "sharedId" not in remote:
        return None
    if "handle" in remote:
        page.nodes[remote["handle"]] = remote["sharedId"]
    tag, attributes = node["localName"], node.get("attributes", {})
    fallback = {"name": attributes.get("id", "")} if tag in markup.FIELDS else {}
    return markup.element(remote["sharedId"], tag, fallback | attributes, _text(node), label)


def _text(node: Json) -> str:
    if node.get("nodeType") == dom.TEXT:
        return str(node["nodeValue"])
    return "".join(_text(child.get("value", {})) for child in node.get("children") or ())


def _upload(page: Page, exchange: Exchange) -> Iterator[Effect]:
    element = page.element(exchange.params["element"]["sharedId"])
    yield Effect(action="upload", element=element, value=", ".join(exchange.params["files"]))


_READERS: dict[str, Callable[[Page, Exchange], Iterable[Event]]] = {
    "browsingContext.captureScreenshot": _screenshot,
    "browsingContext.close": lambda page, it: [Effect(action="close", value=page.url)],
    "browsingContext.create": lambda page, it: [Effect(action="open")],
    "browsingContext.domContentLoaded": _navigated,
    "browsingContext.fragmentNavigated": _moved,
    "browsingContext.handleUserPrompt": lambda page, it: [
        dialog(it.params.get("accept", True), it.params.get("userText"))
    ],
    "browsingContext.historyUpdated": _moved,
    "browsingContext.load": _navigated,
    "browsingContext.locateNodes": _locate,
    "browsingContext.navigate": _navigate,
    "browsingContext.reload": _navigate,
    "browsingContext.traverseHistory": _traverse,
    "input.performActions": bidi_input.perform,
    "input.releaseActions": bidi_input.release,
    "input.setFiles": _upload,
    "script.callFunction": _script,
    "script.evaluate": _script,
}
