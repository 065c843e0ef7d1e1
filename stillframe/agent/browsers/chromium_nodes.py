"""Chromium's accessibility tree, joined to its snapshot of the layout.

Both go through closed shadow roots. Neither goes into a cross-site frame, which is another target.
"""

from collections.abc import Callable
from functools import partial

from stillframe.agent.browsers.base import STYLES, Box, Document, Handle, Node
from stillframe.agent.errors import Stale
from stillframe.agent.net import Json

Call = Callable[..., Json]
_ELEMENT, _TEXT = 1, 3


def read(call: Call, target: str) -> Document:
    snapshot = call(target, "DOMSnapshot.captureSnapshot", computedStyles=STYLES)
    return _document(call, target, snapshot, 0)


def _document(call: Call, target: str, snapshot: Json, index: int) -> Document:
    # The snapshot is columns of places in one table of strings, where -1 stands for none.
    strings, document = [*snapshot["strings"], ""], snapshot["documents"][index]
    columns = document["nodes"]
    tree = call(target, "Accessibility.getFullAXTree", frameId=strings[document["frameId"]])
    accessible = {it.get("backendDOMNodeId"): it for it in tree["nodes"]}
    if columns["backendNodeId"][0] not in accessible:
        raise Stale("The page changed while it was read.")
    nodes = []
    for at, id in enumerate(columns["backendNodeId"]):
        node = Node(handle=Handle(target, id), parent=columns["parentIndex"][at])
        known = accessible.get(id, {"ignored": True})
        if columns["nodeType"][at] == _ELEMENT:
            node.tag = strings[columns["nodeName"][at]].lower()
            pairs = [strings[place] for place in columns["attributes"][at]]
            node.attributes = dict(zip(pairs[::2], pairs[1::2], strict=True))
            if not known["ignored"]:
                _describe(node, known)
        elif columns["nodeType"][at] == _TEXT:
            text = strings[columns["nodeValue"][at]]
            if text.isspace() or not known["ignored"]:
                node.role, node.name = "text", text
        nodes.append(node)
    _lay_out(nodes, document["layout"], strings)
    inner = columns["contentDocumentIndex"]
    for at, its_index in zip(inner["index"], inner["value"], strict=True):
        nodes[at].content = partial(_document, call, target, snapshot, its_index)
    for node in nodes:
        if node.tag in ("iframe", "frame") and not node.content:
            node.content = partial(_cross_site, call, node.handle)
    return Document(strings[document["documentURL"]], nodes)


def _describe(node: Node, known: Json) -> None:
    node.role, node.name, node.value = (
        str(known.get(key, {}).get("value", "")) for key in ("role", "name", "value")
    )
    properties = {it["name"]: it["value"].get("value") for it in known.get("properties", ())}
    node.url = properties.get("url")
    node.is_editable = bool(properties.get("editable") and properties.get("focusable"))
    if not node.is_editable:
        node.value = str(properties.get("checked", node.value))


def _lay_out(nodes: list[Node], layout: Json, strings: list[str]) -> None:
    rows = zip(layout["nodeIndex"], layout["bounds"], layout["styles"], strict=True)
    for at, bounds, styles in rows:
        if not nodes[at].box:
            nodes[at].box = Box(*bounds)
            nodes[at].style = dict(zip(STYLES, map(strings.__getitem__, styles), strict=False))


def _cross_site(call: Call, frame: Handle) -> Document:
    node = call(frame.frame, "DOM.describeNode", backendNodeId=frame.node)["node"]
    return read(call, node.get("frameId", ""))
