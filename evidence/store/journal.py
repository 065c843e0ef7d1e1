"""Following a journal's hash chain, loose or packed, past any damage."""

from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from itertools import repeat
from pathlib import Path
from typing import Annotated, Any, BinaryIO, NamedTuple

import msgspec

from stillframe._core.evidence.base.errors import Damage
from stillframe._core.evidence.datamodel.entries import Entry
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.store import files, frames, segments
from stillframe._core.evidence.store.head import Head

NOWHERE = -1
# A stretch is read as one. It is a segment, or whole frames that begin in one window of the file.
_WINDOW = 1 << 14
_Address = Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]
_UNREADABLE = ValueError, TypeError, RecursionError
# A segment takes more than 32 bytes, so a journal has at most this many frames to the byte.
_DENSEST = segments.MOST_FRAMES // 32


class Frame(NamedTuple):
    """A journal's first frame has number 0 and holds the header. Entry N is frame N + 1."""

    number: int
    previous: bytes
    content: Entry | None
    """None for the header, and for an entry of no known form."""
    blob: _Address | None


_decode = msgspec.msgpack.Decoder(Frame).decode
_AnyFrame = tuple[int, bytes, dict[str, Any], _Address | None]


def header(path: Path) -> Header | None:
    with suppress(Damage, FileNotFoundError, *_UNREADABLE), path.open("rb") as file:
        files.after_signature(file.readline(64), "journal", path)
        frame = msgspec.convert(frames.unpack(frames.read_frame(file) or b""), _AnyFrame)
        return msgspec.convert(frame[2], Header)
    return None


def links(file: BinaryIO, path: Path, head: Head) -> Iterator[tuple[int, Frame | str]]:
    """For each entry the offset of its stretch, and its frame or what is wrong with it."""
    broken = f"{path} is not what was written"
    number, last, lost, end, start = 0, b"", False, 0, 0
    for offset, payload, is_packed in _payloads(file):
        frame = parse(payload)
        # Lost frames took up room, which bounds how many a forged number can claim.
        most = number + (offset - end) * _DENSEST if lost else max(number, offset)
        if payload is None or frame is None or not number <= frame.number <= most:
            lost = True
            continue
        yield from repeat((NOWHERE, broken), frame.number - max(number, 1))
        follows = number > 1 and frame.number == number and not lost
        if is_packed or not follows or offset // _WINDOW != start // _WINDOW:
            start = offset
        if frame.number == number and frame.previous != last:
            yield NOWHERE, f"{path} has a break in its hash chain"
        elif frame.number:
            yield start, frame
        number, last, lost, end = frame.number + 1, sha256(payload).digest(), False, offset
    if lost:
        yield NOWHERE, broken
    elif head.entries is not None and head.entries >= number:
        yield NOWHERE, f"{path} is cut short"
    elif head.last not in (None, last):
        yield NOWHERE, f"{path} does not end as its head says"


def _payloads(file: BinaryIO) -> Iterator[tuple[int, bytes | None, bool]]:
    """As `read_frames`, with each segment's frames in its place, and marked as packed."""
    for offset, payload in frames.read_frames(file):
        if payload and segments.is_segment(payload):
            yield from zip(repeat(offset), segments.expanded(payload)[1] or [b""], repeat(True))
        else:
            yield offset, payload, False


def stretch(journal: Path, offset: int) -> tuple[int, list[bytes]]:
    """The number of the first frame in the stretch at this offset, and its frames."""
    payloads = []
    with suppress(FileNotFoundError), journal.open("rb") as file:
        file.seek(offset)
        while file.tell() // _WINDOW == offset // _WINDOW and (payload := frames.read_frame(file)):
            if segments.is_segment(payload):
                return segments.expanded(payload)
            payloads.append(payload)
    first = parse(payloads[0]) if payloads else None
    return (first.number, payloads) if first else (0, [])


def parse(payload: bytes | None) -> Frame | None:
    try:
        return _decode(payload or b"")
    except _UNREADABLE:  # The quick way reads no header, and no half of a surrogate pair.
        frame = None
    with suppress(*_UNREADABLE):
        number, previous, content, blob = msgspec.convert(frames.unpack(payload or b""), _AnyFrame)
        frame = Frame(number, previous, None, blob)
        frame = frame._replace(content=msgspec.convert(content, Entry))
    return frame
