"""A page as a person sees it: its text, and what can be clicked or typed into."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from stillframe.agent.browsers.base import NodeHandle
from stillframe.agent.text import clean

_LOADING_TEXT = re.compile(r"(?i)(?:loading|searching|please wait)(?: \w+)?\W*")


@dataclass(frozen=True)
class PageElement:
    """A link, button, field or other control."""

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
    """Whether it is pressed, expanded and so on, which may be all that a click changes."""
    handle: NodeHandle = field(default=NodeHandle("", 0), compare=False)
    section: int = field(default=0, compare=False)
    """How many headings and landmarks come before it."""

    def __str__(self) -> str:
        return f'{self.role} "{self.name}"'

    @property
    def is_search(self) -> bool:
        return self.role == "searchbox" or "search" in self.name.lower()

    @property
    def links_elsewhere(self) -> bool:
        """Whether it is a link to another document, and not a button written as a link."""
        address = (self.url or "").partition("#")[0]
        return address.startswith(("http", "file")) and address != self.frame_url.partition("#")[0]

    def is_same(self, other: "PageElement") -> bool:
        """Whether two snapshots mean one element, though its id and its content have changed."""
        return (self.role, self.name, self.url) == (other.role, other.name, other.url)

    def holds(self, text: str) -> bool:
        """Whether this field shows the text that was typed into it.

        An editor makes paragraphs of lines, an input mask adds marks, and a password shows as dots.
        """
        if self.is_secret and not self.value.strip("•"):
            return len(self.value) == len(text)
        ignored = {" "} | (set("()-/") - set(text))
        shown = "".join(char for char in self.value if char not in ignored)
        return shown == clean(text).replace(" ", "")


class TextLine(NamedTuple):
    """The text of one block."""

    text: str
    is_label: bool = False
    """Whether all of it is on buttons and links, or heads a table's column."""


@dataclass
class VisiblePage:
    """One snapshot of a tab, without what is hidden."""

    url: str = "about:blank"
    heading: str = ""
    elements: list[PageElement] = field(default_factory=list)
    lines: list[TextLine] = field(default_factory=list)
    heading_index: int = 0
    """The index of the heading in `lines`."""
    is_busy: bool = False
    """Whether some element has `aria-busy`."""

    @property
    def body(self) -> list[str]:
        """The text from the heading on."""
        return [line.text for line in self.lines[self.heading_index :]]

    @property
    def fields(self) -> list[PageElement]:
        return [element for element in self.elements if element.is_field]

    @property
    def clickables(self) -> list[PageElement]:
        return [element for element in self.elements if not element.is_field]

    @property
    def is_loading(self) -> bool:
        return self.is_busy or any(_LOADING_TEXT.fullmatch(line.text) for line in self.lines)

    def find(self, earlier: PageElement) -> PageElement | None:
        """Find an element of an earlier snapshot in this one: by its id, or else by its name."""
        namesakes = [element for element in self.elements if element.is_same(earlier)]
        for element in self.elements:
            # A field's name may be its placeholder, which goes when it is filled.
            if element.handle == earlier.handle and (element.is_field or element in namesakes):
                return element
        return namesakes[0] if namesakes else None

    def contains_text(self, text: str) -> bool:
        """Whether the text is on the page, whatever its spaces and line breaks."""
        return "".join(text.split()) in "".join(line.text for line in self.lines).replace(" ", "")
