"""The words that a run's steps show, or that its agent passed on."""

import re
from collections.abc import Iterable

from stillframe._core.redact.apply.encodings import unescape_layers

_WORD = re.compile(r"\w+(?:-\w+)*")
_CUT_WORD = re.compile(r"(\w+)\W?(?:\.\.\.|…)")
# A longer run of characters without a space is a picture, or other encoded data.
_MAX_CHUNK_LENGTH = 20_000
_MIN_CUT_LENGTH = 16
_MAX_SEEN = 200_000


class Vocabulary:
    def __init__(self) -> None:
        self._words: set[str] = set()
        self._cut_words: set[str] = set()
        """Those that an ellipsis follows, where the agent has cut a text short."""
        self._seen_chunks: set[str] = set()

    def add(self, texts: Iterable[str]) -> None:
        # Splitting is several times faster than a pattern, which then gets only what is new.
        chunks = {chunk for text in texts for chunk in text.split()} - self._seen_chunks
        new = [
            chunk for chunk in chunks if len(chunk) < _MAX_CHUNK_LENGTH or not _is_encoded(chunk)
        ]
        if len(self._seen_chunks) > _MAX_SEEN:
            self._seen_chunks.clear()
        self._seen_chunks.update(chunk for chunk in new if len(chunk) < 200)
        for layer in unescape_layers("\n".join(new)):
            layer = layer.lower()
            self._words.update(_WORD.findall(layer))
            if "..." in layer or "…" in layer:
                cut = (chunk for chunk in layer.split() if "..." in chunk or "…" in chunk)
                self._cut_words.update(word for it in cut for word in _CUT_WORD.findall(it[-200:]))

    def has(self, text: str) -> bool:
        """Whether each word of a text is known, as far as the place where it was cut short."""
        text = text.lower()
        previous = ""
        for word in _WORD.finditer(text):
            if word[0] not in self._words:
                return word.end() > _MIN_CUT_LENGTH and self._was_cut(previous, word[0])
            previous = word[0]
        return True

    def _was_cut(self, previous: str, word: str) -> bool:
        starts = (word[:end].rpartition("-")[2] for end in range(3, min(len(word), 200)))
        return previous in self._cut_words or not self._cut_words.isdisjoint(starts)


def _is_encoded(chunk: str) -> bool:
    return not re.search('["<>{}]', chunk[:2000])
