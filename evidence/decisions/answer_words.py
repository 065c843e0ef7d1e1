"""Splits an answer into words, with each number and date in one spelling, and marks the names."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Literal, NamedTuple

WordKind = Literal["number", "date", "name", "currency", "sign", "word"]

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?:(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|june?|july?|aug(?:ust)?"
    r"|sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)|May|MAY)\b"
)
_ADDRESS = r"https?://[^\s<>\"']*[\w/=]"
_DAY = r"(?:[0-2]?[0-9]|3[01])"
_ORDINAL = r"(?:st|nd|rd|th)?"
_WORD = re.compile(
    rf"(?P<address>{_ADDRESS})"
    rf"|(?P<year>[0-9]{{4}})-(?P<month>0[1-9]|1[0-2])-(?P<day>{_DAY})\b"
    rf"|(?P<day_first>{_DAY}){_ORDINAL} (?:of )?(?P<month_last>{_MONTH})"
    rf"|(?P<month_first>{_MONTH})\.? (?P<day_last>{_DAY}){_ORDINAL}\b"
    r"|(?P<number>(?:(?<![\w)])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?<![\w.])(?=\.\d))(?:\.\d+)*)"
    r"|(?P<article>(?:[Tt]he|[Aa]n|a)(?=\s+\S))|(?P<word>\w+(?:'\w+)?)|(?P<stop>[.!?。\n])"
    r"|(?P<sign>[^\s,;:、\"'`]|(?<=\d)[\"'])"
)
_LAYOUT = re.compile(
    rf"(?m)(?P<keep>{_ADDRESS})"
    r"|^[ \t]*(?:[-*•#]+|\d{1,2}[.)](?=.*\n|(?<=\n..)|(?<=\n...))) +|\*\*"
    r"|(?<=\w)-(?=[^\W\d]{2})|(?<=[^\W\d]{2}) - (?=[^\W\d]{2})"
    r"|(?i:\A\W*(?:the )?(?:final )?answer(?: is\b|:))"
)
# A quote that is left after a number is feet or inches.
_QUOTED = re.compile(r"""(?<!\w)(["'])(.{1,200}?)\1(?!\w)""")
_CONTRACTION = re.compile(r"(?i)\b(?:(can)(?:'t|not)|(wo)n't|(\w+)n't)\b")
_PLAIN_PUNCTUATION = str.maketrans("‘’“”–—−", "''\"\"---")  # noqa: RUF001
_SMALL_NUMBERS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen"),
    *("nineteen", "twenty"),
)
_CURRENCIES = {"usd": "$", "dollars": "$", "gbp": "£", "eur": "€", "euros": "€"}
_BITS_OR_BYTES = re.compile(r"[KMGT][Bb](?:ps)?")


class Word(NamedTuple):
    text: str
    kind: WordKind


def split_words(text: str) -> list[Word]:
    """Without articles, punctuation, Markdown, or a lead-in such as "The answer is"."""
    # NFKC would turn 10² into 102.
    text = unicodedata.normalize("NFC", text).translate(_PLAIN_PUNCTUATION).replace("\xa0", " ")
    text = _CONTRACTION.sub(lambda it: f"{'will' if it[2] else it[1] or it[3]} not", text)
    text = _QUOTED.sub(r" \2 ", text)
    words: list[Word] = []
    starts_sentence = True
    for match in _WORD.finditer(_LAYOUT.sub(lambda it: it["keep"] or " ", text)):
        for word in _read(match, starts_sentence):
            _append(words, word)
        starts_sentence = bool(match["stop"])
    return words


def _read(match: re.Match[str], starts_sentence: bool) -> Iterator[Word]:
    if address := match["address"]:  # Its path is case-sensitive.
        yield Word(address.removesuffix("/"), "name")
    elif match["year"]:
        yield Word(f"{int(match['day'])} {_MONTHS[int(match['month']) - 1]}", "date")
        yield Word(match["year"], "number")
    elif month := match["month_last"] or match["month_first"]:
        yield Word(f"{int(match['day_first'] or match['day_last'])} {month[:3].lower()}", "date")
    elif match["number"]:
        yield Word(re.sub(r"^\.", "0.", match["number"].replace(",", "")), "number")
    elif sign := match["sign"]:
        yield Word(sign, "currency" if unicodedata.category(sign) == "Sc" else "sign")
    elif word := match["word"]:
        yield _read_word(word, starts_sentence)


def _read_word(word: str, starts_sentence: bool) -> Word:
    folded = word.casefold()
    if folded in _SMALL_NUMBERS:
        return Word(str(_SMALL_NUMBERS.index(folded)), "number")
    if folded == "dozen":
        return Word("12", "number")
    if _BITS_OR_BYTES.fullmatch(word):
        return Word(folded.replace("b", "bit") if "b" in word else folded, "word")
    if folded in _CURRENCIES:
        return Word(_CURRENCIES[folded], "currency")
    if any(map(str.isdigit, word)):  # In a code, case may matter.
        return Word(word, "name")
    is_name = not word.islower() and word != word.swapcase() and word.partition("'")[0] != "I"
    return Word(folded, "name" if is_name and not (starts_sentence and word.istitle()) else "word")


def _append(words: list[Word], word: Word) -> None:
    """Add a word. An amount of money becomes its currency, and then a number without `.00`."""
    words.append(word)
    kinds = [it.kind for it in words[-3:]]
    if kinds[-2:] == ["number", "currency"] and kinds[0] != "currency":
        words[-2:] = words[-1], words[-2]
    if [it.kind for it in words[-2:]] == ["currency", "number"]:
        words[-1] = Word(words[-1].text.removesuffix(".00"), "number")
