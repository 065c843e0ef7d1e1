"""For a file with no map: the fields that it has, and a map to start from."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.text import one_line
from stillframe._core.evidence.importers import values
from stillframe._core.evidence.importers.chat import text_of
from stillframe._core.evidence.importers.mapped.fields import folded, leaves, lists_in
from stillframe._core.evidence.importers.mapped.maps import Map
from stillframe._core.evidence.importers.mapped.shapes import TEXT, shape_of
from stillframe._core.evidence.importers.records import Input

_SAMPLE = 500
_MOST_SHOWN = 40
_KINDS = {
    "prompt": "prompt|request",
    "response": "response|assistant|llm|model|completion|answer",
    "snapshot": "snapshot|observ|page|capture",
    "effect": "effect|act|click|navigate|tool",
}

Columns = dict[str, list[Any]]


class NoMap(BadInput):
    def __init__(self, message: str, starter: str) -> None:
        super().__init__(message)
        self.starter = starter
        """The text of a map that reads the file, as far as its names tell."""


def no_map(file: Input, known: list[str]) -> NoMap:
    is_wrapper = file.is_json and not file.is_json_lines and len(list(file.json_records())) == 1
    lists = lists_in(file.first) if is_wrapper else []
    map = Map(records=lists[0] if lists else None)
    shape, columns = _columns(file, map)
    lines = _for_text(columns.get("line", [])) if shape == TEXT else _for_fields(columns)
    top = [f"records = {_quoted(map.records)}"] if map.records else []
    return NoMap(
        f"{file.path} is {shape}, and none of: {', '.join(known)}. {field_list(file, map)}\n"
        "Save a map that says what they mean, such as the one that `import` prints, then run:\n"
        f"  stillframe import {shlex.quote(str(file.path))} --map map.toml",
        "\n".join(["# A starting map, guessed from names. See docs/import.md.", *top, *lines, ""]),
    )


def field_list(file: Input, map: Map) -> str:
    shape, columns = _columns(file, map)
    if shape == TEXT:
        rows = [f"{times:5}  {start}" for start, times in _starts(columns.get("line", []))]
        return "\n  ".join(["Its first lines most often begin:", *rows])
    names = list(columns)[:_MOST_SHOWN]
    width = min(max([0, *(len(name) for name in names)]), 40)
    rows = [f"{name:{width}}  {one_line(text_of(columns[name][0]), 50)}" for name in names]
    more = [f"and {len(columns) - len(names)} more"] * (len(columns) > len(names))
    return "\n  ".join(["Its fields are:", *rows, *more])


def _columns(file: Input, map: Map) -> tuple[str, Columns]:
    shape = shape_of(file, map)
    columns: Columns = {}
    for record in islice(shape.records, _SAMPLE):
        for path, value in leaves(record.fields):
            if value is not None:
                columns.setdefault(path, []).append(value)
    return shape.name, columns


def _for_fields(columns: Columns) -> Iterator[str]:
    def guess(key: str, names: str, check: Callable[[Any], Any] = str) -> list[str]:
        return [f"{key} = {_quoted(path)}" for path in _likely(columns, names, check)[:1]]

    kind = next(iter(_likely(columns, "^(event)?(kind|type|event|role)$", str)), None)
    by = guess("by", "^(run|session|trace|episode|trial|task)(id)?$") if kind else []
    yield from guess("time", "^(time(stamp)?|ts|date(time)?|(created|started)(at)?)$")
    yield "\n[run]"
    yield from by or (["# The whole file is one run."] if kind else ["each = true"])
    yield from guess("passed", "pass|success|^ok$|correct|outcome|result|status", values.verdict)
    yield from guess("seconds", "(seconds|secs|duration|elapsed)s?$", values.duration)
    yield from guess("model", "^model(name)?$") + guess("device", "^device$")
    text = guess("text", "^(text|content|message|response|answer)$|^(?!.*tokens).*output$")
    tokens = guess("input_tokens", "^(input|prompt)tokens$", values.whole)
    tokens += guess("output_tokens", "^(output|completion)tokens$", values.whole)
    if not kind:
        yield from ['\n[[event]]\nkind = "response"', *text, *tokens] if text or tokens else []
        return
    for value in list(dict.fromkeys(map(text_of, columns[kind])))[:12]:
        likely = _kind(value)
        yield f'\n[[event]]\nkind = "{likely}"\nwhen = {{ {_quoted(kind)} = {_quoted(value)} }}'
        if likely == "effect":
            yield from guess("action", "^(action|tool)$") or [f"action = {_quoted(kind)}"]
        else:
            yield from text + tokens * (likely == "response")


def _likely(columns: Columns, names: str, check: Callable[[Any], Any]) -> list[str]:
    def holds(path: str) -> bool:
        try:
            return any([check(value) is not None for value in columns[path]])  # noqa: C419
        except ValueError:
            return False

    return [p for p in columns if re.search(names, folded(p.rpartition(".")[2])) and holds(p)]


def _for_text(lines: list[str]) -> Iterator[str]:
    yield "\n[run]\n# ends = '^the last line of each run'"
    for start, _ in _starts(lines):
        kind = _kind(start)
        group = "value" if kind == "effect" else "text"
        when = _quoted(rf"^[^A-Za-z]*{start}\b\W*(?P<{group}>.*)")
        yield f'\n[[event]]\nkind = "{kind}"\nwhen = {when}'


def _starts(lines: list[str]) -> list[tuple[str, int]]:
    words = (re.match(r"[^A-Za-z]*([A-Za-z]\w{0,40})\b", line) for line in lines)
    return Counter(word[1] for word in words if word).most_common(8)


def _kind(word: str) -> str:
    return next((kind for kind, names in _KINDS.items() if re.search(names, word.lower())), "note")


def _quoted(text: str) -> str:
    if "\\" in text and "'" not in text and text.isprintable():
        return f"'{text}'"
    return json.dumps(text, ensure_ascii=not text.isprintable())
