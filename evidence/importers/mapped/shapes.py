"""Tells whether a file is JSON, a table or plain text, and gives its records as such."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from stillframe._core.evidence.importers.input_file import FileRecord, InputFile, NotALog
from stillframe._core.evidence.importers.mapped.csv_table import CsvTable
from stillframe._core.evidence.importers.mapped.fields import lookup
from stillframe._core.evidence.importers.mapped.map_file import ImportMap, paths_of
from stillframe._core.evidence.importers.mapped.rules import compile_pattern

JSON_LINES, JSON, CSV, TEXT = SHAPE_NAMES = ("JSON Lines", "JSON", "CSV", "a text log")
KEY_FIELD = "(key)"
"""The field that holds a record's name, where records are the values of an object."""


class FileShape(NamedTuple):
    name: str
    records: Iterator[FileRecord]
    decimal: str | None
    """The decimal mark of its numbers. None if neither the map nor the file shows it."""
    columns: tuple[str, ...] = ()


def detect_shape(file: InputFile, map: ImportMap) -> FileShape:
    head = file.head.rstrip(b"\0")
    if file.archive or head.count(b"\0") > max(1, len(head) // 500):
        problem = "it is neither text nor of a known format. Unpack it, or save it as CSV or JSON."
        raise NotALog(f"{file.path}: {problem}")
    skip = compile_pattern(map.skip) if map.skip else None
    decimal = map.decimal or "."
    if not map.is_for_text:
        if file.is_json_lines and not map.records:
            return FileShape(JSON_LINES, file.json_records(skip), decimal)
        if file.is_json:
            return FileShape(JSON, _json_objects(file, map.records), decimal)
        expected = set(
            _possible_columns(msgspec.to_builtins([map.time, map.run, map.verdict, map.event]))
        )
        verdicts = [path for table in map.verdicts for path in paths_of(table.passed)]
        table = CsvTable(file, expected, map.decimal, verdicts)
        if table.is_regular or table.has_expected_column:
            return FileShape(CSV, table.records(), table.decimal, tuple(filter(None, table.names)))
    lines = file.log_records(compile_pattern(map.continued) if map.continued else None)
    records = (line for line in lines if not (skip and skip.search(line.fields["line"])))
    return FileShape(TEXT, records, decimal)


def _json_objects(file: InputFile, path: str | None) -> Iterator[FileRecord]:
    records: Iterable[FileRecord] = file.json_records()
    if path:
        records = (item for record in records for item in _items_at(file, record, path))
    for record in records:
        if not isinstance(record.fields, dict):
            problem = "this is not a JSON object, as a record must be."
            raise NotALog(str(file.error(record.place, problem)))
        yield record


def _items_at(file: InputFile, record: FileRecord, path: str) -> Iterator[FileRecord]:
    path = path.strip(".")
    items = lookup(record.fields, path)
    if not isinstance(items, list | dict):
        problem = f"it has no list {path}. Mend the map's `records`."
        raise NotALog(str(file.error(record.place, problem)))
    place = f"{record.place}/{path.replace('.', '/')}".rstrip("/")
    if isinstance(items, list):
        yield from (FileRecord(f"{place}/{index}", item, item) for index, item in enumerate(items))
        return
    for key, item in items.items():
        named = {KEY_FIELD: key} | item if isinstance(item, dict) else item
        yield FileRecord(f"{place}/{key}", named, named)


def _possible_columns(value: Any) -> Iterator[str]:
    """Every text in a part of a map that could be the name of a column."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in ("when", "begins", "ends"):
                yield from item or ()
            elif key not in ("kind", "is", "equals"):
                yield from _possible_columns(item)
    elif isinstance(value, list):
        for item in value:
            yield from _possible_columns(item)
