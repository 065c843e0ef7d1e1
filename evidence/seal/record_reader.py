"""Reading the whole value of a sealed record, from the seal and the run that it points into."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from stillframe._core.evidence.base.errors import Damage
from stillframe._core.evidence.datamodel.pieces import CutEntry, Cutter, PieceParser
from stillframe._core.evidence.seal.parts import Part
from stillframe._core.evidence.seal.records import SealRecord, require_intact
from stillframe._core.evidence.seal.values import (
    JsonObject,
    body_to_value,
    describe_layout,
    parse_utf8_json,
)
from stillframe._core.evidence.store import StoredRun
from stillframe._core.evidence.store.packed_events import EventUnpacker, PackedJson, follow_links


class RecordReader:
    """It is quickest in order. `parts` are those of the run's events."""

    def __init__(self, run: StoredRun, parts: Sequence[PackedJson]) -> None:
        self._run = run
        self._parts = parts
        self._unpacker = EventUnpacker(run.blobs)
        self._cutter = Cutter()
        self._pieces = PieceParser()

    def read(self, record: SealRecord) -> JsonObject:
        """The record as it is hashed and published. It can hold a `Part`, and is not to change."""
        if not record.links:
            return dict(parse_utf8_json(record.fields)) | body_to_value(record.read_body(self._run))
        if record.body_location:
            [index] = record.body_location.entry_indexes
            return dict(parse_utf8_json(record.fields)) | self._read_request(index, record.links)
        return self._unpack(PackedJson(record.fields, record.links))

    def _unpack(self, packed: PackedJson) -> JsonObject:
        self._unpacker.trim()
        try:
            value: JsonObject = self._unpacker.unpack(packed, self._event_part)
        except Damage as damage:
            raise self._damage(str(damage)) from None
        return value

    def _event_part(self, number: int) -> Part:
        return Part(f"e{number}", partial(self._unpack, self._parts[number]))

    def _read_request(self, index: int, links: bytes) -> JsonObject:
        entry = require_intact(self._run.cut_entry(index), self._run)
        body = entry.body if isinstance(entry, CutEntry) else self._cutter.cut(entry.body)
        value = self._pieces.parse(body)
        if value is None:
            raise self._damage(f"entry {index} is not the JSON that was sealed")
        follow_links(value, links, _request_part)
        end = body[-1]
        return {"json": value} | describe_layout(body[0], end[len(end.rstrip(b"\r\n")) :])

    def _damage(self, cause: str) -> Damage:
        return self._run.damage(cause)


def _request_part(number: int, value: dict[str, Any]) -> Part:
    return Part(f"r{number}", lambda: value)
