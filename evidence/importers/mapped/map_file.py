"""The schema of a map, which says how a file in a project's own shape becomes runs."""

import os
import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.events import CheckedBy
from stillframe._core.evidence.importers.decoded_file import read_text
from stillframe._core.evidence.importers.input_file import InputFile
from stillframe._core.evidence.importers.mapped.fields import find_record_groups, lookup

_SHIPPED_MAPS = Path(__file__).parents[1] / "maps"

_COMPARISON = re.compile(r"(?P<field>.+?)\s*(?P<sign>>=|==?)\s*(?P<value>.+)")

Scalar = str | bool | int | float


class _StrictTable(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A TOML table in which an unknown key is a mistake."""


class FieldPattern(_StrictTable, frozen=True, kw_only=True):
    """In a condition, a pattern that a field must hold. Its named groups become fields."""

    pattern: str


Condition = str | dict[str, Scalar | list[Scalar] | FieldPattern]
"""A pattern to find in a line of text, or the values that fields must have."""


class DerivedValue(_StrictTable, frozen=True, kw_only=True):
    """A constant, or a value that is computed from a field."""

    field: str = "line"
    constant: Scalar | None = msgspec.field(default=None, name="is")
    pattern: str | None = None
    equals: Scalar | list[Scalar] | None = None
    fails: Scalar | list[Scalar] | None = None
    at_least: float | None = None
    same_as: str | None = None
    scale: float | None = None
    when: Condition | None = None


ValueSpec = str | list[str] | DerivedValue
"""Where a value comes from. A text is the path of a field, and a list gives paths to try."""


class VerdictTable(_StrictTable, frozen=True, kw_only=True):
    """A map's `[[verdict]]`. The first that a run has decides whether it passed."""

    passed: ValueSpec
    by: CheckedBy = "unknown"


class FolderTable(_StrictTable, frozen=True, kw_only=True):
    """A map's `[folder]`, which makes a run of each folder that has one of these files."""

    read: list[str] = []
    """JSON files, which together are the run's record."""
    has: list[str] = []
    """Files that are not opened."""
    recognise: list[str] = []


class PicturesTable(_StrictTable, frozen=True, kw_only=True):
    """A map's `[pictures]`: the screenshots beside a run's file."""

    files: str | None = None
    first: int = 0
    """The number in the name of the one that shows the page before the first action."""


class RunTable(_StrictTable, frozen=True, kw_only=True):
    """A map's `[run]`: how records are grouped into runs, and the values of a run."""

    each: bool = False
    by: str | list[str] = []
    begins: Condition | None = None
    ends: Condition | None = None
    passed: ValueSpec | None = None
    task_id: ValueSpec | None = None
    task: ValueSpec | None = None
    answer: ValueSpec | None = None
    claims_success: ValueSpec | None = None
    step_count: ValueSpec | None = None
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
    """A whole map. docs/maps.md gives the meaning of each key."""

    name: str | None = None
    recognise: str | list[str] | None = None
    """For a shipped map: a pattern in the start of its files, or the fields that they have."""
    records: str | None = None
    steps: str | dict[str, str] | None = None
    skip: str | None = None
    continued: str | None = None
    time: ValueSpec | None = None
    dates: str | None = None
    decimal: Literal[".", ","] | None = None
    checked_by: CheckedBy = "unknown"
    folder: FolderTable | None = None
    pictures: PicturesTable = PicturesTable()
    run: RunTable = RunTable()
    verdict: list[VerdictTable] = []
    event: list[dict[str, Any]] = []

    @property
    def verdicts(self) -> list[VerdictTable]:
        if self.run.passed:
            return [VerdictTable(passed=self.run.passed, by=self.checked_by), *self.verdict]
        return self.verdict

    @property
    def is_shipped(self) -> bool:
        return bool(self.recognise or (self.folder and self.folder.recognise))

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
        raise BadInput(f"{path} is not a valid map: {error}. See docs/maps.md.") from None


def find_shipped_map(file: InputFile) -> ImportMap | None:
    """The shipped map that recognises a file."""
    for shipped in _load_shipped_maps():
        if isinstance(shipped.recognise, str):
            if re.search(shipped.recognise.encode(), file.head):
                return shipped
        elif shipped.recognise and has_fields(file.first_record, shipped.recognise):
            return shipped
    return None


def shipped_folder_maps() -> list[ImportMap]:
    return [shipped for shipped in _load_shipped_maps() if shipped.folder]


def has_fields(record: Any, names: list[str]) -> bool:
    """Whether a record has each of these fields. `a|b` is either."""
    return isinstance(record, dict) and all(
        any(choice in record for choice in name.split("|")) for name in names
    )


def parse_passed(passed: str) -> str | DerivedValue:
    """The value of `--passed`: FIELD, FIELD=VALUE,VALUE or FIELD>=NUMBER."""
    match = _COMPARISON.fullmatch(passed)
    if not match:
        return passed
    if match["sign"] != ">=":
        return DerivedValue(field=match["field"], equals=list(match["value"].split(",")))
    try:
        return DerivedValue(field=match["field"], at_least=float(match["value"]))
    except ValueError:
        raise BadInput(f"--passed {passed} needs a number after >=, as in 'score>=0.5'.") from None


def paths_of(spec: ValueSpec) -> list[str]:
    """The fields from which a value may come."""
    if isinstance(spec, DerivedValue):
        return [spec.field]
    return [spec] if isinstance(spec, str) else spec


def with_verdict_field(file: InputFile | None, map: ImportMap | None, passed: str) -> ImportMap:
    """The map with `passed` as its only verdict. With no map, each record of `file` is a run."""
    spec = parse_passed(passed)
    [path] = paths_of(spec)
    if map and _only_names_fields(map):
        records = _find_records(file, path) if file else None
        return replace(map, records=records, run=replace(map.run, each=True, passed=spec))
    if map:
        known = (table.by for table in map.verdict if path in paths_of(table.passed))
        by = next(known, map.checked_by)
        return replace(map, run=replace(map.run, passed=spec), verdict=[], checked_by=by)
    return ImportMap(
        records=_find_records(file, path) if file else None, run=RunTable(each=True, passed=spec)
    )


def _only_names_fields(map: ImportMap) -> bool:
    """Whether a map says nothing of a file's shape, but only such things as where the answer is."""
    rest = replace(map.run, task_id=None, task=None, answer=None, claims_success=None)
    return rest == RunTable() and not (map.event or map.verdict or map.folder or map.records)


def _find_records(file: InputFile, path: str) -> str | None:
    """Where a JSON document keeps its records, if it is not itself one."""
    if not file.is_one_object or lookup(file.first_record, path) is not None:
        return None
    candidates = [
        place
        for place, records in find_record_groups(file.first_record)
        if any(lookup(record, path) is not None for record in records)
    ]
    if len(candidates) > 1:
        problem = f"{' and '.join(candidates)} have {path}. Choose one with a map's `records`."
        raise file.error("", problem)
    return next(iter(candidates), None)


@cache
def _load_shipped_maps() -> list[ImportMap]:
    return [load_map(path) for path in _shipped_maps().values()]


def _shipped_maps() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_SHIPPED_MAPS.glob("*.toml"))}
