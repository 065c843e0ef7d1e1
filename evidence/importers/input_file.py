"""The file that an importer is given, and its records: JSON values, or the lines of a text log."""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

import msgspec
from msgspec import Raw, Struct

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.encoding import decode_any
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.limits import BODY, DEPTH
from stillframe._core.evidence.base.text import strip_ansi
from stillframe._core.evidence.importers.decoded_file import DecodedFile
from stillframe._core.evidence.importers.zip_archive import ZipArchive

# A pasted document may have a code fence around it, or comments above it.
_PREAMBLE = re.compile(r"(\s*+(```|//|#).*+)*+\s*+")
_DOCUMENT_START = re.compile(_PREAMBLE.pattern.encode() + rb'(\{\s*["}]|\[\s*[{\]])')
_INDENTED_DOCUMENT = re.compile(rb'\{\r?\n\s+"')
_SPACE = re.compile(r"\s*")
# DOS ends a file with Ctrl-Z, and a power cut leaves NULs.
_PADDING = " \t\r\n\x1a\0"
_SAMPLE_LINES = 12


class NotALog(BadInput):
    """A file holds no runs that can be read as asked. In a folder, it is passed over."""


class FileRecord(Struct, gc=False):
    """One JSON value, row or log line of a file."""

    place: str
    """Such as `line 12` or `/3`."""
    fields: Any
    stored: Any
    """What a run keeps of it: the fields with their types, or the line where it is strict JSON."""
    raw: bytes = b""

    @property
    def typed_fields(self) -> dict[str, Any]:
        """The fields, in which a table's numbers and booleans are no longer text."""
        fields: dict[str, Any] = self.stored if isinstance(self.stored, dict) else self.fields
        return fields


