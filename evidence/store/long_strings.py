"""Finding the long strings in JSON, and keeping each apart from the way in which it was spelled.

So a page's text is one blob, however the browser and the agent each escaped it, and a screenshot
is its own bytes, in the browser's reply and in the prompt alike. The spellings are fixed by the
format.
"""

import binascii
import re
from collections.abc import Iterator
from contextlib import suppress
from json.encoder import encode_basestring, encode_basestring_ascii
from typing import Literal

from stillframe._core.evidence.base import jsontext

MIN_STRING_SIZE = 4096

Spelling = Literal["base64", "base64url", "base64-escaped", "ascii", "utf-8", "raw"]
"""`ascii` escapes as Python's `json` does, and `utf-8` as JavaScript's does."""

BASE64_SPELLINGS: dict[Spelling, dict[bytes, bytes]] = {
    "base64": {},
    "base64url": {b"+": b"-", b"/": b"_"},  # Google's SDK sends pictures so.
    "base64-escaped": {b"/": b"\\/"},  # PHP's and Swift's JSON.
}
"""What each writes in the place of a standard digit."""

DATA_URL_START = re.compile(rb"data:[\w\\/.+-]{0,80};base64,")
_BASE64_START = re.compile(rb"(?:[\w+/-]|\\/){64}")


def find_long_strings(data: bytes) -> Iterator[tuple[int, int]]:
    """The start and end of each long stretch between two quotes, less any `data:` prefix.

    The data need not be JSON: it may be a stream of it, or a chunk that ends anywhere.
    """
    if b"\\" in data:
        data = data.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    start = data.find(b'"') + 1
    while 0 < start <= len(data) - MIN_STRING_SIZE:
        quote = data.rfind(b'"', start, start + MIN_STRING_SIZE)
        if quote < 0:
            quote = data.find(b'"', start)
            is_between_strings = data[start] in b":,]}"
            if quote > 0 and not is_between_strings:
                prefix = DATA_URL_START.match(data, start)
                yield prefix.end() if prefix else start, quote
        start = quote + 1


def unspell(written: bytes) -> tuple[Spelling, bytes]:
    """What the inside of a JSON string holds, and the spelling that gives these very bytes back."""
    if file := decode_base64(written):
        return file
    if b"\\" not in written:
        return "raw", written
    with suppress(ValueError):
        content = jsontext.parse(f'"{written.decode()}"').encode(errors="surrogatepass")
        spelling: Spelling = "ascii" if written.isascii() else "utf-8"
        if spell(content, spelling) == written:
            return spelling, content
    return "raw", written


def decode_base64(written: bytes) -> tuple[Spelling, bytes] | None:
    """None unless this is base64 in one of the ways that `spell` writes it."""
    if not _BASE64_START.match(written):
        return None
    for spelling, digits in BASE64_SPELLINGS.items():
        standard = written
        for digit, replacement in digits.items():
            standard = standard.replace(replacement, digit)
        content = _decode_standard_base64(standard)
        if content and _replace_digits(standard, spelling) == written:
            return spelling, content
    return None


def _replace_digits(standard: bytes, spelling: Spelling) -> bytes:
    for digit, replacement in BASE64_SPELLINGS[spelling].items():
        standard = standard.replace(digit, replacement)
    return standard


def _decode_standard_base64(written: bytes) -> bytes | None:
    try:
        content = binascii.a2b_base64(written, strict_mode=True)
    except ValueError:
        return None
    # No character was passed over, so only the last group can have another spelling.
    last_group = spell(content[-(len(content) % 3 or 3) :], "base64")
    is_exact = len(written) == (len(content) + 2) // 3 * 4 and written.endswith(last_group)
    return content if is_exact else None


def spell(content: bytes, spelling: Spelling) -> bytes:
    """Raises ValueError if the content cannot have that spelling."""
    if spelling == "raw":
        return content
    if spelling in BASE64_SPELLINGS:
        return _replace_digits(binascii.b2a_base64(content, newline=False), spelling)
    escape = encode_basestring_ascii if spelling == "ascii" else encode_basestring
    return escape(content.decode(errors="surrogatepass"))[1:-1].encode(errors="backslashreplace")
