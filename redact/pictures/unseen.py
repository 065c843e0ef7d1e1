"""Finds strings that only a picture has, and that may be secret though no rule says so.

Nobody reviews such a string with the bundle's text, and a misreading can keep a rule from it.
"""

import re
from collections.abc import Iterator, Sequence

from stillframe._core.evidence.base.pixels import Region
from stillframe._core.redact.pictures.lines import Line
from stillframe._core.redact.pictures.near_matches import fold

_WORD = re.compile(r"[A-Za-z0-9][\w+/=-]{4,}", re.ASCII)
# OCR drops spaces, and one misread digit spoils the check digit.
_CARD = re.compile(r"\b[2-6]\d{3}(?: ?\d){11,12}\b")
_GROUPS = re.compile(
    rf"{_CARD.pattern}|" r"\b(?:[A-Z0-9]{4,5} ){2,}[A-Z0-9]{2,5}\b|\b\d{3,4} \d{3,4}\b"
)
_CHANGE = re.compile(r"(?=[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z])")
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[/-]\d\d?[/-]\d{2,4}")
_TELLING_WORD = re.compile(
    r"(?i)code|key|token|secret|pass|\bpin\b|otp|2fa|factor|recover|backup|authenticat"
)
_MIN_RANDOM_LENGTH = 8
_MIN_CHANGES = 3
_MIN_CODE_DIGITS = 6
_ROWS_UNDER_A_LABEL = 6


class UnseenStrings:
    def __init__(self) -> None:
        self._seen: set[str] = set()

    def add_text(self, text: str) -> None:
        """Note a text that the bundle has, where the rules decide what is hidden."""
        self._seen.update(map(fold, {*_WORD.findall(text), *_GROUPS.findall(text)}))

    def find(self, rows: Sequence[Line]) -> Iterator[Region]:
        for number, row in enumerate(rows):
            near = rows[max(number - _ROWS_UNDER_A_LABEL, 0) : number + 1]
            is_labelled = any(_TELLING_WORD.search(it.text) for it in near)
            for match in (*_WORD.finditer(row.text), *_GROUPS.finditer(row.text)):
                if _is_doubtful(match[0], is_labelled) and fold(match[0]) not in self._seen:
                    yield from row.locate(*match.span())


def _is_doubtful(word: str, is_labelled: bool) -> bool:
    if _CARD.fullmatch(word):
        return True
    changes = len(_CHANGE.findall(word))
    if len(word) >= _MIN_RANDOM_LENGTH and changes >= _MIN_CHANGES:
        return True
    digits = sum(map(str.isdigit, word))
    is_code = digits >= _MIN_CODE_DIGITS or (digits and changes) or word.count(" ") > 1
    return is_labelled and bool(is_code) and not _DATE.fullmatch(word)
