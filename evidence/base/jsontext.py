"""JSON as services really send it: with NaN, huge integers and lone surrogates."""

import json
from typing import Any

import msgspec

from stillframe._core.evidence.base.limits import DEPTH


def parse(data: bytes | str) -> Any:
    """The one JSON loader. It does not limit nesting, so it can raise RecursionError.

    msgspec is several times faster than `json`, but refuses NaN and lone surrogates.
    """
    try:
        return msgspec.json.decode(data)
    except ValueError:
        return json.loads(data)


def loads(data: bytes | str) -> Any:
    """Parse outside input. Raises ValueError if it is not JSON, TooLarge if it nests too deep."""
    try:
        value = parse(data)
    except RecursionError:
        raise DEPTH.refusal("The nesting of this JSON") from None
    if _may_be_deep(data) and depth(value) > DEPTH.value:
        raise DEPTH.refusal("The nesting of this JSON")
    return value


def try_loads(data: bytes | str) -> Any:
    """The value of traffic that may be anything, or None where it is not JSON."""
    try:
        return parse(data)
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


def depth(value: Any) -> int:
    levels, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        levels += 1
        level = [
            child for item in level for child in (item.values() if isinstance(item, dict) else item)
        ]
    return levels
