"""Reads the texts of an HTML page, and tells from its own styles which of them are hidden."""

import io
import re
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Comment, Element

import tinyhtml5  # type: ignore[import-untyped]

from stillframe._core.evidence.audit.visibility.cascade import Cascade
from stillframe._core.evidence.audit.visibility.styles import (
    HidingCauses,
    find_hiding_causes,
    first_reason,
)
from stillframe._core.evidence.audit.visibility.text_nodes import (
    NON_PROSE_TAGS,
    PageDeadline,
    TextNode,
    UnreadablePage,
)

_TABLE_TAG = re.compile(r"(?i)<(table|tbody|thead|tr|td|th)[\s>]")
_MAX_CHARACTERS = 16 << 20
_CHUNK_CHARACTERS = 512


class _TimedSource(io.StringIO):
    """Feeds the parser in small chunks, so that the deadline is checked as it goes."""

    def __init__(self, text: str, deadline: PageDeadline) -> None:
        super().__init__(text)
        self._deadline = deadline

    def read(self, size: int | None = -1) -> str:
        self._deadline.check()
        return super().read(0 if size == 0 else _CHUNK_CHARACTERS)


def read_html(source: str) -> list[TextNode]:
    """The texts of a page or a fragment, in order. Raises UnreadablePage."""
    if len(source) > _MAX_CHARACTERS:
        raise UnreadablePage("it is too large")
    # The parser drops rows and cells that are outside a table, as those of a fragment can be.
    table_tag = _TABLE_TAG.search(source)
    if table_tag and table_tag[1].lower() != "table":
        source = f"{source[: table_tag.start()]}<table>{source[table_tag.start() :]}"
    deadline = PageDeadline(len(source))
    try:
        # Never a str: tinyhtml5 takes a short one for the name of a file, and reads that.
        document = tinyhtml5.parse(_TimedSource(source, deadline), full_tree=True)
    except (AssertionError, RecursionError, ValueError, LookupError) as error:
        raise UnreadablePage("the HTML parser failed") from error
    return read_tree(document, deadline)


def read_tree(document: Element, deadline: PageDeadline) -> list[TextNode]:
    """The texts of a document, whose children are its root element and any comments."""
    cascade = Cascade(deadline)
    texts: list[TextNode] = []
    try:
        for style in _find_style_elements(document):
            cascade.add_style_sheet(style.text or "", style.get("media", ""))
        for node in document:
            if _is_comment(node):
                texts += _read_comment(node)
            elif node.tag != "<!DOCTYPE>":
                texts += _walk(cascade.wrap_root(node), cascade)
    except (RecursionError, ArithmeticError, ValueError, AttributeError, TypeError) as error:
        raise UnreadablePage("the CSS libraries failed") from error
    return texts


def _find_style_elements(document: Element) -> Iterator[Element]:
    """The style elements that take effect in a browser that runs scripts, in document order."""
    stack = [document]
    while stack:
        node = stack.pop()
        tag = "" if _is_comment(node) else node.tag.rpartition("}")[2]
        if tag == "style":
            yield node
        elif tag not in ("template", "noscript"):
            stack += reversed(node)


def _walk(root: Any, cascade: Cascade) -> Iterator[TextNode]:
    """The texts under an element. It keeps its own stack, since a page can nest to any depth."""
    stack: list[TextNode | tuple[Any, HidingCauses]] = [(root, {})]
    while stack:
        item = stack.pop()
        if isinstance(item, TextNode):
            yield item
            continue
        element, inherited = item
        causes = find_hiding_causes(cascade.compute_style(element), inherited)
        stack += reversed(list(_list_contents(element, causes)))


def _list_contents(
    element: Any, causes: HidingCauses
) -> Iterator[TextNode | tuple[Any, HidingCauses]]:
    """An element's own texts and its child elements, in order."""
    node, children = element.etree_element, element.iter_children()
    is_prose = element.local_name not in NON_PROSE_TAGS
    reason = first_reason(causes)
    if is_prose and node.text:
        yield TextNode(node.text, reason)
    for child in node:
        if _is_comment(child):
            yield from _read_comment(child)
        else:
            yield next(children), causes
        if is_prose and child.tail:
            yield TextNode(child.tail, reason)


def _is_comment(node: Any) -> bool:
    return node.tag is Comment


def _read_comment(comment: Element) -> Iterator[TextNode]:
    text = comment.text or ""
    # Markup that was switched off is not prose. Nor is `<?xml …?>`, which parses as a comment.
    if "<" not in text and not text.startswith(("?xml", "[CDATA[")):
        yield TextNode(text, "in a comment")
