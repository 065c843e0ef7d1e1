"""Reading a bundle's runs like any other run. Reading does not verify."""

from array import array
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, Self, cast, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.limits import deep_recursion
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.bundle.cut_bodies import BodyCutter
from stillframe._core.evidence.bundle.manifest import (
    ENTRIES_FILE,
    EVENTS_FILE,
    HEADER_FILE,
    PROOFS_FILE,
    ListedAttempt,
    Manifest,
    Slice,
    read_manifest,
    run_folder,
)
from stillframe._core.evidence.bundle.parts import PartReader
from stillframe._core.evidence.bundle.redacted_records import (
    convert_redacted,
    fill_holes,
    record_to_event,
)
from stillframe._core.evidence.bundle.untrusted import list_plain_files, parse_json, read_lines
from stillframe._core.evidence.datamodel.entries import Entry, Facts, Request, Stated
from stillframe._core.evidence.datamodel.events import Event, to_entry
from stillframe._core.evidence.datamodel.pieces import CutEntry, Cutter, join_entry
from stillframe._core.evidence.run import E, Header, Run, Summary, T
from stillframe._core.evidence.seal.hidden_values import find_holes
from stillframe._core.evidence.seal.holes import OPEN_BRACKET, REFERENCE_START
from stillframe._core.evidence.seal.roots import ENTRY_KIND
from stillframe._core.evidence.seal.tree import canonical_json
from stillframe._core.evidence.seal.values import BODY_KEYS, value_to_body

# Stands for an entry that is not published, so that the others keep their indexes.
_OUTSIDE_SLICE = Facts(topic="outside the slice", body=b"null")
_Kinds = tuple[type[Entry], ...]
_ALL_KINDS: _Kinds = get_args(Entry)


class _ProofRow(Struct):
    """The part of a row of proofs.jsonl that says whether its record is published."""

    kind: str
    hash: str | None = None


class _LineOffsets:
    """For each entry, the offset of its line in entries.jsonl, or None outside the slice."""

    def __init__(self, folder: Path) -> None:
        self._is_published = bytearray()
        self._offsets = array("q")
        lines = read_lines(folder / ENTRIES_FILE)
        offset = 0
        for row in map(msgspec.json.Decoder(_ProofRow).decode, read_lines(folder / PROOFS_FILE)):
            if row.kind == ENTRY_KIND:
                self._is_published.append(not row.hash)
                self._offsets.append(offset)
                if not row.hash:
                    offset += len(next(lines))

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, index: int) -> int | None:
        return self._offsets[index] if self._is_published[index] else None

    def is_complete(self) -> bool:
        return all(self._is_published)


