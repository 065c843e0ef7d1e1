"""Reading a stored run, past any damage."""

from array import array
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import msgspec
from msgspec.structs import replace

from evidence import jsontext
from evidence.entries import Damaged, Entry, Facts
from evidence.errors import BadInput, Damage
from evidence.run import E, Header, Run, Summary
from evidence.store import files, frames
from evidence.store.blobs import Blobs
from evidence.store.head import Head, read_head

_NOWHERE = -1


class Frame(NamedTuple):
    """A journal's first frame has number 0 and holds the header. Entry N is frame N + 1."""

    number: int
    previous: bytes
    content: dict[str, Any]
    blob: bytes | None


class StoredRun(Run):
    def __init__(self, folder: Path, blobs: Blobs, header: Header) -> None:
        """`header` is what the folder's name tells, for when the run's own is lost."""
        self.folder = folder
        self._blobs = blobs
        self._offsets = array("q")
        self._journal = folder / "journal"
        try:
            self.head = read_head(folder)
        except Damage:
            self.head = Head(self.written_header() or header, Summary(ending="damaged"))
        self.header = self.head.header

    @cached_property
    def summary(self) -> Summary:
        if self.head.summary.ending == "unfinished" and self.is_being_recorded():
            return Summary(ending="recording")
        return self.head.summary

    def is_being_recorded(self) -> bool:
        try:
            files.Lock(self.folder, shared=True, wait=False).close()
        except BlockingIOError:
            return True
        return False

    def entries(self) -> Iterator[Entry]:
        for index, (offset, found) in enumerate(self._chain()):
            if index == len(self._offsets):
                self._offsets.append(offset)
            yield self._entry(found) if isinstance(found, Frame) else Damaged(error=found)

    def entry(self, index: int) -> Entry:
        if index >= len(self._offsets):
            self._offsets = array("q", (offset for offset, _ in self._chain()))
        if self._offsets[index] != _NOWHERE:
            with self._journal.open("rb", buffering=0) as file:
                file.seek(self._offsets[index])
                if frame := _parse(next(frames.read_frames(file), (0, None))[1]):
                    return self._entry(frame)
        return Damaged(error=f"{self._journal} has lost this entry")

    def entries_of(self, kind: type[E]) -> Iterator[E]:
        return self._having(kind, "type", kind.__struct_config__.tag)

    def facts(self, topic: str) -> list[Any]:
        return [jsontext.loads(entry.body) for entry in self._having(Facts, "topic", topic)]

    def _having(self, kind: type[E], field: str, value: object) -> Iterator[E]:
        for _, frame in self._chain():
            if not isinstance(frame, Frame) or frame.content.get(field) != value:
                continue
            if isinstance(entry := self._entry(frame), kind):
                yield entry

    def addresses(self) -> Iterator[bytes]:
        """The blobs that the run uses."""
        return (f.blob for _, f in self._chain() if isinstance(f, Frame) and f.blob)

    def written_header(self) -> Header | None:
        """The header in the journal, of which the head has a copy."""
        with suppress(Damage, FileNotFoundError, ValueError), self._journal.open("rb") as file:
            files.after_signature(file.readline(64), "journal", self._journal)
            if frame := _parse(next(frames.read_frames(file), (0, None))[1]):
                return msgspec.convert(frame.content, Header)
        return None

    def _entry(self, frame: Frame) -> Entry:
        try:
            entry: Entry = msgspec.convert(frame.content, Entry)
        except ValueError:
            return Damaged(error=f"{self._journal} has an entry of no known form")
        try:
            return replace(entry, body=self._blobs.get(frame.blob)) if frame.blob else entry
        except Damage as damage:
            return Damaged(time=entry.time, error=str(damage))

    def _chain(self) -> Iterator[tuple[int, Frame | str]]:
        """Each entry's offset and frame, or what is wrong with it."""
        try:
            with self._journal.open("rb") as file:
                with suppress(Damage):  # `written_header` tells of it, and the frames may be whole.
                    files.after_signature(file.readline(64), "journal", self._journal)
                yield from self._links(file)
        except FileNotFoundError:
            if not self.folder.exists():
                raise BadInput(f"{self.header.label} was removed while it was read.") from None
            yield _NOWHERE, f"{self._journal} is missing"

    def _links(self, file: BinaryIO) -> Iterator[tuple[int, Frame | str]]:
        broken = f"{self._journal} is not what was written"
        number, last, lost = 0, b"", False
        for offset, payload in frames.read_frames(file):
            frame = _parse(payload)
            # Lost frames took up room, which bounds how many a forged number can claim.
            if payload is None or frame is None or not number <= frame.number <= offset:
                lost = True
                continue
            yield from [(_NOWHERE, broken)] * (frame.number - max(number, 1))
            if frame.number == number and frame.previous != last:
                yield _NOWHERE, f"{self._journal} has a break in its hash chain"
            elif frame.number:
                yield offset, frame
            number, last, lost = frame.number + 1, sha256(payload).digest(), False
        if lost:
            yield _NOWHERE, broken
        elif self.head.entries is not None and self.head.entries >= number:
            yield _NOWHERE, f"{self._journal} is cut short"
        elif self.head.last not in (None, last):
            yield _NOWHERE, f"{self._journal} does not end as its head says"


def _parse(payload: bytes | None) -> Frame | None:
    try:
        return msgspec.convert(frames.unpack(payload or b""), Frame)
    except ValueError:
        return None
