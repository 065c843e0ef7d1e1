"""Runs that were read from files wait in a temporary file, so that memory stays flat."""

import os
from bisect import bisect_right
from collections.abc import Iterator
from typing import IO

import msgspec

from stillframe._core.evidence.datamodel.entries import Entry
from stillframe._core.evidence.importers.input_file import SavedFile
from stillframe._core.evidence.importers.origin import Origin
from stillframe._core.evidence.run import Header, Run, Summary

_MOST_HELD = 1 << 22
_decode = msgspec.msgpack.Decoder(list[Entry]).decode


class Spool:
    """Holds the entries of many runs, which may be added to in any order."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.size = 0
        self.waiting: list[Track] = []

    def flush(self) -> None:
        for track in self.waiting:
            block = msgspec.msgpack.encode(track.held)
            track.blocks.append((track.count, self.file.tell(), len(block)))
            track.count += len(track.held)
            track.held.clear()
            self.file.write(block)
        self.file.flush()
        self.waiting, self.size = [], 0


class Track:
    """One run's entries in a spool."""

    __slots__ = ("_spool", "blocks", "count", "held")

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self.held: list[Entry] = []
        self.count = 0
        self.blocks: list[tuple[int, int, int]] = []
        """The index of each block's first entry, its offset and its size."""

    def append(self, entry: Entry) -> None:
        spool = self._spool
        if not self.held:
            spool.waiting.append(self)
        self.held.append(entry)
        spool.size += len(entry.body) + 100
        if spool.size > _MOST_HELD:
            spool.flush()

    def __iter__(self) -> Iterator[Entry]:
        for _, offset, size in self.blocks:
            yield from self._read(offset, size)
        yield from self.held

    def __getitem__(self, index: int) -> Entry:
        if index >= self.count:
            return self.held[index - self.count]
        first, offset, size = self.blocks[bisect_right(self.blocks, (index + 1,)) - 1]
        return self._read(offset, size)[index - first]

    def _read(self, offset: int, size: int) -> list[Entry]:
        return _decode(os.pread(self._spool.file.fileno(), size, offset))


class FileRun(Run):
    """A run that is in no store. It can be read until the `with` block that made it ends."""

    def __init__(
        self, header: Header, summary: Summary, origin: Origin, track: Track, file: SavedFile
    ) -> None:
        self.header = header
        self.origin = origin
        self.file = file
        self._summary = summary
        self._track = track

    @property
    def summary(self) -> Summary:
        return self._summary

    def entries(self) -> Iterator[Entry]:
        return iter(self._track)

    def entry(self, index: int) -> Entry:
        return self._track[index]
