"""Reading a stored run. Damage costs only the entries that it hits, which read as `Damaged`."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import BadInput, Damage
from stillframe._core.evidence.datamodel.entries import (
    Chunk,
    Damaged,
    End,
    Entry,
    Facts,
    Request,
    Stated,
)
from stillframe._core.evidence.datamodel.pieces import CutEntry, Cutter, join_entry
from stillframe._core.evidence.run import E, Header, Run, Summary
from stillframe._core.evidence.store.blobs import BlobReader
from stillframe._core.evidence.store.bodies import BodyReader, Insert, Recipe, list_inserts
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
from stillframe._core.evidence.store.long_strings import BASE64_SPELLINGS


class BlobUse(NamedTuple):
    address: bytes
    group: bytes
    """The first blob of the same reply."""
    is_file: bool = False
    """Whether it was sent as base64, as a screenshot is."""


class StoredRun(Run):
    """A run in a store. Opening it reads only its head."""

    # The extent and the pieces that `entry` read last, with the index of the run that they are
    # from. All runs share these caches, so that a long list of runs stays small.
    _cached_extent: ClassVar[tuple[ExtentIndex | None, Extent]] = None, Extent(0, [])
    _cached_bodies: ClassVar[tuple[ExtentIndex, BodyReader] | None] = None

    def __init__(self, folder: Path, blobs: BlobReader, fallback_header: Header) -> None:
        """`fallback_header` is used if neither the head nor the journal has a readable one."""
        self.folder = folder
        self.journal_path = folder / "journal"
        self.blobs = blobs
        self._extents = ExtentIndex()
        try:
            self.head = read_head(folder)
        except Damage:
            header = read_journal_header(self.journal_path) or fallback_header
            # Only the head knew whether the run was made here, so its command is not trusted.
            self.head = Head(replace(header, origin="unknown"), Summary(ending="damaged"))
        self.header = self.head.header

    @property
    def store_path(self) -> Path:
        return self.folder.parents[1]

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

    def is_intact(self) -> bool:
        """Whether the journal and each of its blobs match their hashes. No body is put together."""
        if not all(isinstance(link, ChainLink) and link.entry for _, link in self._read_chain()):
            return False
        try:
            for address in dict.fromkeys(use.address for use in self.blob_uses()):
                self.blobs.get(address)
        except Damage:
            return False
        return True

    def entries(self) -> Iterator[Entry]:
        return map(join_entry, self._read_entries())

    def cut_entries(self) -> Iterator[Entry | CutEntry]:
        cutter = Cutter()  # For the bodies that were stored whole, as all were in format 1.
        for entry in self._read_entries():
            yield entry if isinstance(entry, CutEntry) else cutter.cut_entry(entry)

    def scan_entries(self) -> Iterator[Entry | CutEntry]:
        """The entries as they are stored. This keeps no index, so it leaves nothing in memory."""
        bodies = BodyReader(self.blobs)
        return (self._to_entry(link, bodies) for _, link in self._read_chain())

    def entry(self, index: int) -> Entry:
        return join_entry(self.cut_entry(index))

    def cut_entry(self, index: int) -> Entry | CutEntry:
        link = self._seek_link(index) if 0 <= index < len(self._extents) else None
        if link is None:  # The run has grown, or `pack` has rewritten its journal.
            self._extents = ExtentIndex(offset for offset, _ in self._read_chain())
            index = range(len(self._extents))[index]  # As for a list: -1, or IndexError.
            link = self._seek_link(index)
        if link is None:  # The journal was replaced again, just after it was indexed.
            links = (link for _, link in self._read_chain())
            link = next(islice(links, index, None), self._lost_entry())
        cached = StoredRun._cached_bodies
        if cached is None or cached[0] is not self._extents:
            cached = StoredRun._cached_bodies = self._extents, BodyReader(self.blobs)
        return self._to_entry(link, cached[1])

    def skim(self, *kinds: type[Entry]) -> Iterator[Entry]:
        bodies = BodyReader(self.blobs)
        for _, link in self._read_chain():
            if isinstance(link, ChainLink) and link.entry and not isinstance(link.entry, kinds):
                yield link.entry
            else:
                yield join_entry(self._to_entry(link, bodies))

    def entries_of(self, kind: type[E]) -> Iterator[E]:
        entries = self._select_entries(lambda entry: isinstance(entry, kind))
        return (entry for entry in entries if isinstance(entry, kind))

    def facts(self, topic: str) -> list[Any]:
        entries = self._select_entries(lambda entry: type(entry) is Facts and entry.topic == topic)
        return [jsontext.loads(entry.body) for entry in entries if type(entry) is Facts]

    def blob_uses(self) -> Iterator[BlobUse]:
        """The blobs that the run uses, in order. One may be given more than once."""
        first_blobs: dict[int, bytes] = {}
        last_pieces: set[Insert] = set()
        for _, _, entry, body in self._intact_links():
            address = body.rest if isinstance(body, Recipe) else body
            if address and type(entry) is Chunk:
                yield BlobUse(address, first_blobs.setdefault(entry.call, address))
            elif address:
                yield BlobUse(address, address)
            if isinstance(body, Recipe):
                for insert in list_inserts(it for it in body.inserts if it not in last_pieces):
                    yield BlobUse(insert.address, insert.address, insert.form in BASE64_SPELLINGS)
                if type(entry) in (Request, Stated):
                    last_pieces = set(body.inserts)
            if type(entry) is End:
                first_blobs.pop(entry.call, None)

    def _read_entries(self) -> Iterator[Entry | CutEntry]:
        bodies = BodyReader(self.blobs)
        for index, (offset, link) in enumerate(self._read_chain()):
            if index == len(self._extents):
                self._extents.append(offset)
            yield self._to_entry(link, bodies)

    def _select_entries(self, is_wanted: Callable[[Entry | None], bool]) -> Iterator[Entry]:
        """The bodies of the other entries are not read."""
        bodies = BodyReader(self.blobs)
        links = (link for link in self._intact_links() if is_wanted(link.entry))
        return (join_entry(self._to_entry(link, bodies)) for link in links)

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

    def _to_entry(self, link: ChainLink | Damaged, bodies: BodyReader) -> Entry | CutEntry:
        """A link's entry, with its body."""
        if isinstance(link, Damaged):
            return link
        entry = link.entry
        if entry is None:
            return Damaged(error=f"{self.journal_path} has an entry of no known form")
        try:
            return bodies.read(entry, link.body) if link.body else entry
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
