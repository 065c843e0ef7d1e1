"""Finding a field in a record, whatever its letter case or spacing."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any


def folded(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()


def lookup(value: Any, path: str) -> Any:
    """The value at a path such as `usage.tokens` or `choices.0.text`. None if there is none."""
    while path:
        if type(value) is dict:
            if path in value:
                return value[path]
            if not (found := _step(tuple(value), path)):
                return None
            key, path = found
            value = value[key]
        elif type(value) is list:
            index, _, path = path.partition(".")
            try:
                value = value[int(index)]
            except (ValueError, IndexError):
                return None
        else:
            return None
    return value


@lru_cache(4096)
def _step(keys: tuple[str, ...], path: str) -> tuple[str, str] | None:
    """The key with which a path begins, and the rest of it. A key may itself hold dots."""
    parts = path.split(".")
    for spell in (str, folded):
        for cut in range(len(parts), 0, -1):
            start = spell(".".join(parts[:cut]))
            if found := [key for key in keys if spell(key) == start]:
                if len(found) > 1:
                    raise ValueError(f"{path} could be {' or '.join(found)}. Spell it exactly.")
                return found[0], ".".join(parts[cut:])
    return None


def leaves(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and value and prefix.count(".") < 4:
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def lists_in(record: dict[str, Any]) -> list[str]:
    """The paths that lead to lists of records."""
    lists = ((path, value) for path, value in leaves(record) if isinstance(value, list))
    return [path for path, items in lists if items and all(isinstance(i, dict) for i in items)]
