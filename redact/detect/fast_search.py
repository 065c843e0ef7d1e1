"""The first passes over a text, which leave only a few places for the slower patterns to look at.

Each uses a compiled library where it is installed, and finds the same in plain Python.
"""

import re
from collections.abc import Iterable
from typing import cast

from stillframe._core.redact.apply.keywords import KeywordSearch

try:
    import re2
    from ahocorasick_rs import BytesAhoCorasick, Implementation

    IS_COMPILED = True
except ImportError:  # On a phone they would have to be built from source.
    IS_COMPILED = False


def compile_scanner(pattern: str) -> re.Pattern[bytes]:
    """For a pattern that begins with no literal and seldom matches. It can have no lookaround."""
    if not IS_COMPILED:
        return re.compile(pattern.encode())
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    return cast(re.Pattern[bytes], re2.compile(pattern.encode(), options))


class LiteralSearch:
    """Searches for many fixed strings at once."""

    def __init__(self, literals: Iterable[bytes]) -> None:
        self._literals = sorted(set(literals))
        self._search = (
            BytesAhoCorasick(self._literals, implementation=Implementation.DFA)
            if IS_COMPILED
            else KeywordSearch(literal.decode("latin-1") for literal in self._literals)
        )

    def find(self, data: bytes) -> list[tuple[int, bytes]]:
        """Each literal with each offset at which it starts, in order. They may overlap."""
        if isinstance(self._search, KeywordSearch):
            found = self._search.find(data.decode("latin-1"))
            return sorted((start, literal.encode("latin-1")) for start, literal in found)
        matches = self._search.find_matches_as_indexes(data, overlapping=True)
        return sorted([(start, self._literals[index]) for index, start, _ in matches])
