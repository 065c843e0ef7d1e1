"""JSON as services really send it: with NaN, huge integers and halves of an emoji."""

import json
from typing import Any

import msgspec

from stillframe._core.evidence.base.limits import DEPTH


def loads(data: bytes | str) -> Any:
    """Parse without loss. Raises ValueError if it is not JSON, TooLarge if it nests too deep."""
    try:
        try:
            value = msgspec.json.decode(data)
        except (msgspec.DecodeError, UnicodeError):
            value = json.loads(data)
    except RecursionError:
        raise DEPTH.refusal("The nesting of this JSON") from None
    if _may_be_deep(data) and _depth(value) > DEPTH.value:
        raise DEPTH.refusal("The nesting of this JSON")
    return value


def parsed(data: bytes | str) -> Any:
    """The value of traffic that may be anything, or None where it cannot be read as JSON."""
    try:
        try:
            return msgspec.json.decode(data)
        except (msgspec.DecodeError, UnicodeError):
            return json.loads(data)
    except (ValueError, RecursionError):
        return None


def dumps(value: Any, *, indent: int | None = None, sort_keys: bool = False) -> str:
    """Write values and structs as JSON that is valid UTF-8, and that `loads` reads back equal."""
    text = json.dumps(
        value,
        default=msgspec.to_builtins,
        ensure_ascii=False,
        indent=indent,
        separators=None if indent else (",", ":"),
        sort_keys=sort_keys,
    )
    return text.encode(errors="backslashreplace").decode()


def _may_be_deep(data: bytes | str) -> bool:
    if isinstance(data, str):
        return data.count("[") + data.count("{") > DEPTH.value
    return data.count(b"[") + data.count(b"{") > DEPTH.value


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [
            child for item in level for child in (item.values() if isinstance(item, dict) else item)
        ]
    return depth
