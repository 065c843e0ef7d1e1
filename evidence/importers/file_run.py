"""A run that was read from a file. Its entries wait on disk, so that memory stays flat."""

from bisect import bisect_right
from collections.abc import Iterator
from operator import itemgetter
from typing import IO

import msgspec

from stillframe._core.evidence.base.spool import Spool
from stillframe._core.evidence.datamodel.entries import Entry
from stillframe._core.evidence.importers.decoded_file import DecodedFile
from stillframe._core.evidence.importers.origin import Origin
from stillframe._core.evidence.run import Header, Run, Summary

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

    __slots__ = ("_blocks", "_buffer", "_newest", "_spilled")

    def __init__(self, buffer: EntryBuffer) -> None:
        self._buffer = buffer
        self._newest: list[Entry] = []
        self._spilled = 0
        self._blocks: list[tuple[int, int]] = []
        """The index of each block's first entry, and the block's offset in the spool."""

    def append(self, entry: Entry) -> None:
        self._newest.append(entry)
        self._buffer.count(self, entry)

    def spill(self) -> None:
        """Move the entries that are in memory to the spool."""
        offset = self._buffer.spool.put(msgspec.msgpack.encode(self._newest))
        self._blocks.append((self._spilled, offset))
        self._spilled += len(self._newest)
        self._newest.clear()

    def __iter__(self) -> Iterator[Entry]:
        for _, offset in self._blocks:
            yield from _decode_block(self._buffer.spool[offset])
        yield from self._newest

    def __getitem__(self, index: int) -> Entry:
        if index >= self._spilled:
            return self._newest[index - self._spilled]
        first, offset = self._blocks[bisect_right(self._blocks, index, key=itemgetter(0)) - 1]
        return _decode_block(self._buffer.spool[offset])[index - first]


class FileRun(Run):
    """A run that is in no store. It can be read until the `with` block that made it ends."""

    def __init__(
        self,
        header: Header,
        summary: Summary,
        origin: Origin,
        entries: SpooledEntries,
        file: DecodedFile,
    ) -> None:
        self.header = header
        self.origin = origin
        self.file = file
        self._summary = summary
        self._entries = entries

    @property
    def summary(self) -> Summary:
        return self._summary

    def entries(self) -> Iterator[Entry]:
        return iter(self._entries)

    def entry(self, index: int) -> Entry:
        return self._entries[index]

    def with_header(self, header: Header) -> "FileRun":
        return FileRun(header, self._summary, self.origin, self._entries, self.file)
