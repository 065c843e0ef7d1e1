"""Finds hidden values in text that was read from a screen: misread, spaced out, cut or wrapped."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from stillframe._core.evidence.base.pixels import Region
from stillframe._core.redact.apply.coincidences import is_by_chance
from stillframe._core.redact.apply.secret_search import Secret
from stillframe._core.redact.pictures.lines import (
    Line,
    enclose,
    find_neighbour,
    group_rows,
    join_rows,
)

_LOOKALIKES = str.maketrans("oil|szbq", "01115289")
_NO_BRACKETS = str.maketrans("[]", "  ")
_CREDENTIALS = ("KEY", "JWT", "PRIVATEKEY", "PASSWORD", "SECRET", "COOKIE", "CARD", "BANK")
_GRAM = 3
_MIN_NEAR_LENGTH = 6
_MIN_FRAGMENT_LENGTH = 10
_MIN_LIKENESS = 0.8
_MIN_WRAP_LIKENESS = 0.6
_MAX_WRAPS = 20
_MAX_CODE_LENGTH = 8


@cache
def _fold_character(character: str) -> str:
    plain = unicodedata.normalize("NFKD", character)[:1].lower()[:1].translate(_LOOKALIKES)
    return plain if plain.isalnum() else ""


def fold(text: str) -> str:
    """Only its letters and digits, with one spelling for those that look alike."""
    return "".join(map(_fold_character, text))


class _Value(NamedTuple):
    folded: str
    hole_class: str

    @property
    def is_credential(self) -> bool:
        return self.hole_class in _CREDENTIALS


class _Match(NamedTuple):
    """In folded text. `before` and `after` are what the line had no room for."""

    start: int
    end: int
    before: str = ""
    after: str = ""


class NearMatcher:
    def __init__(self, values: Iterable[tuple[str, Secret]]) -> None:
        self._short: set[_Value] = set()
        self._by_gram = defaultdict[str, list[tuple[_Value, int]]](list)
        self._matches: dict[str, list[_Match]] = {}
        parts = {
            _Value(fold(part), secret.hole_class)
            for text, secret in values
            for part in text.splitlines()
        }
        self._codes = {
            it.folded for it in parts if it.is_credential and len(it.folded) <= _MAX_CODE_LENGTH
        }
        for value in parts:
            if len(value.folded) >= _MIN_NEAR_LENGTH:
                for at in range(len(value.folded) - _GRAM + 1):
                    self._by_gram[value.folded[at : at + _GRAM]].append((value, at))
            elif len(value.folded) >= _GRAM:
                self._short.add(value)

    def find(self, lines: Sequence[Line]) -> Iterator[Region]:
        for line in lines:
            folded = fold(line.text)
            if folded not in self._matches:
                self._matches[folded] = list(self._find_long(folded))
            for match in self._matches[folded]:
                yield from _locate(line, match.start, match.end)
                yield from _follow_wraps(line, lines, match.before, -1)
                yield from _follow_wraps(line, lines, match.after, 1)
        yield from self._find_short(join_rows(lines))
        for row in group_rows(line for line in lines if len(fold(line.text)) == 1):
            yield from self._find_spread(row)

    def _find_spread(self, row: list[Line]) -> Iterator[Region]:
        """A code with a box for each digit. OCR overlooks many characters that stand alone."""
        whole = enclose(line.region for line in row)
        pitch = min((b.region.x - a.region.x for a, b in pairwise(row)), default=0)
        for code in self._codes if 0 < pitch < 5 * whole.height else ():
            rest = iter(code)
            if all(fold(line.text) in rest for line in row):
                yield whole.padded(pitch * (len(code) - len(row)), whole.height / 4)

    def _find_short(self, rows: Sequence[Line]) -> Iterator[Region]:
        """A cover between the messages 116 and 118 would give 117 away, just as a hole would."""
        # OCR can read the edges of a field as brackets, which in a text mark an element's number.
        screen = "\n".join(row.text for row in rows).translate(_NO_BRACKETS)
        offset = 0
        for row in rows if self._short else ():
            folded = fold(row.text)
            for value, hole_class in self._short:
                for start, end in _find_word(value, row.text, folded):
                    if not is_by_chance(screen, offset + start, offset + end, hole_class):
                        yield from row.locate(start, end)
            offset += len(row.text) + 1

    def _find_long(self, text: str) -> Iterator[_Match]:
        alignments = defaultdict[tuple[_Value, int], list[int]](list)
        for at in range(len(text) - _GRAM + 1):
            for known, offset in self._by_gram.get(text[at : at + _GRAM], ()):
                alignments[known, at - offset].append(at)
        for (known, shift), shared in alignments.items():
            value = known.folded
            if len(shared) == 1 and len(value) > 2 * _MIN_NEAR_LENGTH:
                continue
            start, end = max(shift, 0), min(shift + len(value), len(text))
            seen = value[start - shift : end - shift]
            if _is_enough(seen, text[start:end], known):
                yield _Match(start, end, value[: start - shift], value[end - shift :])
            elif known.is_credential and len(shared) + _GRAM > _MIN_FRAGMENT_LENGTH:
                yield _Match(shared[0], shared[-1] + _GRAM)


def _find_word(value: str, text: str, folded: str) -> Iterator[tuple[int, int]]:
    """A short value counts only as a word, or else it would be all over a page by chance."""
    at = folded.find(value)
    while at >= 0:
        start, end = _to_offsets(text, at, at + len(value))
        if _is_boundary(text, start) and _is_boundary(text, end):
            yield start, end
        at = folded.find(value, at + 1)


def _is_enough(seen: str, read: str, value: _Value) -> bool:
    """Whether what was read is all of a value, or as much of it as its line had room for.

    The rest may be on the next line, or out of sight in a narrow field.
    """
    if seen != value.folded:
        if len(seen) < max(_MIN_NEAR_LENGTH, 0 if value.is_credential else len(value.folded) // 2):
            return False
        if len(seen) < _MIN_FRAGMENT_LENGTH:  # So short a piece is like some word by chance.
            return seen == read
    return _likeness(seen, read) >= _MIN_LIKENESS


def _follow_wraps(line: Line, lines: Sequence[Line], rest: str, direction: int) -> Iterator[Region]:
    """Where the rest of a value is, in the lines below or above."""
    for _ in range(_MAX_WRAPS):
        neighbour = find_neighbour(line, lines, direction) if rest else None
        if not neighbour:
            return
        line, folded = neighbour, fold(neighbour.text)
        size = min(len(rest), len(folded))
        start = 0 if direction > 0 else len(folded) - size
        part, rest = (rest[:size], rest[size:]) if direction > 0 else (rest[-size:], rest[:-size])
        if not size or _likeness(part, folded[start : start + size]) < _MIN_WRAP_LIKENESS:
            return
        yield from _locate(line, start, start + size)


def _likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, one, other, autojunk=False).ratio()


def _to_offsets(text: str, start: int, end: int) -> tuple[int, int]:
    """From a span of the folded text to one of the text."""
    offsets = [at for at, character in enumerate(text) if _fold_character(character)]
    return offsets[start], offsets[end - 1] + 1


def _locate(line: Line, start: int, end: int) -> list[Region]:
    """A span of the folded text, widened to whole words, since a misreading can shift its ends."""
    text = line.text
    start, end = _to_offsets(text, start, end)
    while start and _is_in_word(text[start - 1]):
        start -= 1
    while end < len(text) and _is_in_word(text[end]):
        end += 1
    return line.locate(start, end)


def _is_in_word(character: str) -> bool:
    # Scripts from U+2E80 on put no spaces between words.
    return not character.isspace() and character < "\u2e80"


def _is_boundary(text: str, offset: int) -> bool:
    pair = text[max(offset - 1, 0) : offset + 1]
    return len(pair) < 2 or not (pair.isdigit() or (pair.isalpha() and max(pair) < "\u2e80"))
