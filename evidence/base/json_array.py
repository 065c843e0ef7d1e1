"""Splits a JSON array of objects that was sent as a stream, and so may have been cut short."""

import re
from collections.abc import Iterator

_START = re.compile(rb"\s*\[\s*\{")
# A string that was cut short runs to the end, so that no brace in it is counted.
_STRING_OR_BRACE = re.compile(rb'(?s)"[^"\\]*(?:\\.[^"\\]*)*"?|[{}]')


def is_array_of_objects(data: bytes) -> bool:
    """Whether the data begins as such an array does."""
    return bool(_START.match(data))


def split_objects(data: bytes) -> Iterator[bytes]:
    """The text of each object, unparsed. The last may be incomplete."""
    depth = start = 0
    for token in _STRING_OR_BRACE.finditer(data):
        if token[0] == b"{":
            if not depth:
                start = token.start()
            depth += 1
        elif token[0] == b"}" and depth:
            depth -= 1
            if not depth:
                yield data[start : token.end()]
    if depth:
        yield data[start:]
