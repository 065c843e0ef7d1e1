"""The journal format: a hash chain of a run's entries, and the head that says where it ends.

A *link* of the chain is one msgpack payload, which holds an entry and the hash of the link before.
While a run is recorded, each link is a frame of its own. `pack` later compresses neighbouring
links into one frame, a *segment*. To reach one entry, a reader loads its *extent*: its segment,
or the links that begin in the same 16 KB window of the file.
"""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from itertools import repeat
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import msgspec
import zstandard
from msgspec import Struct, field

from stillframe._core.evidence.base.errors import Damage
from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.datamodel.entries import Damaged, Entry
from stillframe._core.evidence.run import Header, Summary
from stillframe._core.evidence.store.bodies import StoredBody
from stillframe._core.evidence.store.files import (
    ReadablePath,
    format_line,
    read_format_line,
    strip_format_line,
    write_atomically,
)
from stillframe._core.evidence.store.frames import (
    decode_frame,
    encode_frame,
    from_msgpack,
    read_frame,
    scan_frames,
    to_msgpack,
)

_EXTENT_WINDOW = 1 << 14
_SEGMENT_SIZE = 1 << 17
_MAX_SEGMENT_LINKS = 1024
# A segment takes more than 32 bytes of the file.
_MAX_LINKS_PER_BYTE = _MAX_SEGMENT_LINKS // 32
_DECODE_ERRORS = ValueError, TypeError, RecursionError


class Head(Struct, frozen=True):
    """A run's header and outcome. It is kept outside the journal, so that truncation shows."""

    header: Header
    summary: Summary = Summary()
    entry_count: int | None = field(default=None, name="entries")
    last_hash: bytes | None = field(default=None, name="last")
    """The hash of the journal's last link. Like `entry_count`, it is None until the run ends."""
    original_header: Header | None = field(default=None, name="written")
    """For a run copied from another store, the journal's header: `header` has the local name."""

    @property
    def is_finished(self) -> bool:
        return self.last_hash is not None


def encode_head(head: Head) -> bytes:
    return format_line("head") + encode_frame(to_msgpack(head))


def write_head(folder: Path, head: Head) -> None:
    write_atomically(folder / "head", encode_head(head))


def read_head(folder: ReadablePath) -> Head:
    path = folder / "head"
    try:
        payload = decode_frame(strip_format_line(path.read_bytes(), "head", path))
        return msgspec.convert(from_msgpack(payload), Head)
    except FileNotFoundError:
        raise Damage(f"{path} is missing") from None
    except (ValueError, TypeError):
        raise Damage(f"{path} is not what was written") from None


class ChainLink(NamedTuple):
    """Link 0 holds the run's header, and link N + 1 holds entry N."""

    number: int
    previous_hash: bytes
    entry: Entry | None
    """None for the header, and for an entry of an unknown type."""
    body: StoredBody


_decode_link = msgspec.msgpack.Decoder(ChainLink).decode
_UntypedLink = tuple[int, bytes, dict[str, Any], StoredBody]


class JournalWriter:
    """Writes the hash chain. `write` must append all of its bytes to the journal, or raise."""

    def __init__(self, write: Callable[[bytes], object], header: Header) -> None:
        payload = to_msgpack((0, b"", header, None))
        write(format_line("journal") + encode_frame(payload))
        self._write = write
        self._header = header
        self._entry_count = 0
        self._last_hash = sha256(payload).digest()

    def append(self, *entries: tuple[Entry, StoredBody]) -> None:
        """Write entries, each with what stands for its body, in one call of `write`."""
        number, last_hash = self._entry_count, self._last_hash
        frames = []
        for entry, body in entries:
            number += 1
            payload = to_msgpack((number, last_hash, entry, body))
            frames.append(encode_frame(payload))
            last_hash = sha256(payload).digest()
        self._write(b"".join(frames))
        # Only now, so that the chain can go on after a write that failed.
        self._entry_count, self._last_hash = number, last_hash

    def final_head(self, summary: Summary) -> Head:
        """The head of a run that ends with the entries written so far."""
        return Head(self._header, summary, self._entry_count, self._last_hash)


