"""Writes a bundle's JSON bodies in pieces, so that a message which comes again costs nothing."""

import secrets
from typing import Any

from stillframe._core.evidence.base.recent_cache import RecentCache
from stillframe._core.evidence.bundle.redacted_records import fill_holes
from stillframe._core.evidence.datamodel.pieces import MIN_PIECE_SIZE, CutBody
from stillframe._core.evidence.seal.values import JsonObject, value_to_body

_MARKER = secrets.token_hex(16)  # No published text can hold it.


class BodyCutter:
    """For the records that one `PartReader` gives, in which a repeated part is the same object."""

    def __init__(self, fills_holes: bool) -> None:
        self.fills_holes = fills_holes
        self._written = RecentCache[tuple[int, bool], tuple[Any, bytes]]()
        """By the id of a value, which is kept so that no other gets that id."""

    def cut(self, record: JsonObject) -> CutBody:
        """The pieces are the long items of the body's arrays."""
        members, indent = record.get("json"), record.get("indent")
        if type(members) is not dict or indent not in (None, 0):
            return (value_to_body(self._fill(record)),)
        self._written.trim()
        items: list[bytes] = []
        outline = {}
        for name, member in {self._fill(name): it for name, it in members.items()}.items():
            if type(member) is list:
                items += (self._write(item, indent) for item in member)
                outline[name] = [_MARKER] * len(member)
            else:
                outline[name] = self._fill(member)
        layout = self._fill(record | {"json": None})
        first, *gaps = value_to_body(layout | {"json": outline}).split(f'"{_MARKER}"'.encode())
        body: list[bytes] = []
        gap = [first]
        for item, after in zip(items, gaps, strict=True):
            if len(item) < MIN_PIECE_SIZE:
                gap += item, after
            else:
                body += b"".join(gap), item
                gap = [after]
        return (*body, b"".join(gap))

    def _fill(self, value: Any) -> Any:
        return fill_holes(value) if self.fills_holes else value

    def _write(self, item: Any, indent: int | None) -> bytes:
        key = id(item), indent is None
        if known := self._written.get(key):
            return known[1]
        data = value_to_body({"json": self._fill(item), "indent": indent})
        return self._written.add(key, (item, data), len(data))[1]
