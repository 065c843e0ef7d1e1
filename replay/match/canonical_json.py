"""JSON in a canonical form: spelling and key order are dropped, and no meaning is."""

import json
from decimal import Decimal
from typing import Any

import msgspec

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
    except UnicodeError:  # A lone surrogate.
        return json.dumps(value, sort_keys=True, separators=(",", ":"), default=_spell).encode()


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


def _spell(number: msgspec.Raw) -> dict[str, str]:
    return {"(number)": bytes(number).decode()}
