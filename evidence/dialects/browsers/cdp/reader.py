"""Reads CDP: routes each command to its page and handler, and follows targets and navigation."""

import re
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import unquote

from stillframe._core.evidence.base.bounded_dict import BoundedDict
from stillframe._core.evidence.base.jsonrpc import Envelope
from stillframe._core.evidence.base.tool_kinds import ToolKinds
from stillframe._core.evidence.datamodel.events import Effect, Event
from stillframe._core.evidence.dialects.browser_dialect import BrowserReader
from stillframe._core.evidence.dialects.browsers.cdp.input import INPUT_HANDLERS
from stillframe._core.evidence.dialects.browsers.cdp.nodes import NODE_HANDLERS, NODE_TRACKERS
from stillframe._core.evidence.dialects.browsers.cdp.snapshots import (
    SNAPSHOT_METHODS,
    read_snapshot,
)
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.evidence.dialects.exchanges import Exchange
from stillframe._core.evidence.dialects.gestures import dialog_effect
from stillframe._core.evidence.dialects.page.state import PageState, PageStates

_METHOD = re.compile(r"[A-Z]\w+\.[a-z]\w+")
_HOUSEKEEPING_PATH = re.compile(r"/json(/(version|list|protocol|activate/[^/]+))?$")
_CLOSE_TAB_PATH = re.compile(r"/json/close/[^/]+$")
_MAX_SESSIONS = 4096


class CdpReader(BrowserReader):
    def __init__(self, tools: ToolKinds) -> None:
        super().__init__(tools)
        self._pages = PageStates()
        self._targets_by_session: BoundedDict[str, str] = BoundedDict(_MAX_SESSIONS)

    def read_call(self, call: Call) -> list[Event] | None:
        if call.status != 200:  # It stays a raw note, since it may be why the run went wrong.
            return None
        if _HOUSEKEEPING_PATH.search(call.path):
            return []
        if _CLOSE_TAB_PATH.search(call.path):
            return [Effect(action="close")]
        if call.path.endswith("/json/new"):
            url = unquote(call.request.target.partition("?")[2])
            return [Effect(action="open", value=url or None)]
        return None

    def speaks(self, command: Envelope) -> bool:
        return bool(_METHOD.fullmatch(command.method))

    def wants(self, method: str) -> bool:
        return method in _WANTED_METHODS

    def read_exchange(self, exchange: Exchange) -> Iterable[Event]:
        method = exchange.method
        page = self._find_page(exchange)
        if method in _HANDLERS:
            return _HANDLERS[method](page, exchange)
        if method == "Target.closeTarget":
            closed = self._pages.pop(exchange.params["targetId"], None)
            return [Effect(action="close", value=closed.url if closed else None)]
        if exchange.error:
            return []
        if method in _TARGET_METHODS:
            self._track_targets(page, exchange)
        else:
            _TRACKERS[method](page, exchange)
        return []

    def _find_page(self, exchange: Exchange) -> PageState:
        session = exchange.command.session
        target = self._targets_by_session.get(session, session)
        # Without a session, a socket speaks to the target that its path ends in.
        return self._pages.get_or_create(target or exchange.path.rpartition("/")[2])

    def _track_targets(self, parent: PageState, exchange: Exchange) -> None:
        fields = exchange.params | exchange.result
        for info in fields.get("targetInfos") or [fields.get("targetInfo") or fields]:
            if "sessionId" in fields:
                self._targets_by_session[fields["sessionId"]] = info["targetId"]
            if info.get("type") not in ("page", "iframe"):
                continue
            page = self._pages.get_or_create(info["targetId"])
            if info["type"] == "iframe" and exchange.method == "Target.attachedToTarget":
                page.parent_tab = parent.tab if exchange.command.session else None
            page.update_url(info["url"])
            # Until a page has a title, Chromium gives its address in place of one.
            if info["title"] not in info["url"]:
                page.title = info["title"]


