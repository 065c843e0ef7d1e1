"""Writes the runs of an export as blocks, in the shape that a bundle's files have.

Events wait in one temporary file, and their long texts and pictures in another. The report has them
in that order, so that a browser can list the steps long before it has read the pictures.
"""

import codecs
import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from typing import IO, Any

import msgspec
from msgspec import Struct

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.recent_cache import RecentCache
from stillframe._core.evidence.datamodel.entries import Facts, Output
from stillframe._core.evidence.datamodel.events import Element, Event, Image, Turn
from stillframe._core.evidence.report.page import (
    END_OF_BLOCK,
    escape_block,
    format_block,
    start_block,
)
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.seal.holes import (
    ESCAPED_BRACKET,
    MIN_PART_LENGTH,
    OPEN_BRACKET,
    format_reference,
)

_FACT_TOPICS = ("origin", "record", "retest", "telemetry")
_VIEWPORT_TOPIC = "secret fields"
_CHUNK_SIZE = 1 << 20


def encode_json(value: Any, *, has_holes: bool) -> bytes:
    """In a run that is not redacted, what looks like a hole is only text, and is escaped."""
    try:
        data = msgspec.json.encode(value)
    except UnicodeError:  # A lone surrogate.
        data = jsontext.dumps(value).encode()
    return data if has_holes else data.replace(OPEN_BRACKET.encode(), ESCAPED_BRACKET.encode())


class RecordSpool:
    """The blocks of all the runs. They share their parts, as a retest has its run's pictures."""

    def __init__(self, records: IO[bytes], parts: IO[bytes]) -> None:
        self.records = records
        self._parts = parts
        self._references: dict[bytes, bytes] = {}

    def share(self, data: bytes) -> bytes:
        """The JSON of a reference to a value, which is written once."""
        key = sha256(data).digest()
        if key not in self._references:
            self._parts.write(format_block("parts.jsonl", data))
            self._references[key] = f'"{format_reference(len(self._references) + 1)}"'.encode()
        return self._references[key]

    def read(self) -> Iterator[str]:
        for file in self.records, self._parts:
            file.seek(0)
            while lines := file.readlines(_CHUNK_SIZE):
                yield b"".join(lines).decode()


@contextmanager
def open_spool() -> Iterator[RecordSpool]:
    with tempfile.TemporaryFile() as records, tempfile.TemporaryFile() as parts:
        yield RecordSpool(records, parts)


class RunWriter:
    """Writes one run. `load_image` gives the picture for an image that only names its file."""

    def __init__(
        self, spool: RecordSpool, number: int, has_holes: bool, load_image: Callable[[Image], Image]
    ) -> None:
        self._spool = spool
        self._folder = f"runs/{number}"
        self._has_holes = has_holes
        self._load_image = load_image
        self._turns = RecentCache[Hashable, tuple[Turn, bytes]]()

    def observe(self, events: Iterable[Event]) -> Iterator[Event]:
        """Pass the events through."""
        with self._block("events.jsonl") as write:
            for event in events:
                self._turns.trim()
                write(self._encode_struct(event, kind=event.kind))
                yield event

    def write_entries(self, run: Run) -> None:
        """The facts and the output that the page shows."""
        with self._block("entries.jsonl") as write:
            for topic in _FACT_TOPICS:
                for fact in run.facts(topic):
                    write(self._encode_fields({"topic": topic, "json": fact}))
            for time, viewport in read_viewports(run):
                fields = {"time": time, "topic": _VIEWPORT_TOPIC, "json": {"viewport": viewport}}
                write(self._encode_fields(fields))
            # A pipe can cut a character in two.
            decoder = codecs.getincrementaldecoder("utf-8")
            decoders = {stream: decoder("backslashreplace") for stream in ("stdout", "stderr")}
            for output in run.entries_of(Output):
                text = decoders[output.stream].decode(output.body)
                write(self._encode_fields({"stream": output.stream, "text": text}))

    @contextmanager
    def _block(self, name: str) -> Iterator[Callable[[bytes], object]]:
        file = self._spool.records
        file.write(start_block(f"{self._folder}/{name}"))
        yield lambda line: file.write(escape_block(line) + b"\n")
        file.write(END_OF_BLOCK)

    def _encode_struct(self, value: Struct, **more: object) -> bytes:
        return self._encode_fields(more | msgspec.structs.asdict(value))

    def _encode_turn(self, turn: Turn) -> bytes:
        """A repeated message costs nothing: its text is the same string, which knows its hash."""
        key = turn.role, turn.text, turn.answers, turn.images, *(it.id for it in turn.tool_calls)
        known = self._turns.get(key)
        if not known or known[0] != turn:
            size = len(turn.text) + sum(len(image.url) for image in turn.images)
            known = self._turns.add(key, (turn, self._spool.share(self._encode_struct(turn))), size)
        return known[1]

    def _encode_fields(self, fields: dict[str, Any]) -> bytes:
        members = (
            b'"%b":%b' % (name.encode(), self._encode(value))
            for name, value in fields.items()
            if value not in (None, msgspec.UNSET, "", ())
        )
        return b"{%b}" % b",".join(members)

    def _encode(self, value: Any) -> bytes:
        if isinstance(value, Turn):
            return self._encode_turn(value)
        if isinstance(value, Image):
            return self._encode_struct(self._load_image(value), is_covered=value.is_covered or None)
        if isinstance(value, tuple) and isinstance(value[0], Turn | Image):
            return b"[%b]" % b",".join(map(self._encode, value))
        data = encode_json(value, has_holes=self._has_holes)
        # The page needs an effect's element for its outline, before it reads any part.
        is_long = len(data) >= MIN_PART_LENGTH and not isinstance(value, Element)
        return self._spool.share(data) if is_long else data


def read_viewports(run: Run) -> Iterator[tuple[float, Any]]:
    """The recorder notes the viewport's size beside the secret fields, which are not shown."""
    for facts in run.entries_of(Facts):
        if facts.topic == _VIEWPORT_TOPIC and type(value := jsontext.try_loads(facts.body)) is dict:
            yield facts.time, value.get("viewport")