class InputFile(DecodedFile):
    """A file to import, with what it takes to tell its format and to read its records."""

    @cached_property
    def archive(self) -> ZipArchive | None:
        return ZipArchive(self) if self.head.startswith(b"PK\3\4") else None

    @cached_property
    def is_json_lines(self) -> bool:
        if _INDENTED_DOCUMENT.match(self.head):
            return False
        texts = (decode_any(line).text.strip(_PADDING) for _, line in self.byte_lines())
        lines = list(islice(filter(None, texts), _SAMPLE_LINES))
        if len(lines) < 2:
            return False
        is_object = [_is_json_object(line) for line in lines]
        opening = next((index for index, line in enumerate(lines) if line[0] in "{["), 0)
        if _DOCUMENT_START.match(self.head) and not is_object[opening]:
            return False
        # A title may stand above the records, and the last of them may be torn.
        return is_object[0] or (any(is_object) and all(is_object[is_object.index(True) : -1]))

    @cached_property
    def is_json(self) -> bool:
        return self.is_json_lines or bool(_DOCUMENT_START.match(self.head))

    @cached_property
    def first_record(self) -> dict[str, Any]:
        """The fields of the first JSON record. Empty if the file does not begin with an object."""
        record = next(self.json_records(), None) if self.is_json else None
        return record.fields if record and isinstance(record.fields, dict) else {}

    @cached_property
    def is_one_object(self) -> bool:
        """Whether the file is a single JSON object."""
        if self.is_json_lines or not self.is_json:
            return False
        return [record.place for record in self._documents] == [""] and bool(self.first_record)

    def forget_records(self) -> None:
        """Free what was parsed. Runs keep their file, and there may be thousands."""
        for name in "_documents", "first_record", "archive":
            vars(self).pop(name, None)
        self._head = None

    def json_records(self, skip: re.Pattern[str] | None = None) -> Iterator[FileRecord]:
        """Each line of JSON Lines, each item of a list, or each of several documents."""
        return self._json_lines(skip) if self.is_json_lines else iter(self._documents)

    def log_records(self, continued: re.Pattern[str] | None = None) -> Iterator[FileRecord]:
        """Each line of text, with the lines that continue it. No byte is left out of `raw`."""
        max_size = BODY.value
        first_number = size = 0
        texts: list[str] = []
        raw_lines: list[bytes] = []
        for number, line in self.byte_lines():
            text = strip_ansi(self.decode(line)).rstrip()
            if text and texts and not (continued and continued.search(text)):
                yield _log_record(first_number, texts, raw_lines)
                texts, raw_lines = [], []
                size = 0
            size += len(line)
            if size > max_size:
                raise BODY.refusal(f"{self.path}, from line {first_number} on,")
            raw_lines.append(line)
            if text:
                if not texts:
                    first_number = number
                texts.append(text)
        if texts:
            yield _log_record(first_number, texts, raw_lines)

    @cached_property
    def _documents(self) -> list[FileRecord]:
        text = self.read_text().rstrip("\x1a\0` \r\n")
        documents = list(self._parse_documents(text))
        if len(documents) != 1:
            return [FileRecord(place, value, value) for place, value in documents]
        [(_, value)] = documents
        if isinstance(value, list):
            return [FileRecord(f"/{index}", item, item) for index, item in enumerate(value)]
        return [FileRecord("", value, value)]

    def _parse_documents(self, text: str) -> Iterator[tuple[str, Any]]:
        """Each JSON value of a text, with the place at which it begins."""
        try:
            yield "line 1", jsontext.loads(text)
            return
        except ValueError:
            start = _skip(_PREAMBLE, text, 0)
        number = text.count("\n", 0, start) + 1
        last_number = 0
        while start < len(text):
            try:
                _, end = json.JSONDecoder().raw_decode(text, start)
            except json.JSONDecodeError as error:
                problem = f"this is not JSON ({error.msg}). Mend it, or get a whole copy."
                raise self.error(f"line {error.lineno}, column {error.colno}", problem) from None
            except RecursionError:
                raise DEPTH.refusal(f"The nesting of {self.path}") from None
            column = start - text.rfind("\n", 0, start) if number == last_number else None
            place = f"line {number}, column {column}" if column else f"line {number}"
            yield place, jsontext.loads(text[start:end])
            last_number = number
            end = _skip(_SPACE, text, end)
            number += text.count("\n", start, end)
            start = end

    def _json_lines(self, skip: re.Pattern[str] | None) -> Iterator[FileRecord]:
        # A line that msgspec accepts is strict JSON, and is stored without being encoded again.
        parse_strictly = msgspec.json.Decoder(dict).decode
        max_depth = DEPTH.value
        has_begun = False
        broken_line: int | None = None
        fields: dict[str, Any] | None
        stored: Any
        for number, line in self.byte_lines():
            if skip and skip.search(self.decode(line)):
                continue
            try:
                fields, stored = parse_strictly(line), Raw(line)
                if len(line) > 2 * max_depth and line.count(b"{") + line.count(b"[") > max_depth:
                    jsontext.loads(line)  # Refuses it if it does nest that deep.
            except (ValueError, RecursionError):
                text = decode_any(line).text.strip(_PADDING)
                if not text:
                    continue
                fields = stored = self._parse_leniently(line) if text.endswith("}") else None
            if broken_line:
                problem = "this is not a JSON object. Mend it, or leave it out with a map's `skip`."
                raise self.error(f"line {broken_line}", problem)
            if fields is not None:
                has_begun = True
                yield FileRecord(f"line {number}", fields, stored, line)
            elif has_begun:
                broken_line = number
            else:
                self.warn(f"Line {number} stands above the records, and was left out.")
        if broken_line:
            self.warn(f"The last line, {broken_line}, is torn. The lines before it were read.")

    def _parse_leniently(self, line: bytes) -> dict[str, Any] | None:
        try:
            value = jsontext.loads(self.decode(line).strip(_PADDING))
        except ValueError:
            return None
        return value if isinstance(value, dict) else None


def _skip(pattern: re.Pattern[str], text: str, offset: int) -> int:
    match = pattern.match(text, offset)
    return match.end() if match else offset


def _is_json_object(line: str) -> bool:
    return line.startswith("{") and isinstance(jsontext.try_loads(line), dict)


def _log_record(number: int, texts: list[str], raw_lines: list[bytes]) -> FileRecord:
    fields = {"line": "\n".join(texts)}
    return FileRecord(f"line {number}", fields, fields, b"".join(raw_lines))
