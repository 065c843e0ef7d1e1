"""Searches for many fixed strings at once, at a cost that hardly grows with their number."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

# A pass of the trie costs about as much as this many passes of `str.find`.
_MAX_SEPARATE_PASSES = 12


class KeywordSearch:
    def __init__(self, keywords: Iterable[str]) -> None:
        self._keywords = frozenset(keywords)
        self._trie = re.compile(_trie_pattern(self._keywords) or "(?!)")

    def find(self, text: str) -> list[tuple[int, str]]:
        """Each keyword with each offset at which it starts, in no order. They may overlap."""
        if len(self._keywords) > _MAX_SEPARATE_PASSES:
            return list(self.find_within(text, [(0, len(text))]))
        found = []
        for keyword in self._keywords:
            start = -1
            while (start := text.find(keyword, start + 1)) >= 0:
                found.append((start, keyword))
        return found

    def find_within(self, text: str, spans: Iterable[tuple[int, int]]) -> Iterator[tuple[int, str]]:
        """The same, from left to right, for keywords that lie wholly in one of the spans."""
        for start, end in spans:
            while longest := self._trie.search(text, start, end):
                for length in range(1, len(longest[0]) + 1):
                    if (keyword := longest[0][:length]) in self._keywords:
                        yield longest.start(), keyword
                start = longest.start() + 1


def _trie_pattern(words: Iterable[str]) -> str:
    """A pattern for the longest of these words."""
    trie: dict[str, Any] = {}
    for word in words:
        node = trie
        for letter in [*word, ""]:
            node = node.setdefault(letter, {})

    def to_pattern(node: dict[str, Any]) -> str:
        branches = [re.escape(key) + to_pattern(node[key]) for key in sorted(node, reverse=True)]
        return f"(?:{'|'.join(branches)})" if len(branches) > 1 else "".join(branches)

    return to_pattern(trie)
