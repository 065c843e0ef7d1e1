"""Segments: a stretch of a journal's frames, compressed into one.

The number and the previous hash that open each frame are left out, since a hash cannot be
compressed, and are worked out again when the segment is read.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from hashlib import sha256

import msgspec
import zstandard

from stillframe._core.evidence.base.limits import BODY

MOST_FRAMES = 1024
_SIZE = 1 << 17
_MAGIC = zstandard.FRAME_HEADER
_decode = msgspec.msgpack.Decoder(tuple[int, bytes, list[bytes]]).decode


def is_segment(payload: bytes) -> bool:
    return payload.startswith(_MAGIC)


def gathered(payloads: Iterable[bytes], previous: bytes) -> Iterator[bytes]:
    """Segments for the frames after the header's, whose hash is `previous`.

    Raises ValueError unless the frames are an unbroken chain that `expanded` gives back.
    """
    compress = zstandard.ZstdCompressor(9).compress
    first, before, size = 1, previous, 0
    rests: list[bytes] = []
    for number, payload in enumerate(payloads, 1):
        if rests and (size + len(payload) > _SIZE or len(rests) == MOST_FRAMES):
            yield compress(msgspec.msgpack.encode((first, before, rests)))
            first, before, size, rests = number, previous, 0, []
        if not payload.startswith(opening := _opening(number, previous)):
            raise ValueError
        rests.append(payload[len(opening) :])
        size += len(payload)
        previous = sha256(payload).digest()
    if rests:
        yield compress(msgspec.msgpack.encode((first, before, rests)))


def expanded(segment: bytes) -> tuple[int, list[bytes]]:
    """The number of a segment's first frame, and its frames. There are none if it is damaged."""
    try:
        size = zstandard.frame_content_size(segment)
        if size <= 2 * _SIZE:
            return _remembered(segment)
        if size > BODY.value + _SIZE:
            raise BODY.refusal("An entry")
        return _expanded(segment)
    except (ValueError, OverflowError, zstandard.ZstdError):
        return 0, []


def _expanded(segment: bytes) -> tuple[int, list[bytes]]:
    first, previous, rests = _decode(zstandard.decompress(segment))
    payloads = []
    for number, rest in enumerate(rests[:MOST_FRAMES], first):
        payloads.append(_opening(number, previous) + rest)
        previous = sha256(payloads[-1]).digest()
    return first, payloads


_remembered = lru_cache(8)(_expanded)


def _opening(number: int, previous: bytes) -> bytes:
    return msgspec.msgpack.encode((number, previous, None, None))[:-2]
