"""Chromium, over the Chrome DevTools Protocol."""

import threading
import time
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from stillframe.agent.browsers.base import (
    ELEMENT_NODE,
    STYLES,
    TEXT_NODE,
    Browser,
    DomDocument,
    LayoutBox,
    NodeHandle,
    PageNode,
    Tab,
)
from stillframe.agent.browsers.connection import BrowserConnection
from stillframe.agent.errors import (
    ActionRefused,
    AgentError,
    CommandInterrupted,
    Setback,
    StalePage,
)
from stillframe.agent.network import Json

_RECONNECT_PAUSES = (0, 0.5, 1.5)
# These may have been carried out when the connection broke, and would count twice.
_UNSAFE_TO_REPEAT = (
    "Target.createTarget",
    "Runtime.evaluate",
    "Input.insertText",
    "Input.dispatchKeyEvent",
    "Input.dispatchMouseEvent",
)


class _Sessions(NamedTuple):
    """A connection, and the id of the session that it has with each target."""

    connection: BrowserConnection
    by_target: dict[str, str]


class Chromium(Browser):
    """A Chromium browser. If the connection breaks, it reconnects to the same tabs."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._sessions = self._connect()
        self._reconnect_lock = threading.Lock()
        self._is_closed = False

    def list_urls(self) -> list[str]:
        targets = self.call(None, "Target.getTargets")["targetInfos"]
        return [target["url"] for target in targets if target["type"] == "page"]

    def new_tab(self) -> Tab:
        target = self.call(None, "Target.createTarget", url="about:blank")["targetId"]
        return _ChromiumTab(self, target)

    def close(self) -> None:
        self._is_closed = True
        self._sessions.connection.close()

    def call(self, target: str | None, method: str, /, **params: Any) -> Json:
        """Command the browser, a tab or a cross-site frame. Targets outlive a connection."""
        try:
            return self._call_once(target, method, params)
        except CommandInterrupted:
            if method in _UNSAFE_TO_REPEAT and params.get("type") != "mouseMoved":
                raise
        return self._call_once(target, method, params)

    def _call_once(self, target: str | None, method: str, params: Json) -> Json:
        connection, sessions = self._sessions
        try:
            if target is None:
                return connection.call(method, params)
            if target not in sessions:
                sessions[target] = _attach(connection, target)
            return connection.call(method, params, sessionId=sessions[target])
        except CommandInterrupted:
            self._reconnect(connection)
            raise

    def _connect(self) -> _Sessions:
        return _Sessions(BrowserConnection(self._url, self._on_event), {})

    def _reconnect(self, broken: BrowserConnection) -> None:
        if self._is_closed:  # A task that was still at work must not come back.
            raise AgentError("The agent has left the browser.")
        with self._reconnect_lock:
            if self._sessions.connection is not broken:  # Another tab was first.
                return
            broken.close()
            for pause in _RECONNECT_PAUSES:
                time.sleep(pause)
                with suppress(AgentError):
                    self._sessions = self._connect()
                    return
        raise AgentError("The connection to the browser broke. Is it still running?")

    def _on_event(self, event: Json) -> None:
        # A dialog stops its page until it is answered. Nobody asked the agent to agree.
        if event["method"] == "Page.javascriptDialogOpening":
            session = event["sessionId"]
            self._sessions.connection.send(
                "Page.handleJavaScriptDialog", {"accept": False}, sessionId=session
            )


def _attach(connection: BrowserConnection, target: str) -> str:
    """Start a session with a tab or a cross-site frame, and return its id."""
    attached = connection.call("Target.attachToTarget", {"targetId": target, "flatten": True})
    session: str = attached["sessionId"]
    connection.call("Page.enable", {}, sessionId=session)
    # Without this, a tab that is behind another takes seconds over each mouse event.
    connection.call("Emulation.setFocusEmulationEnabled", {"enabled": True}, sessionId=session)
    # A cross-site frame becomes a target only once someone asks for it.
    frames = {"autoAttach": True, "waitForDebuggerOnStart": False, "filter": [{"type": "iframe"}]}
    connection.call("Target.setAutoAttach", frames | {"flatten": True}, sessionId=session)
    return session


class _ChromiumTab(Tab):
    def __init__(self, browser: Chromium, target: str) -> None:
        self._browser = browser
        self._call = browser.call
        self._target = target

    def navigate(self, url: str) -> None:
        reply = self._call(self._target, "Page.navigate", url=url)
        if problem := reply.get("errorText"):
            raise Setback(f"The page did not load: {problem}.")

    def read_document(self) -> DomDocument:
        return _read_target(self._browser, self._target)

    def evaluate(self, expression: str) -> Any:
        return self._run_script(self._target, "Runtime.evaluate", expression=expression)

    def evaluate_without_side_effects(self, expression: str) -> Any:
        limits = {"throwOnSideEffect": True, "timeout": 2000}
        try:
            return self._run_script(
                self._target, "Runtime.evaluate", expression=expression, **limits
            )
        except Setback as error:
            if "Possible side-effect" not in str(error):
                raise
        reason = "it could change the page or use the network"
        raise ActionRefused("run the script", "script", reason)

    def call_on(self, handle: NodeHandle, function: str) -> Any:
        node = self._call(handle.frame, "DOM.resolveNode", backendNodeId=handle.node)["object"]
        params = {"objectId": node["objectId"], "functionDeclaration": function}
        return self._run_script(handle.frame, "Runtime.callFunctionOn", **params)

    def click(self, handle: NodeHandle) -> None:
        quads = self._call(handle.frame, "DOM.getContentQuads", backendNodeId=handle.node)["quads"]
        if not quads:
            raise Setback("The element takes up no room, so it cannot be clicked.")
        corners = quads[0]  # x and y, four times.
        point = {"x": round(sum(corners[0::2]) / 4), "y": round(sum(corners[1::2]) / 4)}
        self._call(handle.frame, "Input.dispatchMouseEvent", type="mouseMoved", **point)
        for kind in ("mousePressed", "mouseReleased"):
            button = {"type": kind, "button": "left", "clickCount": 1}
            self._call(handle.frame, "Input.dispatchMouseEvent", **button, **point)

    def insert(self, handle: NodeHandle, text: str) -> None:
        self._call(handle.frame, "Input.insertText", text=text)

    def press(self, handle: NodeHandle, key: str) -> None:
        names: Json = {"key": key}
        text = key
        if key == "Enter":
            names |= {"code": key, "windowsVirtualKeyCode": 13}
            text = "\r"
        self._call(handle.frame, "Input.dispatchKeyEvent", type="keyDown", text=text, **names)
        self._call(handle.frame, "Input.dispatchKeyEvent", type="keyUp", **names)

    def close(self) -> None:
        self._call(None, "Target.closeTarget", targetId=self._target)

    def _run_script(self, target: str, method: str, **params: Any) -> Any:
        reply = self._call(target, method, **params, returnByValue=True)
        if exception := reply.get("exceptionDetails"):
            error = exception.get("exception", {}).get("description") or exception["text"]
            raise Setback(f"The script failed: {error.splitlines()[0]}")
        return reply["result"].get("value")


def _read_target(browser: Chromium, target: str) -> DomDocument:
    """Read a page by joining its accessibility tree to a snapshot of its layout.

    Both go through closed shadow roots. Neither enters a cross-site frame, which is another target.
    """
    snapshot = browser.call(target, "DOMSnapshot.captureSnapshot", computedStyles=STYLES)
    return _read_document(browser, target, snapshot, 0)


def _read_document(browser: Chromium, target: str, snapshot: Json, number: int) -> DomDocument:
    """One of a snapshot's documents: the page itself, or a frame from the same site."""
    # A snapshot is columns of indexes into one table of strings, where -1 stands for none.
    strings = [*snapshot["strings"], ""]
    document = snapshot["documents"][number]
    columns = document["nodes"]
    tree = browser.call(target, "Accessibility.getFullAXTree", frameId=strings[document["frameId"]])
    ax_nodes = {ax_node.get("backendDOMNodeId"): ax_node for ax_node in tree["nodes"]}
    if columns["backendNodeId"][0] not in ax_nodes:
        raise StalePage("The page changed while it was read.")
    nodes = _build_nodes(target, columns, strings, ax_nodes)
    _add_layout(nodes, document["layout"], strings)
    frames = columns["contentDocumentIndex"]
    for index, frame_number in zip(frames["index"], frames["value"], strict=True):
        nodes[index].read_frame = partial(_read_document, browser, target, snapshot, frame_number)
    for node in nodes:
        if node.tag in ("iframe", "frame") and not node.read_frame:
            node.read_frame = partial(_read_cross_site_frame, browser, node.handle)
    return DomDocument(strings[document["documentURL"]], nodes)


