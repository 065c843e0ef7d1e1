"""Tells the everyday words of web pages and prompts from those that may say something of a person.

The list is model-written, and English. In another language most words count as unusual.
"""

import re
from functools import cache, lru_cache
from pathlib import Path

_WORD = re.compile(
    r"[A-Za-z]*+\d[A-Za-z\d]*|[A-Z]?[a-z]++(?![^\W\d_A-Z])|[A-Z]+(?=[A-Z][a-z])|[^\W\d_]+"
)
_COUNTER = re.compile(r"(?<=[a-z]{3})\d\d?$")
"""As in Step12."""
_ENDING = re.compile(r"(?:ies|ied|ing|ed|es|s|ly|er)$")


@cache
def _load_words() -> frozenset[str]:
    return frozenset(Path(__file__).with_name("everyday_words.txt").read_text("utf-8").split())


@lru_cache(1 << 16)
def is_everyday(word: str) -> bool:
    word = _COUNTER.sub("", word.lower())
    if word.isascii() and len(word) <= 2:
        return True
    stem = _ENDING.sub("", word)
    return not _load_words().isdisjoint([word, word[:-1] * word.endswith("s"), *_respell(stem)])


def _respell(stem: str) -> list[str]:
    """What saved, copied and shipped were before they got their ending."""
    if len(stem) < 3:
        return [f"{stem}e"]
    return [stem, f"{stem}e", f"{stem}y", stem[:-1] if stem[-1] == stem[-2] else stem]


def find_unusual_words(text: str) -> set[str]:
    """In lower case. So is a number or a code of three characters or more."""
    return {word.lower() for word in _WORD.findall(text) if not is_everyday(word)}
