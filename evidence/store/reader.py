"""Reading a stored run, past any damage."""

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
from stillframe._core.evidence.store import files, frames, journal, segments
from stillframe._core.evidence.store.bodies import Bodies
from stillframe._core.evidence.store.head import Head, read_head
from stillframe._core.evidence.store.journal import NOWHERE, Frame
from stillframe._core.evidence.store.offsets import Offsets


class StoredRun(Run):
    # The stretch that `entry` used last, as the offsets of its run, its first number and its
    # frames. There is one for all runs, so that a list of them stays small.
    _last_read: ClassVar[tuple[object, int, list[bytes]]] = None, 0, []

    def __init__(self, folder: Path, blobs: Bodies, header: Header) -> None:
        """`header` is what the folder's name tells, for when the run's own is lost."""
        self.folder = folder
        self._blobs = blobs
        self._offsets = Offsets()
        self._journal = folder / "journal"
        try:
            self.head = read_head(folder)
        except Damage:
            # Only the head knew whether the run was made here, so its command is not trusted.
            header = replace(self.written_header() or header, origin="unknown")
            self.head = Head(header, Summary(ending="damaged"))
        self.header = self.head.header

    @cached_property
    def summary(self) -> Summary:
        if self.head.summary.ending == "unfinished" and self.is_being_recorded():
            return Summary(ending="recording")
        return self.head.summary

    def is_being_recorded(self) -> bool:
        return files.is_locked(self.folder)

    def is_packed(self) -> bool:
        with self._journal.open("rb") as file:
            file.readline(64)
            frames.read_frame(file)
            payload = frames.read_frame(file)
            return segments.is_segment(payload) if payload else self.head.entries == 0

    def entries(self) -> Iterator[Entry]:
        for index, (offset, found) in enumerate(self._chain()):
            if index == len(self._offsets):
                self._offsets.append(offset)
            yield self._entry(found)

    def read(self) -> Iterator[Entry]:
        """As `entries`, but nothing is remembered for `entry`."""
        return (self._entry(found) for _, found in self._chain())

    def entry(self, index: int) -> Entry:
        frame = self._frame(index) if 0 <= index < len(self._offsets) else None
        if frame is None:  # The run has grown, or `pack` has rewritten its journal.
            self._offsets = Offsets(offset for offset, _ in self._chain())
            frame = self._frame(range(len(self._offsets))[index])
        return self._entry(frame) if frame else self._entry_while_reading(index)

    def entries_of(self, kind: type[E]) -> Iterator[E]:
        found = (self._entry(f) for f in self._frames() if isinstance(f.content, kind))
        return (entry for entry in found if isinstance(entry, kind))

    def facts(self, topic: str) -> list[Any]:
        wanted = (
            f for f in self._frames() if type(f.content) is Facts and f.content.topic == topic
        )
        return [jsontext.loads(e.body) for e in map(self._entry, wanted) if type(e) is Facts]

    def addresses(self) -> Iterator[tuple[bytes, bytes]]:
        """Each blob that the run uses, with the first blob of the same body."""
        leaders: dict[int, bytes] = {}
        for _, _, entry, blob in self._frames():
            if blob:
                yield blob, leaders.setdefault(entry.call, blob) if type(entry) is Chunk else blob
            if type(entry) is End:
                leaders.pop(entry.call, None)

    def written_header(self) -> Header | None:
        """The header in the journal, of which the head has a copy."""
        return journal.header(self._journal)

    def _frame(self, index: int) -> Frame | str | None:
        """An entry's frame, or what is wrong with it. None if it is not at its offset."""
        if (offset := self._offsets[index]) == NOWHERE:
            return f"{self._journal} has lost this entry"
        offsets, first, payloads = StoredRun._last_read
        if offsets is not self._offsets or not 0 <= index + 1 - first < len(payloads):
            first, payloads = journal.stretch(self._journal, offset)
            StoredRun._last_read = self._offsets, first, payloads
        frame = (
            journal.parse(payloads[at]) if 0 <= (at := index + 1 - first) < len(payloads) else None
        )
        return frame if frame and frame.number == index + 1 else None

    def _entry_while_reading(self, index: int) -> Entry:
        """For a journal that was replaced between finding an entry and reading it."""
        found = next(islice(self._chain(), range(len(self._offsets))[index], None), None)
        return self._entry(found[1] if found else f"{self._journal} has lost this entry")

    def _entry(self, frame: Frame | str) -> Entry:
        if isinstance(frame, str):
            return Damaged(error=frame)
        if (entry := frame.content) is None:
            return Damaged(error=f"{self._journal} has an entry of no known form")
        try:
            return replace(entry, body=self._blobs.get(frame.blob)) if frame.blob else entry
        except Damage as damage:
            self._refuse_if_removed()
            return Damaged(time=entry.time, error=str(damage))

    def _refuse_if_removed(self) -> None:
        if not self.folder.exists():
            raise BadInput(f"{self.header.label} was removed while it was read.") from None

    def _frames(self) -> Iterator[Frame]:
        return (frame for _, frame in self._chain() if isinstance(frame, Frame))

    def _chain(self) -> Iterator[tuple[int, Frame | str]]:
        try:
            with self._journal.open("rb") as file:
                with suppress(Damage):  # `written_header` tells of it, and the frames may be whole.
                    files.after_signature(file.readline(64), "journal", self._journal)
                yield from journal.links(file, self._journal, self.head)
        except FileNotFoundError:
            self._refuse_if_removed()
            yield NOWHERE, f"{self._journal} is missing"
