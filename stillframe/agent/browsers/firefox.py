"""Firefox, over WebDriver BiDi.

BiDi gives no accessibility tree, so roles and names are computed from the markup.
"""

import json
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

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
    descendants,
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

_ENTER_KEY = "\ue007"
# BiDi has no command that inserts text. This makes the same `input` event as typing does.
_INSERT_TEXT = "function (text) { this.ownerDocument.execCommand('insertText', false, text) }"
_MEASURE_NODES = Path(__file__).with_name("measure.js").read_text(encoding="utf-8")
_ONE_SESSION_HINT = (
    "Firefox allows one session, and keeps one that was cut off until it is restarted."
)
_UNRENDERED_TAGS = ("head", "script", "style", "template", "noscript")
_FORM_TAGS = ("input", "textarea", "select")
_FIELD_ROLES = ("textbox", "searchbox")
_ROLES_BY_TAG = {
    "aside": "complementary",
    "button": "button",
    "footer": "contentinfo",
    "img": "image",
    "main": "main",
    "nav": "navigation",
    "select": "combobox",
    "summary": "button",
    "textarea": "textbox",
    **{f"h{level}": "heading" for level in range(1, 7)},
}
_ROLES_BY_INPUT_TYPE = {
    "checkbox": "checkbox",
    "radio": "radio",
    "range": "slider",
    "search": "searchbox",
    **dict.fromkeys(["button", "submit", "reset", "image", "file"], "button"),
}


class Firefox(Browser):
    """A Firefox browser. A broken connection is final, since its session cannot be resumed."""

    def __init__(self, url: str) -> None:
        self._connection = BrowserConnection(url)
        try:
            self.call("session.new", capabilities={})
        except StalePage as error:
            self._connection.close()
            raise AgentError(f"{error}. {_ONE_SESSION_HINT}") from None
        except (KeyboardInterrupt, SystemExit):  # The session would outlive the agent.
            self.close()
            raise

    def list_urls(self) -> list[str]:
        return [tab["url"] for tab in self.call("browsingContext.getTree", maxDepth=0)["contexts"]]

    def new_tab(self) -> Tab:
        return _FirefoxTab(self, self.call("browsingContext.create", type="tab")["context"])

    def close(self) -> None:
        with suppress(AgentError):
            self.call("session.end")
        self._connection.close()

    def call(self, method: str, /, **params: Any) -> Json:
        try:
            return self._connection.call(method, params)
        except CommandInterrupted as error:
            raise AgentError(f"{error} {_ONE_SESSION_HINT}") from None


class _FirefoxTab(Tab):
    def __init__(self, browser: Firefox, context: str) -> None:
        self._browser = browser
        self._call = browser.call
        self._context = context

    def navigate(self, url: str) -> None:
        try:
            self._call(
                "browsingContext.navigate", context=self._context, url=url, wait="interactive"
            )
        except StalePage as error:
            raise Setback(f"The page did not load: {str(error).rpartition(': ')[2]}.") from None

    def read_document(self) -> DomDocument:
        return _read_document(self._browser, self._context)

    def evaluate(self, expression: str) -> Any:
        options = {"target": {"context": self._context}, "awaitPromise": False}
        return _script_result(self._call("script.evaluate", expression=expression, **options))

    def evaluate_without_side_effects(self, expression: str) -> Any:
        reason = "Firefox cannot keep it from using the network"
        raise ActionRefused("run the script", "script", reason)

    def call_on(self, handle: NodeHandle, function: str, *arguments: str) -> Any:
        reply = self._call(
            "script.callFunction",
            functionDeclaration=function,
            this={"sharedId": handle.node},
            arguments=[{"type": "string", "value": text} for text in arguments],
            target={"context": handle.frame},
            awaitPromise=False,
        )
        return _script_result(reply)

    def click(self, handle: NodeHandle) -> None:
        origin = {"type": "element", "element": {"sharedId": handle.node}}
        move = {"type": "pointerMove", "x": 0, "y": 0, "origin": origin}
        buttons = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self._perform_actions(handle, "pointer", move, *buttons)

    def insert(self, handle: NodeHandle, text: str) -> None:
        self.call_on(handle, _INSERT_TEXT, text)

    def press(self, handle: NodeHandle, key: str) -> None:
        value = _ENTER_KEY if key == "Enter" else key
        strokes = ({"type": kind, "value": value} for kind in ("keyDown", "keyUp"))
        self._perform_actions(handle, "key", *strokes)

    def close(self) -> None:
        self._call("browsingContext.close", context=self._context)

    def _perform_actions(self, handle: NodeHandle, source: str, *actions: Json) -> None:
        sources = [{"type": source, "id": source, "actions": actions}]
        self._call("input.performActions", context=handle.frame, actions=sources)


