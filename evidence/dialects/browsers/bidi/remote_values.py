"""Parses BiDi's remote values, the form in which it gives nodes and JavaScript values."""

from typing import Any

from stillframe._core.evidence.datamodel.events import Element, Snapshot
from stillframe._core.evidence.dialects.page.dom import (
    ELEMENT_NODE,
    TEXT_NODE,
    DomNode,
    DomSnapshotBuilder,
)
from stillframe._core.evidence.dialects.page.markup import FIELD_TAGS, element_from_tag
from stillframe._core.evidence.dialects.page.state import PageState
from stillframe._core.evidence.dialects.payloads import Json, text_or_json


def deserialize(page: PageState, remote: Json) -> Any:
    """The plain value. Each node in it is added to the page, and becomes None."""
    match remote:
        case {"type": "node"}:
            if element := parse_element(page, remote):
                page.add_elements([element])
            return None
        case {"type": "array" | "set" | "nodelist" | "htmlcollection", "value": items}:
            return [deserialize(page, item) for item in items]
        case {"type": "object" | "map", "value": pairs}:
            return {text_or_json(key): deserialize(page, item) for key, item in pairs}
    return remote.get("value")


def parse_element(page: PageState, remote: Json, label: str = "") -> Element | None:
    """The element of a node, whose handle the page remembers. None for any other kind of node."""
    node = remote.get("value", {})
    if node.get("nodeType") != ELEMENT_NODE or "sharedId" not in remote:
        return None
    if "handle" in remote:
        page.nodes_by_handle[remote["handle"]] = remote["sharedId"]
    tag = node["localName"]
    attributes = node.get("attributes", {})
    if tag in FIELD_TAGS:  # A field with no other name goes by its id.
        attributes = {"name": attributes.get("id", "")} | attributes
    return element_from_tag(remote["sharedId"], tag, attributes, _text_content(node), label)


def _text_content(node: Json) -> str:
    if node.get("nodeType") == TEXT_NODE:
        return str(node["nodeValue"])
    return "".join(_text_content(child.get("value", {})) for child in node.get("children") or ())


def snapshot_from_remote(page: PageState, roots: list[Json]) -> Snapshot:
    """Read trees of nodes, and add their elements to the page."""
    builder = DomSnapshotBuilder()
    stack: list[tuple[Json, DomNode | None]] = [(root, None) for root in reversed(roots)]
    while stack:
        remote, parent = stack.pop()
        node = remote["value"]
        if node["nodeType"] == TEXT_NODE:
            builder.add_text(node["nodeValue"], parent)
        elif node["nodeType"] == ELEMENT_NODE:
            attributes = [part for pair in node.get("attributes", {}).items() for part in pair]
            parent = builder.add_element(remote["sharedId"], node["localName"], attributes, parent)
        stack += [(child, parent) for child in reversed(node.get("children") or ())]
        if shadow_root := node.get("shadowRoot"):
            stack.append((shadow_root, parent))
    return builder.build(page, None)
