"""Reads CDP's snapshots: accessibility trees, DOM trees, DOM snapshots, source and screenshots."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Element, Image, Snapshot
from stillframe._core.evidence.dialects.exchanges import Exchange
from stillframe._core.evidence.dialects.page.dom import (
    ELEMENT_NODE,
    TEXT_NODE,
    DomNode,
    DomSnapshotBuilder,
)
from stillframe._core.evidence.dialects.page.markup import element_from_role, format_outline_line
from stillframe._core.evidence.dialects.page.scripts import snapshot_from_text
from stillframe._core.evidence.dialects.page.state import NodeBox, PageState
from stillframe._core.evidence.dialects.payloads import Json

SNAPSHOT_METHODS = (
    "Accessibility.getFullAXTree",
    "Accessibility.getPartialAXTree",
    "Accessibility.queryAXTree",
    "DOM.getDocument",
    "DOM.getOuterHTML",
    "DOMSnapshot.captureSnapshot",
    "Page.captureScreenshot",
    "Page.captureSnapshot",
)
_SHALLOW_DEPTHS = (0, 1, 2)
_STRUCTURAL_ROLES = ("none", "generic", "LabelText", "paragraph", "MenuListPopup", "")
_NODE_COLUMNS = ("parentIndex", "nodeType", "nodeName", "nodeValue", "backendNodeId", "attributes")


def read_snapshot(page: PageState, exchange: Exchange) -> Iterator[Snapshot]:
    method, params = exchange.method, exchange.params
    snapshot = Snapshot() if exchange.error else _parse_result(page, exchange)
    snapshot = replace(snapshot, how=method)
    if params.get("frameId", page.id) != page.id and snapshot.url != page.url:
        # It shows a frame, whose address is not the page's.
        page.add_elements(snapshot.elements, authoritative=True)
        yield snapshot
        return
    snapshot = page.add_snapshot(snapshot, authoritative=method.startswith("Accessibility."))
    # Clients fetch the top of the document only to have a node to start from.
    if method != "DOM.getDocument" or params.get("depth", 1) not in _SHALLOW_DEPTHS:
        yield snapshot


def _parse_result(page: PageState, exchange: Exchange) -> Snapshot:
    result = exchange.result
    match exchange.method:
        case "DOM.getDocument":
            return snapshot_from_nodes(page, [result["root"]])
        case "DOM.getOuterHTML":
            return snapshot_from_text(exchange.method, result["outerHTML"])
        case "DOMSnapshot.captureSnapshot":
            return _parse_dom_snapshot(page, result)
        case "Page.captureScreenshot":
            image_format = exchange.params.get("format", "png")
            return Snapshot(image=Image(url=f"data:image/{image_format};base64,{result['data']}"))
        case "Page.captureSnapshot":
            return Snapshot(text=result["data"])
    return _parse_accessibility_tree(result["nodes"])


def _parse_accessibility_tree(nodes: list[Json]) -> Snapshot:
    unvisited = {node["nodeId"]: node for node in nodes}
    children = {child for node in nodes for child in node.get("childIds", ())}
    stack = [(id, 0, "") for id in reversed(unvisited) if id not in children]
    lines: list[str] = []
    elements: list[Element] = []
    root = Element()
    while stack:
        id, depth, parent_text = stack.pop()
        node = unvisited.pop(id, None)
        if not node:
            continue
        element, value = _parse_accessibility_node(node)
        if element.role == "RootWebArea":
            root = root if root.role else element
        elif _is_informative(node, element, parent_text):
            lines.append(format_outline_line(element, depth, value))
            elements.append(element)
            depth += 1
            parent_text = value or element.name
        stack += [(child, depth, parent_text) for child in reversed(node.get("childIds", ()))]
    text = "\n".join(lines)
    return Snapshot(url=root.url, title=root.name or None, text=text, elements=tuple(elements))


def _parse_accessibility_node(node: Json) -> tuple[Element, str]:
    """The element, and the value that it holds."""
    role, name, value = [
        str(node.get(key, {}).get("value", "")) for key in ("role", "name", "value")
    ]
    properties = node.get("properties", ())
    urls = [prop["value"].get("value") for prop in properties if prop["name"] == "url"]
    id = str(node.get("backendDOMNodeId", ""))
    return element_from_role(id, role, name.strip(), value, urls[0] if urls else None), value


def _is_informative(node: Json, element: Element, parent_text: str) -> bool:
    if node.get("ignored") or element.role in ("InlineTextBox", "LineBreak"):
        return False
    if element.role == "StaticText":
        return element.name not in parent_text
    return bool(element.name) or element.role not in _STRUCTURAL_ROLES


def snapshot_from_nodes(page: PageState, roots: list[Json]) -> Snapshot:
    """Read trees of the DOM domain's nodes, and add their elements and ids to the page."""
    builder = DomSnapshotBuilder()
    url = roots[0].get("documentURL") if roots else None
    page.update_url(url)
    stack: list[tuple[Json, DomNode | None]] = [(root, None) for root in reversed(roots)]
    while stack:
        node, parent = stack.pop()
        if node.get("nodeId"):
            page.nodes_by_handle[node["nodeId"]] = str(node["backendNodeId"])
        if node["nodeType"] == TEXT_NODE:
            builder.add_text(node["nodeValue"], parent)
        elif node["nodeType"] == ELEMENT_NODE:
            attributes = node.get("attributes", [])
            parent = builder.add_element(
                node["backendNodeId"], node["nodeName"], attributes, parent
            )
        stack += [(child, parent) for child in reversed(list(_children(node)))]
    return builder.build(page, url)


