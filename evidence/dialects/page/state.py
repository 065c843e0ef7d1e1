"""What the recording has shown of one tab or frame, kept so that an effect can name its element."""

from collections import deque
from collections.abc import Iterable
from math import hypot
from typing import Any, NamedTuple

from msgspec.structs import replace

from stillframe._core.evidence.base.bounded_dict import BoundedDict
from stillframe._core.evidence.datamodel.events import Element, Snapshot
from stillframe._core.evidence.dialects.exchanges import Exchange
from stillframe._core.evidence.dialects.gestures import DRAG_THRESHOLD_PIXELS

_MAX_NODES = 200_000
_MAX_MEASURED_BOXES = 1024
_MAX_PAGES = 128


class NodeBox(NamedTuple):
    """The bounding box of a node."""

    left: float
    top: float
    right: float
    bottom: float
    node: str

    @classmethod
    def at(cls, node: str, x: float, y: float, width: float = 0, height: float = 0) -> "NodeBox":
        """With no size, the box of a point, wide enough that rounding does not miss it."""
        if not width:
            return cls(x - 1, y - 1, x + 1, y + 1, node)
        return cls(x, y, x + width, y + height, node)

    def contains(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom

    def distance_from_centre(self, x: float, y: float) -> float:
        return hypot((self.left + self.right) / 2 - x, (self.top + self.bottom) / 2 - y)


class PointerPress(NamedTuple):
    """A mouse button or a finger that is down."""

    exchange: Exchange
    element: Element | None
    x: float
    y: float

    def is_drag_to(self, x: float, y: float) -> bool:
        return hypot(x - self.x, y - self.y) > DRAG_THRESHOLD_PIXELS


class PageState:
    """The address, the known elements and the input devices of one tab or frame."""

    def __init__(self, id: str = "") -> None:
        self.id = id
        self.parent_tab: PageState | None = None
        self.press: PointerPress | None = None
        self.key_down: str | None = None
        self.modifiers: set[str] = set()
        self.pointer = 0.0, 0.0
        self.pixel_ratio = 1.0
        self.history: dict[int, str] = {}
        """The address of each navigation history entry, by its id."""
        self.start_document(None)

    @property
    def tab(self) -> "PageState":
        """The page that owns the mouse and the keyboard, whichever of its frames they act on."""
        return self.parent_tab or self

    def start_document(self, url: str | None, loader_id: str | None = None) -> None:
        """Forget all that was known of the document before."""
        self.url = url
        self.is_url_assumed = False
        """Whether the page may have left its address unseen, since it reports no navigation."""
        self.loader_id = loader_id
        self.title: str | None = None
        self._elements: dict[str, Element] = {}
        self.nodes_by_handle: BoundedDict[Any, str] = BoundedDict(_MAX_NODES)
        """The node that each of the protocol's other ids stands for, such as an object id."""
        self.measured_boxes: deque[NodeBox] = deque(maxlen=_MAX_MEASURED_BOXES)
        """Boxes in the viewport that the agent asked for since it last clicked or scrolled."""
        self.layout_boxes: list[NodeBox] = []
        """Boxes in the document from the last DOM snapshot, the topmost last."""
        self.scroll_offset: tuple[float, float] | None = None
        self.focused: Element | None = None
        self.click_target: Element | None = None
        """The element that the client has said it will click next."""
        self.selector_hint: Element | None = None
        """What a selector has said of the node that is found next."""

    def update_url(self, url: str | None) -> None:
        """Take a new address. It starts a new document unless only the fragment differs."""
        if not url:
            return
        document_url = url.partition("#")[0]
        if self.url and document_url != self.url.partition("#")[0]:
            self.start_document(url)
        self.url = url
        self.is_url_assumed = False

    def add_elements(self, elements: Iterable[Element], *, authoritative: bool = False) -> None:
        """Remember elements. Only an authoritative role or name replaces one that is known.

        The browser's accessibility tree is authoritative, and a guess from markup is not.
        """
        if len(self._elements) > _MAX_NODES:  # A page can make nodes for ever.
            self._elements.clear()
        for new in elements:
            old = self._elements.get(new.id)
            if not old or old == new:
                self._elements[new.id] = new
            else:
                self._elements[new.id] = _merge(new, old) if authoritative else _merge(old, new)

    def add_snapshot(self, snapshot: Snapshot, *, authoritative: bool = False) -> Snapshot:
        """Remember what a snapshot shows, and return it with the address and title filled in."""
        self.update_url(snapshot.url)
        if self.is_url_assumed and self.title and snapshot.title not in (None, "", self.title):
            self.url = None  # It seems to be another page, and nothing says which.
        self.title = snapshot.title or self.title
        self.add_elements(snapshot.elements, authoritative=authoritative)
        return replace(snapshot, url=self.url, title=self.title)

    def has_element(self, node: str) -> bool:
        return node in self._elements

    def element(self, node: str | None) -> Element | None:
        """The element of a node. If the node is unknown, it has nothing but its id."""
        if not node:
            return None
        return self._elements.get(node) or Element(id=node)

    def element_at(self, x: float, y: float) -> Element | None:
        """The element at a point of the viewport.

        Agents click the middle of what they measured. Failing that, the layout may tell.
        """
        if boxes := [box for box in reversed(self.measured_boxes) if box.contains(x, y)]:
            known = [box for box in boxes if self.has_element(box.node)]
            nearest = min(known or boxes, key=lambda box: box.distance_from_centre(x, y))
            return self.element(nearest.node)
        if not self.scroll_offset:
            return None
        x = x * self.pixel_ratio + self.scroll_offset[0]
        y = y * self.pixel_ratio + self.scroll_offset[1]
        nodes = (box.node for box in reversed(self.layout_boxes) if box.contains(x, y))
        return self.element(next(nodes, None))

    def forget_positions(self) -> None:
        """Call this after a scroll, when no box is any longer where it was."""
        self.measured_boxes.clear()
        self.scroll_offset = None


class PageStates(BoundedDict[str, PageState]):
    """The pages that were used last, by id."""

    def __init__(self) -> None:
        super().__init__(_MAX_PAGES)

    def get_or_create(self, id: str) -> PageState:
        page = self.get(id) or PageState(id)
        self[id] = page  # Setting it again keeps a page that is in use from being evicted.
        return page


def _merge(preferred: Element, other: Element) -> Element:
    return Element(
        id=preferred.id,
        role=preferred.role or other.role,
        name=preferred.name or other.name,
        url=preferred.url or other.url,
        secret=preferred.secret or other.secret,
    )
