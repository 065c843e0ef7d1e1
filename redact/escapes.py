"""Seeing through the encodings that a value turns up in."""

import binascii
import html
import re
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.seal.values import is_binary

_MORE = "(?:%[89ABab][0-9A-Fa-f])"
_ESCAPE = re.compile(
    rf"%(?:[CDcd][0-9A-Fa-f]{_MORE}|[Ee][0-9A-Fa-f]{_MORE}{{2}}|[Ff][0-4]{_MORE}{{3}}|[0-9A-Fa-f]{{2}})"
    r"|\\(?:u[Dd][89ABab][0-9A-Fa-f]{2}\\u[Dd][C-Fc-f][0-9A-Fa-f]{2}|u[0-9A-Fa-f]{4}"
    r"|x[0-9A-Fa-f]{2}|[nrtbf\"'/\\])"
    r"|&(?:#[0-9]{1,7}|#[Xx][0-9A-Fa-f]{1,6}|[A-Za-z][A-Za-z0-9]{1,15});"
)
_MOST_LAYERS = 5
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{60,76}+\r?\n)++[A-Za-z0-9+/]*+=*|[\w+/-]{12,}+=*", re.ASCII)
_STANDARD = str.maketrans("-_", "+/", "\r\n=")
_MAGIC = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF", b"%PDF", b"PK\3\4", b"\x28\xb5\x2f\xfd")


@lru_cache(4096)
def _meaning(escape: str) -> str:
    if escape[0] == "&":
        return html.unescape(escape)
    if escape[0] == "%":
        data = bytes.fromhex(escape.replace("%", ""))
        return data.decode("latin-1") if len(data) == 1 else data.decode(errors="replace")
    if escape == "\\/":
        return "/"
    halves = escape.encode().decode("unicode_escape")
    return halves.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def layers(text: str) -> list[str]:
    """The text, and what it reads as each time that URL, JSON and HTML escapes are undone."""
    found = [text]
    while len(found) <= _MOST_LAYERS and ("%" in text or "\\" in text or "&" in text):
        text = _ESCAPE.sub(lambda escape: _meaning(escape[0]), text)
        if text == found[-1]:
            break
        found.append(text)
    return found


class Way:
    """From places in a layer back to places in the one above it."""

    def __init__(self, above: str) -> None:
        self._starts: list[int] = []
        self._escapes: list[tuple[int, int, int]] = []
        shift = 0
        for escape in _ESCAPE.finditer(above):
            start, size = escape.start() - shift, len(_meaning(escape[0]))
            self._starts.append(start)
            self._escapes.append((start + size, *escape.span()))
            shift += len(escape[0]) - size

    def back(self, start: int, end: int) -> tuple[int, int]:
        if before := bisect_right(self._starts, start):
            after, first, last = self._escapes[before - 1]
            start = first if start < after else last + start - after
        if before := bisect_left(self._starts, end):
            after, _, last = self._escapes[before - 1]
            end = last + max(end - after, 0)
        return start, end


class Packed(NamedTuple):
    """A stretch of base64, and what it holds."""

    start: int
    end: int
    data: bytes
    is_binary: bool


def packed(text: str) -> Iterator[Packed]:
    """Base64 that holds text or a file. Long words, hashes and paths are passed over."""
    for run in _BASE64.finditer(text):
        letters = run[0]
        declared = text.endswith(";base64,", 0, run.start())
        if not declared and (letters.islower() or letters.isupper() or letters.isdigit()):
            continue
        bare = letters.translate(_STANDARD)
        data = binascii.a2b_base64(bare[: len(bare) - (len(bare) % 4 == 1)] + "==")
        if inside := inflated(data):
            yield Packed(*run.span(), inside, is_binary=True)
        elif data.startswith(_MAGIC) or text.endswith("octet-stream;base64,", 0, run.start()):
            yield Packed(*run.span(), data, is_binary=True)
        elif _is_text(data):
            yield Packed(*run.span(), data, is_binary=False)
        elif declared or (len(bare) >= 200 and _is_noise(letters)):
            yield Packed(*run.span(), data, is_binary=True)


def _is_text(data: bytes) -> bool:
    return not is_binary(data) and data.decode(errors="ignore").encode() == data


def _is_noise(letters: str) -> bool:
    sample = letters[-2000:]
    return sum(map(str.isupper, sample)) > len(sample) / 4


def inflated(data: bytes) -> bytes:
    """What gzip or zlib data holds. Empty for any other."""
    if not data.startswith((b"\x1f\x8b", b"x\x01", b"x\x9c", b"x\xda")):
        return b""
    try:
        return zlib.decompressobj(wbits=47).decompress(data, BODY.value // 8)
    except zlib.error:
        return b""