def _children(node: Json) -> Iterator[Json]:
    for shadow_root in node.get("shadowRoots", ()):
        # The browser's own shadow tree of a field holds the field's value, even a password.
        if shadow_root.get("shadowRootType") != "user-agent":
            yield shadow_root
    yield from node.get("children", ())
    if "contentDocument" in node:
        yield node["contentDocument"]


def _parse_dom_snapshot(page: PageState, result: Json) -> Snapshot:
    """Read DOMSnapshot's columns, which hold indexes into one table of strings."""
    strings = [*result["strings"], ""]  # CDP's index for no string is -1.
    main, *frames = result["documents"]
    builder = DomSnapshotBuilder()
    main_nodes = _add_document(builder, main, strings)
    for frame in frames:
        _add_document(builder, frame, strings)
    title = strings[main.get("title", -1)] or None
    snapshot = builder.build(page, strings[main["documentURL"]])
    page.layout_boxes = _parse_layout(main["layout"], main_nodes)
    page.scroll_offset = main.get("scrollOffsetX", 0), main.get("scrollOffsetY", 0)
    return replace(snapshot, title=title)


def _add_document(
    builder: DomSnapshotBuilder, document: Json, strings: list[str]
) -> list[DomNode | None]:
    """Add a document's nodes. Return for each the element that it is, or that it lies in."""
    rendered = set(document["layout"]["nodeIndex"])
    rows = zip(*map(document["nodes"].get, _NODE_COLUMNS), strict=True)
    nodes: list[DomNode | None] = []
    for index, (parent_index, node_type, name, value, id, attributes) in enumerate(rows):
        node = nodes[parent_index] if parent_index >= 0 else None
        if node_type == ELEMENT_NODE:
            node = builder.add_element(id, strings[name], [strings[i] for i in attributes], node)
        elif node_type == TEXT_NODE and (index in rendered or (node and node.tag == "option")):
            builder.add_text(strings[value], node)
        nodes.append(node)
    return nodes


def _parse_layout(layout: Json, nodes: list[DomNode | None]) -> list[NodeBox]:
    """The boxes in paint order. A box inside a notable element counts as that element's."""
    paint_orders: Any = layout.get("paintOrders") or [0] * len(layout["bounds"])
    boxes = []
    for _, index, bounds in sorted(
        zip(paint_orders, layout["nodeIndex"], layout["bounds"], strict=True)
    ):
        node = nodes[index]
        if node and bounds[2]:  # Its width.
            owner = node if node.notable else node.owner or node
            boxes.append(NodeBox.at(owner.id, *bounds))
    return boxes
