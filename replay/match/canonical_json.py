"""JSON in a canonical form: spelling and key order are dropped, and no meaning is."""

import json
import re
import secrets
from decimal import Decimal
from typing import Any

import msgspec

from stillframe._core.evidence.base.recent_cache import RecentCache
from stillframe._core.evidence.datamodel.pieces import Cutter

_UNREADABLE = (ValueError, ArithmeticError, RecursionError)


def decode(body: bytes) -> Any:
    """The object, array or string in a body. None for anything else, which is compared as bytes."""
    try:
        value = _DECODER.decode(body)
        is_faithful = not _may_repeat_keys(body, value)
    except _UNREADABLE:
        is_faithful = False
    if not is_faithful:
        try:
            value = _decode_slowly(body)
        except _UNREADABLE:
            return None
    return value if isinstance(value, dict | list | str) else None


def decode_to_show(canonical: bytes) -> Any:
    """As `decode`, in plain values. A number that a float cannot hold is given as its digits."""

    def parse_float(text: str) -> float | str:
        number = _parse_float(text)
        return text if isinstance(number, msgspec.Raw) else number

    try:
        value = json.loads(canonical, parse_float=parse_float)
    except _UNREADABLE:
        return None
    return value if isinstance(value, dict | list | str) else None


def encode(value: Any) -> bytes:
    """A value that `decode` gave, with sorted keys and no spaces."""
    try:
        return _encode(value)
    except UnicodeError:  # A lone surrogate. All else keeps its spelling, as in any other body.
        if isinstance(value, dict):
            members = (encode(key) + b":" + encode(value[key]) for key in sorted(value))
            return b"{%b}" % b",".join(members)
        if isinstance(value, list):
            return b"[%b]" % b",".join(map(encode, value))
        return json.dumps(value).encode()


class PromptEncoder:
    """Gives large bodies their canonical form, and each piece that they repeat only once."""

    def __init__(self) -> None:
        self._cutter = Cutter()
        self._pieces = RecentCache[bytes, bytes]()
        self._marker = secrets.token_hex(16).encode()

    def encode(self, body: bytes) -> list[bytes] | None:
        """The parts of `encode(decode(body))`. None if it has no pieces, or may be an RPC."""
        cut = self._cutter.cut(body)
        if len(cut) == 1:
            return None
        self._pieces.trim()
        outline = list(cut)
        outline[1::2] = [b'"%b%d"' % (self._marker, at) for at in range(1, len(cut), 2)]
        value = decode(b"".join(outline))
        if value is None or "method" in value:
            return None
        parts = re.split(b'"%b([0-9]+)"' % self._marker, encode(value))
        parts[1::2] = [self._encode_piece(cut[int(at)]) for at in parts[1::2]]
        return parts if all(parts[1::2]) else None

    def _encode_piece(self, piece: bytes) -> bytes:
        if known := self._pieces.get(piece):
            return known
        return self._pieces.add(piece, encode(decode(b"[%b]" % piece) or [])[1:-1], len(piece))


def _parse_float(text: str) -> float | msgspec.Raw:
    """0.50 and 5e-1 are one number, as are 1.0 and 1. Two that only a float confuses are not."""
    number = float(text)
    if repr(number) == text or (exact := Decimal(text)) == Decimal(repr(number)):
        return int(Decimal(text)) if number.is_integer() else number
    digits, _, exponent = f"{exact:e}".partition("e")
    if "." in digits:
        digits = digits.rstrip("0").rstrip(".")
    return msgspec.Raw(f"{digits}e{exponent}")


_DECODER = msgspec.json.Decoder(float_hook=_parse_float)
_encode = msgspec.json.Encoder(order="sorted").encode


def _may_repeat_keys(body: bytes, value: Any) -> bool:
    """A key that was dropped took its colon with it. An escaped colon could make up for that."""
    has_escaped_colon = b"\\u003a" in body or b"\\u003A" in body
    return has_escaped_colon or body.count(b":") != _encode(value).count(b":")


def _decode_slowly(body: bytes) -> Any:
    """For repeated keys, NaN and lone surrogates, which msgspec drops or refuses."""
    return json.loads(
        body.decode(errors="surrogatepass"),
        parse_float=_parse_float,
        parse_constant=msgspec.Raw,
        object_pairs_hook=_keep_repeats,
    )


def _keep_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Services differ on which of two equal keys wins, so both count."""
    fields: dict[str, Any] = {}
    repeats: dict[str, int] = {}
    for name, value in pairs:
        if name in fields:
            repeats[name] = repeats.get(name, 1) + 1
            name = f"{name} (key {repeats[name]} of that name)"
        fields[name] = value
    return fields