def _read_cross_site_frame(browser: Chromium, iframe: NodeHandle) -> DomDocument:
    node = browser.call(iframe.frame, "DOM.describeNode", backendNodeId=iframe.node)["node"]
    return _read_target(browser, node.get("frameId", ""))


def _build_nodes(
    target: str, columns: Json, strings: list[str], ax_nodes: dict[int, Json]
) -> list[PageNode]:
    nodes = []
    for index, node_id in enumerate(columns["backendNodeId"]):
        parent = columns["parentIndex"][index]
        node = PageNode(handle=NodeHandle(target, node_id), parent=parent if parent >= 0 else None)
        ax_node = ax_nodes.get(node_id, {"ignored": True})
        if columns["nodeType"][index] == ELEMENT_NODE:
            node.tag = strings[columns["nodeName"][index]].lower()
            pairs = [strings[string_index] for string_index in columns["attributes"][index]]
            node.attributes = dict(zip(pairs[::2], pairs[1::2], strict=True))
            if not ax_node["ignored"]:
                _add_accessibility(node, ax_node)
        elif columns["nodeType"][index] == TEXT_NODE:
            text = strings[columns["nodeValue"][index]]
            if text.isspace() or not ax_node["ignored"]:
                node.role = "text"
                node.name = text
        nodes.append(node)
    return nodes


def _add_accessibility(node: PageNode, ax_node: Json) -> None:
    node.role, node.name, node.value = (
        str(ax_node.get(key, {}).get("value", "")) for key in ("role", "name", "value")
    )
    properties = {
        item["name"]: item["value"].get("value") for item in ax_node.get("properties", ())
    }
    node.url = properties.get("url")
    node.is_editable = bool(properties.get("editable") and properties.get("focusable"))
    if not node.is_editable:
        node.value = str(properties.get("checked", node.value))


def _add_layout(nodes: list[PageNode], layout: Json, strings: list[str]) -> None:
    rows = zip(layout["nodeIndex"], layout["bounds"], layout["styles"], strict=True)
    for index, bounds, styles in rows:
        node = nodes[index]
        if not node.box:
            node.box = LayoutBox(*bounds)
            node.style = dict(zip(STYLES, [strings[style] for style in styles], strict=False))
