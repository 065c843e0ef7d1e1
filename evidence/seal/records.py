"""The JSON records that a seal covers: a run's header, then its events, then its entries.

Whatever a later version might derive differently, such as an event, is copied into the seal.
A plain body is not: its record points at the stored entries that hold it. Nor is an event's text
that the run has as a blob.
"""

import re
import tempfile
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.spool import Spool
from stillframe._core.evidence.datamodel.content_encoding import decompress
from stillframe._core.evidence.datamodel.entries import (
    Chunk,
    Damaged,
    End,
    Entry,
    Exit,
    Facts,
    Output,
    Reply,
    Request,
    Stated,
    header_value,
    without_headers,
)
from stillframe._core.evidence.datamodel.events import Event
from stillframe._core.evidence.datamodel.pieces import CutBody, CutEntry
from stillframe._core.evidence.datamodel.steps import number_events
from stillframe._core.evidence.dialects import read_events
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.seal import streams
from stillframe._core.evidence.seal.parts import RequestParts
from stillframe._core.evidence.seal.roots import ENTRY_KIND, RUN_KIND, Skeleton, event_status
from stillframe._core.evidence.store import StoredRun
from stillframe._core.evidence.store.packed_events import EventPacker

E = TypeVar("E", bound=Entry | CutEntry)

# A sealed body is decoded and joined, so these would no longer be true of it.
_FRAMING_HEADERS = ("content-length", "content-encoding", "transfer-encoding")
_JSON_RPC_STREAM = re.compile(rb'"jsonrpc"|event: ?endpoint')
_OUTPUT_PIECES_PER_RECORD = 256
_BATCH_SIZE = 4 << 20
_RECORDS_PER_SPOOL = 256


class BodyLocation(NamedTuple):
    """Where the body of a record is in the stored run."""

    entry_indexes: list[int]
    content_encoding: str
    size: int


class SealRecord(NamedTuple):
    """A record as the seal file holds it."""

    skeleton: Skeleton
    fields: bytes
    """The JSON of the record, without the body if that has a location."""
    body_location: BodyLocation | None = None
    links: bytes = b""
    """Where its parts go, in the body if it has one, and for an event its blobs too."""

    def read_body(self, run: Run) -> bytes:
        if not self.body_location:
            return b""
        indexes, content_encoding, _ = self.body_location
        entries = (run.entry(index) for index in indexes)
        stored = b"".join([require_intact(entry, run).body for entry in entries])
        return _decompress(stored, content_encoding)


def build_records(run: StoredRun, packer: EventPacker) -> Iterator[SealRecord]:
    """All the records of a run, in order. They depend on no config file and no plug-in.

    Events and entries refer to each other: an event lists its entry records, and an entry record
    has the step of an event. So the entry records wait on disk until the events have been read.
    """
    with tempfile.TemporaryFile(dir=run.folder) as file:
        spool = Spool[list[SealRecord]](file)
        offsets = []
        joiner = _EntryJoiner()

        def read_entries() -> Iterator[Entry | CutEntry]:
            for entry in run.cut_entries():
                joiner.add(require_intact(entry, run))
                if len(joiner.records) >= _RECORDS_PER_SPOOL:
                    offsets.append(spool.put(joiner.records))
                    joiner.records.clear()
                yield entry
            joiner.finish()
            offsets.append(spool.put(joiner.records))

        yield _header_record(run)

        # An entry record has the step of the first event that reaches to it or beyond.
        steps = array("q")
        for event in number_events(read_events(read_entries())):
            indexes = tuple([joiner.record_indexes[index] for index in event.entries])
            if indexes:
                steps.extend([event.step] * (indexes[-1] + 1 - len(steps)))
            yield _event_record(replace(event, entries=indexes), packer)

        last_step = steps[-1] if steps else 1
        entry_records = (record for offset in offsets for record in spool[offset])
        for index, record in enumerate(entry_records):
            step = steps[index] if index < len(steps) else last_step
            yield record._replace(skeleton=record.skeleton._replace(step=step))


def batch_records(records: Iterable[SealRecord]) -> Iterator[list[SealRecord]]:
    """Split records into batches of a few megabytes, counting their bodies."""
    batch = []
    size = 0
    for record in records:
        batch.append(record)
        size += len(record.fields) + len(record.links)
        if record.body_location and not record.links:
            size += record.body_location.size
        if size > _BATCH_SIZE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _header_record(run: Run) -> SealRecord:
    summary = run.summary
    provenance = run.facts("provenance")
    fields = {
        "header": run.header,
        "model": summary.model,
        "seconds": summary.seconds,
        "checks": [check.name for check in summary.checks],
        "provenance": provenance[-1] if provenance else None,
    }
    return SealRecord(Skeleton(RUN_KIND, 0, "ok", None), _to_json(fields))


def _event_record(event: Event, packer: EventPacker) -> SealRecord:
    status = event_status({name: getattr(event, name, None) for name in ("kind", "ok", "error")})
    skeleton = Skeleton(event.kind, event.step, status or "ok", _to_milliseconds(event.time))
    fields, links = packer.pack(event)
    return SealRecord(skeleton, fields, None, links)


def _entry_record(entry: Entry, location: BodyLocation | None = None, **body: Any) -> SealRecord:
    """An entry's record, with step 0 until the events are known."""
    fields = msgspec.to_builtins(replace(entry, body=b"")) | body
    skeleton = Skeleton(ENTRY_KIND, 0, "ok", _to_milliseconds(entry.time))
    return SealRecord(skeleton, _to_json(fields), location)


