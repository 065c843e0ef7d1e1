"""Seeing: an accessibility tree becomes a page, and a page a short list of candidates."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from stillframe.agent.cdp import Json
from stillframe.agent.task import words

MAX_CANDIDATES = 10
_MAX_NAME = 200
_CLICKABLE = {"link", "button", "tab", "menuitem"}
_TEXT = {"StaticText", "image"}
_INLINE = {*_TEXT, "strong", "emphasis", "mark", "code", "time", "superscript", "subscript"}


class Element(NamedTuple):
    role: str
    name: str
    node: int

    def __str__(self) -> str:
        return f'{self.role} "{self.name}"'


class Page(NamedTuple):
    heading: str
    elements: list[Element]
    lines: list[str]
    """The text from the heading on, a block a line."""


def see(nodes: list[Json]) -> Page:
    """Read the nodes that Accessibility.getFullAXTree gave."""
    shown = [(node, block) for node, block in _in_page_order(nodes) if not node.get("ignored")]
    elements = [
        Element(_role(node), name, node["backendDOMNodeId"])
        for node, _ in shown
        if _role(node) in _CLICKABLE and "backendDOMNodeId" in node
        if (name := _clean(_name(node))[:_MAX_NAME])
    ]
    # Some sites put their own name in the first top heading, and the page's in a later one.
    top = [at for at, (node, _) in enumerate(shown) if _is_top_heading(node)]
    body = shown[top[-1] if top else 0 :]
    texts = [
        (block["nodeId"], _name(node))
        for node, block in body
        # A column's header is followed by the next header, which is not its value.
        if _role(node) in _TEXT and _role(block) != "columnheader"
    ]
    lines = (_clean("".join(t for _, t in run)) for _, run in groupby(texts, lambda t: t[0]))
    return Page(_clean(_name(body[0][0])) if body else "", elements, [*filter(None, lines)])


def candidates(page: Page, goal: str) -> list[Element]:
    """The elements whose names are most like the goal. Page order gives the model no hint."""
    by_name: dict[str, Element] = {}
    for element in page.elements:
        by_name.setdefault(element.name, element)
    wanted = " ".join(words(goal))

    def likeness(name: str) -> float:
        return SequenceMatcher(None, " ".join(words(name)), wanted).ratio()

    nearest = sorted(by_name, key=likeness, reverse=True)[:MAX_CANDIDATES]
    return [element for name, element in by_name.items() if name in nearest]


def _in_page_order(nodes: list[Json]) -> Iterator[tuple[Json, Json]]:
    """Each node, with the block that it is in."""
    by_id = {node["nodeId"]: node for node in nodes}
    stack = [(root, root) for root in nodes[:1]]
    while stack:
        node, block = stack.pop()
        yield node, block
        inner = block if _role(node) in _INLINE else node
        children = (by_id.pop(child, None) for child in reversed(node.get("childIds", [])))
        stack.extend((child, inner) for child in children if child)


def _is_top_heading(node: Json) -> bool:
    levels = [p["value"].get("value") for p in node.get("properties", []) if p["name"] == "level"]
    return _role(node) == "heading" and levels == [1]


def _role(node: Json) -> str:
    return str(node.get("role", {}).get("value", ""))


def _name(node: Json) -> str:
    return str(node.get("name", {}).get("value", ""))


def _clean(text: str) -> str:
    """One line with no control characters, since it is printed and put in prompts."""
    return "".join(filter(str.isprintable, " ".join(text.split())))
