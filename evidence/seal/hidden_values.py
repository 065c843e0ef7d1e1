"""Comparing values that have holes.

Labels are chosen after sealing, so equal labels do not show that two values are equal, and
different labels do not show that they differ.
"""

import re
from collections.abc import Iterator
from typing import Any

from stillframe._core.evidence.seal.holes import HOLE, OPEN_BRACKET

_HOLES_IN_A_ROW = re.compile(rf"(?:{HOLE.pattern})(?:\s*{HOLE.pattern})*")


def has_hole(*texts: str | None) -> bool:
    return any(text and OPEN_BRACKET in text and HOLE.search(text) for text in texts)


def is_only_holes(text: str) -> bool:
    return OPEN_BRACKET in text[:9] and bool(_HOLES_IN_A_ROW.fullmatch(text.strip()))


def find_holes(value: Any) -> Iterator[str]:
    """Each hole in a JSON value, keys included."""
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            waiting += reversed(value.items())
        elif isinstance(value, list | tuple):
            waiting += reversed(value)
        elif isinstance(value, str) and OPEN_BRACKET in value:
            yield from (hole[0] for hole in HOLE.finditer(value))


def without_labels(text: str) -> str:
    """The text with a bare bracket for its holes, so that no label counts as a word."""
    return _HOLES_IN_A_ROW.sub(OPEN_BRACKET, text) if OPEN_BRACKET in text else text


def are_equal(first: str, second: str) -> bool | None:
    """None where the texts show the same, and the answer depends on what their holes hide."""
    if not has_hole(first, second):
        return first == second
    return None if _fits(first, second) or _fits(second, first) else False


def _fits(with_holes: str, text: str) -> bool:
    """Whether filling the holes of one text could give the other."""
    start, *stretches = _HOLES_IN_A_ROW.split(with_holes)[:: _HOLES_IN_A_ROW.groups + 1]
    if not stretches or not text.startswith(start):
        return False
    position = len(start)
    for stretch in stretches[:-1]:
        position = text.find(stretch, position)
        if position < 0:
            return False
        position += len(stretch)
    return text[position:].endswith(stretches[-1])
