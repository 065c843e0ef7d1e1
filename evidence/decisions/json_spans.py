"""Finds JSON in the middle of other text, in one pass."""

import re
from collections.abc import Iterator

_START = re.compile(r"""(?:\[\s*\{|\{)\s*(?:["']|\w+\s*:)""")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[\[\]{}]', re.DOTALL)
_DEPTH_CHANGE = {"[": 1, "{": 1, "]": -1, "}": -1}


def find_json_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where each outermost object, or list of objects, starts and ends. It may not be valid."""
    end = 0
    while start := _START.search(text, end):
        end = _find_end(text, start.start())
        yield start.start(), end


def _find_end(text: str, start: int) -> int:
    """The offset after the bracket that closes the one at `start`, or else the end of the text."""
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text, start):
        depth += _DEPTH_CHANGE.get(token[0], 0)
        if not depth:
            return token.end()
    return len(text)
