"""What the recording has shown of one tab or frame, kept so that an effect can name its element."""

from collections import deque
from collections.abc import Iterable
from math import hypot
from typing import Any, NamedTuple

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Element, Snapshot
from stillframe._core.evidence.dialects.exchanges import Exchange
from stillframe._core.evidence.dialects.recent import Recent

_MOST_NODES = 200_000


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float
    node: str

    @classmethod
    def sized(cls, node: str, x: float, y: float, width: float = 0, height: float = 0) -> "Box":
        """With no size, the box of a point, wide enough that rounding does not miss it."""
        return (
            cls(x, y, x + width, y + height, node)
            if width
            else cls(x - 1, y - 1, x + 1, y + 1, node)
        )

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom

    def off_centre(self, x: float, y: float) -> float:
        return hypot((self.left + self.right) / 2 - x, (self.top + self.bottom) / 2 - y)


class Press(NamedTuple):
    """A mouse button that is down."""

    exchange: Exchange
    element: Element | None
    x: float
    y: float


class Page:
    def __init__(self, id: str = "") -> None:
        self.id = id
        self.parent_tab: Page | None = None
        self.press: Press | None = None
        self.key: str | None = None
        """The key that is down."""
        self.modifiers: set[str] = set()
        self.pointer = 0.0, 0.0
        self.pixel_ratio = 1.0
        self.history: dict[int, str] = {}
        self.arrive(None)

    @property
    def tab(self) -> "Page":
        """The mouse and the keyboard belong to a tab, whichever of its frames they act on."""
        return self.parent_tab or self

    def arrive(self, url: str | None, load: str | None = None) -> None:
        """A new document has come, by the load with this id."""
        self.url, self.load = url, load
        self.title: str | None = None
        self._elements: dict[str, Element] = {}
        self.nodes: Recent[Any, str] = Recent(_MOST_NODES)
        """The node that each of the protocol's other handles stands for."""
        self.measured: deque[Box] = deque(maxlen=1024)
        """Boxes in the viewport that the agent asked for since it last clicked or scrolled."""
        self.layout: list[Box] = []
        """Boxes in the document from the last DOM snapshot, the uppermost last."""
        self.scroll: tuple[float, float] | None = None
        self.focus: Element | None = None
        self.aim: Element | None = None
        """What the client has said that it will click next."""
        self.sought: Element | None = None
        """What a selector has said of the node that is found next."""

    def move(self, url: str | None) -> None:
        """Take an address that may or may not be that of a new document."""
        if url and url.partition("#")[0] != (self.url or url).partition("#")[0]:
            self.arrive(url)
        self.url = url or self.url

    def learn(self, elements: Iterable[Element], *, surely: bool = False) -> None:
        """The browser's own word on a role or a name replaces a guess from markup."""
        if len(self._elements) > _MOST_NODES:  # A page can make nodes for ever.
            self._elements.clear()
        for new in elements:
            old = self._elements.get(new.id)
            if not old or old == new:
                self._elements[new.id] = new
            else:
                self._elements[new.id] = _blend(new, old) if surely else _blend(old, new)

    def knows(self, node: str) -> bool:
        return node in self._elements

    def element(self, node: str | None) -> Element | None:
        return self._elements.get(node) or Element(id=node) if node else None

    def element_at(self, x: float, y: float) -> Element | None:
        """Agents click the middle of what they measured. Failing that, the layout may tell."""
        if boxes := [box for box in reversed(self.measured) if box.holds(x, y)]:
            best = min(boxes, key=lambda box: (not self.knows(box.node), box.off_centre(x, y)))
            return self.element(best.node)
        if not self.scroll:
            return None
        x, y = x * self.pixel_ratio + self.scroll[0], y * self.pixel_ratio + self.scroll[1]
        return self.element(next((b.node for b in reversed(self.layout) if b.holds(x, y)), None))

    def scrolled(self) -> None:
        self.measured.clear()
        self.scroll = None

    def saw(self, snapshot: Snapshot, *, surely: bool = False) -> Snapshot:
        """Learn from a snapshot, and fill in what it does not say itself."""
        self.move(snapshot.url)
        self.title = snapshot.title or self.title
        self.learn(snapshot.elements, surely=surely)
        return replace(snapshot, url=self.url, title=self.title)


class Pages(Recent[str, Page]):
    def __init__(self) -> None:
        super().__init__(128)

    def named(self, id: str) -> Page:
        page = self[id] = self.get(id) or Page(id)
        return page


def _blend(best: Element, other: Element) -> Element:
    return Element(
        id=best.id,
        role=best.role or other.role,
        name=best.name or other.name,
        url=best.url or other.url,
        secret=best.secret or other.secret,
    )
