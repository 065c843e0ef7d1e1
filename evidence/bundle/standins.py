"""What stands in for a hole when a bundle's traffic is read as bytes."""

import re
import struct
import zlib
from base64 import b64encode
from typing import Any

from stillframe._core.evidence.seal.holes import HOLE, OPEN, class_of, unescaped


def stand_in(label: str) -> str:
    """The bare label, which no URL, JSON or HTML encoder changes. A picture must still decode."""
    return _picture(label) if class_of(label) == "BINARY" else label


def filled(value: Any) -> Any:
    if type(value) is str:
        return unescaped(HOLE.sub(_stand_in, value)) if OPEN in value else value
    if type(value) is dict:
        return {filled(key): filled(item) for key, item in value.items()}
    return [filled(item) for item in value] if type(value) is list else value


def _stand_in(hole: re.Match[str]) -> str:
    return stand_in(hole[1])


def _picture(label: str) -> str:
    """One grey pixel as a PNG, with the label as its title."""
    chunks = [
        (b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0)),
        (b"tEXt", b"Title\0" + label.encode()),
        (b"IDAT", zlib.compress(b"\0\x80", 0)),
        (b"IEND", b""),
    ]
    framed = (
        len(d).to_bytes(4) + name + d + zlib.crc32(name + d).to_bytes(4) for name, d in chunks
    )
    return b64encode(b"\x89PNG\r\n\x1a\n" + b"".join(framed)).decode()
