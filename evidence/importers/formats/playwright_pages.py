"""A trace's DOM snapshots. Each repeats nodes of earlier ones only by their number."""

from typing import Any

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Snapshot
from stillframe._core.evidence.dialects.browsers import dom
from stillframe._core.evidence.dialects.browsers.page import Page
from stillframe._core.evidence.dialects.payloads import Json

_ELEMENT, _TEXT = 1, 3
# A few references to references could otherwise stand for billions of nodes.
_MOST_NODES = 2_000_000


class Pages:
    def __init__(self) -> None:
        self._frames: dict[str, list[list[Any]]] = {}
        """For each snapshot of each frame, its own nodes, children before their parent."""
        self._count = 0
        self._passwords: set[str] = set()

    def remember(self, snapshot: Json) -> None:
        earlier = self._frames.setdefault(snapshot["frameId"], [])
        snapshot["index"] = len(earlier)
        earlier.append([])
        _gather(snapshot["html"], earlier[-1])
        self._passwords.update(filter(None, map(_password_in, earlier[-1])))

    def is_password(self, typed: str) -> bool:
        """Whether a password field held this. A selector seldom tells, and a keyboard has none."""
        return any(typed == held or (len(typed) >= 4 and typed in held) for held in self._passwords)

    def snapshot(self, snapshot: Json, where: Json) -> Snapshot:
        self._count = 0
        root = self._node(snapshot["html"], self._frames[snapshot["frameId"]], snapshot["index"])
        seen = dom.from_nodes(Page(), [root])
        # These numbers are not the browser's, and mean nothing outside this snapshot.
        elements = tuple(replace(element, id="") for element in seen.elements)
        return replace(seen, how="trace", url=snapshot.get("frameUrl"), elements=elements, **where)

    def _node(self, node: Any, history: list[list[Any]], index: int) -> Json:
        self._count += 1
        if self._count > _MOST_NODES:
            raise ValueError(f"a snapshot has more than {_MOST_NODES:,} nodes")
        ids = {"nodeId": self._count, "backendNodeId": self._count}
        if isinstance(node, str) or not node:
            return ids | {"nodeType": _TEXT, "nodeName": "#text", "nodeValue": node or ""}
        if isinstance(node[0], list):
            back, number = node[0]
            return self._node(history[index - back][number], history, index - back)
        attributes = node[1] if len(node) > 1 else {}
        return ids | {
            "nodeType": _ELEMENT,
            "nodeName": node[0],
            "localName": node[0].lower(),
            "attributes": [part for pair in attributes.items() for part in pair],
            "children": [self._node(child, history, index) for child in node[2:]],
        }


def _gather(node: Any, nodes: list[Any]) -> None:
    if isinstance(node, str):
        nodes.append(node)
    elif node and isinstance(node[0], str):
        for child in node[2:]:
            _gather(child, nodes)
        nodes.append(node)


def _password_in(node: Any) -> str | None:
    match node:
        case ["INPUT", {"type": str(kind), "__playwright_value_": str(value)}, *_]:
            return value if kind.lower() == "password" else None
    return None