@dataclass
class _ReplyBuffer:
    """The pieces of a reply's body that are not yet in a record."""

    path: str = ""
    content_encoding: str = ""
    time: float = 0.0
    entry_indexes: list[int] = field(default_factory=list)
    data: bytearray = field(default_factory=bytearray)
    is_json_rpc: bool = False

    def add(self, index: int, entry: Reply | Chunk) -> Iterator[SealRecord]:
        if entry.body:
            self.entry_indexes.append(index)
            self.data += entry.body
            self.time = entry.time
        if self.content_encoding or not self.data.endswith((b"\n\n", b"\r\n\r\n")):
            return
        if not self.is_json_rpc:
            start = bytes(self.data[:256])
            self.is_json_rpc = bool(streams.is_sse(start) and _JSON_RPC_STREAM.search(start))
        # A JSON-RPC stream answers other calls, so its messages must stay in order with them.
        if self.is_json_rpc:
            yield from self.flush(entry.call)

    def flush(self, call: int) -> Iterator[SealRecord]:
        if not self.entry_indexes:
            return
        chunk = Chunk(time=self.time, call=call)
        body = _decompress(bytes(self.data), self.content_encoding)
        if stream := streams.parse_frames(body, self.path):
            yield _entry_record(chunk, frames=stream)
        else:
            location = BodyLocation(self.entry_indexes, self.content_encoding, len(body))
            yield _entry_record(chunk, location)
        self.entry_indexes = []
        self.data = bytearray()


class _EntryJoiner:
    """Joins the pieces that the network or a pipe cut up, since a secret can straddle a cut."""

    def __init__(self) -> None:
        self.records: list[SealRecord] = []
        """The newest records, for the caller to take away."""
        self.record_indexes = array("q")
        """For each entry read so far, the index of the latest record at that point."""
        self._record_count = 0
        self._replies: dict[int, _ReplyBuffer] = {}
        self._output: dict[str, list[tuple[int, Output]]] = {}
        self._parts = RequestParts()

    def add(self, item: Entry | CutEntry) -> None:
        entry, cut_body = item if isinstance(item, CutEntry) else (item, ())
        records = list(self._add(len(self.record_indexes), entry, cut_body))
        self.records += records
        self._record_count += len(records)
        self.record_indexes.append(max(self._record_count - 1, 0))

    def finish(self) -> None:
        self.records += self._flush_all()
        self._parts = RequestParts()  # This frees the last prompt.

    def _add(self, index: int, entry: Entry, cut_body: CutBody) -> Iterator[SealRecord]:
        if isinstance(entry, Output):
            self._output.setdefault(entry.stream, []).append((index, entry))
            yield from self._flush_output(min_pieces=_OUTPUT_PIECES_PER_RECORD)
            return
        yield from self._flush_all() if isinstance(entry, Exit) else self._flush_output()
        location = None
        encoding = _content_encoding(entry) if isinstance(entry, Request) else ""
        if size := len(entry.body) or sum(map(len, cut_body)):
            location = BodyLocation([index], encoding, size)
        match entry:
            case Request():
                self._replies[entry.call] = _ReplyBuffer(entry.target.partition("?")[0].rstrip("/"))
                links = self._parts.find_links(cut_body) if cut_body and not encoding else b""
                yield _entry_record(_without_framing_headers(entry), location)._replace(links=links)
            case Reply() | Chunk():
                yield from self._add_reply_piece(index, entry)
            case End():
                yield from self._replies.pop(entry.call, _ReplyBuffer()).flush(entry.call)
                yield _entry_record(entry, location)
            case Stated():  # Its body is an event, which has a record of its own.
                yield _entry_record(entry)
            case Facts(topic="source" | "drawn" | "arguments" | "download"):
                pass  # Secrets in forms that no rule would find.
            case _:
                yield _entry_record(entry, location)

    def _add_reply_piece(self, index: int, entry: Reply | Chunk) -> Iterator[SealRecord]:
        reply = self._replies.setdefault(entry.call, _ReplyBuffer())
        if isinstance(entry, Reply):
            reply.content_encoding = _content_encoding(entry)
            yield _entry_record(_without_framing_headers(entry))
        yield from reply.add(index, entry)

    def _flush_all(self) -> Iterator[SealRecord]:
        yield from self._flush_output(mid_line=True)
        for call, reply in self._replies.items():
            yield from reply.flush(call)

    def _flush_output(self, *, min_pieces: int = 1, mid_line: bool = False) -> Iterator[SealRecord]:
        for stream, pieces in list(self._output.items()):
            _, last = pieces[-1]
            if len(pieces) >= min_pieces and (mid_line or last.body.endswith(b"\n")):
                size = sum(len(piece.body) for _, piece in pieces)
                yield _entry_record(last, BodyLocation([index for index, _ in pieces], "", size))
                del self._output[stream]


def _content_encoding(entry: Request | Reply) -> str:
    return header_value(entry.headers, "content-encoding")


def _without_framing_headers(entry: Request | Reply) -> Entry:
    return replace(entry, headers=without_headers(entry.headers, *_FRAMING_HEADERS))


def _decompress(data: bytes, content_encoding: str) -> bytes:
    return decompress(data, (("content-encoding", content_encoding),))


def _to_json(value: Any) -> bytes:
    return jsontext.dumps(value).encode()


def _to_milliseconds(seconds: float | None) -> int | None:
    return round(seconds * 1000) if seconds is not None and abs(seconds) < 1e12 else None


def require_intact(entry: E, run: Run) -> E:
    if isinstance(entry, Damaged):
        raise run.damage(entry.error)
    return entry
