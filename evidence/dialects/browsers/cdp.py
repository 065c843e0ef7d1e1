"""The Chrome DevTools Protocol."""

import re
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import unquote

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Effect, Event, Image, Snapshot
from stillframe._core.evidence.dialects.browsers import (
    accessibility,
    cdp_input,
    cdp_nodes,
    dom,
    scripts,
)
from stillframe._core.evidence.dialects.browsers.page import Page, Pages
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.evidence.dialects.exchanges import Envelope, Exchange
from stillframe._core.evidence.dialects.gestures import dialog
from stillframe._core.evidence.dialects.recent import Recent

_METHOD = re.compile(r"[A-Z]\w+\.[a-z]\w+")
_NOT_FLATTENED = ("Target.sendMessageToTarget", "Target.receivedMessageFromTarget")
_TAB_PATH = re.compile(r"/json/(new|close/([^/]+))$")
_SHALLOW = (0, 1, 2)


class Cdp:
    def __init__(self) -> None:
        self._pages = Pages()
        self._targets: Recent[str, str] = Recent(4096)
        """The target of each session."""

    @staticmethod
    def speaks(envelope: Envelope) -> bool:
        return bool(_METHOD.fullmatch(envelope.method)) and envelope.method not in _NOT_FLATTENED

    def wants(self, method: str) -> bool:
        return method in _WANTED

    def read(self, exchange: Exchange) -> Iterable[Event]:
        method, session = exchange.method, exchange.command.session
        # Without a session, a socket speaks to the target that its path ends in.
        page = self._pages.named(
            self._targets.get(session, session) or exchange.path.rpartition("/")[2]
        )
        if method in _EFFECTS:
            return _EFFECTS[method](page, exchange)
        if method in _SNAPSHOTS:
            return _look(page, exchange)
        if method == "Target.closeTarget":
            closed = self._pages.pop(exchange.params["targetId"], Page())
            return [Effect(action="close", value=closed.url)]
        if exchange.error:
            return []
        if method in _TARGETS:
            self._follow_targets(page, exchange)
        else:
            _LESSONS[method](page, exchange)
        return []

    def _follow_targets(self, parent: Page, exchange: Exchange) -> None:
        told = exchange.params | exchange.result
        infos = told.get("targetInfos") or [told.get("targetInfo") or told]
        for info in infos:
            if "sessionId" in told:
                self._targets[told["sessionId"]] = info["targetId"]
            if info.get("type") in ("page", "iframe"):
                page = self._pages.named(info["targetId"])
                if info["type"] == "iframe" and exchange.method == "Target.attachedToTarget":
                    page.parent_tab = parent.tab if exchange.command.session else None
                page.move(info["url"])
                # Until a page has a title, Chromium gives its address in place of one.
                page.title = page.title if info["title"] in info["url"] else info["title"]


def tab_effect(call: Call) -> Effect | None:
    """A tab opened or closed through the HTTP side of DevTools."""
    if call.status != 200 or not (match := _TAB_PATH.search(call.path)):
        return None
    if match[2]:
        return Effect(action="close")
    return Effect(action="open", value=unquote(call.request.target.partition("?")[2]) or None)


def _look(page: Page, exchange: Exchange) -> Iterator[Snapshot]:
    method, params = exchange.method, exchange.params
    snapshot = Snapshot() if exchange.error else _SNAPSHOTS[method](page, exchange)
    snapshot = replace(snapshot, how=method)
    if params.get("frameId", page.id) != page.id and snapshot.url != page.url:
        page.learn(snapshot.elements, surely=True)  # A frame's address is not the page's.
        yield snapshot
        return
    snapshot = page.saw(snapshot, surely=method.startswith("Accessibility."))
    # Clients fetch the top of the document only to have a node to start from.
    if method != "DOM.getDocument" or params.get("depth", 1) not in _SHALLOW:
        yield snapshot


def _screenshot(page: Page, exchange: Exchange) -> Snapshot:
    kind = exchange.params.get("format", "png")
    return Snapshot(image=Image(url=f"data:image/{kind};base64,{exchange.result['data']}"))


def _navigate(page: Page, exchange: Exchange) -> Iterator[Effect]:
    url, result = exchange.params["url"], exchange.result
    is_top = result.get("frameId") == page.id or "frameId" not in exchange.params
    if is_top and not exchange.error and not result.get("isDownload"):
        if "loaderId" not in result:
            page.move(url)
        elif result["loaderId"] != page.load:
            page.arrive(url)
    yield Effect(action="navigate", value=url, error=result.get("errorText") or None)