def _script_result(reply: Json) -> Any:
    if exception := reply.get("exceptionDetails"):
        raise Setback(f"The script failed: {exception['text']}")
    return reply["result"].get("value")


def _read_document(browser: Firefox, context: str) -> DomDocument:
    """Read a page or a frame.

    No script can enter a closed shadow root. BiDi lists the nodes in one, and a script that is
    handed those nodes can then measure them.
    """
    roots = browser.call(
        "browsingContext.locateNodes",
        context=context,
        locator={"type": "css", "value": ":root"},
        serializationOptions={"maxDomDepth": None, "includeShadowTree": "all"},
    )["nodes"]
    nodes = _flatten_tree(context, roots)
    reply = browser.call(
        "script.callFunction",
        functionDeclaration=_MEASURE_NODES,
        arguments=[
            {"type": "array", "value": [{"sharedId": node.handle.node} for node in nodes]},
            {"type": "string", "value": " ".join(STYLES)},
        ],
        target={"context": context},
        awaitPromise=False,
    )
    if reply["type"] != "success":
        raise StalePage("The page changed while it was read.")
    measured, *frame_windows = reply["result"]["value"]
    url, base_url, measurements = json.loads(measured["value"])
    for node, measurement in zip(nodes, measurements, strict=True):
        if measurement:
            box, styles, node.value = measurement
            node.box = LayoutBox(*box)
            node.style = dict(zip(STYLES, styles, strict=False))
    frames = (node for node in nodes if node.tag in ("iframe", "frame"))
    for frame, window in zip(frames, frame_windows, strict=True):
        if window["type"] == "window":
            frame.read_frame = partial(_read_document, browser, window["value"]["context"])
    _add_accessibility(nodes, base_url)
    return DomDocument(url, nodes)


def _flatten_tree(context: str, roots: list[Json]) -> list[PageNode]:
    """BiDi's nested nodes as one list, with shadow trees and slots where they are rendered."""
    nodes: list[PageNode] = []
    stack: list[tuple[Json, int | None, tuple[Json, ...]]] = [(root, None, ()) for root in roots]
    while stack:
        remote_node, parent, hosts = stack.pop()
        value = remote_node["value"]
        handle = NodeHandle(context, remote_node["sharedId"])
        tag = value.get("localName", "")
        attributes = value.get("attributes", {})
        is_ignored = attributes.get("aria-hidden") == "true" or "inert" in attributes
        if value["nodeType"] == TEXT_NODE:
            text = value["nodeValue"]
            nodes.append(PageNode(handle=handle, parent=parent, role="text", name=text))
        elif value["nodeType"] == ELEMENT_NODE and tag not in _UNRENDERED_TAGS and not is_ignored:
            children, hosts = _rendered_children(value, hosts)
            stack += [(child, len(nodes), hosts) for child in reversed(children)]
            nodes.append(PageNode(handle=handle, parent=parent, tag=tag, attributes=attributes))
    return nodes


def _rendered_children(
    element: Json, hosts: tuple[Json, ...]
) -> tuple[list[Json], tuple[Json, ...]]:
    """An element's children as rendered, and the shadow hosts around them, the innermost last."""
    if shadow_root := element.get("shadowRoot"):
        return shadow_root["value"]["children"], (*hosts, element)
    if element["localName"] == "slot" and hosts:
        slot_name = element["attributes"].get("name", "")
        assigned = [
            child
            for child in hosts[-1]["children"]
            if child["value"].get("attributes", {}).get("slot", "") == slot_name
        ]
        if assigned:
            return assigned, hosts[:-1]
    if element["localName"] == "svg":
        return [], hosts
    return element.get("children", []), hosts