def read_journal_header(path: Path) -> Header | None:
    """The header in a journal's first link, or None if that cannot be read."""
    with suppress(Damage, FileNotFoundError, *_DECODE_ERRORS), path.open("rb") as file:
        read_format_line(file, "journal", path)
        _, _, header, _ = msgspec.convert(from_msgpack(read_frame(file) or b""), _UntypedLink)
        return msgspec.convert(header, Header)
    return None


def parse_link(payload: bytes) -> ChainLink | None:
    """Decode a link. None if the payload is not one."""
    try:
        return _decode_link(payload)
    except _DECODE_ERRORS:  # The fast decoder refuses the header, and lone surrogates.
        link = None
    with suppress(*_DECODE_ERRORS):
        number, previous_hash, content, body = msgspec.convert(from_msgpack(payload), _UntypedLink)
        link = ChainLink(number, previous_hash, None, body)
        link = link._replace(entry=msgspec.convert(content, Entry))
    return link


def read_chain(
    file: BinaryIO, path: Path, head: Head
) -> Iterator[tuple[int | None, ChainLink | Damaged]]:
    """For each entry, yield the offset of its extent and its link, or None and the damage."""
    unreadable = Damaged(error=f"{path} is not what was written")
    next_number = last_offset = extent = 0
    last_hash = b""
    after_damage = False
    for offset, payload, is_packed in _scan_payloads(file):
        link = parse_link(payload)
        # Lost links took up room, which bounds how many a forged number can claim.
        if after_damage:
            max_number = next_number + (offset - last_offset) * _MAX_LINKS_PER_BYTE
        else:
            max_number = max(next_number, offset)
        if link is None or not next_number <= link.number <= max_number:
            after_damage = True
            continue
        yield from repeat((None, unreadable), link.number - max(next_number, 1))
        is_adjacent = next_number > 1 and link.number == next_number and not after_damage
        if is_packed or not is_adjacent or offset // _EXTENT_WINDOW != extent // _EXTENT_WINDOW:
            extent = offset
        if link.number == next_number and link.previous_hash != last_hash:
            yield None, Damaged(error=f"{path} has a break in its hash chain")
        elif link.number:
            yield extent, link
        next_number = link.number + 1
        last_hash = sha256(payload).digest()
        last_offset = offset
        after_damage = False
    if after_damage:
        yield None, unreadable
    elif head.entry_count is not None and head.entry_count >= next_number:
        yield None, Damaged(error=f"{path} is cut short")
    elif head.is_finished and head.last_hash != last_hash:
        yield None, Damaged(error=f"{path} does not end as its head says")


def _scan_payloads(file: BinaryIO) -> Iterator[tuple[int, bytes, bool]]:
    """Each link's offset and payload, and whether it is in a segment. Damage is an empty one."""
    for offset, payload in scan_frames(file):
        if payload and is_segment(payload):
            for inner in _expand_segment(payload).payloads or [b""]:
                yield offset, inner, True
        else:
            yield offset, payload or b"", False


class Extent(NamedTuple):
    """Consecutive links that are read together."""

    first_number: int
    payloads: list[bytes]

    def has(self, number: int) -> bool:
        return 0 <= number - self.first_number < len(self.payloads)

    def find(self, number: int) -> ChainLink | None:
        link = parse_link(self.payloads[number - self.first_number]) if self.has(number) else None
        return link if link and link.number == number else None


def read_extent(path: Path, offset: int) -> Extent:
    """The extent at an offset of a journal. It is empty if there is none."""
    payloads = []
    window = offset // _EXTENT_WINDOW
    with suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(offset)
        while file.tell() // _EXTENT_WINDOW == window and (payload := read_frame(file)):
            if is_segment(payload):
                return _expand_segment(payload)
            payloads.append(payload)
    first = parse_link(payloads[0]) if payloads else None
    return Extent(first.number, payloads) if first else Extent(0, [])


