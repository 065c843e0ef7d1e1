"""For a file with no map: lists the fields that it has, and guesses a map to start from."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.base.text import one_line
from stillframe._core.evidence.importers.input_file import InputFile, NotALog
from stillframe._core.evidence.importers.mapped.conventions import conventional_fields
from stillframe._core.evidence.importers.mapped.fields import (
    find_record_groups,
    fold_name,
    leaf_fields,
)
from stillframe._core.evidence.importers.mapped.map_file import ImportMap
from stillframe._core.evidence.importers.mapped.shapes import TEXT, detect_shape
from stillframe._core.evidence.importers.parsers.chat import to_text
from stillframe._core.evidence.importers.parsers.values import (
    parse_duration,
    parse_integer,
)
from stillframe._core.evidence.importers.verdicts import is_verdict

_SAMPLE_RECORDS = 500
_MAX_FIELDS_SHOWN = 40
_MAX_RULES = 12
_MAX_CHOICES = 4
_VERDICT_NAME = re.compile(
    "pass|success|^ok$|correct|outcome|result|status|eval$|label|verdict|score|reward|solved"
)
_KIND_PATTERNS = {
    "prompt": "prompt|request",
    "response": "response|assistant|llm|model|completion|answer",
    "snapshot": "snapshot|observ|page|capture",
    "effect": "effect|act|click|navigate|tool",
}

Columns = dict[str, list[Any]]
"""The values of each field in the first records of a file."""


class MapNeeded(NotALog):
    """A file is of no known format, and no map was given."""

    def __init__(self, message: str, starter: str, verdicts: list[str]) -> None:
        super().__init__(message)
        self.starter = starter
        """The text of a map that reads the file, as far as its names tell."""
        self.verdicts = verdicts
        """The fields that look like verdicts."""


def suggest_map(file: InputFile, formats: list[str]) -> MapNeeded:
    """The error for a file that has none of the formats."""
    import_map = ImportMap()
    shape, columns = _sample_columns(file, import_map)
    groups = dict(find_record_groups(file.first_record)) if file.is_one_object else {}
    lines = ["# A draft, made from names alone. Check each line that is marked. See docs/maps.md."]
    steps = None
    if groups:
        longest = max(groups, key=lambda path: len(groups[path]))
        if _find_verdict_columns(columns) and not _find_verdict_columns(
            _to_columns(groups[longest])
        ):
            steps = _to_columns(groups[longest])
            lines.append(
                f"steps = {_toml_string(longest)}  # Unsure: if these are runs, use `records`."
            )
        else:
            import_map = ImportMap(records=longest)
            _, columns = _sample_columns(file, import_map)
            lines.append(
                f"records = {_toml_string(longest)}  # Unsure: if the file is one run, use `steps`."
            )
    lines += (
        _guess_text_map(columns.get("line", [])) if shape == TEXT else _guess_map(columns, steps)
    )
    advice = "Save a map that says what they mean, such as the one that `import` prints, then run:"
    if verdicts := _find_verdict_columns(columns):
        options = " or ".join(f"--passed {shlex.quote(path)}" for path in verdicts[:_MAX_CHOICES])
        advice = f"If each record is a run, name its verdict: {options}.\nOr else s{advice[1:]}"
    return MapNeeded(
        f"{file.path} is {shape}, and none of: {', '.join(formats)}. "
        f"{describe_fields(file, import_map)}\n{advice}\n"
        f"  {suggest('import', file.path, map='map.toml')}",
        "\n".join(lines) + "\n",
        verdicts,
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
    return shape.name, _to_columns(record.fields for record in shape.records)


def _to_columns(records: Iterable[dict[str, Any]]) -> Columns:
    columns: Columns = {}
    for record in islice(records, _SAMPLE_RECORDS):
        for path, value in leaf_fields(record):
            if value is not None:
                columns.setdefault(path, []).append(value)
    return columns


def _find_verdict_columns(columns: Columns) -> list[str]:
    """The columns that are named like a verdict, and in which most values read as one."""
    return [
        path
        for path, values in columns.items()
        if _VERDICT_NAME.search(fold_name(path.rpartition(".")[2]))
        and 2 * sum(map(is_verdict, values)) > len(values)
    ]


def _guess_map(columns: Columns, steps: Columns | None) -> Iterator[str]:
    """The lines of a map for records with fields, which may have `steps` nested in them."""
    events = steps or columns
    kind_column = _find_column(events, "^(event)?(kind|type|event|role)$", str)
    yield from _guess(events, "time", "^(time(stamp)?|ts|date(time)?|(created|started)(at)?)$")
    verdicts = _find_verdict_columns(columns)
    if verdicts:
        yield '# Unsure whose verdict it is: "agent", "harness", "judge", "person" or "script".'
        yield 'checked_by = "unknown"'
    yield "\n[run]"
    if kind_column and not steps:
        by = _guess(columns, "by", "^(run|session|trace|episode|trial|task)(id)?$")
        yield from by or ["# Unsure: no field names a run, so the whole file is taken for one."]
    else:
        yield "each = true"
    if len(verdicts) == 1:
        yield f"passed = {_toml_string(verdicts[0])}  # Unsure: taken for the verdict by its name."
    elif verdicts:
        yield "# Unsure which of these is the verdict. Keep one, or the runs have none."
        yield from (f"# passed = {_toml_string(path)}" for path in verdicts)
    else:
        yield "# Unsure: no field reads as a verdict. Name one with `passed`."
    if steps or not kind_column:
        for key, path in conventional_fields(tuple(columns)).items():
            yield f"{key} = {_toml_string(path)}"
    yield from _guess(columns, "seconds", "(seconds|secs|duration|elapsed)s?$", parse_duration)
    yield from _guess(columns, "model", "^model(name)?$")
    yield from _guess(columns, "device", "^device$")
    yield from _guess_events(events, kind_column, are_steps=bool(steps))


def _guess_events(columns: Columns, kind_column: str | None, are_steps: bool) -> Iterator[str]:
    text = _guess(
        columns, "text", "^(text|content|message|response|answer)$|^(?!.*tokens).*output$"
    )
    tokens = _guess(columns, "input_tokens", "^(input|prompt)tokens$", parse_integer)
    tokens += _guess(columns, "output_tokens", "^(output|completion)tokens$", parse_integer)
    action = _guess(columns, "action", "^(action|tool)$")
    if not kind_column:
        if are_steps and (image := _guess(columns, "image", "screenshot|^image$")):
            yield from ['\n[[event]]\nkind = "snapshot"', *image]
        if text or tokens:
            yield from ['\n[[event]]\nkind = "response"', *text, *tokens]
        if are_steps and action:
            yield from ['\n[[event]]\nkind = "effect"', *action]
        return
    column = _toml_string(kind_column)
    for value in list(dict.fromkeys(map(to_text, columns[kind_column])))[:_MAX_RULES]:
        kind = _guess_kind(value)
        yield f'\n[[event]]\nkind = "{kind}"  # Unsure: guessed from the word below.'
        yield f"when = {{ {column} = {_toml_string(value)} }}"
        if kind == "effect":
            yield from action or [f"action = {column}"]
        elif kind == "response":
            yield from text + tokens
        else:
            yield from text


def _guess(
    columns: Columns, key: str, pattern: str, parse: Callable[[Any], Any] = str
) -> list[str]:
    """The line that sets a key, if some column fits it."""
    path = _find_column(columns, pattern, parse)
    return [f"{key} = {_toml_string(path)}"] if path else []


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
