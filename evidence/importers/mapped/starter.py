"""For a file with no map: lists the fields that it has, and guesses a map to start from."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.text import one_line
from stillframe._core.evidence.importers.input_file import InputFile
from stillframe._core.evidence.importers.mapped.fields import (
    find_record_lists,
    fold_name,
    leaf_fields,
)
from stillframe._core.evidence.importers.mapped.map_file import ImportMap
from stillframe._core.evidence.importers.mapped.shapes import TEXT, detect_shape
from stillframe._core.evidence.importers.parsers.chat import to_text
from stillframe._core.evidence.importers.parsers.values import (
    parse_duration,
    parse_integer,
    parse_verdict,
)

_SAMPLE_RECORDS = 500
_MAX_FIELDS_SHOWN = 40
_MAX_RULES = 12
_KIND_PATTERNS = {
    "prompt": "prompt|request",
    "response": "response|assistant|llm|model|completion|answer",
    "snapshot": "snapshot|observ|page|capture",
    "effect": "effect|act|click|navigate|tool",
}

Columns = dict[str, list[Any]]
"""The values of each field in the first records of a file."""


class MapNeeded(BadInput):
    """A file is of no known format, and no map was given."""

    def __init__(self, message: str, starter: str) -> None:
        super().__init__(message)
        self.starter = starter
        """The text of a map that reads the file, as far as its names tell."""


def suggest_map(file: InputFile, formats: list[str]) -> MapNeeded:
    """The error for a file that has none of the formats."""
    is_wrapper = file.is_json and not file.is_json_lines and len(list(file.json_records())) == 1
    lists = find_record_lists(file.first_record) if is_wrapper else []
    import_map = ImportMap(records=lists[0] if lists else None)
    shape, columns = _sample_columns(file, import_map)
    lines = ["# A starting map, guessed from names. See docs/import.md."]
    if import_map.records:
        lines.append(f"records = {_toml_string(import_map.records)}")
    lines += _guess_text_map(columns.get("line", [])) if shape == TEXT else _guess_map(columns)
    return MapNeeded(
        f"{file.path} is {shape}, and none of: {', '.join(formats)}. "
        f"{describe_fields(file, import_map)}\n"
        "Save a map that says what they mean, such as the one that `import` prints, then run:\n"
        f"  stillframe import {shlex.quote(str(file.path))} --map map.toml",
        "\n".join(lines) + "\n",
    )


def describe_fields(file: InputFile, import_map: ImportMap) -> str:
    """The file's fields, each with an example. For a text log, how its lines begin."""
    shape, columns = _sample_columns(file, import_map)
    if shape == TEXT:
        rows = [f"{times:5}  {word}" for word, times in _first_words(columns.get("line", []))]
        return "\n  ".join(["Its first lines most often begin:", *rows])
    names = list(columns)[:_MAX_FIELDS_SHOWN]
    width = min(max((len(name) for name in names), default=0), 40)
    rows = [f"{name:{width}}  {one_line(to_text(columns[name][0]), 50)}" for name in names]
    if len(columns) > len(names):
        rows.append(f"and {len(columns) - len(names)} more")
    return "\n  ".join(["Its fields are:", *rows])


def _sample_columns(file: InputFile, import_map: ImportMap) -> tuple[str, Columns]:
    """The name of the file's shape, and its columns."""
    shape = detect_shape(file, import_map)
    columns: Columns = {}
    for record in islice(shape.records, _SAMPLE_RECORDS):
        for path, value in leaf_fields(record.fields):
            if value is not None:
                columns.setdefault(path, []).append(value)
    return shape.name, columns


def _guess_map(columns: Columns) -> Iterator[str]:
    """The lines of a map for records with fields."""

    def guess(key: str, pattern: str, parse: Callable[[Any], Any] = str) -> list[str]:
        """The line that sets a key, if some column fits it."""
        path = _find_column(columns, pattern, parse)
        return [f"{key} = {_toml_string(path)}"] if path else []

    kind_column = _find_column(columns, "^(event)?(kind|type|event|role)$", str)
    yield from guess("time", "^(time(stamp)?|ts|date(time)?|(created|started)(at)?)$")
    yield "\n[run]"
    if kind_column:
        by = guess("by", "^(run|session|trace|episode|trial|task)(id)?$")
        yield from by or ["# The whole file is one run."]
    else:
        yield "each = true"
    yield from guess("passed", "pass|success|^ok$|correct|outcome|result|status", parse_verdict)
    yield from guess("seconds", "(seconds|secs|duration|elapsed)s?$", parse_duration)
    yield from guess("model", "^model(name)?$")
    yield from guess("device", "^device$")
    text = guess("text", "^(text|content|message|response|answer)$|^(?!.*tokens).*output$")
    tokens = guess("input_tokens", "^(input|prompt)tokens$", parse_integer)
    tokens += guess("output_tokens", "^(output|completion)tokens$", parse_integer)
    if not kind_column:
        if text or tokens:
            yield from ['\n[[event]]\nkind = "response"', *text, *tokens]
        return
    column = _toml_string(kind_column)
    for value in list(dict.fromkeys(map(to_text, columns[kind_column])))[:_MAX_RULES]:
        kind = _guess_kind(value)
        yield f'\n[[event]]\nkind = "{kind}"\nwhen = {{ {column} = {_toml_string(value)} }}'
        if kind == "effect":
            yield from guess("action", "^(action|tool)$") or [f"action = {column}"]
        elif kind == "response":
            yield from text + tokens
        else:
            yield from text


def _find_column(columns: Columns, pattern: str, parse: Callable[[Any], Any]) -> str | None:
    """The first column whose name matches, and whose values all parse and are not all missing."""
    for path, values in columns.items():
        if re.search(pattern, fold_name(path.rpartition(".")[2])):
            try:
                parsed = [parse(value) for value in values]
            except ValueError:
                continue
            if any(value is not None for value in parsed):
                return path
    return None


def _guess_text_map(lines: list[str]) -> Iterator[str]:
    """The lines of a map for a text log."""
    yield "\n[run]\n# ends = '^the last line of each run'"
    for word, _ in _first_words(lines):
        kind = _guess_kind(word)
        group = "value" if kind == "effect" else "text"
        when = _toml_string(rf"^[^A-Za-z]*{word}\b\W*(?P<{group}>.*)")
        yield f'\n[[event]]\nkind = "{kind}"\nwhen = {when}'


def _first_words(lines: list[str]) -> list[tuple[str, int]]:
    """The words with which lines most often begin, and how often."""
    matches = (re.match(r"[^A-Za-z]*([A-Za-z]\w{0,40})\b", line) for line in lines)
    return Counter(match[1] for match in matches if match).most_common(8)


def _guess_kind(word: str) -> str:
    kinds = (kind for kind, pattern in _KIND_PATTERNS.items() if re.search(pattern, word.lower()))
    return next(kinds, "note")


def _toml_string(text: str) -> str:
    if "\\" in text and "'" not in text and text.isprintable():
        return f"'{text}'"
    return json.dumps(text, ensure_ascii=not text.isprintable())
