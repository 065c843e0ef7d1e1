"""Recognising a picture in a text. Seals depend on what counts as one, so it must not change."""

import re
import string
import struct
import zlib
from base64 import b64decode, b64encode, urlsafe_b64decode
from hashlib import sha256
from typing import NamedTuple

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"

_SIGNATURES = {
    "png": re.compile(re.escape(PNG_SIGNATURE)),
    "jpg": re.compile(b"\xff\xd8\xff"),
    "gif": re.compile(b"GIF8[79]a"),
    "webp": re.compile(b"RIFF....WEBP", re.DOTALL),
}
BASE64_START = re.compile(
    r"(?:data:[\w/+.-]{0,64};base64,)?(?=iVBORw0KGg|[/_]9j[/_]|R0lGOD|UklGR)([\w+/-]{64})", re.ASCII
)
"""The first 64 digits of a PNG, a JPEG, a GIF or a RIFF file such as WebP."""
_LETTERS_AND_DIGITS = (string.ascii_letters + string.digits).encode()
_OTHER_DIGITS = re.compile(rb"(?:[+/]*|([_-]+))(={0,2})")
_TO_STANDARD = bytes.maketrans(b"-_", b"+/")


class Picture(NamedTuple):
    """A picture's file in base64, at the end of a text."""

    header: str
    """The rest of the text: the start of a `data:` URL, or nothing."""
    digits: str
    id: bytes
    """It is the same in either alphabet. It has no salt, and so is never published."""
    is_url_safe: bool
    suffix: str

    def file(self) -> bytes:
        return urlsafe_b64decode(self.digits) if self.is_url_safe else b64decode(self.digits)


def find_suffix(file: bytes) -> str | None:
    """The file name's suffix for a picture that begins with these bytes."""
    return next((name for name, start in _SIGNATURES.items() if start.match(file)), None)


def find_picture(text: str) -> Picture | None:
    """The picture that is all of a text, bare or as a `data:` URL, if its base64 is canonical."""
    start = BASE64_START.match(text)
    suffix = start and text.isascii() and find_suffix(urlsafe_b64decode(start[1]))
    if not start or not suffix:
        return None
    digits = text[start.start(1) :]
    data = digits.encode()
    others = _OTHER_DIGITS.fullmatch(data.translate(None, _LETTERS_AND_DIGITS))
    if not others or len(data) % 4 or not data.endswith(others[2]):
        return None
    if others[1]:
        data = data.translate(_TO_STANDARD)
    if b64encode(b64decode(data[-4:])) != data[-4:]:
        return None
    return Picture(text[: start.start(1)], digits, sha256(data).digest(), bool(others[1]), suffix)


def png_chunk(name: bytes, data: bytes) -> bytes:
    return struct.pack(">I4s", len(data), name) + data + zlib.crc32(name + data).to_bytes(4)


COVERED_CHUNK = png_chunk(b"tEXt", b"Comment\0The striped parts were covered by the publisher.")
"""In a published PNG with a covered tile, it follows the header."""
_COVERED_DIGITS = b64encode(COVERED_CHUNK[:60]).decode()  # The 33 bytes before it fill 44 digits.


def says_covered(url: str) -> bool:
    """Whether a `data:` URL is a picture that its publisher partly covered."""
    return url.find(_COVERED_DIGITS, 0, 256) >= 0
