"""What the recording has shown of one tab or frame, kept so that an effect can name its element."""

from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from evidence.dialects.exchanges import Exchange
from evidence.dialects.recent import Recent
from evidence.events import Element, Snapshot


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float
    node: str

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom


class Page:
    def __init__(self) -> None:
        self.url: str | None = None
        self.title: str | None = None
        self.pressed: tuple[Exchange, Element | None] | None = None
        self._forget()

    def _forget(self) -> None:
        self._elements: dict[str, Element] = {}
        self.aliases: Recent[Any, str] = Recent(50_000)
        """The node that each of the protocol's other handles stands for."""
        self.measured: deque[Box] = deque(maxlen=256)
        """Boxes that the agent asked for since its last click."""
        self.layout: list[Box] = []
        """Every box of the last DOM snapshot, the uppermost last."""
        self.focus: Element | None = None

    def arrive(self, url: str | None) -> None:
        """A new document has loaded."""
        self.url, self.title = url, None
        self._forget()

    def learn(self, elements: Iterable[Element], *, surely: bool = True) -> None:
        """The browser's word on a role or a name replaces a guess from markup, and not the reverse."""
        if len(self._elements) > 200_000:  # A page that never navigates can make nodes for ever.
            self._elements.clear()
        for new in elements:
            if old := self._elements.get(new.id):
                best, other = (new, old) if surely else (old, new)
                new = Element(
                    id=new.id,
                    role=best.role or other.role,
                    name=best.name or other.name,
                    url=best.url or other.url,
                    secret=new.secret or old.secret,
                )
            self._elements[new.id] = new

    def element(self, node: str | None) -> Element | None:
        return self._elements.get(node, Element(id=node)) if node else None

    def element_at(self, x: float, y: float) -> Element | None:
        for boxes in (self.measured, self.layout):
            if box := next((box for box in reversed(boxes) if box.holds(x, y)), None):
                return self.element(box.node)
        return None

    def scrolled(self) -> None:
        self.measured.clear()
        self.layout = []

    def saw(self, snapshot: Snapshot, *, surely: bool = False) -> Snapshot:
        """Learn from a snapshot, and fill in what it does not say itself."""
        self.learn(snapshot.elements, surely=surely)
        self.url, self.title = snapshot.url or self.url, snapshot.title or self.title
        return replace(snapshot, url=self.url, title=self.title)


def pairs(flat: list[Any]) -> Mapping[Any, Any]:
    """Attributes as CDP lists them: name, value, name, value."""
    return dict(zip(flat[::2], flat[1::2], strict=False))
