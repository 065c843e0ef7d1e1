"""What the agent needs of a browser, whichever protocol it speaks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

STYLES = (
    "display",
    "visibility",
    "opacity",
    "position",
    "font-size",
    "-webkit-text-fill-color",
    "color-scheme",
    "background-color",
    "background-image",
    "background-clip",
    "overflow-x",
    "overflow-y",
    "clip",
    "clip-path",
)
"""The computed styles that tell whether a person can see a node."""
ELEMENT_NODE, TEXT_NODE = 1, 3  # The DOM's node types.


class NodeHandle(NamedTuple):
    """The ids by which the browser knows a node."""

    frame: str
    node: int | str


class LayoutBox(NamedTuple):
    """A rectangle in CSS pixels, measured from the top left of the document."""

    x: float
    y: float
    width: float
    height: float


@dataclass(kw_only=True)
class PageNode:
    """An element or a piece of text."""

    handle: NodeHandle
    parent: int | None
    """Its parent's index in the document's nodes."""
    tag: str = ""
    attributes: Mapping[str, str] = field(default_factory=dict)
    box: LayoutBox | None = None
    style: Mapping[str, str] = field(default_factory=dict)
    role: str = ""
    """An ARIA role, `text`, or nothing for a node that accessibility leaves out."""
    name: str = ""
    value: str = ""
    url: str | None = None
    is_editable: bool = False
    read_frame: "Callable[[], DomDocument] | None" = None
    """For a frame: reads the document inside it."""


class DomDocument(NamedTuple):
    url: str
    nodes: list[PageNode]
    """In the order in which they are drawn, with shadow trees in place."""


def descendants(nodes: list[PageNode], index: int) -> Iterator[int]:
    """The index of each node inside the one at `index`. They follow it directly."""
    for child in range(index + 1, len(nodes)):
        parent = nodes[child].parent
        if parent is None or parent < index:
            return
        yield child


class Tab(ABC):
    """One browser tab. Any method may raise StalePage or CommandInterrupted."""

    @abstractmethod
    def navigate(self, url: str) -> None:
        """Returns once the new document has begun to load."""

    @abstractmethod
    def read_document(self) -> DomDocument: ...

    @abstractmethod
    def evaluate(self, expression: str) -> Any: ...

    @abstractmethod
    def evaluate_without_side_effects(self, expression: str) -> Any:
        """Raises ActionRefused if the expression would change the page or use the network."""

    @abstractmethod
    def call_on(self, handle: NodeHandle, function: str) -> Any:
        """Call a JavaScript function with the node as `this`."""

    @abstractmethod
    def click(self, handle: NodeHandle) -> None:
        """Move the mouse to the middle of a node that is in view, press and release."""

    @abstractmethod
    def insert(self, handle: NodeHandle, text: str) -> None:
        """Insert text at the caret, all at once."""

    @abstractmethod
    def press(self, handle: NodeHandle, key: str) -> None:
        """Press and release the key of one character, or `Enter`."""

    @abstractmethod
    def close(self) -> None: ...


class Browser(ABC):
    """A connection to a browser that is already running."""

    @abstractmethod
    def list_urls(self) -> list[str]:
        """The URL of each open tab."""

    @abstractmethod
    def new_tab(self) -> Tab: ...

    @abstractmethod
    def close(self) -> None:
        """Disconnect from the browser, and leave it running."""
