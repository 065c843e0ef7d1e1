"""Bytes to text, for files that people save.

Beautiful Soup's UnicodeDammit decides: a byte-order mark if there is one, or else the first
candidate encoding in which all the bytes are valid. Statistical detectors are no substitute, as
they take some short UTF-8 texts for other encodings, and coloured logs for binary data.
"""

import json
import logging
from collections.abc import Sequence
from typing import NamedTuple

UTF_8 = "utf-8"
UNICODE = (UTF_8,)
"""For files where a wrong guess is a danger. UTF-16 and UTF-32 are known by their marks."""
COMMON = (UTF_8, "cp1252", "latin-1")
"""Also what Windows and spreadsheets write. Latin-1 takes the five bytes that cp1252 lacks."""

_WIDE = ("utf-16", "utf-16-le", "utf-16-be", "utf-32")

# Given an empty file, it would print that some characters could not be decoded.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


class DecodedText(NamedTuple):
    text: str
    encoding: str


def decode(data: bytes, encodings: Sequence[str] = COMMON) -> str:
    """The text of a whole file, without its byte-order mark.

    Raises UnicodeError if it is in none of `encodings`, or has NULs, as binary data and UTF-16
    without a mark do.
    """
    text, encoding = decode_any(data)
    if "\0" in text or not (encoding in encodings or encoding.startswith("utf-")):
        raise UnicodeError("it is not text in a known encoding")
    return text


def decode_any(data: bytes) -> DecodedText:
    """The text of any bytes, such as one line of a damaged log, and the encoding that was used."""
    import bs4  # Slow to import, and most commands read no such file.

    decoded = bs4.UnicodeDammit(data, user_encodings=COMMON)
    return DecodedText(decoded.unicode_markup or "", decoded.original_encoding or UTF_8)


def wide_encoding(head: bytes) -> str | None:
    """The codec of a stream that begins with `head`, if that is UTF-16 or UTF-32.

    Such a stream cannot be split into lines as bytes, and UnicodeDammit does not read streams.
    """
    encoding = json.detect_encoding(head)
    return encoding if encoding in _WIDE else None
