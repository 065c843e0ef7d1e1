"""A page as a person sees it: its text, and what can be clicked or typed into."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from stillframe.agent.browsers import Document, Node
from stillframe.agent.browsers.base import Handle
from stillframe.agent.errors import Stale
from stillframe.agent.visibility import Hidden, Paint

_CLICKABLE = ("link", "button", "tab", "menuitem", "checkbox", "radio", "switch", "option")
_LANDMARKS = ("heading", "navigation", "main", "complementary", "contentinfo", "form", "dialog")
_STATES = ("aria-checked", "aria-expanded", "aria-pressed", "aria-selected")
_SECRET_KIND = re.compile(r"password|one-time-code|cc-")
_LONGEST_NAME = 120
_MOST_FRAMES = 20


@dataclass(frozen=True)
class Element:
    role: str
    name: str
    frame_url: str
    url: str | None = None
    """Where a link leads."""
    value: str = ""
    is_field: bool = False
    is_secret: bool = False
    is_disabled: bool = False
    state: tuple[str | None, ...] = ()
    """Whether it is pressed, unfolded and so on, which may be all that a click changes."""
    handle: Handle = field(default=Handle("", 0), compare=False)
    section: int = field(default=0, compare=False)

    def __str__(self) -> str:
        return f'{self.role} "{self.name}"'

    @property
    def is_search(self) -> bool:
        return self.role == "searchbox" or "search" in self.name.lower()

    @property
    def leads_away(self) -> bool:
        """Whether it is a link to another document, and not a button written as a link."""
        address = (self.url or "").partition("#")[0]
        return address.startswith(("http", "file")) and address != self.frame_url.partition("#")[0]

    def is_same(self, other: "Element") -> bool:
        """Whether two snapshots mean one element, though its id and its content have changed."""
        return (self.role, self.name, self.url) == (other.role, other.name, other.url)


class Line(NamedTuple):
    """The text of one block."""

    text: str
    is_label: bool = False
    """Whether all of it is on buttons and links, or heads a table's column."""


@dataclass
class Page:
    url: str = "about:blank"
    heading: str = ""
    elements: list[Element] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    body_starts: int = 0
    """The place of the heading among the lines."""
    is_busy: bool = False

    def find(self, element: Element) -> Element | None:
        namesakes = [it for it in self.elements if it.is_same(element)]
        itself = (it for it in self.elements if it.handle == element.handle)
        # A field's name may be its placeholder, which goes when it is filled.
        known = [it for it in itself if it.is_field or it in namesakes]
        return next(iter(known or namesakes), None)

    @property
    def body(self) -> list[str]:
        return [line.text for line in self.lines[self.body_starts :]]


def clean(text: str) -> str:
    """One line with no control or invisible characters, since it is printed and put in prompts."""
    return " ".join("".join(c for c in text if c.isprintable() or c.isspace()).split())


def page_of(document: Document) -> Page:
    reader = _Reader(Page(document.url))
    reader.read(document, Paint())
    reader.end_line()
    return reader.page


class _Place(NamedTuple):
    paint: Paint
    block: Handle | None = None
    is_label: bool = False
    in_field: bool = False


class _Reader:
    def __init__(self, page: Page) -> None:
        self.page = page
        self._pieces: list[Line] = []
        self._block: Handle | None = None
        self._section = self._frames = 0

    def read(self, document: Document, outside: Paint) -> None:
        nodes = document.nodes
        places = list(_places(nodes, outside))
        hidden = [place.paint.hides(node) for node, place in zip(nodes, places, strict=True)]
        for at, (node, place) in enumerate(zip(nodes, places, strict=True)):
            if node.role == "text":
                if not place.in_field and (not hidden[at] or node.name.isspace()):
                    self._add_text(node.name, place)
            # A page draws its own box over a checkbox that it has made transparent.
            elif not hidden[at] or (node.tag == "input" and node.role in ("checkbox", "radio")):
                name = _visible_name(nodes, hidden, at) if node.role else ""
                self._add_element(node, name, place, document.url)

    def end_line(self) -> None:
        if text := clean("".join(piece.text for piece in self._pieces)):
            is_label = all(it.is_label for it in self._pieces if it.text.strip())
            self.page.lines.append(Line(text, is_label))
        self._pieces = []

    def _add_text(self, text: str, place: _Place) -> None:
        if place.block != self._block and not text.isspace():
            self.end_line()
            self._block = place.block
        self._pieces.append(Line(text, place.is_label))

    def _add_element(self, node: Node, name: str, place: _Place, frame_url: str) -> None:
        page, given = self.page, node.attributes
        self._section += node.role in _LANDMARKS
        page.is_busy |= given.get("aria-busy") == "true"
        if node.tag in ("br", "h1"):
            self.end_line()
        if node.tag == "h1" and name and frame_url == page.url:
            # Some sites put their own name in the first one, and the page's in a later one.
            page.heading, page.body_starts = name, len(page.lines)
        if node.role == "image" and not place.in_field:
            self._add_text(f" {name} ", place)
        if node.box and (node.is_editable or (node.role in _CLICKABLE and name)):
            page.elements.append(replace(_element(node, name, frame_url), section=self._section))
        if node.content and self._frames < _MOST_FRAMES:
            self._frames += 1
            with suppress(Stale):  # Adverts come and go.
                self.read(node.content(), place.paint._replace(width=0, scrolls=False))


def _places(nodes: list[Node], outside: Paint) -> Iterator[_Place]:
    places: list[_Place] = []
    for node in nodes:
        place = places[node.parent] if node.parent >= 0 else _Place(outside)
        if node.tag:
            is_block = node.style.get("display", "inline") not in ("inline", "contents")
            place = _Place(
                place.paint.inside(node),
                node.handle if is_block else place.block,
                place.is_label or node.role in _CLICKABLE or node.role == "columnheader",
                place.in_field or node.is_editable,
            )
        places.append(place)
        yield place


def _visible_name(nodes: list[Node], hidden: list[Hidden | None], at: int) -> str:
    """An accessible name takes in hidden text too. Of that, only an icon's short label stays."""
    node = nodes[at]
    name = clean(node.name)
    for place in range(at + 1, len(nodes)) if name else ():
        if nodes[place].parent < at:
            break
        if nodes[place].role == "text" and hidden[place] and (text := clean(nodes[place].name)):
            is_for_screen_readers = hidden[place] == "clipped" and len(text.split()) <= 3
            if hidden[place] != "undrawn" and not is_for_screen_readers:
                name = clean(name.replace(text, "", 1))
    return name[:_LONGEST_NAME]


def _element(node: Node, name: str, frame_url: str) -> Element:
    given = node.attributes
    kinds = f"{given.get('type', '')} {given.get('autocomplete', '')}".lower()
    role = "textbox" if node.is_editable and node.role in ("generic", "") else node.role
    return Element(
        role,
        name or clean(given.get("name") or given.get("id") or role)[:_LONGEST_NAME],
        frame_url,
        url=node.url if role == "link" else None,
        value=clean(node.value),
        is_field=node.is_editable,
        is_secret=bool(_SECRET_KIND.search(kinds)),
        is_disabled="disabled" in given or given.get("aria-disabled") == "true",
        state=tuple(map(given.get, _STATES)),
        handle=node.handle,
    )
