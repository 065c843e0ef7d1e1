"""Reads BiDi: routes each command to its browsing context and its handler."""

import re
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from stillframe._core.evidence.base.bounded_dict import BoundedDict
from stillframe._core.evidence.base.jsonrpc import Envelope
from stillframe._core.evidence.base.tool_kinds import ToolKinds
from stillframe._core.evidence.datamodel.events import Effect, Event, Image, Snapshot
from stillframe._core.evidence.dialects.browser_dialect import BrowserReader
from stillframe._core.evidence.dialects.browsers.bidi.input import (
    read_perform_actions,
    read_release_actions,
)
from stillframe._core.evidence.dialects.browsers.bidi.remote_values import (
    deserialize,
    parse_element,
    snapshot_from_remote,
)
from stillframe._core.evidence.dialects.exchanges import Exchange
from stillframe._core.evidence.dialects.gestures import dialog_effect
from stillframe._core.evidence.dialects.page.playwright import read_any_script
from stillframe._core.evidence.dialects.page.scripts import ScriptCall
from stillframe._core.evidence.dialects.page.state import PageState, PageStates
from stillframe._core.evidence.dialects.payloads import Json

_METHOD = re.compile(
    r"(session|browser|browsingContext|emulation|input|log|network|permissions|script|storage"
    r"|webExtension|bluetooth|speculation|\w+:[\w.]+)\.\w+"
)
_MAX_REALMS = 4096


class BidiReader(BrowserReader):
    def __init__(self, tools: ToolKinds) -> None:
        super().__init__(tools)
        self._pages = PageStates()
        self._contexts_by_realm: BoundedDict[str, str] = BoundedDict(_MAX_REALMS)

    def speaks(self, command: Envelope) -> bool:
        return bool(_METHOD.fullmatch(command.method)) and not command.jsonrpc

    def wants(self, method: str) -> bool:
        return method in _HANDLERS or method in ("browsingContext.getTree", "script.realmCreated")

    def read_exchange(self, exchange: Exchange) -> Iterable[Event]:
        if exchange.method == "browsingContext.getTree":
            self._track_contexts(exchange.result.get("contexts", []), None)
            return []
        target = exchange.params.get("target") or exchange.params
        realm = target.get("realm") or exchange.result.get("realm")
        context = target.get("context") or self._contexts_by_realm.get(realm or "", "")
        if realm:
            self._contexts_by_realm[realm] = context
        handler = _HANDLERS.get(exchange.method)
        return handler(self._pages.get_or_create(context), exchange) if handler else []

    def _track_contexts(self, contexts: list[Json], tab: PageState | None) -> None:
        for context in contexts:
            page = self._pages.get_or_create(context["context"])
            page.parent_tab = tab or page.parent_tab
            page.update_url(context["url"])
            self._track_contexts(context.get("children") or [], page.tab)


def _read_navigate(page: PageState, exchange: Exchange) -> Iterator[Effect]:
    page.update_url(exchange.result.get("url"))
    yield Effect(action="navigate", value=exchange.params.get("url") or page.url)


def _read_traverse_history(page: PageState, exchange: Exchange) -> Iterator[Effect]:
    page.start_document(None)
    yield Effect(action="navigate", value="back" if exchange.params["delta"] < 0 else "forward")


def _track_load(page: PageState, exchange: Exchange) -> Iterable[Event]:
    page.update_url(exchange.params["url"])
    return []


def _track_same_document_navigation(page: PageState, exchange: Exchange) -> Iterable[Event]:
    page.url = exchange.params["url"]
    return []


def _read_screenshot(page: PageState, exchange: Exchange) -> Iterator[Snapshot]:
    media_type = (exchange.params.get("format") or {}).get("type", "image/png")
    image = None
    if not exchange.error:
        image = Image(url=f"data:{media_type};base64,{exchange.result['data']}")
    yield page.add_snapshot(Snapshot(how=exchange.method, image=image))


def _read_locate_nodes(page: PageState, exchange: Exchange) -> Iterator[Snapshot]:
    nodes = exchange.result.get("nodes", [])
    locator = exchange.params["locator"]
    options = exchange.params.get("serializationOptions") or {}
    if options.get("maxDomDepth", 0) is None:  # No limit, so the nodes are whole trees.
        yield page.add_snapshot(replace(snapshot_from_remote(page, nodes), how=exchange.method))
        return
    name = _name_in_locator(locator)
    elements = tuple(filter(None, (parse_element(page, node, name) for node in nodes)))
    text = "\n".join(map(str, elements))
    yield page.add_snapshot(Snapshot(how=exchange.method, text=text, elements=elements))


def _name_in_locator(locator: Json) -> str:
    """The name that the located elements must have. Empty if the locator does not say."""
    name: str = ""
    if locator["type"] == "accessibility":
        name = locator["value"].get("name", "")
    elif locator["type"] == "innerText":
        name = locator["value"]
    return name


def _read_script(page: PageState, exchange: Exchange) -> Iterator[Event]:
    params, result = exchange.params, exchange.result
    arguments = params.get("arguments", [])
    nodes = (
        reference.get("sharedId") or page.nodes_by_handle.get(reference.get("handle"))
        for reference in [params.get("this") or {}, *arguments]
    )
    script = ScriptCall(
        how=exchange.method,
        source=params.get("expression") or params.get("functionDeclaration", ""),
        arguments=[deserialize(page, argument) for argument in arguments],
        node=next(filter(None, nodes), None),
        result=deserialize(page, result.get("result", {})),
        error=result.get("exceptionDetails", {}).get("text") or exchange.error,
    )
    yield from read_any_script(page, script)


def _read_user_prompt(page: PageState, exchange: Exchange) -> Iterator[Effect]:
    yield dialog_effect(exchange.params.get("accept", True), exchange.params.get("userText"))


def _read_set_files(page: PageState, exchange: Exchange) -> Iterator[Effect]:
    element = page.element(exchange.params["element"]["sharedId"])
    yield Effect(action="upload", element=element, value=", ".join(exchange.params["files"]))


_HANDLERS: dict[str, Callable[[PageState, Exchange], Iterable[Event]]] = {
    "browsingContext.captureScreenshot": _read_screenshot,
    "browsingContext.close": lambda page, _: [Effect(action="close", value=page.url)],
    "browsingContext.create": lambda page, _: [Effect(action="open")],
    "browsingContext.domContentLoaded": _track_load,
    "browsingContext.fragmentNavigated": _track_same_document_navigation,
    "browsingContext.handleUserPrompt": _read_user_prompt,
    "browsingContext.historyUpdated": _track_same_document_navigation,
    "browsingContext.load": _track_load,
    "browsingContext.locateNodes": _read_locate_nodes,
    "browsingContext.navigate": _read_navigate,
    "browsingContext.reload": _read_navigate,
    "browsingContext.traverseHistory": _read_traverse_history,
    "input.performActions": read_perform_actions,
    "input.releaseActions": read_release_actions,
    "input.setFiles": _read_set_files,
    "script.callFunction": _read_script,
    "script.evaluate": _read_script,
}
