"""Bytes to text, for files that people save."""

from collections.abc import Sequence

import charset_normalizer

UNICODE = ("utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32")
COMMON = (*UNICODE, "cp1252")
"""What editors, PowerShell and spreadsheets write."""


def decode(data: bytes, encodings: Sequence[str] = COMMON) -> str:
    """The text, without a byte-order mark. Raises UnicodeError if it is in none of `encodings`."""
    match = charset_normalizer.from_bytes(data, cp_isolation=list(encodings), threshold=1).best()
    if match is None:
        raise UnicodeError("it is not text in a known encoding")
    return str(match)
