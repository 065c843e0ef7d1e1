"""Whether a file is JSON, a table or plain text, and its records as such."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from stillframe._core.evidence.importers.mapped.fields import lookup
from stillframe._core.evidence.importers.mapped.maps import Map
from stillframe._core.evidence.importers.mapped.rules import pattern
from stillframe._core.evidence.importers.mapped.tables import Table
from stillframe._core.evidence.importers.records import Input, Record

TEXT = "a text log"


class Shape(NamedTuple):
    name: str
    records: Iterator[Record]
    decimal: str | None


def shape_of(file: Input, map: Map) -> Shape:
    head = file.head.rstrip(b"\0")
    if file.archive or head.count(0) > max(1, len(head) // 500):
        problem = "it is neither text nor of a known format. Unpack it, or save it as CSV or JSON."
        raise file.refusal("", problem)
    skip = pattern(map.skip) if map.skip else None
    if not map.is_for_text:
        if file.is_json_lines and not map.records:
            return Shape("JSON Lines", file.json_records(skip), map.decimal or ".")
        if file.is_json:
            return Shape("JSON", _objects(file, map.records), map.decimal or ".")
        wanted = set(_texts(msgspec.to_builtins([map.time, map.run, map.event])))
        table = Table(file, wanted, map.decimal)
        if table.is_regular or table.has_wanted:
            return Shape("CSV", table.records(), table.decimal)
    lines = file.log_records(pattern(map.continued) if map.continued else None)
    kept = (line for line in lines if not (skip and skip.search(line.fields["line"])))
    return Shape(TEXT, kept, map.decimal or ".")


def _objects(file: Input, path: str | None) -> Iterator[Record]:
    records: Iterable[Record] = file.json_records()
    if path:
        records = (item for record in records for item in _items(file, record, path))
    for record in records:
        if not isinstance(record.fields, dict):
            raise file.refusal(record.place, "this is not a JSON object, as a record must be.")
        yield record


def _items(file: Input, record: Record, path: str) -> Iterator[Record]:
    items = lookup(record.fields, path)
    if not isinstance(items, list | dict):
        raise file.refusal(record.place, f"it has no list {path}. Mend the map's `records`.")
    for key, item in enumerate(items) if isinstance(items, list) else items.items():
        yield Record(f"{record.place}/{path.replace('.', '/')}/{key}", item, item)


def _texts(value: Any) -> Iterator[str]:
    """Every text in a part of a map that could be the name of a column."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in ("when", "begins", "ends"):
                yield from item or ()
            elif key not in ("kind", "is", "equals"):
                yield from _texts(item)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
