"""Parts: the messages, tools and schemas that a prompt repeats, each of which is hashed once."""

from collections.abc import Callable
from itertools import count
from typing import Any

from stillframe._core.evidence.base.recent_cache import RecentCache
from stillframe._core.evidence.datamodel.pieces import CutBody, PieceParser
from stillframe._core.evidence.store.packed_events import JsonPath, encode_links


class Part:
    """It stands in a record for a JSON object that is not empty, and has no parts of its own.

    A part has the same keys above it wherever it is, so one rule for a field holds for all of it.
    """

    __slots__ = ("name", "read")

    def __init__(self, name: str, read: Callable[[], dict[str, Any]]) -> None:
        self.name = name
        """It is unique within the run, and the part's seed follows from it."""
        self.read = read


def replace_parts(value: Any, replacement: Callable[[Part], Any]) -> Any:
    """A copy of a JSON value, with something else in the place of each part."""
    if type(value) is dict:
        return {key: replace_parts(item, replacement) for key, item in value.items()}
    if type(value) is list:
        return [replace_parts(item, replacement) for item in value]
    return replacement(value) if type(value) is Part else value


class _Number(int):
    """The number of a part, in the place of its value."""


class RequestParts:
    """Finds the parts in the requests of one run: the objects in each piece that comes again."""

    def __init__(self) -> None:
        self._parser = PieceParser()
        self._numbers = RecentCache[tuple[str, bytes], list[_Number | None]]()
        self._count = count()

    def find_links(self, body: CutBody) -> bytes:
        self._numbers.trim()
        links: list[tuple[JsonPath, int]] = []
        for name, member in (self._parser.parse(body, self._number_items) or {}).items():
            if type(member) is _Number:
                links.append(((name,), member))
            # An array that begins otherwise is first tried as an atom, which has no parts.
            elif type(member) is list and member and type(member[0]) in (dict, str, _Number):
                links += [((name, at), it) for at, it in enumerate(member) if type(it) is _Number]
        return encode_links(links)

    def _number_items(self, name: str, piece: bytes, items: list[Any]) -> list[Any]:
        numbers = self._numbers.get((name, piece))
        if numbers is None:
            self._numbers.add((name, piece), [], len(piece))
            return items
        if not numbers:
            numbers += [
                _Number(next(self._count)) if type(item) is dict and item else None
                for item in items
            ]
        return [item if it is None else it for item, it in zip(items, numbers, strict=True)]
