"""Frames: msgpack values, each behind its length and checksums."""

import os
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO
from zlib import crc32

import msgpack
import msgspec

# The length has a checksum of its own, or a flipped bit in it would pass for a torn tail.
_PREFIX = struct.Struct("<III")


def pack(value: Any) -> bytes:
    plain = msgspec.to_builtins(value, builtin_types=(bytes,))
    payload: bytes = msgpack.packb(plain, unicode_errors="surrogatepass")
    return payload


def unpack(payload: bytes) -> Any:
    return msgpack.unpackb(payload, unicode_errors="surrogatepass")


def frame(payload: bytes) -> bytes:
    size = len(payload)
    return _PREFIX.pack(size, crc32(size.to_bytes(4, "little")), crc32(payload)) + payload


def read_frame(file: BinaryIO) -> bytes | None:
    """The payload of the frame that begins here, if it is whole."""
    if len(prefix := file.read(_PREFIX.size)) < _PREFIX.size:
        return None
    size, size_sum, payload_sum = _PREFIX.unpack(prefix)
    payload = _exactly(file, size) if size_sum == crc32(prefix[:4]) else None
    return payload if payload is not None and crc32(payload) == payload_sum else None


def read_frames(file: BinaryIO) -> Iterator[tuple[int, bytes | None]]:
    """Yield each frame's offset and payload, and None for a stretch that is no whole frame.

    A torn tail yields nothing: a frame cut short, or the zeros that a power cut can leave.
    """
    offset = file.tell()
    lost = False
    while len(prefix := file.read(_PREFIX.size)) == _PREFIX.size:
        size, size_sum, payload_sum = _PREFIX.unpack(prefix)
        if size_sum != crc32(prefix[:4]):
            if not lost and any(prefix):
                lost = True
                yield offset, None
            offset = file.seek(offset + 1)
            continue
        if (payload := _exactly(file, size)) is None:
            return
        yield offset, payload if crc32(payload) == payload_sum else None
        offset += _PREFIX.size + size
        lost = False


def _exactly(file: BinaryIO, size: int) -> bytes | None:
    if size > 1 << 20:  # `read` would set aside all that a forged length asks for.
        here = file.tell()
        if file.seek(0, os.SEEK_END) - file.seek(here) < size:
            return None
    data = file.read(size)
    return data if len(data) == size else None