def _navigated(page: Page, exchange: Exchange) -> None:
    frame = exchange.params["frame"]
    if "parentId" not in frame or frame["id"] == page.id:
        url = frame["url"] + frame.get("urlFragment", "")
        if frame.get("loaderId") != page.load:
            page.arrive(url, frame.get("loaderId"))


def _moved(page: Page, exchange: Exchange) -> None:
    if exchange.params["frameId"] == page.id:
        page.url = exchange.params["url"]


def _history(page: Page, exchange: Exchange) -> None:
    page.history = {entry["id"]: entry["url"] for entry in exchange.result["entries"]}


def _revisit(page: Page, exchange: Exchange) -> Iterator[Effect]:
    url = page.history.get(exchange.params["entryId"])
    page.move(url)
    yield Effect(action="navigate", value=url)


def _viewport(page: Page, exchange: Exchange) -> None:
    """A DOM snapshot is in the screen's pixels, and a click is in the page's."""
    screen, css = (exchange.result.get(key) for key in ("visualViewport", "cssVisualViewport"))
    if screen and css and css["clientWidth"]:
        page.pixel_ratio = screen["clientWidth"] / css["clientWidth"]
        page.scroll = css["pageX"] * page.pixel_ratio, css["pageY"] * page.pixel_ratio


_SNAPSHOTS: dict[str, Callable[[Page, Exchange], Snapshot]] = {
    **dict.fromkeys(
        [
            "Accessibility.getFullAXTree",
            "Accessibility.getPartialAXTree",
            "Accessibility.queryAXTree",
        ],
        lambda page, it: accessibility.from_cdp(it.result["nodes"]),
    ),
    "DOM.getDocument": lambda page, it: dom.from_nodes(page, [it.result["root"]]),
    "DOM.getOuterHTML": lambda page, it: scripts.written("", it.result["outerHTML"]),
    "DOMSnapshot.captureSnapshot": lambda page, it: dom.from_snapshot(page, it.result),
    "Page.captureScreenshot": _screenshot,
    "Page.captureSnapshot": lambda page, it: Snapshot(text=it.result["data"]),
}
_EFFECTS: dict[str, Callable[[Page, Exchange], Iterable[Event]]] = {
    "DOM.setFileInputFiles": cdp_nodes.upload,
    "Input.dispatchKeyEvent": cdp_input.key,
    "Input.dispatchMouseEvent": cdp_input.mouse,
    "Input.dispatchTouchEvent": cdp_input.touch,
    "Input.insertText": cdp_input.insert,
    "Input.synthesizeScrollGesture": cdp_input.scroll_gesture,
    "Input.synthesizeTapGesture": cdp_input.tap,
    "Page.close": lambda page, it: [Effect(action="close", value=page.url)],
    "Page.handleJavaScriptDialog": lambda page, it: [
        dialog(it.params["accept"], it.params.get("promptText"))
    ],
    "Page.navigate": _navigate,
    "Page.navigateToHistoryEntry": _revisit,
    "Page.reload": lambda page, it: [Effect(action="navigate", value=page.url)],
    "Runtime.callFunctionOn": cdp_nodes.script,
    "Runtime.evaluate": cdp_nodes.script,
    "Target.createTarget": lambda page, it: [Effect(action="open", value=it.params.get("url"))],
}
_LESSONS: dict[str, Callable[[Page, Exchange], None]] = {
    "DOM.describeNode": cdp_nodes.describe,
    "DOM.focus": cdp_nodes.focus,
    "DOM.getBoxModel": cdp_nodes.measure,
    "DOM.getContentQuads": cdp_nodes.measure,
    "DOM.getNodeForLocation": cdp_nodes.locate,
    "DOM.pushNodesByBackendIdsToFrontend": cdp_nodes.push,
    "DOM.requestNode": cdp_nodes.request,
    "DOM.resolveNode": cdp_nodes.resolve,
    "DOM.scrollIntoViewIfNeeded": lambda page, it: page.scrolled(),
    "DOM.setChildNodes": cdp_nodes.children,
    "Page.frameNavigated": _navigated,
    "Page.getLayoutMetrics": _viewport,
    "Page.getNavigationHistory": _history,
    "Page.navigatedWithinDocument": _moved,
}
"""These give no event, but later ones are explained by them."""
_TARGETS = (
    "Target.attachToTarget",
    "Target.attachedToTarget",
    "Target.getTargetInfo",
    "Target.getTargets",
    "Target.targetInfoChanged",
)
_WANTED = frozenset([*_SNAPSHOTS, *_EFFECTS, *_LESSONS, *_TARGETS, "Target.closeTarget"])