class BundleRun(Run):
    """A published run. Its events show their holes, and its entries have placeholders in them."""

    def __init__(self, bundle: Path, manifest: Manifest, attempt: ListedAttempt) -> None:
        self.bundle = bundle
        self.manifest = manifest
        self.folder = run_folder(bundle, attempt)
        self._outcome = attempt.outcome
        self._cutter = BodyCutter(fills_holes=True)
        with self._parse_guard(HEADER_FILE):
            path = self.folder / HEADER_FILE
            self._header_record = parse_json(next(read_lines(path), b""), path)
            fields = self._header_record["header"]
            fields = fields if type(fields) is dict else {"command": fields}  # One hole hides all.
            header: Header = convert_redacted(fields, Header)
            # A replay uses the taps, so they have placeholders as the entries do.
            filled = convert_redacted({"taps": fill_holes(fields.get("taps", []))}, Header)
            patterns = {} if type(fields.get("patterns")) is str else header.patterns
            self.sealed_origin = header.origin
            self.was_imported = header.origin == "import"
            # Whatever origin the bundle claims, a stranger's command is never run.
            self.header = replace(header, origin="publish", taps=filled.taps, patterns=patterns)

    @cached_property
    def summary(self) -> Summary:
        with self._parse_guard(HEADER_FILE):
            record = self._header_record
            names = record["checks"]  # A list, or one hole that hides all of it.
            checks = [
                {"name": names[index] if type(names) is list else names, **asdict(check)}
                for index, check in enumerate(self._outcome.checks)
            ]
            fields = asdict(self._outcome)
            fields |= {"checks": checks, "model": record["model"], "seconds": record["seconds"]}
            summary: Summary = convert_redacted(fields, Summary)
            return summary

    def describe_partial_traffic(self) -> str | None:
        """What the bundle has, such as "only steps 2:5", if its slice leaves out any traffic."""
        if self._entry_offsets.is_complete():
            return None
        bounds = self.manifest.slice
        if ENTRY_KIND not in bounds.kinds:
            return "events and no traffic"
        unit, ends = ("steps", bounds.steps) if bounds.steps != Slice().steps else ("ms", bounds.ms)
        return f"only {unit} {':'.join('' if end is None else str(end) for end in ends)}"

    def as_published(self) -> Self:
        run = copy(self)
        run._cutter = BodyCutter(fills_holes=False)
        return run

    def describe_omissions(self) -> list[str]:
        holes = ["its bundle has holes"] if self.manifest.hidden else []
        return holes + (["it is a slice"] if self.manifest.slice != Slice() else [])

    def header_holes(self) -> list[str]:
        return list(dict.fromkeys(find_holes(self._header_record)))

    def typed_facts(self, topic: str, fact_type: type[T]) -> list[T]:
        """Without those of which a hole hides too much to read them."""
        facts = []
        for fields in self.facts(topic):
            with suppress(msgspec.ValidationError):
                facts.append(convert_redacted(fields, fact_type))
        return facts

    def events(self) -> Iterator[Event]:
        """The events as they were sealed. No config file or plug-in changes them."""
        parts = PartReader(self.folder)
        return (self._parse_event(line, parts) for line in read_lines(self.folder / EVENTS_FILE))

    def built_in_events(self) -> Iterator[Event]:
        return self.events()

    def entries(self) -> Iterator[Entry]:
        return self.skim(*_ALL_KINDS)

    def skim(self, *kinds: type[Entry]) -> Iterator[Entry]:
        return map(join_entry, self._read_entries(kinds))

    def cut_entries(self) -> Iterator[Entry | CutEntry]:
        cutter = Cutter()
        for entry in self._read_entries(_ALL_KINDS):
            yield entry if isinstance(entry, CutEntry) else cutter.cut_entry(entry)

    def entries_of(self, kind: type[E]) -> Iterator[E]:
        entries = self.skim(cast("type[Entry]", kind))
        return (entry for entry in entries if isinstance(entry, kind))

    def entry(self, index: int) -> Entry:
        return join_entry(self.cut_entry(index))

    def cut_entry(self, index: int) -> Entry | CutEntry:
        line = self._entry_line(index)
        return (
            self._entry_from_line(index, line, self._parts, self._cutter)
            if line
            else _OUTSIDE_SLICE
        )

    def entry_json(self, index: int) -> bytes:
        """An entry as it is published, with its holes. Empty if it is outside the slice."""
        line = self._entry_line(index)
        if REFERENCE_START.encode() not in line:
            return line
        with self._parse_guard(ENTRIES_FILE):
            return canonical_json(self._parts.parse(line, self.folder / ENTRIES_FILE)) + b"\n"

    def facts(self, topic: str) -> list[Any]:
        if topic == "provenance":  # The header record has it, so that no slice loses it.
            provenance = self._header_record.get(topic)
            return [provenance] if type(provenance) is dict else []
        lines = read_lines(self.folder / ENTRIES_FILE)
        parts = PartReader(self.folder)
        facts = (line for line in lines if line.startswith(b'{"type":"facts"'))
        entries = (self._parse_entry(line, parts, self._cutter) for line in facts)
        with self._parse_guard(ENTRIES_FILE):
            return [
                jsontext.loads(entry.body)
                for entry in entries
                if isinstance(entry, Facts) and entry.topic == topic
            ]

    @cached_property
    def _parts(self) -> PartReader:
        return PartReader(self.folder)

    @cached_property
    def _entry_offsets(self) -> _LineOffsets:
        with self._parse_guard(PROOFS_FILE):
            return _LineOffsets(self.folder)

    @cached_property
    def _event_offsets(self) -> dict[int, int]:
        """The offset of each event that comes from a single entry, by the index of that entry."""
        offsets = {}
        offset = 0
        for line in read_lines(self.folder / EVENTS_FILE):
            event = self._parse_event(line, self._parts)
            if len(event.entries) == 1:
                offsets[event.entries[0]] = offset
            offset += len(line)
        return offsets

    def _read_entries(self, kinds: _Kinds) -> Iterator[Entry | CutEntry]:
        lines = read_lines(self.folder / ENTRIES_FILE)
        parts, cutter = PartReader(self.folder), BodyCutter(self._cutter.fills_holes)
        for index in range(len(self._entry_offsets)):
            if self._entry_offsets[index] is None:
                yield _OUTSIDE_SLICE
            else:
                yield self._entry_from_line(index, next(lines), parts, cutter, kinds)

    def _entry_line(self, index: int) -> bytes:
        offset = self._entry_offsets[index]
        return b"" if offset is None else next(read_lines(self.folder / ENTRIES_FILE, offset))

    def _entry_from_line(
        self,
        index: int,
        line: bytes,
        parts: PartReader,
        cutter: BodyCutter,
        kinds: _Kinds = _ALL_KINDS,
    ) -> Entry | CutEntry:
        entry = self._parse_entry(line, parts, cutter, kinds)
        if not (isinstance(entry, Stated) and Stated in kinds):
            return entry
        # The body of a stated entry is published only as its event.
        offset = self._event_offsets.get(index)
        if offset is None:
            return _OUTSIDE_SLICE
        with self._parse_guard(ENTRIES_FILE):
            event_line = next(read_lines(self.folder / EVENTS_FILE, offset))
            return to_entry(self._parse_event(event_line, parts))

    def _parse_entry(
        self, line: bytes, parts: PartReader, cutter: BodyCutter, kinds: _Kinds = _ALL_KINDS
    ) -> Entry | CutEntry:
        """Only an entry of one of these types gets its body."""
        with self._parse_guard(ENTRIES_FILE):
            record = parts.parse(line, self.folder / ENTRIES_FILE)
            fill = fill_holes if cutter.fills_holes and OPEN_BRACKET.encode() in line else dict
            fields = {key: value for key, value in record.items() if key not in BODY_KEYS}
            entry: Entry = convert_redacted(fill(fields), Entry)
            if not isinstance(entry, kinds):
                return entry
            body = cutter.cut(record) if isinstance(entry, Request) else None
            if body and len(body) > 1:
                return CutEntry(entry, body)
            return replace(entry, body=body[0] if body else value_to_body(fill(record)))

    def _parse_event(self, line: bytes, parts: PartReader) -> Event:
        with self._parse_guard(EVENTS_FILE):
            return record_to_event(parts.parse(line, self.folder / EVENTS_FILE))

    @contextmanager
    def _parse_guard(self, name: str) -> Iterator[None]:
        """Allow for deep nesting, and report a record of the wrong shape as the file's fault.

        Never yield inside this, or the caller would run under the raised recursion limit.
        """
        try:
            with deep_recursion():
                yield
        except (ValueError, TypeError, LookupError, AttributeError, StopIteration, RecursionError):
            logger.debug("Cannot read %s", self.folder / name, exc_info=True)
            raise BadInput(
                f"{self.folder / name} is not as a bundle has it. "
                f"To check the bundle, run: {suggest('verify', self.bundle, store=False)}"
            ) from None


@deep_recursion()
def open_bundle_runs(folder: Path) -> list[BundleRun]:
    """The published runs of a bundle, in order."""
    list_plain_files(folder)  # Refuses links, which could lead outside the folder.
    manifest = read_manifest(folder)
    return [BundleRun(folder, manifest, attempt) for attempt in manifest.published]
