"""A bundle's runs, read like any other. Reading does not verify."""

from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.limits import allow_depth
from stillframe._core.evidence.bundle.fitting import as_event, fitted
from stillframe._core.evidence.bundle.manifest import (
    ENTRIES,
    EVENTS,
    HEADER,
    PROOFS,
    Listed,
    Manifest,
    Slice,
    read_manifest,
)
from stillframe._core.evidence.bundle.reading import lines, loaded, plain_files
from stillframe._core.evidence.bundle.standins import filled
from stillframe._core.evidence.datamodel.entries import Entry, Facts, Stated
from stillframe._core.evidence.datamodel.events import Event, to_entry
from stillframe._core.evidence.run import Header, Run, Summary
from stillframe._core.evidence.seal.holes import OPEN
from stillframe._core.evidence.seal.roots import ENTRY
from stillframe._core.evidence.seal.values import BODY_KEYS, to_body

ORIGIN = "publish"
_OUTSIDE = Facts(topic="outside the slice", body=b"null")


class _Row(Struct):
    kind: str
    hash: str | None = None


class BundleRun(Run):
    """Its events show holes as they are written. In its entries, stand-ins take their place."""

    def __init__(self, bundle: Path, manifest: Manifest, attempt: Listed) -> None:
        self.bundle, self.manifest = bundle, manifest
        self.folder = bundle / "runs" / str(attempt.run)
        self._outcome = attempt.outcome
        with self._reading(HEADER):
            self._record = loaded(next(lines(self.folder / HEADER), b""), self.folder / HEADER)
            header: Header = fitted(self._record["header"], Header)
            taps = filled(msgspec.to_builtins(header.taps))
            # Whatever the bundle says: a stranger's command is never run.
            self.header = replace(header, origin=ORIGIN, taps=fitted({"taps": taps}, Header).taps)

    @cached_property
    def summary(self) -> Summary:
        with self._reading(HEADER):
            names = self._record["checks"]
            checks = [
                {"name": names[index] if type(names) is list else names, "ok": c.ok, "by": c.by}
                for index, c in enumerate(self._outcome.checks)
            ]
            told = {name: self._record[name] for name in ("model", "seconds")}
            outcome = msgspec.to_builtins(self._outcome)
            summary: Summary = fitted(told | outcome | {"checks": checks}, Summary)
            return summary

    @property
    def left_out(self) -> str | None:
        """In words, what the slice leaves out of the traffic. None if that is whole."""
        if -1 not in self._offsets:
            return None
        bounds, whole = self.manifest.slice, Slice()
        if ENTRY not in bounds.kinds:
            return "events and no traffic"
        name, ends = ("steps", bounds.steps) if bounds.steps != whole.steps else ("ms", bounds.ms)
        return f"only {name} {':'.join('' if end is None else str(end) for end in ends)}"

    def events(self) -> Iterator[Event]:
        with self._reading(EVENTS):
            for line in lines(self.folder / EVENTS):
                yield as_event(loaded(line, self.folder / EVENTS))

    def entries(self) -> Iterator[Entry]:
        shown = lines(self.folder / ENTRIES)
        for index, offset in enumerate(self._offsets):
            yield _OUTSIDE if offset < 0 else self._entry(index, next(shown))

    def entry(self, index: int) -> Entry:
        return _OUTSIDE if self._offsets[index] < 0 else self._entry(index, self.line(index))

    def line(self, index: int) -> bytes:
        """An entry as it is published, holes and all."""
        return next(lines(self.folder / ENTRIES, self._offsets[index]))

    def facts(self, topic: str) -> list[Any]:
        if topic == "provenance":  # The header has it, so no slice loses it.
            return [facts for facts in [self._record.get(topic)] if type(facts) is dict]
        wanted = (x for x in lines(self.folder / ENTRIES) if x.startswith(b'{"type":"facts"'))
        entries = (self._entry(-1, line) for line in wanted)
        with self._reading(ENTRIES):
            return [
                jsontext.loads(entry.body)
                for entry in entries
                if isinstance(entry, Facts) and entry.topic == topic
            ]

    @cached_property
    def _offsets(self) -> "array[int]":
        """Of each entry's line, or -1 outside the slice."""
        ends = accumulate(map(len, lines(self.folder / ENTRIES)), initial=0)
        starts = (start for start, _ in pairwise(ends))
        with self._reading(PROOFS):
            rows = map(msgspec.json.Decoder(_Row).decode, lines(self.folder / PROOFS))
            return array(
                "q", [-1 if row.hash else next(starts) for row in rows if row.kind == ENTRY]
            )

    @cached_property
    def _event_offsets(self) -> dict[int, int]:
        """Of each event that comes from one entry, by the index of that entry."""
        starts = accumulate(map(len, lines(self.folder / EVENTS)), initial=0)
        events = zip(self.events(), starts, strict=False)
        return {event.entries[0]: start for event, start in events if len(event.entries) == 1}

    def _stated(self, index: int) -> Entry:
        if (offset := self._event_offsets.get(index)) is None:
            return _OUTSIDE
        return to_entry(as_event(loaded(next(lines(self.folder / EVENTS, offset)), EVENTS)))

    def _entry(self, index: int, line: bytes) -> Entry:
        with self._reading(ENTRIES):
            record = loaded(line, self.folder / ENTRIES)
            record = filled(record) if OPEN.encode() in line else record
            fields = {key: value for key, value in record.items() if key not in BODY_KEYS}
            entry: Entry = fitted(fields, Entry)
            if isinstance(entry, Stated):
                return self._stated(index)
            return replace(entry, body=to_body(record))

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, LookupError, AttributeError, StopIteration, RecursionError):
            raise BadInput(
                f"{self.folder / name} is not as a bundle has it. "
                f"See `stillframe verify {self.bundle}`."
            ) from None


def bundle_runs(folder: Path) -> list[BundleRun]:
    allow_depth()
    plain_files(folder)
    manifest = read_manifest(folder)
    return [BundleRun(folder, manifest, attempt) for attempt in manifest.published]