def _read_navigate(page: PageState, exchange: Exchange) -> Iterator[Effect]:
    url = exchange.params["url"]
    result = exchange.result
    is_main_frame = result.get("frameId") == page.id or "frameId" not in exchange.params
    if is_main_frame and not exchange.error and not result.get("isDownload"):
        if "loaderId" not in result:
            page.update_url(url)
        elif result["loaderId"] != page.loader_id:
            page.start_document(url)
            page.is_url_assumed = True
    yield Effect(action="navigate", value=url, error=result.get("errorText") or None)


def _read_navigate_to_history_entry(page: PageState, exchange: Exchange) -> Iterator[Effect]:
    url = page.history.get(exchange.params["entryId"])
    page.update_url(url)
    yield Effect(action="navigate", value=url)


def _read_dialog(page: PageState, exchange: Exchange) -> Iterator[Effect]:
    yield dialog_effect(exchange.params["accept"], exchange.params.get("promptText"))


def _read_create_target(page: PageState, exchange: Exchange) -> Iterator[Effect]:
    yield Effect(action="open", value=exchange.params.get("url"))


def _track_frame_navigated(page: PageState, exchange: Exchange) -> None:
    frame = exchange.params["frame"]
    if "parentId" not in frame or frame["id"] == page.id:
        url = frame["url"] + frame.get("urlFragment", "")
        if frame.get("loaderId") != page.loader_id:
            page.start_document(url, frame.get("loaderId"))


def _track_same_document_navigation(page: PageState, exchange: Exchange) -> None:
    if exchange.params["frameId"] == page.id:
        page.url = exchange.params["url"]


def _track_events_disabled(page: PageState, exchange: Exchange) -> None:
    page.is_url_assumed = True


def _track_history(page: PageState, exchange: Exchange) -> None:
    page.history = {entry["id"]: entry["url"] for entry in exchange.result["entries"]}


def _track_viewport(page: PageState, exchange: Exchange) -> None:
    """Note the pixel ratio, since a DOM snapshot is in device pixels and a click in CSS pixels."""
    device = exchange.result.get("visualViewport")
    css = exchange.result.get("cssVisualViewport")
    if device and css and css["clientWidth"]:
        page.pixel_ratio = device["clientWidth"] / css["clientWidth"]
        page.scroll_offset = css["pageX"] * page.pixel_ratio, css["pageY"] * page.pixel_ratio


_HANDLERS: dict[str, Callable[[PageState, Exchange], Iterable[Event]]] = {
    **dict.fromkeys(SNAPSHOT_METHODS, read_snapshot),
    **INPUT_HANDLERS,
    **NODE_HANDLERS,
    "Page.close": lambda page, _: [Effect(action="close", value=page.url)],
    "Page.handleJavaScriptDialog": _read_dialog,
    "Page.navigate": _read_navigate,
    "Page.navigateToHistoryEntry": _read_navigate_to_history_entry,
    "Page.reload": lambda page, _: [Effect(action="navigate", value=page.url)],
    "Target.createTarget": _read_create_target,
}
"""The methods that give events."""
_TRACKERS: dict[str, Callable[[PageState, Exchange], None]] = {
    **NODE_TRACKERS,
    "Page.disable": _track_events_disabled,
    "Page.frameNavigated": _track_frame_navigated,
    "Page.getLayoutMetrics": _track_viewport,
    "Page.getNavigationHistory": _track_history,
    "Page.navigatedWithinDocument": _track_same_document_navigation,
}
"""The methods that give no event, but update the page's state, which explains later events."""
_TARGET_METHODS = (
    "Target.attachToTarget",
    "Target.attachedToTarget",
    "Target.getTargetInfo",
    "Target.getTargets",
    "Target.targetInfoChanged",
)
_WANTED_METHODS = frozenset([*_HANDLERS, *_TRACKERS, *_TARGET_METHODS, "Target.closeTarget"])
