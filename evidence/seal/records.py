"""What is sealed of a run: its header, its events and its logical entries, as JSON records.

Whatever a later version might work out otherwise is frozen in the seal. A plain body is not
copied there: its record names the stored entries that hold it.
"""

import re
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.content_encoding import decompress
from stillframe._core.evidence.base.errors import Damage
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
    header,
    without,
)
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.seal import streams
from stillframe._core.evidence.seal.roots import ENTRY, RUN, Skeleton, status_of
from stillframe._core.evidence.seal.values import Json, from_body, parse

_STALE = ("content-length", "content-encoding", "transfer-encoding")
_RPC = re.compile(rb'"jsonrpc"|event: ?endpoint')


class BodyLocation(NamedTuple):
    """Where a body is in the store."""

    entries: list[int]
    coding: str
    size: int


class SealRecord(NamedTuple):
    skeleton: Skeleton
    fields: bytes
    """The JSON of the record, without the body if that has a source."""
    source: BodyLocation | None = None

    def body(self, run: Run) -> bytes:
        if not self.source:
            return b""
        stored = b"".join([_whole(run.entry(index), run).body for index in self.source.entries])
        return decompress(stored, (("content-encoding", self.source.coding),))

    def record(self, run: Run) -> Json:
        return dict(parse(self.fields)) | from_body(self.body(run))


def header_record(run: Run) -> SealRecord:
    summary = run.summary
    record = {
        "header": run.header,
        "model": summary.model,
        "seconds": summary.seconds,
        "checks": [check.name for check in summary.checks],
        "provenance": [None, *run.facts("provenance")][-1],
    }
    return SealRecord(Skeleton(RUN, 0, "ok", None), _json(record))


class RecordBuilder:
    """Use `entries`, then `events`, then `with_steps`: each needs what the one before learns."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._places = array("q")
        self._steps = array("q")

    def entries(self) -> Iterator[SealRecord]:
        joiner, made = _Joiner(), 0
        for index, entry in enumerate(self._run.entries()):
            for frozen in joiner.add(index, _whole(entry, self._run)):
                made += 1
                yield frozen
            self._places.append(max(made - 1, 0))
        yield from joiner.rest()

    def events(self) -> Iterator[SealRecord]:
        for event in self._run.built_in_events():
            places = [self._places[index] for index in event.entries]
            if places:  # An entry has the step of the first event that reaches to it or beyond.
                self._steps.extend([event.step] * (places[-1] + 1 - len(self._steps)))
            status = status_of(
                {name: getattr(event, name, None) for name in ("kind", "ok", "error")}
            )
            skeleton = Skeleton(event.kind, event.step, status or "ok", _ms(event.time))
            yield SealRecord(skeleton, _json(replace(event, entries=tuple(places))))

    def with_steps(self, entries: Iterable[SealRecord]) -> Iterator[SealRecord]:
        steps = self._steps or [1]
        for index, frozen in enumerate(entries):
            step = steps[min(index, len(steps) - 1)]
            yield frozen._replace(skeleton=frozen.skeleton._replace(step=step))


@dataclass
class _Body:
    """A reply's body, as far as it has come."""

    path: str
    coding: str = ""
    time: float = 0.0
    sources: list[int] = field(default_factory=list)
    data: bytearray = field(default_factory=bytearray)
    is_rpc: bool = False

    def add(self, index: int, entry: Reply | Chunk) -> None:
        if entry.body:
            self.sources.append(index)
            self.data += entry.body
            self.time = entry.time

    def is_due(self) -> bool:
        """A JSON-RPC stream answers other calls, so its messages must keep their place."""
        if self.coding or not self.data.endswith((b"\n\n", b"\r\n\r\n")):
            return False
        start = bytes(self.data[:256])
        self.is_rpc = self.is_rpc or bool(streams.is_sse(start) and _RPC.search(start))
        return self.is_rpc

    def take(self, call: int) -> Iterator[SealRecord]:
        if self.sources:
            chunk = Chunk(time=self.time, call=call)
            body = decompress(bytes(self.data), (("content-encoding", self.coding),))
            if frames := streams.frames_of(body, self.path):
                yield _frozen(chunk, frames=frames)
            else:
                yield _frozen(chunk, BodyLocation(self.sources, self.coding, len(body)))
            self.sources, self.data = [], bytearray()


class _Joiner:
    """Puts together what the network or a pipe cut up, since a secret can straddle a cut."""

    def __init__(self) -> None:
        self._bodies: dict[int, _Body] = {}
        self._output: dict[str, list[tuple[int, Output]]] = {}

    def add(self, index: int, entry: Entry) -> Iterator[SealRecord]:
        if isinstance(entry, Output):
            self._output.setdefault(entry.stream, []).append((index, entry))
            yield from self._lines(at_least=256)
            return
        yield from self.rest() if isinstance(entry, Exit) else self._lines()
        source = BodyLocation([index], "", len(entry.body)) if entry.body else None
        match entry:
            case Request():
                self._bodies[entry.call] = _Body(entry.target.partition("?")[0].rstrip("/"))
                source = source and source._replace(coding=_coding(entry))
                yield _frozen(replace(entry, headers=without(entry.headers, *_STALE)), source)
            case Reply() | Chunk():
                yield from self._reply(index, entry)
            case End():
                yield from self._bodies.pop(entry.call, _Body("")).take(entry.call)
                yield _frozen(entry, source)
            case Stated():
                yield _frozen(entry)
            case Facts(topic="source" | "drawn"):  # Secrets in forms that no rule would find.
                pass
            case _:
                yield _frozen(entry, source)

    def rest(self) -> Iterator[SealRecord]:
        yield from self._lines(whole_only=False)
        for call, body in self._bodies.items():
            yield from body.take(call)

    def _reply(self, index: int, entry: Reply | Chunk) -> Iterator[SealRecord]:
        body = self._bodies.setdefault(entry.call, _Body(""))
        if isinstance(entry, Reply):
            body.coding = _coding(entry)
            yield _frozen(replace(entry, headers=without(entry.headers, *_STALE)))
        body.add(index, entry)
        if body.is_due():
            yield from body.take(entry.call)

    def _lines(self, at_least: int = 1, whole_only: bool = True) -> Iterator[SealRecord]:
        for stream, pieces in list(self._output.items()):
            last = pieces[-1][1]
            if len(pieces) >= at_least and (last.body.endswith(b"\n") or not whole_only):
                size = sum(len(piece.body) for _, piece in pieces)
                yield _frozen(last, BodyLocation([index for index, _ in pieces], "", size))
                del self._output[stream]


def _coding(entry: Request | Reply) -> str:
    return header(entry.headers, "content-encoding")


def _frozen(entry: Entry, source: BodyLocation | None = None, **body: Any) -> SealRecord:
    fields = msgspec.to_builtins(replace(entry, body=b"")) | body
    return SealRecord(Skeleton(ENTRY, 0, "ok", _ms(entry.time)), _json(fields), source)


def _json(value: Any) -> bytes:
    return jsontext.dumps(value).encode()


def _ms(seconds: float | None) -> int | None:
    return round(seconds * 1000) if seconds is not None and abs(seconds) < 1e12 else None


def _whole(entry: Entry, run: Run) -> Entry:
    if isinstance(entry, Damaged):
        raise Damage(f"{run.header.label} is damaged: {entry.error}. See `stillframe verify`.")
    return entry
