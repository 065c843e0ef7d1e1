"""HTTP Content-Encoding: decompressing a body within the size limit, and recompressing it."""

import gzip
import io
import zlib
from collections.abc import Callable
from functools import partial

import brotli
import zstandard

from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.datamodel.entries import Headers, header_value


def _gzip(data: bytes, max_size: int) -> bytes:
    plain = b""
    while data.startswith(b"\x1f\x8b") and len(plain) < max_size:
        member = zlib.decompressobj(wbits=31)
        plain += member.decompress(data, max_size - len(plain))
        data = member.unused_data
    return plain or data


def _deflate(data: bytes, max_size: int) -> bytes:
    try:
        return zlib.decompressobj().decompress(data, max_size)
    except zlib.error:  # Some servers leave out the zlib wrapper.
        return zlib.decompressobj(wbits=-15).decompress(data, max_size)


def _brotli(data: bytes, max_size: int) -> bytes:
    return bytes(brotli.Decompressor().process(data, output_buffer_limit=max_size))


def _zstd(data: bytes, max_size: int) -> bytes:
    reader = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)
    plain = io.BytesIO()
    while plain.tell() < max_size and (piece := reader.read(1 << 20)):
        plain.write(piece)
    return plain.getvalue()


_DECODERS: dict[str, Callable[[bytes, int], bytes]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
}


def _whole_zstd(data: bytes) -> bytes:
    return zstandard.ZstdDecompressor().decompress(data, BODY.value, allow_extra_data=False)


# For each coding, a decoder that refuses a body that is cut short, and an encoder.
_ENCODERS: dict[str, tuple[Callable[[bytes], bytes], Callable[[bytes], bytes]]] = {
    "gzip": (gzip.decompress, gzip.compress),
    "x-gzip": (gzip.decompress, gzip.compress),
    "deflate": (zlib.decompress, zlib.compress),
    "br": (brotli.decompress, partial(brotli.compress, quality=4)),
    "zstd": (_whole_zstd, zstandard.compress),
}


def recompress(body: bytes, headers: Headers, plain: bytes) -> bytes | None:
    """Compress `plain` as `body` was. None if `body` is truncated, or not compressed."""
    try:
        check, encode = _ENCODERS[header_value(headers, "content-encoding").lower().strip()]
        check(body)
    except (KeyError, EOFError, OSError, zlib.error, brotli.error, zstandard.ZstdError):
        return None
    return encode(plain)


def decompress(body: bytes, headers: Headers) -> bytes:
    """Undo the Content-Encoding. A body that cannot be decompressed is returned as it is."""
    for coding in reversed(header_value(headers, "content-encoding").lower().split(",")):
        if body and (decode := _DECODERS.get(coding.strip())):
            try:
                body = decode(body, BODY.value + 1)
            except (zlib.error, brotli.error, zstandard.ZstdError):
                break
            if len(body) > BODY.value:
                raise BODY.refusal("A decompressed body")
    return body
