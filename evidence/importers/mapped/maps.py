"""A map: how a file in a project's own shape becomes runs."""

import os
import re
import tomllib
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.importers.input_file import SavedFile
from stillframe._core.evidence.importers.mapped.fields import lists_in, lookup
from stillframe._core.evidence.importers.records import Input

SHIPPED = Path(__file__).parents[1] / "maps"

Plain = str | bool | int | float
Condition = str | dict[str, Plain | list[Plain]]
"""A pattern to find in a line of text, or the values that fields must have."""


class _Strict(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Derived(_Strict, frozen=True, kw_only=True):
    """A value that is not simply a field."""

    field: str = "line"
    constant: Plain | None = msgspec.field(default=None, name="is")
    pattern: str | None = None
    equals: Plain | list[Plain] | None = None
    same_as: str | None = None
    scale: float | None = None


Value = str | Derived


class Runs(_Strict, frozen=True, kw_only=True):
    each: bool = False
    by: str | list[str] = []
    begins: Condition | None = None
    ends: Condition | None = None
    passed: Value | None = None
    seconds: Value | None = None
    exit_code: Value | None = None
    model: Value | None = None
    device: Value | None = None
    battery: Value | None = None
    temperature: Value | None = None
    data: dict[str, Value] = {}

    def __post_init__(self) -> None:
        if self.each + bool(self.by) + bool(self.begins or self.ends) > 1:
            raise ValueError("give only one of `each`, `by`, and `begins` or `ends`")


class Map(_Strict, frozen=True, kw_only=True):
    recognise: str | None = None
    records: str | None = None
    skip: str | None = None
    continued: str | None = None
    time: Value | None = None
    dates: str | None = None
    decimal: Literal[".", ","] | None = None
    checked_by: Literal["agent", "output", "script"] = "agent"
    run: Runs = Runs()
    event: list[dict[str, Any]] = []

    @property
    def is_for_text(self) -> bool:
        conditions = [self.run.begins, self.run.ends, *(rule.get("when") for rule in self.event)]
        return any(isinstance(condition, str) for condition in [self.continued, *conditions])


def load_map(reference: str | os.PathLike[str]) -> Map:
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}
    path = Path(reference)
    if not path.is_file() and not (path := shipped.get(str(reference), path)).is_file():
        raise BadInput(f"There is no map {reference}. Give a file, or one of {', '.join(shipped)}.")
    with ExitStack() as held:
        text = SavedFile(path, held).whole()
    try:
        return msgspec.convert(tomllib.loads(text), Map)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not a valid map: {error}. See docs/import.md.") from None


def shipped_map_for(file: Input) -> Map | None:
    head = file.head.decode(errors="replace")
    maps = map(load_map, sorted(SHIPPED.glob("*.toml")))
    return next((m for m in maps if m.recognise and re.search(m.recognise, head)), None)


def map_for(file: Input, given: Map | None, passed: str | None) -> Map | None:
    """The map with `passed` as its verdict. With no map, that makes each record a run."""
    if not passed:
        return given
    if given:
        return replace(given, run=replace(given.run, passed=passed))
    is_wrapped = not file.is_json_lines and lookup(file.first, passed) is None
    lists = lists_in(file.first) if is_wrapped else []
    holding = [
        p for p in lists if any(lookup(r, passed) is not None for r in lookup(file.first, p))
    ]
    if len(holding) > 1:
        problem = f"{' and '.join(holding)} have {passed}. Choose one with a map's `records`."
        raise file.refusal("", problem)
    return Map(records=next(iter(holding), None), run=Runs(each=True, passed=passed))
