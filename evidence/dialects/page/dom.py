"""Builds a snapshot from the nodes of a DOM tree, whichever protocol gave them."""

from dataclasses import dataclass, field

from stillframe._core.evidence.datamodel.events import Element, Snapshot
from stillframe._core.evidence.dialects.page.markup import FIELD_TAGS, element_from_tag, is_notable
from stillframe._core.evidence.dialects.page.state import PageState

ELEMENT_NODE = 1
TEXT_NODE = 3
_INVISIBLE_TAGS = ("script", "style", "noscript", "template", "title")
_MAX_TEXTS_PER_NODE = 40


@dataclass(slots=True)
class DomNode:
    """An element of the tree, with the first few texts inside it."""

    id: str
    tag: str
    attributes: dict[str, str]
    owner: "DomNode | None"
    """The nearest ancestor that is notable, or a label."""
    notable: bool
    texts: list[str] = field(default_factory=list)


class DomSnapshotBuilder:
    """Gathers nodes, in document order, into text and elements."""

    def __init__(self) -> None:
        self._nodes: list[DomNode] = []
        self._lines: list[str] = []
        self._title: str | None = None

    def add_element(
        self, id: int | str, tag: str, attributes: list[str], parent: DomNode | None
    ) -> DomNode:
        """Add an element. In `attributes`, names and values alternate."""
        by_name = dict(zip(attributes[::2], attributes[1::2], strict=False))
        owner = parent if not parent or parent.notable or parent.tag == "label" else parent.owner
        tag = tag.lower()
        node = DomNode(str(id), tag, by_name, owner, is_notable(tag, by_name))
        self._nodes.append(node)
        return node

    def add_text(self, text: str, parent: DomNode | None) -> None:
        if not parent or not text.strip():
            return
        if parent.tag == "title":
            self._title = self._title or text.strip()
        if parent.tag in _INVISIBLE_TAGS:
            return
        self._lines.append(text.strip())
        while parent and parent.tag not in FIELD_TAGS and len(parent.texts) < _MAX_TEXTS_PER_NODE:
            parent.texts.append(text)
            parent = parent.owner

    def build(self, page: PageState, url: str | None) -> Snapshot:
        """Add every element to the page, and return a snapshot that lists the notable ones."""
        page.update_url(url)
        labels = {node.attributes.get("for"): node for node in self._nodes if node.tag == "label"}
        elements = [
            _to_element(node, labels.get(node.attributes.get("id", ""))) for node in self._nodes
        ]
        page.add_elements(elements)
        pairs = zip(elements, self._nodes, strict=True)
        notable = tuple([element for element, node in pairs if node.notable])
        return Snapshot(url=url, title=self._title, text="\n".join(self._lines), elements=notable)


def _to_element(node: DomNode, label: DomNode | None) -> Element:
    if not label and node.tag in FIELD_TAGS and node.owner and node.owner.tag == "label":
        label = node.owner
    label_text = " ".join(label.texts) if label else ""
    return element_from_tag(node.id, node.tag, node.attributes, " ".join(node.texts), label_text)
