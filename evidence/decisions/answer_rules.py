"""Compares two answers in words by rule: their numbers, dates, names and negation.

The rules say that two answers are the same only where they have the same words, and that they
differ only where a fact does. Of two that are merely worded differently they say nothing.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from stillframe._core.evidence.decisions.answer_words import Word, split_words

_FACT_KINDS = ("number", "date", "name", "currency")
_NEGATIONS = frozenset(("no", "not", "never", "none", "nothing", "neither", "without", "unable"))
_FILLER = re.compile(
    r"is|are|was|were|be|been|has|have|had|do|does|did|to|of|in|on|at|by|for|from|with|and|or|it"
    r"|any|yet|there|i|\W"
)
_STOCK_WORD = re.compile(r"all|done|finished|completed?|task|successfully|ok|okay|is|has|been")
_UNIT = re.compile(
    r"(?:sec(?:ond)?|min(?:ute)?|h(?:ou)?r?|day|week|month|year|mi(?:le)?|k?m|cm|inch(?:e)?|ft|k?g"
    r"|lb|oz|[kmgt]b|k|hundred|thousand|[mb]illion|cent|[ap]m)s?"
)
_MAX_VALUE_WORDS = 3


class Wording(NamedTuple):
    """What the rules say about two answers."""

    is_same: bool | None
    """None where they cannot tell."""
    reason: str = ""


def compare_wording(new_text: str, recorded_text: str, task: str = "") -> Wording:
    """An answer is free to repeat the facts of the `task`, or to leave them out."""
    new, recorded = split_words(new_text), split_words(recorded_text)
    if _texts(new) == _texts(recorded) and (recorded or new_text.strip() == recorded_text.strip()):
        return Wording(True)
    if not new:
        return Wording(False, "no answer")
    reason = _find_contradiction(new, recorded) or _find_other_value(new, recorded)
    reason = reason or _find_other_facts(new, recorded, task)
    return Wording(False, reason) if reason else Wording(None, "other words")


def find_other_fact(new_text: str, recorded_text: str, task: str) -> str | None:
    """What the new text has in place of a recorded fact, if anything. Wording does not count."""
    new, recorded = split_words(new_text), split_words(recorded_text)
    return _find_contradiction(new, recorded) or _find_other_facts(new, recorded, task)


def _find_contradiction(new: list[Word], recorded: list[Word]) -> str | None:
    return _find_replaced_fact(new, recorded) or _find_negation(new, recorded)


def _texts(words: list[Word]) -> list[str]:
    return [word.text for word in words]


def _find_replaced_fact(new: list[Word], recorded: list[Word]) -> str | None:
    """The same sentence, with one fact in the place of another."""
    if len(new) != len(recorded) or Counter(_texts(new)) == Counter(_texts(recorded)):
        return None
    pairs = [
        (one, other) for one, other in zip(new, recorded, strict=True) if one.text != other.text
    ]
    if any(one.kind != other.kind or one.kind == "word" for one, other in pairs):
        return None
    for one, other in pairs:
        is_bracket = one.kind == "sign" and one.text in "()[]"
        if not is_bracket and not _is_alike(one, other):
            return f"another {one.kind}"
    return None


def _find_negation(new: list[Word], recorded: list[Word]) -> str | None:
    for one, other in (_texts(new), _texts(recorded)), (_texts(recorded), _texts(new)):
        if one[:1] == ["yes"] and other[:1] == ["no"]:
            return "the opposite"
        if one.count("not") == other.count("not") + 1 and _affirm(one) == _affirm(other):
            return "the opposite"
        if _NEGATIONS.isdisjoint(other):
            denied = set(_denied_words(one))
            if any(word in denied and f"un{word}" not in other for word in other):
                return "the opposite"
    return None


def _affirm(words: list[str]) -> list[str]:
    return [word for word in words if word != "not"]


def _denied_words(words: list[str]) -> Iterator[str]:
    """The word that follows each negation, and what each word with `un` denies."""
    content = [word for word in words if not _FILLER.fullmatch(word)]
    for before, word in zip(["", *content], content, strict=False):
        if before in _NEGATIONS and content.count(word) == 1:
            yield word
        elif word.startswith("un") and len(word) > 6 and word[2:] not in content:
            yield word[2:]


def _find_other_value(new: list[Word], recorded: list[Word]) -> str | None:
    """Answers of a few words are values, such as a colour or a price, and not sentences."""
    if max(len(new), len(recorded)) > _MAX_VALUE_WORDS or _has_other_unit(new, recorded):
        return None
    if all(_STOCK_WORD.fullmatch(word.text) for word in new + recorded):
        return None
    only_new, only_recorded = _missing_from(recorded, new), _missing_from(new, recorded)
    lacks_currency = any(word.kind == "currency" for word in only_recorded)
    return "another value" if (only_new and only_recorded) or lacks_currency else None


def _find_other_facts(new: list[Word], recorded: list[Word], task: str) -> str | None:
    """In other words, a fact that stands against the recorded one, or none of the recorded ones."""
    given = set(_texts(split_words(task)))
    kinds = set(_FACT_KINDS) - ({"number"} if _has_other_unit(new, recorded) else set())

    def facts(words: list[Word]) -> list[Word]:
        return [word for word in words if word.kind in kinds and word.text not in given]

    stated = facts(recorded)
    lost, added = _missing_from(new, stated), _missing_from(recorded, facts(new))
    for kind in _FACT_KINDS:
        lost_now, added_now = ({it for it in words if it.kind == kind} for words in (lost, added))
        is_all_lost = lost_now == {word for word in stated if word.kind == kind}
        is_in_place = _neighbours(lost_now, recorded) & _neighbours(added_now, new)
        if lost_now and added_now and (is_all_lost or is_in_place):
            return f"another {kind}"
    is_excerpt = set(_texts(new)) <= set(_texts(recorded))
    if stated and lost == stated and not is_excerpt:
        return "none of the recorded numbers, dates or names"
    return None


def _missing_from(words: list[Word], wanted: list[Word]) -> list[Word]:
    texts = set(_texts(words))
    by_start: dict[str, set[Word]] = defaultdict(set)  # Only these can be alike.
    for word in words:
        by_start[_start(word)].add(word)
    return [
        word
        for word in wanted
        if word.text not in texts and not any(_is_alike(word, it) for it in by_start[_start(word)])
    ]


def _start(word: Word) -> str:
    return _without_zeros(word.text) if word.kind == "number" else word.text[:3]


def _is_alike(one: Word, other: Word) -> bool:
    """Whether two words may be one fact: 4.5 and 4.50, or Tue and Tuesday."""
    if one.kind == other.kind == "number":
        return _without_zeros(one.text) == _without_zeros(other.text)
    short, long = sorted((one.text, other.text), key=len)
    return len(short) >= 3 and short.isalpha() and long.startswith(short)


def _without_zeros(number: str) -> str:
    return (number.rstrip("0").rstrip(".") if "." in number else number).lstrip("0")


def _neighbours(facts: set[Word], words: list[Word]) -> set[tuple[int, str]]:
    """The telling words just before and after these facts, such as `orders` in `7 orders`."""
    return {
        (side, words[index + side].text)
        for index, word in enumerate(words)
        for side in (-1, 1)
        if word in facts and 0 <= index + side < len(words)
        if words[index + side].kind == "currency" or not _FILLER.fullmatch(words[index + side].text)
    }


def _has_other_unit(new: list[Word], recorded: list[Word]) -> bool:
    """Units are not converted, so 90 minutes against 1.5 hours is left to a judge."""
    new_units, recorded_units = (
        {
            unit.text.removesuffix("s")
            for number, unit in pairwise(words)
            if number.kind == "number" and _UNIT.fullmatch(unit.text)
        }
        for words in (new, recorded)
    )
    has_numbers = all(any(word.kind == "number" for word in words) for words in (new, recorded))
    return has_numbers and new_units != recorded_units
