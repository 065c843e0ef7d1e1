"""Reads the texts of a page from the DOM or the layout that DevTools reported."""

from typing import Any
from xml.etree.ElementTree import Element, SubElement

from stillframe._core.evidence.audit.visibility.markup import read_tree
from stillframe._core.evidence.audit.visibility.styles import (
    HidingCauses,
    default_style,
    find_hiding_causes,
    first_reason,
    parse_inline_style,
)
from stillframe._core.evidence.audit.visibility.text_nodes import (
    NON_PROSE_TAGS,
    PageDeadline,
    TextNode,
    UnreadablePage,
)

_ELEMENT_NODE, _TEXT_NODE = 1, 3
_XHTML = "{http://www.w3.org/1999/xhtml}"
_CHARACTERS_PER_TAG = 50
_OFF_SCREEN_PIXELS = -500
_MAX_UNREADABLE_PIXELS = 2


def read_document(result: Any) -> list[TextNode]:
    """The texts in the result of `DOM.getDocument`."""
    document = Element("document")
    size = 0
    stack = [(result["root"], document)]
    while stack:
        node, element = stack.pop()
        for child in node.get("children", ()):
            size += _CHARACTERS_PER_TAG + len(child["nodeValue"])
            if child["nodeType"] == _ELEMENT_NODE:
                tag = _XHTML + child["nodeName"].lower()
                attributes = _pair_attributes(child.get("attributes", []))
                stack.append((child, SubElement(element, tag, attributes)))
            elif child["nodeType"] == _TEXT_NODE:
                _append_text(element, child["nodeValue"])
    return read_tree(document, PageDeadline(size))


def read_layout(result: Any) -> list[TextNode]:
    """The texts in the result of `DOMSnapshot.captureSnapshot`.

    It says where each text was drawn, whichever rule put it there, so no style sheet is read.
    """
    strings = [*result["strings"], ""]  # The index -1 stands for no string.
    texts = []
    for document in result["documents"]:
        nodes, layout = document["nodes"], document["layout"]
        boxes = dict(zip(layout["nodeIndex"], layout["bounds"], strict=True))
        causes: list[HidingCauses] = []
        for index, parent in enumerate(nodes["parentIndex"]):
            attributes = _pair_attributes([strings[key] for key in nodes["attributes"][index]])
            causes.append(_apply_attributes(attributes, causes[parent] if parent >= 0 else {}))
            if nodes["nodeType"][index] != _TEXT_NODE:
                continue
            if strings[nodes["nodeName"][parent]].lower() not in (*NON_PROSE_TAGS, "textarea"):
                reason = _judge_box(boxes.get(index)) or first_reason(causes[index])
                texts.append(TextNode(strings[nodes["nodeValue"][index]], reason))
    return texts


def _apply_attributes(attributes: dict[str, str], inherited: HidingCauses) -> HidingCauses:
    try:
        declarations = sorted(parse_inline_style(attributes), key=lambda item: item.is_important)
        style = default_style(attributes) | {name: value for name, value, _ in declarations}
        return find_hiding_causes(style, inherited)
    except (RecursionError, ArithmeticError, ValueError) as error:
        raise UnreadablePage("the CSS parser failed") from error


def _judge_box(box: list[float] | None) -> str:
    """Why text that was laid out in this box cannot be seen. Empty if it can."""
    if box is None:
        return "not displayed"
    left, top, width, height = box
    if min(left + width, top + height) < _OFF_SCREEN_PIXELS:
        return "off the screen"
    return "too small to read" if min(width, height) <= _MAX_UNREADABLE_PIXELS else ""


def _pair_attributes(names_and_values: list[str]) -> dict[str, str]:
    return dict(zip(names_and_values[::2], names_and_values[1::2], strict=False))


def _append_text(element: Element, text: str) -> None:
    if len(element):
        element[-1].tail = (element[-1].tail or "") + text
    else:
        element.text = (element.text or "") + text
