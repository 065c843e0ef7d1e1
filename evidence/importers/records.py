"""The records of a file: its JSON values, or the lines of a text log."""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

import msgspec
from msgspec import Raw, Struct

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.limits import BODY, DEPTH
from stillframe._core.evidence.importers.archive import Archive
from stillframe._core.evidence.importers.input_file import SavedFile

# A pasted document may have a code fence around it, or comments above it.
_LEAD = re.compile(r"(\s*+(```|//|#).*+)*+\s*+")
_DOCUMENT = re.compile(_LEAD.pattern.encode() + rb'(\{\s*["}]|\[\s*[{\]])')
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_SPACE = re.compile(r"\s*")


class Record(Struct, gc=False):
    place: str
    fields: Any
    kept: Any
    """What is stored of it: the fields with their types, or the line where it is strict JSON."""
    raw: bytes = b""


class Input(SavedFile):
    """A saved file, with what it takes to tell its format."""

    @cached_property
    def archive(self) -> Archive | None:
        return Archive(self) if self.head.startswith(b"PK\3\4") else None

    @cached_property
    def is_json_lines(self) -> bool:
        lines = list(islice(filter(None, (_bare(line) for _, line in self.lines())), 12))
        if len(lines) < 2:
            return False
        # A title may stand above the records, and the last of them may be torn.
        objects = list(map(_is_object, lines))
        opening = next((index for index, line in enumerate(lines) if line[0] in b"{["), 0)
        if _DOCUMENT.match(self.head) and not objects[opening]:
            return False
        return objects[0] or (True in objects and all(objects[objects.index(True) : -1]))

    @cached_property
    def is_json(self) -> bool:
        return self.is_json_lines or bool(_DOCUMENT.match(self.head))

    @cached_property
    def first(self) -> dict[str, Any]:
        """The first JSON record. Empty if there is none."""
        record = next(self.json_records(), None) if self.is_json else None
        return record.fields if record and isinstance(record.fields, dict) else {}

    def json_records(self, skip: re.Pattern[str] | None = None) -> Iterator[Record]:
        """Each line of JSON Lines, each item of a list, or each of several documents."""
        return self._json_lines(skip) if self.is_json_lines else iter(self._documents)

    def log_records(self, continued: re.Pattern[str] | None = None) -> Iterator[Record]:
        """Each line of text, with the lines that continue it. No byte is left out of `raw`."""
        first, size, most = 0, 0, BODY.value
        texts: list[str] = []
        raws: list[bytes] = []
        for number, line in self.lines():
            text = _COLOURS.sub("", self.text(line)).rstrip().lstrip("\ufeff")
            if text and texts and not (continued and continued.search(text)):
                yield _log_record(first, texts, raws)
                texts, raws, size = [], [], 0
            if (size := size + len(line)) > most:
                raise BODY.refusal(f"{self.path}, from line {first} on,")
            raws.append(line)
            if text:
                first = first if texts else number
                texts.append(text)
        if texts:
            yield _log_record(first, texts, raws)

    @cached_property
    def _documents(self) -> list[Record]:
        text = self.whole().rstrip("\x1a\0` \r\n")
        found = list(self._values(text))
        if len(found) == 1 and isinstance(found[0][1], list):
            return [Record(f"/{index}", item, item) for index, item in enumerate(found[0][1])]
        return [Record(f"line {n}" if len(found) > 1 else "", value, value) for n, value in found]

    def _values(self, text: str) -> Iterator[tuple[int, Any]]:
        try:
            yield 1, jsontext.loads(text)
            return
        except ValueError:
            start, line, counted = _LEAD.match(text).end(), 1, 0  # type: ignore[union-attr]
        while start < len(text):
            line, counted = line + text.count("\n", counted, start), start
            try:
                end = json.JSONDecoder().raw_decode(text, start)[1]
            except json.JSONDecodeError as error:
                problem = f"this is not JSON ({error.msg}). Mend it, or get a whole copy."
                raise self.refusal(f"line {error.lineno}, column {error.colno}", problem) from None
            except RecursionError:
                raise DEPTH.refusal(f"The nesting of {self.path}") from None
            yield line, jsontext.loads(text[start:end])
            start = _SPACE.match(text, end).end()  # type: ignore[union-attr]

    def _json_lines(self, skip: re.Pattern[str] | None) -> Iterator[Record]:
        decode, depth = msgspec.json.Decoder(dict).decode, DEPTH.value
        begun, unread = False, 0
        fields: dict[str, Any] | None
        kept: Any
        for number, line in self.lines():
            if skip and skip.search(self.text(line)):
                continue
            try:
                fields, kept = decode(line), Raw(line)
                if len(line) > 2 * depth and line.count(b"{") + line.count(b"[") > depth:
                    jsontext.loads(line)
            except (ValueError, RecursionError):
                if not (line := _bare(line)):
                    continue
                fields = kept = self._leniently(line)
            if unread:
                problem = "this is not a JSON object. Mend it, or leave it out with a map's `skip`."
                raise self.refusal(f"line {unread}", problem)
            if fields is not None:
                begun = True
                yield Record(f"line {number}", fields, kept, line)
            elif begun:
                unread = number
            else:
                self.warn(f"Line {number} stands above the records, and was left out.")
        if unread:
            self.warn(f"The last line, {unread}, is torn. The lines before it were read.")

    def _leniently(self, line: bytes) -> dict[str, Any] | None:
        try:
            value = jsontext.loads(self.text(line))
        except ValueError:
            return None
        return value if isinstance(value, dict) else None


def _bare(line: bytes) -> bytes:
    """Without the marks that joined files, DOS and a power cut leave."""
    return line.removeprefix(b"\xef\xbb\xbf").strip(b" \t\r\n\x1a\0")


def _is_object(line: bytes) -> bool:
    return line[:1] == b"{" and isinstance(jsontext.try_loads(line.decode(errors="replace")), dict)


def _log_record(number: int, texts: list[str], raws: list[bytes]) -> Record:
    fields = {"line": "\n".join(texts)}
    return Record(f"line {number}", fields, fields, b"".join(raws))
