"""A run that was read from a file. Its entries wait on disk, so that memory stays flat."""

from base64 import b64encode
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import IO, Any

import msgspec
from msgspec.structs import force_setattr, replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.spool import Spool
from stillframe._core.evidence.datamodel.attempt import ATTEMPT_TOPIC, Attempt
from stillframe._core.evidence.datamodel.entries import Entry, Exit, Facts, Output, Stated
from stillframe._core.evidence.datamodel.events import Event, Image, Snapshot, from_entry, to_entry
from stillframe._core.evidence.dialects.gestures import merge_gestures
from stillframe._core.evidence.importers.decoded_file import DecodedFile
from stillframe._core.evidence.importers.origin import Origin, Verdict
from stillframe._core.evidence.run import E, Header, Run, Summary

PICTURE_TYPES = {"png": "png", "jpg": "jpeg", "jpeg": "jpeg", "webp": "webp", "gif": "gif"}
"""The media subtype of each suffix of a picture's file."""

_MAX_BUFFERED_BYTES = 1 << 22
_ENTRY_OVERHEAD = 100
_decode_block = msgspec.msgpack.Decoder(list[Entry]).decode


class EntryBuffer:
    """One memory budget for the entries of many runs, which may be added to in any order."""

    def __init__(self, file: IO[bytes]) -> None:
        self.spool: Spool[bytes] = Spool(file)
        self._size = 0
        self._unspilled: dict[SpooledEntries, None] = {}

    def count(self, owner: "SpooledEntries", entry: Entry) -> None:
        """Account for a new entry, and spill every run's entries if the budget is used up."""
        self._unspilled[owner] = None
        self._size += len(entry.body) + _ENTRY_OVERHEAD
        if self._size > _MAX_BUFFERED_BYTES:
            for entries in self._unspilled:
                entries.spill()
            self._unspilled.clear()
            self._size = 0


class SpooledEntries:
    """One run's entries: blocks in the spool, and then the newest in memory."""

    __slots__ = ("_blocks", "_buffer", "_newest", "_spilled", "facts")

    def __init__(self, buffer: EntryBuffer) -> None:
        self._buffer = buffer
        self._newest: list[Entry] = []
        self._spilled = 0
        self._blocks: list[tuple[int, int]] = []
        """The index of each block's first entry, and the block's offset in the spool."""
        self.facts: dict[str, list[int]] = {}
        """The indexes of the entries of each topic."""

    def append(self, entry: Entry) -> None:
        if type(entry) is Facts:
            self.facts.setdefault(entry.topic, []).append(len(self))
        self._newest.append(entry)
        self._buffer.count(self, entry)

    def spill(self) -> None:
        """Move the entries that are in memory to the spool."""
        offset = self._buffer.spool.put(msgspec.msgpack.encode(self._newest))
        self._blocks.append((self._spilled, offset))
        self._spilled += len(self._newest)
        self._newest.clear()

    def __len__(self) -> int:
        return self._spilled + len(self._newest)

    def __iter__(self) -> Iterator[Entry]:
        for _, offset in self._blocks:
            yield from _decode_block(self._buffer.spool[offset])
        yield from self._newest

    def __getitem__(self, index: int) -> Entry:
        if index >= self._spilled:
            return self._newest[index - self._spilled]
        first, offset = self._blocks[bisect_right(self._blocks, index, key=itemgetter(0)) - 1]
        return _decode_block(self._buffer.spool[offset])[index - first]


@dataclass(eq=False, repr=False, kw_only=True)
class FileRun(Run):
    """A run that is in no store. It can be read until the `with` block that made it ends.

    Its screenshots stay in their files until their entries are read.
    """

    header: Header
    stated_summary: Summary
    origin: Origin
    attempt: Attempt
    spooled: SpooledEntries
    """Its entries, up to those that the other fields give."""
    file: DecodedFile | None
    picture_files: Mapping[str, Path]
    """The file of each screenshot, by the URL that stands for it until it is read."""
    verdict: tuple[str, Verdict] | None
    reads_pictures: bool = True

    @property
    def summary(self) -> Summary:
        return self.stated_summary

    def entries(self) -> Iterator[Entry]:
        has_pictures = self.reads_pictures and self.picture_files
        yield from map(self._complete, self.spooled) if has_pictures else self.spooled
        yield from self._last_entries()

    def events(self) -> Iterator[Event]:
        """With no traffic, each event is stated whole, with its step, and needs no dialect."""
        return super().events() if self.header.taps else merge_gestures(self._stated_events())

    def _stated_events(self) -> Iterator[Event]:
        for index, entry in enumerate(self.spooled):
            if type(entry) is Stated:
                event = from_entry(entry)
                force_setattr(event, "entries", (index,))
                yield self._with_picture(event) if self.reads_pictures else event

    def entry(self, index: int) -> Entry:
        if index < len(self.spooled):
            return self._complete(self.spooled[index])
        return self._last_entries()[index - len(self.spooled)]

    def entries_of(self, kind: type[E]) -> Iterator[E]:
        return iter(()) if kind is Output else super().entries_of(kind)

    def facts(self, topic: str) -> list[Any]:
        if topic in ("origin", ATTEMPT_TOPIC):
            return [msgspec.to_builtins(self.origin if topic == "origin" else self.attempt)]
        indexes = self.spooled.facts.get(topic, ())
        return [jsontext.parse(self.spooled[index].body) for index in indexes]

    def with_picture_urls(self) -> "FileRun":
        """A copy whose screenshots keep their keys in `picture_files`, and so cost nothing."""
        run = copy(self)
        run.reads_pictures = False
        return run

    def _last_entries(self) -> list[Entry]:
        summary = self.stated_summary
        attempt = [Facts.of(ATTEMPT_TOPIC, self.attempt)] if self.attempt != Attempt() else []
        end = Exit(time=summary.seconds or 0.0, ending="exited", code=summary.exit_code)
        return [*attempt, Facts.of("origin", self.origin), end]

    def _complete(self, entry: Entry) -> Entry:
        if self.reads_pictures and type(entry) is Stated and b'"url":"file:' in entry.body:
            return to_entry(self._with_picture(from_entry(entry)))
        return entry

    def _with_picture(self, event: Event) -> Event:
        if not (isinstance(event, Snapshot) and event.image):
            return event
        return replace(event, image=self.load_image(event.image))

    def load_image(self, image: Image) -> Image:
        """The picture itself, for an image that is a key of `picture_files`."""
        path = self.picture_files.get(image.url)
        if not path:
            return image
        media_type = f"image/{PICTURE_TYPES.get(path.suffix[1:].lower(), 'png')}"
        return Image(url=f"data:{media_type};base64,{b64encode(path.read_bytes()).decode()}")
