"""Finding JSON in the middle of other text, in one pass."""

import re
from collections.abc import Iterator

_START = re.compile(r"""(?:\[\s*)?\{\s*(?:["']|\w+\s*:)""")
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"?|[\[\]{}]', re.DOTALL)


def json_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where each outermost object, or list of objects, starts and ends. It may not be valid."""
    end = 0
    while start := _START.search(text, end):
        depth, end = 0, len(text)
        for token in _TOKEN.finditer(text, start.start()):
            depth += (token[0] in "[{") - (token[0] in "]}")
            if not depth:
                end = token.end()
                break
        yield start.start(), end
