"""Blocks: bodies that are alike, compressed as one stream behind a table of them."""

import io
from collections.abc import Iterator
from functools import cached_property
from hashlib import sha256
from typing import Annotated, BinaryIO

import msgspec
import zstandard

from stillframe._core.evidence.base.errors import Damage
from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.store import files, frames

SMALL, LARGE = 1 << 20, 24 << 20
"""The bounds on how many bytes of bodies a block is filled with."""

_WINDOW_LOG = 23
_Size = Annotated[int, msgspec.Meta(ge=0)]
_decode = msgspec.msgpack.Decoder(list[tuple[bytes, _Size]]).decode

Table = dict[bytes, tuple[int, int]]
"""The offset and size of each address, in the order of the stream."""


def read_table(file: BinaryIO, place: files.Place) -> Table:
    files.after_signature(file.readline(64), "block", place)
    try:
        rows = _decode(frames.read_frame(file) or b"")
    except ValueError:
        raise Damage(f"{place} is not what was written") from None
    table, offset = {}, 0
    for address, size in rows:
        table[address] = offset, size
        offset += size
    if len(table) < len(rows) or (len(rows) > 1 and offset > LARGE):
        raise Damage(f"{place} is not what was written")
    return table


def decompressor() -> zstandard.ZstdDecompressor:
    return zstandard.ZstdDecompressor(max_window_size=1 << _WINDOW_LOG)


class Block:
    def __init__(self, place: files.Place) -> None:
        self.place = place
        file = io.BytesIO(place.read_bytes())
        self.table = read_table(file, place)
        self.compressed = file.read()
        self.size = sum(size for _, size in self.table.values())

    @cached_property
    def _whole(self) -> bytes:
        return decompressor().stream_reader(self.compressed).read(self.size)

    def get(self, address: bytes, cursor: "Cursor") -> bytes:
        offset, size = self.table[address]
        if size > SMALL and size > BODY.value:
            raise BODY.refusal(f"A body in {self.place}")
        try:
            if self.size <= SMALL:
                body = self._whole[offset : offset + size]
            else:
                body = cursor.read(self, offset, size)
            if sha256(body).digest() == address:
                return body
        except zstandard.ZstdError:
            pass
        raise Damage(f"{self.place} is not what was written")


class Cursor:
    """A place in one large block, kept so that the next body in it costs only itself."""

    def __init__(self) -> None:
        self._decompressor = decompressor()
        self._open: tuple[Block, zstandard.ZstdDecompressionReader] | None = None

    def read(self, block: Block, offset: int, size: int) -> bytes:
        was, self._open = self._open, None
        if was and was[0] is block and was[1].tell() <= offset:
            stream = was[1]
        else:
            stream = self._decompressor.stream_reader(block.compressed)
        stream.seek(offset)
        body = stream.read(size)
        self._open = block, stream
        return body


def blocks_of(bodies: Iterator[tuple[bytes, int]]) -> Iterator[tuple[list[bytes], bytes]]:
    """Each block's addresses and content. A body comes with the most that its block may hold."""
    settings = zstandard.ZstdCompressionParameters.from_level(
        9, window_log=_WINDOW_LOG, search_log=6, min_match=6
    )
    compressor = zstandard.ZstdCompressor(compression_params=settings)
    waiting = next(bodies, None)
    while waiting:
        stream, packed, size = compressor.compressobj(), bytearray(), 0
        rows: list[tuple[bytes, int]] = []
        most = min(waiting[1], LARGE)
        while waiting and (not rows or size + len(waiting[0]) <= most):
            body = waiting[0]
            rows.append((sha256(body).digest(), len(body)))
            packed += stream.compress(body)
            size += len(body)
            waiting = next(bodies, None)
            is_full = _is_slow_to_skip(len(rows), size, len(packed))
            most = min(waiting[1], LARGE) if waiting and not is_full else 0
        start = files.signature("block") + frames.frame(msgspec.msgpack.encode(rows))
        yield [address for address, _ in rows], start + packed + stream.flush()


def _is_slow_to_skip(bodies: int, size: int, compressed: int) -> bool:
    """Reading a body costs all that comes before it, and unlike bodies gain nothing for that."""
    are_unlike = bodies >= 16 and size < 5 * compressed
    return compressed > (1 << 16 if are_unlike else 1 << 20)