def _add_accessibility(nodes: list[PageNode], base_url: str) -> None:
    """Give each element its role, its accessible name and, for a link, its URL."""
    names = _AccessibleNames(nodes)
    for index, node in enumerate(nodes):
        role = _implicit_role(node)
        if not role:
            continue
        attributes = node.attributes
        node.role = attributes.get("role", role).replace("img", "image")
        node.name = names.compute(index, role)
        node.is_editable = role in _FIELD_ROLES and "readonly" not in attributes
        if role in _FIELD_ROLES and node.tag not in _FORM_TAGS:  # It is `contenteditable`.
            node.value = _inner_text(nodes, index)
        if node.tag == "a" and "href" in attributes:
            with suppress(ValueError):  # A malformed link has no URL.
                address, mark, fragment = attributes["href"].strip().partition("#")
                # Joining drops a bare "#", which tells a scripted link from a link to this page.
                node.url = urljoin(base_url.partition("#")[0], address) + mark + fragment


def _implicit_role(node: PageNode) -> str:
    if node.tag == "input":
        return _ROLES_BY_INPUT_TYPE.get(node.attributes.get("type", "").lower(), "textbox")
    if node.attributes.get("contenteditable", "false") != "false":
        return "textbox"
    if node.tag == "a" and "href" in node.attributes:
        return "link"
    return _ROLES_BY_TAG.get(node.tag, "generic" if "role" in node.attributes else "")


class _AccessibleNames:
    """A simplified form of ARIA's accessible name computation, for one document."""

    def __init__(self, nodes: list[PageNode]) -> None:
        self._nodes = nodes
        self._index_by_id: dict[str, int] = {}
        self._label_by_id: dict[str, int] = {}
        for index, node in enumerate(nodes):
            if "id" in node.attributes:
                self._index_by_id[node.attributes["id"]] = index
            if node.tag == "label" and "for" in node.attributes:
                self._label_by_id[node.attributes["for"]] = index

    def compute(self, index: int, role: str) -> str:
        node = self._nodes[index]
        attributes = node.attributes
        candidates = [self._labelled_by_text(node), attributes.get("aria-label", "")]
        if node.tag in _FORM_TAGS:
            candidates.append(self._label_text(node))
            if role == "button":
                candidates.append(attributes.get("value", ""))
        elif role not in _FIELD_ROLES:
            candidates.append(_inner_text(self._nodes, index))
        for key in ("alt", "title", "placeholder", "aria-placeholder"):
            candidates.append(attributes.get(key, ""))
        return next((name for name in candidates if name.strip()), "")

    def _labelled_by_text(self, node: PageNode) -> str:
        ids = node.attributes.get("aria-labelledby", "").split()
        indexes = [self._index_by_id[id] for id in ids if id in self._index_by_id]
        return " ".join(_inner_text(self._nodes, index) for index in indexes)

    def _label_text(self, node: PageNode) -> str:
        """The text of the <label> that names the node's id, or else of the one around it."""
        index = self._label_by_id.get(node.attributes.get("id", ""), node.parent)
        while index is not None and self._nodes[index].tag != "label":
            index = self._nodes[index].parent
        return "" if index is None else _inner_text(self._nodes, index)


def _inner_text(nodes: list[PageNode], index: int) -> str:
    pieces = []
    for child in descendants(nodes, index):
        node = nodes[child]
        if node.role == "text":
            assert node.parent is not None
            if node.box and nodes[node.parent].style.get("visibility") != "hidden":
                pieces.append(node.name)
            elif node.name.isspace():
                pieces.append(" ")
        elif node.box and (node.tag in ("br", "img") or node.style["display"] != "inline"):
            pieces.append(f" {node.attributes.get('alt', '')} ")
    return "".join(pieces)
