"""Reads a tab's DOM into a VisiblePage, through frames and shadow roots."""

import re
import time
from contextlib import suppress
from typing import NamedTuple

from stillframe.agent.browsers.base import DomDocument, NodeHandle, PageNode, Tab, descendants
from stillframe.agent.errors import AgentError, Setback, StalePage
from stillframe.agent.page import PageElement, TextLine, VisiblePage
from stillframe.agent.page.visibility import HiddenReason, PaintContext
from stillframe.agent.text import clean

_CLICKABLE = ("link", "button", "tab", "menuitem", "checkbox", "radio", "switch", "option")
_LANDMARKS = ("heading", "navigation", "main", "complementary", "contentinfo", "form", "dialog")
_STATES = ("aria-checked", "aria-expanded", "aria-pressed", "aria-selected")
_SECRET_INPUT = re.compile(r"password|one-time-code|cc-")
_NOT_CONTENT = re.compile(r"<(script|style)\b.*?</\1\s*>|<!--.*?-->", re.DOTALL | re.IGNORECASE)
_MAX_NAME_LENGTH = 120
_MAX_FRAMES = 20
# Waits are counted and not timed, so that a replay makes the same requests.
_LOADING_PAUSES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5, *[1] * 10)


def read_page(tab: Tab) -> VisiblePage:
    """The page once it has loaded, or as it is if something on it never does."""
    for pause in _LOADING_PAUSES:
        with suppress(Setback):  # The page may be between two documents.
            if tab.evaluate("document.readyState") == "complete":
                return _build_page(tab.read_document())
        time.sleep(pause)
    try:
        return _build_page(tab.read_document())
    except Setback as error:
        raise AgentError(f"The page cannot be read. {error}") from None


def read_html(tab: Tab) -> str:
    """The page's markup without scripts, styles and comments, for `--observe html`."""
    html = tab.evaluate("document.documentElement.outerHTML")
    return " ".join(_NOT_CONTENT.sub("", html).split())


def _build_page(document: DomDocument) -> VisiblePage:
    builder = _PageBuilder(document.url)
    builder.add_document(document, PaintContext())
    builder.end_line()
    return builder.page


class _NodeContext(NamedTuple):
    """What a node inherits from the elements around it."""

    paint: PaintContext
    block: NodeHandle | None = None
    is_label: bool = False
    in_field: bool = False

    def enter(self, element: PageNode) -> "_NodeContext":
        is_block = element.style.get("display", "inline") not in ("inline", "contents")
        return _NodeContext(
            paint=self.paint.enter(element),
            block=element.handle if is_block else self.block,
            is_label=self.is_label or element.role in _CLICKABLE or element.role == "columnheader",
            in_field=self.in_field or element.is_editable,
        )


class _PageBuilder:
    def __init__(self, url: str) -> None:
        self.page = VisiblePage(url)
        self._line_pieces: list[TextLine] = []
        self._block: NodeHandle | None = None
        self._section = 0
        self._frame_count = 0

    def add_document(self, document: DomDocument, outer_paint: PaintContext) -> None:
        nodes = document.nodes
        contexts = _compute_contexts(nodes, outer_paint)
        hidden = [
            context.paint.why_hidden(node) for node, context in zip(nodes, contexts, strict=True)
        ]
        for index, (node, context) in enumerate(zip(nodes, contexts, strict=True)):
            if node.role == "text":
                if not context.in_field and (not hidden[index] or node.name.isspace()):
                    self._add_text(node.name, context)
            # A page draws its own box over a checkbox that it has made transparent.
            elif not hidden[index] or (node.tag == "input" and node.role in ("checkbox", "radio")):
                name = _visible_name(nodes, hidden, index) if node.role else ""
                self._add_element(node, name, context, document.url)

    def end_line(self) -> None:
        if text := clean("".join(piece.text for piece in self._line_pieces)):
            is_label = all(piece.is_label for piece in self._line_pieces if piece.text.strip())
            self.page.lines.append(TextLine(text, is_label))
        self._line_pieces = []

    def _add_text(self, text: str, context: _NodeContext) -> None:
        if context.block != self._block and not text.isspace():
            self.end_line()
            self._block = context.block
        self._line_pieces.append(TextLine(text, context.is_label))

    def _add_element(
        self, node: PageNode, name: str, context: _NodeContext, frame_url: str
    ) -> None:
        page = self.page
        if node.role in _LANDMARKS:
            self._section += 1
        if node.attributes.get("aria-busy") == "true":
            page.is_busy = True
        if node.tag in ("br", "h1"):
            self.end_line()
        if node.tag == "h1" and name and frame_url == page.url:
            # Some sites put their own name in the first one, and the page's in a later one.
            page.heading = name
            page.heading_index = len(page.lines)
        if node.role == "image" and not context.in_field:
            self._add_text(f" {name} ", context)
        if node.box and (node.is_editable or (node.role in _CLICKABLE and name)):
            page.elements.append(_to_element(node, name, frame_url, self._section))
        if node.read_frame and self._frame_count < _MAX_FRAMES:
            self._frame_count += 1
            frame_paint = context.paint._replace(page_width=0, is_scrollable=False)
            with suppress(StalePage):  # Adverts come and go.
                self.add_document(node.read_frame(), frame_paint)


def _compute_contexts(nodes: list[PageNode], outer_paint: PaintContext) -> list[_NodeContext]:
    contexts: list[_NodeContext] = []
    for node in nodes:
        context = _NodeContext(outer_paint) if node.parent is None else contexts[node.parent]
        contexts.append(context.enter(node) if node.tag else context)
    return contexts


def _visible_name(nodes: list[PageNode], hidden: list[HiddenReason | None], index: int) -> str:
    """An accessible name takes in hidden text too. Of that, only an icon's short label stays."""
    name = clean(nodes[index].name)
    if not name:
        return ""
    for child in descendants(nodes, index):
        reason = hidden[child]
        if nodes[child].role != "text" or reason in (None, "not rendered"):
            continue
        text = clean(nodes[child].name)
        is_for_screen_readers = reason == "clipped" and len(text.split()) <= 3
        if not is_for_screen_readers:
            name = clean(name.replace(text, "", 1))
    return name[:_MAX_NAME_LENGTH]


def _to_element(node: PageNode, name: str, frame_url: str, section: int) -> PageElement:
    attributes = node.attributes
    input_kind = f"{attributes.get('type', '')} {attributes.get('autocomplete', '')}".lower()
    role = "textbox" if node.is_editable and node.role in ("generic", "") else node.role
    return PageElement(
        role,
        name or clean(attributes.get("name") or attributes.get("id") or role)[:_MAX_NAME_LENGTH],
        frame_url,
        url=node.url if role == "link" else None,
        value=clean(node.value),
        is_field=node.is_editable,
        is_secret=bool(_SECRET_INPUT.search(input_kind)),
        is_disabled="disabled" in attributes or attributes.get("aria-disabled") == "true",
        state=tuple(map(attributes.get, _STATES)),
        handle=node.handle,
        section=section,
    )
