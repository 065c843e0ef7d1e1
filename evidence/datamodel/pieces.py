"""Cutting a JSON body at its own joints, so that what a prompt repeats is worked on once.

A *piece* is a large member of the body, or some consecutive items of a member that is an array:
a long message, say, or a few short ones. A *cut body* is the pieces and the gaps around them.
A piece that comes again is the very same bytes object, which makes it cheap as the key of a dict.
"""

import re
import secrets
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.recent_cache import RecentCache
from stillframe._core.evidence.datamodel.entries import Entry, Request, Stated

MIN_PIECE_SIZE = 4096

CutBody = tuple[bytes, ...]
"""A gap, and then any number of pairs of a piece and a gap. Joined, they are the body."""

Converter = Callable[[str, bytes, list[Any]], list[Any]]
"""Given the name of a member, a piece of it and the values in that, gives those to stand there."""

_MAX_DEPTH = 100
_BEFORE_MEMBER = re.compile(rb'\s*[{,]\s*"(?:[^"\\]|\\.)*+"\s*:\s*')
_BEFORE_ITEM = re.compile(rb"\s*[\[,]\s*")
_ARRAY_OF_CONTENT = re.compile(rb'\[\s*[{"]')
_decode_members = msgspec.json.Decoder(dict[str, Raw]).decode
_decode_items = msgspec.json.Decoder(list[Raw]).decode


class CutEntry(NamedTuple):
    """An entry whose body has pieces, and is not joined."""

    entry: Entry
    """Its `body` is empty."""
    body: CutBody

    def join(self) -> Entry:
        return replace(self.entry, body=b"".join(self.body))


def join_entry(entry: Entry | CutEntry) -> Entry:
    return entry.join() if isinstance(entry, CutEntry) else entry


class Cutter:
    """Cuts the bodies of one run. Give them in order."""

    def __init__(self) -> None:
        self._pieces = RecentCache[bytes, bytes]()
        self._last: CutBody = (b"",)

    def cut_entry(self, entry: Entry) -> Entry | CutEntry:
        """Only a request or a stated event can be a prompt, so no other entry is cut."""
        if len(entry.body) < MIN_PIECE_SIZE or not isinstance(entry, Request | Stated):
            return entry
        body = self.cut(entry.body)
        return CutEntry(replace(entry, body=b""), body) if len(body) > 1 else entry

    def cut(self, body: bytes) -> CutBody:
        if len(body) < MIN_PIECE_SIZE or not body.startswith(b"{"):
            return (body,)
        self._pieces.trim()
        parts = self._find_repeated_start(body)
        rest = body[sum(map(len, parts)) :]
        # Only the rest is scanned, behind an outline of what came before it.
        outline = b'""'.join([*parts[::2], rest])
        offset = len(outline) - len(rest)
        try:
            spans = _find_pieces(outline, offset)
        except (ValueError, RecursionError):
            return (body,)
        for start, end in spans:
            piece = outline[start:end]
            known = self._pieces.get(piece) or self._pieces.add(piece, piece, len(piece))
            parts += outline[offset:start], known
            offset = end
        cut = (*parts, outline[offset:])
        if len(cut) > 1:
            self._last = cut
        return cut

    def _find_repeated_start(self, body: bytes) -> list[bytes]:
        """The gaps and pieces of the last body with which this one begins, up to a piece."""
        count = offset = 0
        for part in self._last:
            if not body.startswith(part, offset):
                break
            count += 1
            offset += len(part)
        parts = list(self._last[: count - count % 2])
        for piece in parts[1::2]:
            self._pieces.get(piece)
        return parts


def _find_pieces(data: bytes, first_offset: int) -> list[tuple[int, int]]:
    """The start and end of each piece from an offset on. Raises ValueError if it is not JSON."""
    try:
        members = _decode_members(data)
    except msgspec.DecodeError:  # It refuses NaN, and the half of an emoji that a page was cut at.
        data = data.replace(b"\\ud", b"\\u0").replace(b"\\uD", b"\\u0").replace(b"NaN", b"0.0")
        members = _decode_members(data)
    spans = []
    for start, end in _locate(data, 0, list(members.values()), _BEFORE_MEMBER):
        if end - start < MIN_PIECE_SIZE or end <= first_offset:
            continue
        items = [(start, end)]
        if _ARRAY_OF_CONTENT.match(data, start):
            values = _decode_items(memoryview(data)[start:end])
            items = list(_locate(data, start, values, _BEFORE_ITEM))
        piece_start = None
        for item_start, item_end in items:
            if piece_start is None and item_start >= first_offset:
                piece_start = item_start
            if piece_start is not None and item_end - piece_start >= MIN_PIECE_SIZE:
                spans.append((piece_start, item_end))
                piece_start = None
    return spans


def _locate(
    data: bytes, offset: int, values: list[Raw], before_value: re.Pattern[bytes]
) -> Iterator[tuple[int, int]]:
    """The start and end of each value of the object or array at an offset."""
    for value in values:
        before = before_value.match(data, offset)
        if not before or not data.startswith(value, before.end()):
            raise ValueError("a key is repeated")
        offset = before.end() + len(value)
        yield before.end(), offset


class PieceParser:
    """Parses the cut bodies of one run, and each piece once."""

    def __init__(self) -> None:
        self._values = RecentCache[bytes, list[Any]]()
        self._marker = secrets.token_hex(16)  # No recorded text can hold it.

    def parse(self, body: CutBody, convert: Converter | None = None) -> dict[str, Any] | None:
        """The object in a body. None unless it is UTF-8 and JSON, and cut as `Cutter` does it.

        The result and its arrays are new. What is in a piece is shared, and must not be changed.
        """
        self._values.trim()
        pieces = {f"{self._marker}{at}": piece for at, piece in enumerate(body[1::2])}
        outline = list(body)
        outline[1::2] = [f'"{marker}"'.encode() for marker in pieces]

        def expand(name: str, value: Any) -> list[Any]:
            if type(value) is not str or (piece := pieces.pop(value, None)) is None:
                return [value]
            values = self._values.get(piece)
            if not values:
                values = self._values.add(piece, _parse(f"[{piece.decode()}]", list), len(piece))
            return convert(name, piece, values) if convert else values

        try:
            members: dict[str, Any] = _parse(b"".join(outline).decode(), dict)
            for name, member in members.items():
                if type(member) is list:
                    members[name] = [new for item in member for new in expand(name, item)]
                else:
                    [members[name]] = expand(name, member)
        except (ValueError, RecursionError):
            return None
        return None if pieces else members


def _parse(text: str, kind: type) -> Any:
    value = jsontext.parse(text)
    if type(value) is not kind or not value or jsontext.depth(value) > _MAX_DEPTH:
        raise ValueError("it is to be read whole")
    return value


def copy_containers(value: Any) -> Any:
    """A copy of a JSON value that can be changed. Its strings are still shared."""
    if type(value) is dict:
        return {k: v if type(v) is str else copy_containers(v) for k, v in value.items()}
    return list(map(copy_containers, value)) if type(value) is list else value
