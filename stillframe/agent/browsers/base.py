"""What the agent needs of a browser, whichever protocol it speaks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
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


class Handle(NamedTuple):
    frame: str
    node: int | str


class Box(NamedTuple):
    """From the top left of the document."""

    x: float
    y: float
    width: float
    height: float


@dataclass(kw_only=True)
class Node:
    """An element or a piece of text."""

    handle: Handle
    parent: int
    """Its parent's place in the document's nodes, or -1."""
    tag: str = ""
    attributes: Mapping[str, str] = field(default_factory=dict)
    box: Box | None = None
    style: Mapping[str, str] = field(default_factory=dict)
    role: str = ""
    """An ARIA role, `text`, or nothing for a node that accessibility leaves out."""
    name: str = ""
    value: str = ""
    url: str | None = None
    is_editable: bool = False
    content: "Callable[[], Document] | None" = None
    """Reads the document in a frame."""


class Document(NamedTuple):
    url: str
    nodes: list[Node]
    """In the order in which they are drawn, with shadow trees in place."""


class Tab(ABC):
    """Any method may raise Stale or Interrupted."""

    @abstractmethod
    def navigate(self, url: str) -> None:
        """Returns once the new document has begun to load."""

    @abstractmethod
    def document(self) -> Document: ...

    @abstractmethod
    def evaluate(self, expression: str) -> Any: ...

    @abstractmethod
    def evaluate_harmlessly(self, expression: str) -> Any:
        """Raises Refused in place of anything that would change the page or use the network."""

    @abstractmethod
    def call_on(self, handle: Handle, function: str) -> Any:
        """Call a JavaScript function with the node as `this`."""

    @abstractmethod
    def click(self, handle: Handle) -> None:
        """Move the mouse to the middle of a node that is in view, press and release."""

    @abstractmethod
    def insert(self, handle: Handle, text: str) -> None:
        """Put text in at the caret, all at once."""

    @abstractmethod
    def press(self, handle: Handle, key: str) -> None:
        """Press and release the key of one character, or `Enter`."""

    @abstractmethod
    def close(self) -> None: ...


class Browser(ABC):
    @abstractmethod
    def open_urls(self) -> list[str]:
        """The address of each tab."""

    @abstractmethod
    def new_tab(self) -> Tab: ...

    @abstractmethod
    def leave(self) -> None:
        """Let go of the browser, and leave it running."""