class ExtentIndex:
    """The offset of each entry's extent, or None for a lost entry. It is run-length encoded."""

    def __init__(self, offsets: Iterable[int | None] = ()) -> None:
        self._first_indexes = array("q")
        self._offsets: list[int | None] = []
        self._length = 0
        for offset in offsets:
            self.append(offset)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> int | None:
        return self._offsets[bisect_right(self._first_indexes, index) - 1]

    def append(self, offset: int | None) -> None:
        if not self._offsets or offset != self._offsets[-1]:
            self._offsets.append(offset)
            self._first_indexes.append(self._length)
        self._length += 1


def compress_journal(file: BinaryIO, path: Path, head: Head) -> Iterator[bytes]:
    """Yield the content of a finished journal, rewritten as segments.

    A hash cannot be compressed, so a segment leaves out the number and the previous hash that
    begin each link, and the reader works them out again. So the chain must be unbroken: if it
    is not, this raises Damage.
    """
    damage = Damage(f"{path} is not what was written")
    read_format_line(file, "journal", path)
    payloads = (payload for _, payload in scan_frames(file))
    header = next(payloads, None)
    if header is None:
        raise damage
    yield format_line("journal") + encode_frame(header)

    compress = zstandard.ZstdCompressor(9).compress
    last_hash = sha256(header).digest()
    segment, size = _Segment(1, last_hash, []), 0
    for number, payload in enumerate(payloads, 1):
        prefix = _link_prefix(number, last_hash)
        if payload is None or not payload.startswith(prefix):
            raise damage
        is_full = size + len(payload) > _SEGMENT_SIZE or len(segment.tails) == _MAX_SEGMENT_LINKS
        if segment.tails and is_full:
            yield encode_frame(compress(msgspec.msgpack.encode(segment)))
            segment, size = _Segment(number, last_hash, []), 0
        segment.tails.append(payload[len(prefix) :])
        size += len(payload)
        last_hash = sha256(payload).digest()
    if last_hash != head.last_hash:
        raise damage
    if segment.tails:
        yield encode_frame(compress(msgspec.msgpack.encode(segment)))


class _Segment(NamedTuple):
    first_number: int
    previous_hash: bytes
    tails: list[bytes]
    """Each link's payload, without its prefix."""


_decode_segment = msgspec.msgpack.Decoder(_Segment).decode


def is_segment(payload: bytes) -> bool:
    return payload.startswith(zstandard.FRAME_HEADER)


def _expand_segment(payload: bytes) -> Extent:
    """The links of a segment. A damaged segment has none."""
    try:
        size = zstandard.frame_content_size(payload)
        if size <= 2 * _SEGMENT_SIZE:
            return _rebuild_links_cached(payload)
        if size > BODY.value + _SEGMENT_SIZE:
            raise BODY.refusal("An entry")
        return _rebuild_links(payload)
    except (ValueError, OverflowError, zstandard.ZstdError):
        return Extent(0, [])


def _rebuild_links(payload: bytes) -> Extent:
    first_number, previous_hash, tails = _decode_segment(zstandard.decompress(payload))
    payloads = []
    for number, tail in enumerate(tails[:_MAX_SEGMENT_LINKS], first_number):
        payloads.append(_link_prefix(number, previous_hash) + tail)
        previous_hash = sha256(payloads[-1]).digest()
    return Extent(first_number, payloads)


_rebuild_links_cached = lru_cache(8)(_rebuild_links)


def _link_prefix(number: int, previous_hash: bytes) -> bytes:
    """The bytes of a link that come before its entry. Each None is one byte, and is cut off."""
    return msgspec.msgpack.encode((number, previous_hash, None, None))[:-2]
