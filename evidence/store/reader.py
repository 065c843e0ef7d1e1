"""Reading a stored run. Damage costs only the entries that it hits, which read as `Damaged`."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import BadInput, Damage
from stillframe._core.evidence.datamodel.entries import Chunk, Damaged, End, Entry, Facts
from stillframe._core.evidence.run import E, Header, Run, Summary
from stillframe._core.evidence.store.blobs import BlobReader
from stillframe._core.evidence.store.files import MAX_FORMAT_LINE, is_locked, read_format_line
from stillframe._core.evidence.store.frames import read_frame
from stillframe._core.evidence.store.journal import (
    ChainLink,
    Extent,
    ExtentIndex,
    Head,
    is_segment,
    read_chain,
    read_extent,
    read_head,
    read_journal_header,
)


class StoredRun(Run):
    """A run in a store. Opening it reads only its head."""

    # The extent that `entry` read last, with the index of the run that it is from. All runs share
    # this one cache, so that a long list of runs stays small.
    _cached_extent: ClassVar[tuple[ExtentIndex | None, Extent]] = None, Extent(0, [])

    def __init__(self, folder: Path, blobs: BlobReader, fallback_header: Header) -> None:
        """`fallback_header` is used if neither the head nor the journal has a readable one."""
        self.folder = folder
        self.journal_path = folder / "journal"
        self._blobs = blobs
        self._extents = ExtentIndex()
        try:
            self.head = read_head(folder)
        except Damage:
            header = read_journal_header(self.journal_path) or fallback_header
            # Only the head knew whether the run was made here, so its command is not trusted.
            self.head = Head(replace(header, origin="unknown"), Summary(ending="damaged"))
        self.header = self.head.header

    @cached_property
    def summary(self) -> Summary:
        if self.head.summary.ending == "unfinished" and self.is_being_recorded():
            return Summary(ending="recording")
        return self.head.summary

    def is_being_recorded(self) -> bool:
        return is_locked(self.folder)

    def is_packed(self) -> bool:
        """Whether `pack` has nothing left to compress in the journal."""
        with self.journal_path.open("rb") as file:
            file.readline(MAX_FORMAT_LINE)
            read_frame(file)  # The header, which is never compressed.
            payload = read_frame(file)
        return is_segment(payload) if payload else self.head.entry_count == 0

    def entries(self) -> Iterator[Entry]:
        for index, (offset, link) in enumerate(self._read_chain()):
            if index == len(self._extents):
                self._extents.append(offset)
            yield self._to_entry(link)

    def scan_entries(self) -> Iterator[Entry]:
        """Like `entries`, but keeps no index for `entry`, so it leaves nothing in memory."""
        return (self._to_entry(link) for _, link in self._read_chain())

    def entry(self, index: int) -> Entry:
        link = self._seek_link(index) if 0 <= index < len(self._extents) else None
        if link is None:  # The run has grown, or `pack` has rewritten its journal.
            self._extents = ExtentIndex(offset for offset, _ in self._read_chain())
            index = range(len(self._extents))[index]  # As for a list: -1, or IndexError.
            link = self._seek_link(index)
        if link is None:  # The journal was replaced again, just after it was indexed.
            links = (link for _, link in self._read_chain())
            link = next(islice(links, index, None), self._lost_entry())
        return self._to_entry(link)

    def entries_of(self, kind: type[E]) -> Iterator[E]:
        links = (link for link in self._intact_links() if isinstance(link.entry, kind))
        return (entry for entry in map(self._to_entry, links) if isinstance(entry, kind))

    def facts(self, topic: str) -> list[Any]:
        entries = (
            self._to_entry(link)
            for link in self._intact_links()
            if type(link.entry) is Facts and link.entry.topic == topic
        )
        return [jsontext.loads(entry.body) for entry in entries if type(entry) is Facts]

    def blob_addresses(self) -> Iterator[tuple[bytes, bytes]]:
        """Each blob that the run uses, with its group: the first blob of the same reply."""
        first_blobs: dict[int, bytes] = {}
        for _, _, entry, blob in self._intact_links():
            if blob and type(entry) is Chunk:
                yield blob, first_blobs.setdefault(entry.call, blob)
            elif blob:
                yield blob, blob
            if type(entry) is End:
                first_blobs.pop(entry.call, None)

    def _seek_link(self, index: int) -> ChainLink | Damaged | None:
        """An entry's link, by the index of extents. None if that index is out of date."""
        offset = self._extents[index]
        if offset is None:
            return self._lost_entry()
        extents, extent = StoredRun._cached_extent
        if extents is not self._extents or not extent.has(index + 1):
            extent = read_extent(self.journal_path, offset)
            StoredRun._cached_extent = self._extents, extent
        return extent.find(index + 1)

    def _lost_entry(self) -> Damaged:
        return Damaged(error=f"{self.journal_path} has lost this entry")

    def _to_entry(self, link: ChainLink | Damaged) -> Entry:
        """A link's entry, with its body if that is in a blob."""
        if isinstance(link, Damaged):
            return link
        entry = link.entry
        if entry is None:
            return Damaged(error=f"{self.journal_path} has an entry of no known form")
        try:
            return replace(entry, body=self._blobs.get(link.blob)) if link.blob else entry
        except Damage as damage:
            self._raise_if_removed()
            return Damaged(time=entry.time, error=str(damage))

    def _raise_if_removed(self) -> None:
        if not self.folder.exists():
            raise BadInput(f"{self.header.label} was removed while it was read.") from None

    def _intact_links(self) -> Iterator[ChainLink]:
        return (link for _, link in self._read_chain() if isinstance(link, ChainLink))

    def _read_chain(self) -> Iterator[tuple[int | None, ChainLink | Damaged]]:
        try:
            with self.journal_path.open("rb") as file:
                with suppress(Damage):  # `check_run` reports it, and the links may be intact.
                    read_format_line(file, "journal", self.journal_path)
                yield from read_chain(file, self.journal_path, self.head)
        except FileNotFoundError:
            self._raise_if_removed()
            yield None, Damaged(error=f"{self.journal_path} is missing")
