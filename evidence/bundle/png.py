"""The one kind of PNG in which a bundle shows tiles. It has no place for anything but pixels."""

import struct
import zlib

from stillframe._core.evidence.base.pixels import Pixels, is_within_limits
from stillframe._core.evidence.datamodel.pictures import COVERED_CHUNK, PNG_SIGNATURE, png_chunk

_SIZE = struct.Struct(">II")
_SIZE_OFFSET = 16
_EIGHT_BIT_RGB = b"\x08\x02\0\0\0"
_END = png_chunk(b"IEND", b"")


class InvalidPng(ValueError):
    pass


def write_png(pixels: Pixels, is_covered: bool) -> bytes:
    width, height, rgb = pixels
    # No row is filtered, since undoing a filter would take a verifier seconds without a library.
    rows = b"".join([b"\0" + rgb[at : at + 3 * width] for at in range(0, len(rgb), 3 * width)])
    return _wrap(width, height, is_covered, zlib.compress(rows))


def read_png(file: bytes) -> tuple[Pixels, bool]:
    """The pixels of an untrusted file, and whether it says that some are covered."""
    width, height = _SIZE.unpack_from(file.ljust(_SIZE_OFFSET + _SIZE.size, b"\0"), _SIZE_OFFSET)
    if not is_within_limits(width, height):
        raise InvalidPng("its size is beyond the format's limits")
    start = len(_start(width, height, is_covered=False))
    is_covered = file.startswith(COVERED_CHUNK, start)
    stream = file[start + is_covered * len(COVERED_CHUNK) + 8 : -4 - len(_END)]
    if file != _wrap(width, height, is_covered, stream):
        raise InvalidPng("it has other chunks than the format allows")
    stride = 1 + 3 * width
    inflater = zlib.decompressobj()
    try:
        rows = inflater.decompress(stream, stride * height + 1)
    except zlib.error:
        rows = b""
    if not inflater.eof or inflater.unused_data or len(rows) != stride * height:
        raise InvalidPng("its data is not just its rows")
    if any(rows[::stride]):
        raise InvalidPng("a row is filtered")
    rgb = b"".join([rows[at + 1 : at + stride] for at in range(0, len(rows), stride)])
    return Pixels(width, height, rgb), is_covered


def _start(width: int, height: int, is_covered: bool) -> bytes:
    header = png_chunk(b"IHDR", _SIZE.pack(width, height) + _EIGHT_BIT_RGB)
    return PNG_SIGNATURE + header + COVERED_CHUNK * is_covered


def _wrap(width: int, height: int, is_covered: bool, stream: bytes) -> bytes:
    return _start(width, height, is_covered) + png_chunk(b"IDAT", stream) + _END
