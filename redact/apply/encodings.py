"""Undoes the encodings that a secret can turn up in: URL, JSON and HTML escapes, base64, gzip."""

import binascii
import heapq
import html
import re
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.seal.values import is_binary
from stillframe._core.redact.apply.runs import BASE64_DIGITS, RunSearch

MIN_BASE64_LENGTH = 12

_CONTINUATION_BYTE = "(?:%[89ABab][0-9A-Fa-f])"
# A pattern each, since `re` skips ahead to one first character much faster than to one of three.
_ESCAPES_BY_MARK = {
    "%": re.compile(
        rf"%(?:[CDcd][0-9A-Fa-f]{_CONTINUATION_BYTE}|[Ee][0-9A-Fa-f]{_CONTINUATION_BYTE}{{2}}"
        rf"|[Ff][0-4]{_CONTINUATION_BYTE}{{3}}|[0-9A-Fa-f]{{2}})"
    ),
    "\\": re.compile(
        r"\\(?:u[Dd][89ABab][0-9A-Fa-f]{2}\\u[Dd][C-Fc-f][0-9A-Fa-f]{2}|u[0-9A-Fa-f]{4}"
        r"|x[0-9A-Fa-f]{2}|[nrtbf\"'/\\])"
    ),
    "&": re.compile(r"&(?:#[0-9]{1,7}|#[Xx][0-9A-Fa-f]{1,6}|[A-Za-z][A-Za-z0-9]{1,15});"),
}
_MAX_LAYERS = 5
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{60,76}+\r?\n)++[A-Za-z0-9+/]*+=*|[\w+/-]++=*", re.ASCII)
_BASE64_RUNS = RunSearch(BASE64_DIGITS, MIN_BASE64_LENGTH)
_TO_STANDARD_BASE64 = bytes.maketrans(b"-_", b"+/")
_FILE_SIGNATURES = (
    b"\x89PNG",
    b"\xff\xd8\xff",
    b"GIF8",
    b"RIFF",
    b"%PDF",
    b"PK\3\4",
    b"\x28\xb5\x2f\xfd",
)


@lru_cache(4096)
def _unescape(escape: str) -> str:
    if escape[0] == "&":
        return html.unescape(escape)
    if escape[0] == "%":
        data = bytes.fromhex(escape.replace("%", ""))
        return data.decode("latin-1") if len(data) == 1 else data.decode(errors="replace")
    if escape == "\\/":
        return "/"
    # Through UTF-16, so that a surrogate pair becomes one character.
    units = escape.encode().decode("unicode_escape")
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _find_escapes(text: str) -> Iterator[re.Match[str]]:
    """From left to right. None overlap, since no escape holds the mark of another kind."""
    kinds = [pattern.finditer(text) for mark, pattern in _ESCAPES_BY_MARK.items() if mark in text]
    return kinds[0] if len(kinds) == 1 else heapq.merge(*kinds, key=re.Match.start)


@lru_cache(8)
def _make_splitter(marks: str) -> re.Pattern[str]:
    return re.compile(f"({'|'.join(_ESCAPES_BY_MARK[mark].pattern for mark in marks)})")


def _unescape_once(text: str) -> str:
    parts = _make_splitter("".join(mark for mark in _ESCAPES_BY_MARK if mark in text)).split(text)
    parts[1::2] = map(_unescape, parts[1::2])
    return "".join(parts)


def unescape_layers(text: str) -> list[str]:
    """The text, and what it reads as each time that URL, JSON and HTML escapes are undone."""
    layers = [text]
    while len(layers) <= _MAX_LAYERS and ("%" in text or "\\" in text or "&" in text):
        text = _unescape_once(text)
        if text == layers[-1]:
            break
        layers.append(text)
    return layers


def find_escaped_lines(text: str) -> list[str]:
    """The lines that have an escape in them, in order."""
    ends_by_start = {}
    for mark, pattern in _ESCAPES_BY_MARK.items():
        end = text.find(mark)
        while end >= 0 and (escape := pattern.search(text, end)):
            offset = escape.start()
            end = text.find("\n", offset)
            end = len(text) if end < 0 else end
            ends_by_start[text.rfind("\n", 0, offset) + 1] = end
    return [text[start:end] for start, end in sorted(ends_by_start.items())]


class OffsetMap:
    """Maps offsets in an unescaped text back to offsets in the escaped text."""

    def __init__(self, escaped: str) -> None:
        self._starts: list[int] = []
        """Where each escape's character starts in the unescaped text."""
        self._escapes: list[tuple[int, int, int]] = []
        """Where it ends there, then where the escape starts and ends in the escaped text."""
        shift = 0
        for escape in _find_escapes(escaped):
            start = escape.start() - shift
            size = len(_unescape(escape[0]))
            self._starts.append(start)
            self._escapes.append((start + size, *escape.span()))
            shift += len(escape[0]) - size

    def to_escaped(self, start: int, end: int) -> tuple[int, int]:
        if count := bisect_right(self._starts, start):
            plain_end, escape_start, escape_end = self._escapes[count - 1]
            start = escape_start if start < plain_end else escape_end + start - plain_end
        if count := bisect_left(self._starts, end):
            plain_end, _, escape_end = self._escapes[count - 1]
            end = escape_end + max(end - plain_end, 0)
        return start, end


class Base64Run(NamedTuple):
    """A stretch of base64, and what it holds."""

    start: int
    end: int
    data: bytes
    is_binary: bool


def find_base64(text: str) -> Iterator[Base64Run]:
    """Base64 that holds text or a file. Long words, hashes and paths are passed over."""
    end = 0
    for start, _ in _BASE64_RUNS.find_spans(text):
        if start < end or not (run := _BASE64.match(text, start)):
            continue
        letters, end = run[0].encode(), run.end()
        is_data_url = text.endswith(";base64,", 0, start)
        if not is_data_url and (letters.islower() or letters.isupper() or letters.isdigit()):
            continue
        digits = letters.translate(_TO_STANDARD_BASE64, b"\r\n=")
        # One digit left over encodes no whole byte.
        data = binascii.a2b_base64((digits[:-1] if len(digits) % 4 == 1 else digits) + b"==")
        if inflated := inflate(data):
            yield Base64Run(start, end, inflated, is_binary=True)
        elif data.startswith(_FILE_SIGNATURES) or (
            is_data_url and text.endswith("octet-stream;base64,", 0, start)
        ):
            yield Base64Run(start, end, data, is_binary=True)
        elif _is_text(data):
            yield Base64Run(start, end, data, is_binary=False)
        elif is_data_url or (len(digits) >= 200 and _is_noise(run[0])):
            yield Base64Run(start, end, data, is_binary=True)


def _is_text(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data and not is_binary(data)


def _is_noise(letters: str) -> bool:
    """Whether there are as many capitals as in the base64 of random bytes."""
    sample = letters[-2000:]
    return sum(map(str.isupper, sample)) > len(sample) / 4


def inflate(data: bytes) -> bytes:
    """What gzip or zlib data holds. Empty for any other."""
    if not data.startswith((b"\x1f\x8b", b"x\x01", b"x\x9c", b"x\xda")):
        return b""
    try:
        return zlib.decompressobj(wbits=47).decompress(data, BODY.value // 8)
    except zlib.error:
        return b""
