"""The schema of a map, which says how a file in a project's own shape becomes runs."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.events import CheckedBy
from stillframe._core.evidence.importers.decoded_file import read_text
from stillframe._core.evidence.importers.input_file import InputFile
from stillframe._core.evidence.importers.mapped.fields import find_record_lists, lookup

_SHIPPED_MAPS = Path(__file__).parents[1] / "maps"

Scalar = str | bool | int | float
Condition = str | dict[str, Scalar | list[Scalar]]
"""A pattern to find in a line of text, or the values that fields must have."""


class _StrictTable(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A TOML table in which an unknown key is a mistake."""


class DerivedValue(_StrictTable, frozen=True, kw_only=True):
    """A constant, or a value that is computed from a field."""

    field: str = "line"
    constant: Scalar | None = msgspec.field(default=None, name="is")
    pattern: str | None = None
    equals: Scalar | list[Scalar] | None = None
    same_as: str | None = None
    scale: float | None = None


ValueSpec = str | DerivedValue
"""Where a value comes from. A text is the path of a field."""


class RunTable(_StrictTable, frozen=True, kw_only=True):
    """A map's `[run]`: how records are grouped into runs, and the values of a run."""

    each: bool = False
    by: str | list[str] = []
    begins: Condition | None = None
    ends: Condition | None = None
    passed: ValueSpec | None = None
    seconds: ValueSpec | None = None
    exit_code: ValueSpec | None = None
    model: ValueSpec | None = None
    device: ValueSpec | None = None
    battery: ValueSpec | None = None
    temperature: ValueSpec | None = None
    data: dict[str, ValueSpec] = {}

    def __post_init__(self) -> None:
        groupings = [way for way in (self.each, self.by, self.begins or self.ends) if way]
        if len(groupings) > 1:
            raise ValueError("give only one of `each`, `by`, and `begins` or `ends`")


class ImportMap(_StrictTable, frozen=True, kw_only=True):
    """A whole map. docs/import.md gives the meaning of each key."""

    recognise: str | None = None
    """For a shipped map, a pattern that the start of its files holds."""
    records: str | None = None
    skip: str | None = None
    continued: str | None = None
    time: ValueSpec | None = None
    dates: str | None = None
    decimal: Literal[".", ","] | None = None
    checked_by: CheckedBy = "agent"
    run: RunTable = RunTable()
    event: list[dict[str, Any]] = []

    @property
    def is_for_text(self) -> bool:
        conditions = [self.run.begins, self.run.ends, *(rule.get("when") for rule in self.event)]
        return any(isinstance(condition, str) for condition in [self.continued, *conditions])


def load_map(reference: str | os.PathLike[str]) -> ImportMap:
    """The map at a path, or else the shipped map of that name."""
    shipped = _shipped_maps()
    path = Path(reference)
    if not path.is_file():
        path = shipped.get(str(reference), path)
    if not path.is_file():
        raise BadInput(f"There is no map {reference}. Give a file, or one of {', '.join(shipped)}.")
    text = read_text(path)
    try:
        return msgspec.convert(tomllib.loads(text), ImportMap)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not a valid map: {error}. See docs/import.md.") from None


def find_shipped_map(file: InputFile) -> ImportMap | None:
    """The shipped map that recognises a file."""
    head = file.head.decode(errors="replace")
    for path in _shipped_maps().values():
        shipped = load_map(path)
        if shipped.recognise and re.search(shipped.recognise, head):
            return shipped
    return None


def with_verdict_field(file: InputFile, map: ImportMap | None, passed: str) -> ImportMap:
    """The map with the field `passed` as its verdict. With no map, each record is a run."""
    if map:
        return replace(map, run=replace(map.run, passed=passed))
    document = file.first_record
    is_wrapper = not file.is_json_lines and lookup(document, passed) is None
    candidates = [
        path
        for path in (find_record_lists(document) if is_wrapper else [])
        if any(lookup(record, passed) is not None for record in lookup(document, path))
    ]
    if len(candidates) > 1:
        problem = f"{' and '.join(candidates)} have {passed}. Choose one with a map's `records`."
        raise file.error("", problem)
    return ImportMap(records=next(iter(candidates), None), run=RunTable(each=True, passed=passed))


def _shipped_maps() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_SHIPPED_MAPS.glob("*.toml"))}
