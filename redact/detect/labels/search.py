"""Finds the labels of `words.toml` in a text."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from stillframe._core.redact.apply.keywords import KeywordSearch
from stillframe._core.redact.apply.runs import to_one_byte_each
from stillframe._core.redact.detect.batch import to_bytes
from stillframe._core.redact.detect.fast_search import LiteralSearch

# A shorter label must begin a word, since `tin` and `pin` end many others.
_MIN_LENGTH_INSIDE_WORDS = 5
_FIRST_OTHER_SCRIPT = "\u0370"
_FIRST_UNSPACED_SCRIPT = "\u0e00"
_OTHER_SCRIPT = re.compile(rb"\?[? ]*")
"""In a text of one byte a character, where there may be words in another script than Latin."""


class Label(NamedTuple):
    start: int
    end: int
    kind: str
    """Its key in `words.toml`."""


def _fold_byte(byte: int) -> int:
    letter = unicodedata.normalize("NFD", chr(byte).lower())[0]
    return ord(letter if letter.isalnum() else " ")


_FOLD = bytes(map(_fold_byte, range(256)))
"""To lower case without accents, and anything but a letter or digit to a space."""


class _Labels:
    def __init__(self) -> None:
        self.latin: dict[bytes, str] = {}
        self.exact: dict[bytes, str] = {}
        """The words with a letter beyond Latin-1, which is folded to a space."""
        self.others: dict[str, str] = {}
        kinds = tomllib.loads(Path(__file__).with_name("words.toml").read_text("utf-8"))
        for kind, words in kinds.items():
            for word in map(str.strip, words.split(",")):
                if word[0] >= _FIRST_OTHER_SCRIPT:
                    self.others |= dict.fromkeys([word, word.capitalize(), word.upper()], kind)
                else:
                    self.latin |= dict.fromkeys(_list_spellings(word), kind)
                    if max(word) > "\xff":
                        self.exact |= dict.fromkeys(_list_spellings(word), word)
        self.latin_search = LiteralSearch(self.latin)
        self.other_search = KeywordSearch(self.others)


_load_labels = cache(_Labels)


def _list_spellings(word: str) -> Iterator[bytes]:
    spaced = to_one_byte_each(word).translate(_FOLD)
    first, *others = spaced.split(b" ")
    spellings = [first]
    for other in others:
        spellings = [start + gap + other for start in spellings for gap in (b" ", b"")]
    # Where a letter is beyond Latin-1, its space is no gap that can be left out.
    for spelling in spellings if max(word) <= "\xff" and len(first) > 1 else [spaced]:
        is_short = len(spelling) < _MIN_LENGTH_INSIDE_WORDS and word != "key"
        for ending in b" ", b"s ":
            yield b" " * (is_short or len(first) == 1) + spelling + ending


def find_labels(text: str) -> Iterator[Label]:
    """From left to right. A label that lies within a longer one is left out."""
    found = [*_find_latin(text), *_find_others(text)]
    end = 0
    for start, negated_end, kind in sorted(found):
        if -negated_end > end:
            end = -negated_end
            yield Label(start, end, kind)


def _find_latin(text: str) -> Iterator[tuple[int, int, str]]:
    labels = _load_labels()
    folded = b" %b " % to_bytes(text).translate(_FOLD)
    for offset, word in labels.latin_search.find(folded):
        start = offset if word[0] == ord(" ") else offset - 1
        if (
            word in labels.exact
            and labels.exact[word] not in text[max(start - 1, 0) : start + 20].lower()
        ):
            continue
        # `newPassword` and `userpassword` count, but not `monkey` or `stubborn`.
        if len(word) > 8 or not folded[start : start + 1].isalpha() or text[start].isupper():
            yield start, 2 - offset - len(word), labels.latin[word]


def _find_others(text: str) -> Iterator[tuple[int, int, str]]:
    if text.isascii():
        return
    labels = _load_labels()
    spans = (run.span() for run in _OTHER_SCRIPT.finditer(to_bytes(text)))
    for start, word in labels.other_search.find_within(text, spans):
        end = start + len(word)
        is_inside_word = text[start - 1 : start].isalpha() or text[end : end + 1].isalpha()
        if word[0] >= _FIRST_UNSPACED_SCRIPT or not is_inside_word:
            yield start, -end, labels.others[word]
