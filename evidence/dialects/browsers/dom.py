"""Documents, as CDP's nodes and DOM snapshots and as BiDi's nodes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from stillframe._core.evidence.datamodel.events import Element, Snapshot
from stillframe._core.evidence.dialects.browsers import markup
from stillframe._core.evidence.dialects.browsers.page import Box, Page
from stillframe._core.evidence.dialects.payloads import Json

ELEMENT, TEXT = 1, 3
_UNREAD = ("script", "style", "noscript", "template", "title")
_MOST_TEXTS = 40


@dataclass(slots=True)
class _Node:
    id: str
    tag: str
    attributes: dict[str, str]
    owner: "_Node | None"
    """The nearest node above it that is notable, or a label."""
    notable: bool
    texts: list[str] = field(default_factory=list)


class _Document:
    """Gathers nodes, in document order, into text and elements."""

    def __init__(self) -> None:
        self._nodes: list[_Node] = []
        self._lines: list[str] = []
        self.title: str | None = None

    def add_element(
        self, id: int | str, tag: str, attributes: list[str], parent: _Node | None
    ) -> _Node:
        named = dict(zip(attributes[::2], attributes[1::2], strict=False))
        owner = parent if not parent or parent.notable or parent.tag == "label" else parent.owner
        tag = tag.lower()
        self._nodes.append(node := _Node(str(id), tag, named, owner, markup.is_notable(tag, named)))
        return node

    def add_text(self, text: str, parent: _Node | None) -> None:
        if not parent or not text.strip():
            return
        if parent.tag == "title":
            self.title = self.title or text.strip()
        if parent.tag not in _UNREAD:
            self._lines.append(text.strip())
            while parent and parent.tag not in markup.FIELDS and len(parent.texts) < _MOST_TEXTS:
                parent.texts.append(text)
                parent = parent.owner

    def read(self, page: Page, url: str | None) -> Snapshot:
        """The page learns every element, and the snapshot lists the notable ones."""
        page.move(url)
        labels = {node.attributes.get("for"): node for node in self._nodes if node.tag == "label"}
        elements = [
            _element(node, labels.get(node.attributes.get("id", ""))) for node in self._nodes
        ]
        page.learn(elements)
        notable = [it for it, node in zip(elements, self._nodes, strict=True) if node.notable]
        text = "\n".join(self._lines)
        return Snapshot(url=url, title=self.title, text=text, elements=tuple(notable))


def _element(node: _Node, label: _Node | None) -> Element:
    if not label and node.tag in markup.FIELDS and node.owner and node.owner.tag == "label":
        label = node.owner
    text, labelled = " ".join(node.texts), " ".join(label.texts if label else ())
    return markup.element(node.id, node.tag, node.attributes, text, labelled)


def from_nodes(page: Page, roots: list[Json]) -> Snapshot:
    """Nodes as the DOM domain gives them, each with its children."""
    document = _Document()
    stack: list[tuple[Json, _Node | None]] = [(root, None) for root in reversed(roots)]
    page.move(url := roots[0].get("documentURL") if roots else None)
    while stack:
        node, parent = stack.pop()
        if node.get("nodeId"):
            page.nodes[node["nodeId"]] = str(node["backendNodeId"])
        if node["nodeType"] == TEXT:
            document.add_text(node["nodeValue"], parent)
        elif node["nodeType"] == ELEMENT:
            attributes = node.get("attributes", [])
            parent = document.add_element(
                node["backendNodeId"], node["nodeName"], attributes, parent
            )
        stack += [(child, parent) for child in reversed(list(_children(node)))]
    return document.read(page, url)


def _children(node: Json) -> Iterator[Json]:
    # The browser's own shadow tree of a field holds the field's value, even a password.
    yield from (
        it for it in node.get("shadowRoots", ()) if it.get("shadowRootType") != "user-agent"
    )
    yield from node.get("children", ())
    if "contentDocument" in node:
        yield node["contentDocument"]


def from_remote(page: Page, roots: list[Json]) -> Snapshot:
    """Nodes as BiDi writes them, each with its children."""
    document = _Document()
    stack: list[tuple[Json, _Node | None]] = [(root, None) for root in reversed(roots)]
    while stack:
        remote, parent = stack.pop()
        node = remote["value"]
        if node["nodeType"] == TEXT:
            document.add_text(node["nodeValue"], parent)
        elif node["nodeType"] == ELEMENT:
            attributes = [part for pair in node.get("attributes", {}).items() for part in pair]
            parent = document.add_element(remote["sharedId"], node["localName"], attributes, parent)
        children = [*filter(None, [node.get("shadowRoot")]), *(node.get("children") or ())]
        stack += [(child, parent) for child in reversed(children)]
    return document.read(page, None)


def from_snapshot(page: Page, result: Json) -> Snapshot:
    """DOMSnapshot's columns of indexes into one table of strings, where -1 stands for none."""
    strings, main = [*result["strings"], ""], result["documents"][0]
    document = _Document()
    nodes, *_ = [_add_columns(document, each, strings) for each in result["documents"]]
    document.title = strings[main.get("title", -1)] or None
    snapshot = document.read(page, strings[main["documentURL"]])
    page.layout = _layout(main["layout"], nodes)
    page.scroll = main.get("scrollOffsetX", 0), main.get("scrollOffsetY", 0)
    return snapshot


def _add_columns(document: _Document, source: Json, strings: list[str]) -> list[_Node | None]:
    """For each node, the element that it is or that it lies in."""
    columns, drawn = source["nodes"], set(source["layout"]["nodeIndex"])
    names = "parentIndex", "nodeType", "nodeName", "nodeValue", "backendNodeId", "attributes"
    nodes: list[_Node | None] = []
    for above, kind, name, value, id, attributes in zip(*map(columns.get, names), strict=True):
        node = nodes[above] if above >= 0 else None
        if kind == ELEMENT:
            node = document.add_element(id, strings[name], [strings[i] for i in attributes], node)
        elif kind == TEXT and (len(nodes) in drawn or (node and node.tag == "option")):
            document.add_text(strings[value], node)
        nodes.append(node)
    return nodes


def _layout(layout: Json, nodes: list[_Node | None]) -> list[Box]:
    orders: Any = layout.get("paintOrders") or [0] * len(layout["bounds"])
    painted = sorted(zip(orders, layout["nodeIndex"], layout["bounds"], strict=True))
    return [
        Box.sized((node if node.notable else node.owner or node).id, *bounds)
        for _, index, bounds in painted
        if (node := nodes[index]) and bounds[2]
    ]
