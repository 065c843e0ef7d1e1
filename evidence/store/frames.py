"""Frames: a payload behind its length and CRC-32s. Journals, heads, blocks and seals use them."""

import io
import os
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO
from zlib import crc32

import msgpack
import msgspec

# The length has a checksum of its own, or a flipped bit in it would pass for a torn tail.
_PREFIX = struct.Struct("<III")


def to_msgpack(value: Any) -> bytes:
    """Encode a value whose strings may hold lone surrogates, which msgspec's encoder refuses."""
    plain = msgspec.to_builtins(value, builtin_types=(bytes,))
    payload: bytes = msgpack.packb(plain, unicode_errors="surrogatepass")
    return payload


def from_msgpack(payload: bytes) -> Any:
    return msgpack.unpackb(payload, unicode_errors="surrogatepass")


def encode_frame(payload: bytes) -> bytes:
    size = len(payload)
    return _PREFIX.pack(size, crc32(size.to_bytes(4, "little")), crc32(payload)) + payload


def decode_frame(data: bytes) -> bytes:
    """The payload of data that is exactly one intact frame. Raises ValueError otherwise."""
    [(_, payload)] = scan_frames(io.BytesIO(data))
    if payload is None:
        raise ValueError("the frame is damaged")
    return payload


def read_frame(file: BinaryIO) -> bytes | None:
    """The payload of the frame at the file's current offset, or None if it is not intact."""
    prefix = file.read(_PREFIX.size)
    if len(prefix) < _PREFIX.size:
        return None
    size, size_crc, payload_crc = _PREFIX.unpack(prefix)
    if size_crc != crc32(prefix[:4]):
        return None
    payload = _read_exactly(file, size)
    return payload if payload is not None and crc32(payload) == payload_crc else None


def scan_frames(file: BinaryIO) -> Iterator[tuple[int, bytes | None]]:
    """Yield each frame's offset and payload. Damaged bytes yield None, and the scan goes on.

    A torn tail yields nothing: a frame cut short, or the zeros that a power cut can leave.
    """
    offset = file.tell()
    in_damage = False
    while len(prefix := file.read(_PREFIX.size)) == _PREFIX.size:
        size, size_crc, payload_crc = _PREFIX.unpack(prefix)
        if size_crc != crc32(prefix[:4]):
            if not in_damage and any(prefix):
                in_damage = True
                yield offset, None
            offset = file.seek(offset + 1)
            continue
        payload = _read_exactly(file, size)
        if payload is None:
            return
        yield offset, (payload if crc32(payload) == payload_crc else None)
        offset += _PREFIX.size + size
        in_damage = False


def _read_exactly(file: BinaryIO, size: int) -> bytes | None:
    if size > 1 << 20:  # `read` would allocate all that a forged length asks for.
        offset = file.tell()
        remaining = file.seek(0, os.SEEK_END) - offset
        file.seek(offset)
        if remaining < size:
            return None
    data = file.read(size)
    return data if len(data) == size else None
