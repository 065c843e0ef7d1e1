"""Finds payment card numbers and phone numbers."""

import re
import string
from collections.abc import Iterator
from functools import lru_cache

from stillframe._core.redact.apply.runs import make_translation, to_one_byte_each
from stillframe._core.redact.detect.secret_rule import SecretRule

_DIGITS = re.compile(r"[0-9][0-9 ()\xa0.-]{7,}[0-9]")
_CARD = re.compile(
    r"(?<![\w.-])(?:[3-6]\d{14,18}|2[2-7]\d{14}|[2-6]\d{3}([ -])\d{4}\1\d{4}\1\d{4}"
    r"|3\d{3}([ -])\d{6}\2\d{4,5})(?![\w-]|\.\d)",
    re.ASCII,
)
_PHONE = re.compile(
    r"(?<![\w.+/-])(?:\+[1-9]\d{0,2}(?:[ \xa0.-]?\(\d{1,4}\))?(?:[ \xa0-]?\d){6,12}"
    r"|(?:\+?1[ .-])?(?:\([2-9]\d\d\) ?\d{3}[ .-]|[2-9]\d\d([.-])\d{3}\1)\d{4}"
    r"|(?<!\d )\(?0[1-9]\d{0,3}\)?(?: \d{3,4}[ -]\d{3,4}| \d{6,8}|(?: \d\d){4})(?! \d)"
    r"|(?<=tel:)[\d-]{7,15})(?![\w-]|[.,:]\d)",
    re.ASCII,
)
_TO_SHAPE = make_translation({"0": string.digits, "-": " ()\xa0.-", "+": "+:"})
# Whatever the two patterns match has one of these shapes in it. Prices and most ids have none.
_SHAPES = [
    re.compile(b"0" * 15),
    re.compile(rb"\+[0-]{9}"),  # After a plus sign, or `tel:`.
    re.compile(rb"0--?00(?:0|-00)"),
]


@lru_cache(1)  # Both rules are given the same text in turn.
def _find_digit_runs(text: str) -> list[str]:
    """Each long run of digits with a few characters around it, for the slow patterns to search."""
    return [
        text[max(run.start() - 6, 0) : run.end() + 2]
        for start, end in _find_number_shapes(text)
        for run in _DIGITS.finditer(text, start, end)
    ]


def _find_number_shapes(text: str) -> set[tuple[int, int]]:
    """The spans of digits and punctuation that have one of `_SHAPES` in them."""
    shape = to_one_byte_each(text).translate(_TO_SHAPE) + b" "
    spans = set()
    for pattern in _SHAPES:
        end = 0
        while match := pattern.search(shape, end):
            end = shape.find(b" ", match.end())
            spans.add((shape.rfind(b" ", 0, match.start()) + 1, end))
    return spans


def _find_cards(text: str) -> Iterator[str]:
    for excerpt in _find_digit_runs(text):
        yield from (card[0] for card in _CARD.finditer(excerpt) if _passes_luhn_check(card[0]))


def _find_phones(text: str) -> Iterator[str]:
    for excerpt in _find_digit_runs(text):
        for phone in _PHONE.finditer(excerpt):
            if sum(map(str.isdigit, phone[0])) >= 9 or "tel:" in excerpt:
                yield phone[0]


def _passes_luhn_check(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    doubled = [sum(divmod(2 * digit, 10)) for digit in digits[1::2]]
    return (sum(digits[::2]) + sum(doubled)) % 10 == 0


CARDS = SecretRule(name="card", hole_class="CARD", find=_find_cards)
PHONES = SecretRule(name="phone", hole_class="PHONE", find=_find_phones)
