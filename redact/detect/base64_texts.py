"""Finds the texts that a batch holds in base64, without decoding each long word and path in it."""

import re
import string
from functools import cache

from stillframe._core.evidence.seal.values import is_binary
from stillframe._core.redact.apply.encodings import find_base64
from stillframe._core.redact.detect.batch import to_bytes
from stillframe._core.redact.detect.fast_search import compile_scanner

_VALUES = {
    digit: value
    for value, digit in enumerate(string.ascii_uppercase + string.ascii_lowercase + string.digits)
} | {"+": 62, "-": 62, "/": 63, "_": 63}
_DIGIT = r"[\w+/-]"
# The top two bits of a byte of UTF-8 say what it is, and what may follow it.
_ASCII, _CONTINUATION, _LEAD = (0, 1), (2,), (3,)
_NEXT_BYTES: dict[tuple[int, ...], list[tuple[int, ...]]] = {
    _ASCII: [_ASCII, _LEAD],
    _LEAD: [_CONTINUATION],
    _CONTINUATION: [_ASCII, _CONTINUATION, _LEAD],
}
_CHECKED_BYTES = 9
_COMPRESSED = f"(?:H4s|e[AJN]{_DIGIT}){_DIGIT}{{9}}"
_FULL_LINE = re.compile(r"\W?(?=.*[A-Z])[A-Za-z0-9+/]{60,76}")


def _match_utf8(index: int, previous: tuple[int, ...]) -> str:
    """A pattern for the digits of the bytes from `index` on.

    Four digits are three bytes, whose top bits lie in the first, the second and the third digit.
    """
    if index == _CHECKED_BYTES:
        return ""
    shift, fourth = [(4, ""), (2, ""), (0, _DIGIT)][index % 3]
    branches = []
    for top_bits in _NEXT_BYTES[previous]:
        digits = "".join(
            digit for digit, value in _VALUES.items() if value >> shift & 3 in top_bits
        )
        branches.append(f"[{re.escape(digits)}]{fourth}{_match_utf8(index + 1, top_bits)}")
    return f"(?:{'|'.join(branches)})"


@cache
def _compile_candidate() -> re.Pattern[bytes]:
    """A word whose first bytes may be UTF-8, or that begins as gzip or zlib does."""
    return compile_scanner(rf"(?:^|[^\w+/-])(?:{_match_utf8(0, _ASCII)}|{_COMPRESSED}){_DIGIT}*")


def find_base64_texts(batch: str) -> list[str]:
    candidates = [it.decode("latin-1") for it in _compile_candidate().findall(to_bytes(batch))]
    # Base64 in lines, as in a mail, must be read where its lines are together.
    is_wrapped = any(map(_FULL_LINE.fullmatch, candidates))
    runs = find_base64(batch if is_wrapped else " ".join(candidates))
    return [run.data.decode(errors="replace") for run in runs if not is_binary(run.data)]
