"""Finding a field in a record, whatever its letter case or spacing."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

_MAX_PATH_DOTS = 4


def fold_name(name: str) -> str:
    """A field's name as it is compared: `Wall Time` and `wall_time` are the same."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def lookup(value: Any, path: str) -> Any:
    """The value at a path such as `usage.tokens` or `choices.0.text`. None if there is none."""
    while path:
        if type(value) is dict:
            if path in value:
                return value[path]
            split = _split_first_key(tuple(value), path)
            if not split:
                return None
            key, path = split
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
def _split_first_key(keys: tuple[str, ...], path: str) -> tuple[str, str] | None:
    """The key with which a path begins, and the rest of it. A key may itself hold dots."""
    parts = path.split(".")
    for normalise in (str, fold_name):
        for length in range(len(parts), 0, -1):
            prefix = normalise(".".join(parts[:length]))
            matches = [key for key in keys if normalise(key) == prefix]
            if len(matches) > 1:
                raise ValueError(f"{path} could be {' or '.join(matches)}. Spell it exactly.")
            if matches:
                return matches[0], ".".join(parts[length:])
    return None


def leaf_fields(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The path and value of each field, with nested objects flattened."""
    for key, value in record.items():
        if isinstance(value, dict) and value and prefix.count(".") < _MAX_PATH_DOTS:
            yield from leaf_fields(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def find_record_groups(value: Any, path: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Each list of records in a document, and each object of like records by name, with its path.

    The path of the document itself is `.`.
    """
    items = list(value.values()) if isinstance(value, dict) else value
    are_records = isinstance(items, list) and items and all(type(item) is dict for item in items)
    if are_records and (isinstance(value, list) or _are_alike(items)):
        yield path or ".", items
    elif isinstance(value, dict) and path.count(".") < _MAX_PATH_DOTS:
        for key, item in value.items():
            yield from find_record_groups(item, f"{path}.{key}" if path else key)


def have_like_fields(usual: Collection[str], names: Collection[str], share: float = 0.5) -> bool:
    """Whether at least this share of `names` are among the `usual` ones."""
    shared = len(set(usual).intersection(names))
    return shared > 0 and shared >= share * len(names)


def _are_alike(records: list[dict[str, Any]]) -> bool:
    return len(records) > 1 and all(have_like_fields(records[0], other) for other in records[1:3])
