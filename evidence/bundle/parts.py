"""The parts of a published run: its long texts and repeated messages, each written once.

A record has a reference such as "⟦=12⟧" in the place of a part, which is that line of parts.jsonl.
"""

import re
from array import array
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Iterator
from functools import cached_property
from hashlib import sha256
from itertools import accumulate
from pathlib import Path
from typing import Any

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.base.recent_cache import RecentCache
from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.bundle.manifest import EVENTS_FILE, PARTS_FILE
from stillframe._core.evidence.bundle.pictures import read_picture_file
from stillframe._core.evidence.bundle.untrusted import parse_json, read_lines
from stillframe._core.evidence.seal.holes import (
    MIN_PART_LENGTH,
    PICTURE,
    PICTURE_START,
    REFERENCE,
    REFERENCE_START,
    format_reference,
    to_utf8,
)
from stillframe._core.evidence.seal.make_proof import NewPart, RedactedPart, Reference
from stillframe._core.evidence.seal.parts import Part

_OTHER_TYPE = re.compile("^data:image/(?:jpe?g|webp|gif);")


class PartWriter:
    """Puts references into the public records of one run. Give them in order."""

    def __init__(self) -> None:
        self._references: dict[str | bytes, Reference] = {}
        """By the name of a sealed part, or by the hash of a text."""
        self._new_parts: list[NewPart] = []

    def share(self, record: Any) -> tuple[Any, list[NewPart]]:
        """The record as it is written, and the parts that it is the first to refer to."""
        self._new_parts = []
        return self._share(record), self._new_parts

    def _share(self, value: Any) -> Any:
        kind = type(value)
        if kind is str:
            if len(value) < MIN_PART_LENGTH:
                return value
            key = sha256(to_utf8(value)).digest()
            return self._references.get(key) or self._add(key, NewPart(value))
        if kind is dict:
            return {key: self._share(item) for key, item in value.items()}
        if kind is list:
            return list(map(self._share, value))
        if kind is RedactedPart:
            return self._add(value.part.name, NewPart(self._share(value.public), value.part))
        return self._references[value.name] if kind is Part else value

    def _add(self, key: str | bytes, part: NewPart) -> Reference:
        self._new_parts.append(part)
        reference = self._references[key] = Reference(format_reference(len(self._references) + 1))
        return reference


class PartReader:
    """Reads the records of one run with their parts and pictures in place. It does not verify."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / PARTS_FILE
        self._values = RecentCache[int, tuple[Any, int]]()
        """With the size of each."""
        self._pictures = RecentCache[str, str]()
        self._size = 0
        self._is_event = False

    def read_file(self, path: Path, prefix: bytes = b"") -> Iterator[Any]:
        """The records on those lines of a file that begin with `prefix`."""
        return (self.parse(line, path) for line in read_lines(path) if line.startswith(prefix))

    def parse(self, line: bytes, path: Path) -> Any:
        """What a part holds is shared between records, and must not be changed."""
        value = parse_json(line, path)
        if REFERENCE_START.encode() not in line and PICTURE_START.encode() not in line:
            return value
        self._values.trim()
        self._pictures.trim()
        self._is_event = path.name == EVENTS_FILE
        self._size = 0
        value = self._expand(value, len(self._offsets))
        if self._size > BODY.value:
            raise BODY.refusal(f"A record of {path}, with its parts,")
        return value

    @cached_property
    def _offsets(self) -> "array[int]":
        lines = read_lines(self._path) if self._path.exists() else ()
        return array("q", accumulate(map(len, lines), initial=0))

    def _expand(self, value: Any, limit: int) -> Any:
        """A part can refer only to earlier ones, so each number must be under `limit`."""
        if type(value) is dict:
            return {key: self._expand(item, limit) for key, item in value.items()}
        if type(value) is list:
            return [self._expand(item, limit) for item in value]
        if type(value) is not str or not value.endswith("⟧"):
            return value
        if not (reference := REFERENCE.fullmatch(value)):
            return self._expand_picture(value)
        number = int(reference[1])
        if number >= limit:
            verify = suggest("verify", self._path.parents[2], store=False)
            raise BadInput(f"{self._path} lacks part {number}. To check the bundle, run: {verify}")
        part, size = self._values.get(number) or self._read(number)
        self._size += size
        return part

    def _expand_picture(self, text: str) -> str:
        mark = PICTURE.search(text)
        if not mark:
            return text
        header = text[: mark.start()]
        # A model's API refuses a PNG that is called a JPEG. Traffic stays as the agent sends it.
        if self._is_event and mark[1].endswith(".png"):
            header = _OTHER_TYPE.sub("data:image/png;", header)
        expanded = self._pictures.get(header + mark[0])
        if not expanded:
            encode = urlsafe_b64encode if mark[2] else b64encode
            digits = encode(read_picture_file(self._path.parent / mark[1])).decode()
            expanded = self._pictures.add(header + mark[0], header + digits, len(digits))
        self._size += len(expanded)
        if self._size > BODY.value:  # At once, since each mark could read another large file.
            raise BODY.refusal(f"A record of {self._path.parent}, with its pictures,")
        return expanded

    def _read(self, number: int) -> tuple[Any, int]:
        line = next(read_lines(self._path, self._offsets[number - 1]))
        outer_size, self._size = self._size, len(line)
        value = self._expand(parse_json(line, self._path), number)
        size, self._size = self._size, outer_size
        return self._values.add(number, (value, size), len(line))
