"""Finds a profile's values as pages write them: in part, reordered, regrouped or abbreviated.

Each spelling that is found becomes a secret of its own, which is then hidden in every encoding.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from stillframe._core.redact.apply.common_words import is_common_word
from stillframe._core.redact.apply.secret_search import Secret
from stillframe._core.redact.detect.secret_rule import SecretRule
from stillframe._core.redact.profile.dates import date_pattern, parse_date
from stillframe._core.redact.profile.file import Profile
from stillframe._core.redact.profile.words import (
    ADDRESS_WORDS,
    COUNTRY,
    NAME_PARTICLES,
    POSTCODE,
    SHARED_MAILBOXES,
)

_START, _END = r"(?<![a-z])", r"(?![a-z])"
_WORD = re.compile(r"[^\s,;.()/\"\-–]+")
_ACCENTED = re.compile("[\xa0-\u024f\u1e00-\u1eff\u2009-\u2019\u202f]")
_UNDECOMPOSED = str.maketrans("øłđðı’\u2010\u2011\u2012–", "olddi'----")
_TRANSLITERATED = str.maketrans(
    {"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa", "æ": "ae", "œ": "oe", "ß": "ss"}
)
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_NUMBER_GAP = r"[ ().+/-]{0,3}"
_MASK = r"(?:[*•●·×x#.]{2}|…)"
_BEFORE_LAST_DIGITS = rf"(?:{_MASK}|ending|ends|last ?(?:4|four))(?:<[^<>]*>|[^\d<]){{0,12}}?"
_MIN_ENDING_LENGTH = 7
"""A local phone number. Fewer digits would end other numbers by chance."""
_MIN_LENGTH_INSIDE_WORDS = 6


class _Spelling(NamedTuple):
    hole_class: str
    cue: str
    """Letters and digits that every match has. Most text lacks them, and is passed over."""
    pattern: str
    """For folded text. Where it has a group, that is the secret."""


def list_written_values(profile: Profile) -> list[Secret]:
    """The values as the author wrote them, so that they are found in keystrokes and hashes too."""
    values_by_class = {
        "NAME": (*profile.names, *profile.addresses, *profile.other),
        "EMAIL": profile.emails,
        "PHONE": profile.phones,
        "PERSONAL": (*profile.numbers, *profile.birth_dates),
    }
    return [
        Secret(hole_class, value)
        for hole_class, values in values_by_class.items()
        for value in values
        if "\n" not in value
    ]


def make_rules(profile: Profile) -> list[SecretRule]:
    spellings = [
        *(spelling for name in profile.names for spelling in _spell_name(name)),
        *(spelling for address in profile.addresses for spelling in _spell_address(address)),
        *(spelling for email in profile.emails for spelling in _spell_email(email)),
        *(spelling for phone in profile.phones for spelling in _spell_number("PHONE", phone)),
        *(spelling for number in profile.numbers for spelling in _spell_number("PERSONAL", number)),
        *(_spell_words(_WORD.findall(text)) for text in profile.other),
        *(
            _Spelling("PERSONAL", str(day.day), date_pattern(day))
            for text in profile.birth_dates
            for day in parse_date(text)
        ),
    ]
    return [
        SecretRule(
            name="profile",
            hole_class=hole_class,
            find=partial(_find, {it for it in spellings if it.hole_class == hole_class}),
        )
        for hole_class in sorted({spelling.hole_class for spelling in spellings})
    ]


def _find(spellings: set[_Spelling], text: str) -> set[str]:
    text = unicodedata.normalize("NFC", text)
    lines = [(line, _fold(line)) for line in text.split("\n")]
    squeezed = [_NOT_ALPHANUMERIC.sub("", folded) for _, folded in lines]
    found = set()
    for _, cue, pattern in spellings:
        for (line, folded), letters in zip(lines, squeezed, strict=True):
            if cue in letters:
                for match in _compile(pattern).finditer(folded):
                    found.add(line[slice(*match.span(match.lastindex or 0))])
    return found


@cache
def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern)


def _fold(text: str) -> str:
    """The text in lower case and without accents, at the same offsets."""
    if not text.isascii():
        text = _ACCENTED.sub(lambda match: _base_letter(match[0]), text)
    return text.lower()


@cache
def _base_letter(letter: str) -> str:
    return unicodedata.normalize("NFKD", letter)[0].lower().translate(_UNDECOMPOSED)


def _list_forms(word: str) -> list[str]:
    """Müller is also Muller and Mueller, and O'Neil is also ONeil."""
    word = unicodedata.normalize("NFC", word)
    forms = {_fold(word), _fold(word.lower().translate(_TRANSLITERATED))}
    forms |= {form.replace("ß", "ss") for form in forms}
    return sorted(forms | {form.replace("'", gap) for form in forms for gap in ("", " ")})


def _any_form(word: str) -> str:
    forms = {
        form for known in ADDRESS_WORDS.get(_fold(word), [word]) for form in _list_forms(known)
    }
    # German and Dutch join the kind of street to its name.
    forms |= {re.sub("(?<=.)stra(ss|ß)e$|(?<=.)straat$", "str", form) for form in forms}
    return f"(?:{'|'.join(map(re.escape, sorted(forms, key=lambda it: (-len(it), it))))})"


def _cue(word: str) -> str:
    """The start that all forms of a word share."""
    forms = [_NOT_ALPHANUMERIC.sub("", form) for form in _list_forms(word)]
    if _fold(word) in ADDRESS_WORDS:
        return ""
    return next(
        forms[0][:end] for end in range(5, -1, -1) if len({form[:end] for form in forms}) == 1
    )


def _spell_words(words: list[str]) -> _Spelling:
    """Some words in their order, with any punctuation between them, or none."""
    pattern = r"[\W_]{0,3}".join(map(_any_form, words))
    return _Spelling("NAME", max(map(_cue, words), key=len), _START + pattern + _END)


def _spell_word(word: str) -> Iterator[_Spelling]:
    if len(word) >= _MIN_LENGTH_INSIDE_WORDS and not is_common_word(word):
        # As in a user name or a host. In the middle of a word it would be there by chance.
        form = _any_form(word)
        yield _Spelling(
            "NAME", _cue(word), rf"{_START}(?:{form}[a-z]{{,12}}|[a-z]{{,8}}{form}){_END}"
        )
    elif len(word) >= 2:
        yield _spell_words([word])


def _spell_name(name: str) -> Iterator[_Spelling]:
    family, comma, given = name.partition(",")
    all_words = _WORD.findall(f"{given} {family}" if comma else name)
    words = [word for word in all_words if _fold(word) not in NAME_PARTICLES] or all_words
    yield _spell_words(all_words)
    for word in words:
        yield from _spell_word(word)
    if len(words) < 2:
        return
    yield _spell_words([words[0], words[-1]])
    yield _spell_words([words[-1], words[0]])
    first, last = _any_form(words[0]), _any_form(words[-1])
    first_initial, last_initial = (re.escape(_fold(words[at])[0]) for at in (0, -1))
    # With no dot, "a lee" is ordinary prose, and the surname is hidden by itself anyway.
    initials = rf"{first_initial}(?:\. ?(?:[a-z]\. ?)*|_)"
    forms = [rf"{initials}{last}", rf"{last},? {first_initial}\.", rf"{first} {last_initial}\."]
    if not is_common_word(words[-1]):
        middle = "".join(f"{re.escape(_fold(word)[0])}?" for word in words[1:-1])
        forms += [f"{first_initial}{middle}{last}", f"{last}[._]{first_initial}"]
    if not is_common_word(words[0]):
        forms.append(rf"{first}[._]?{last_initial}" + ("" if len(words[0]) > 3 else r"(?=\d)"))
    for word in words[0], words[-1]:
        yield _Spelling("NAME", _cue(word), f"{_START}(?:{'|'.join(forms)}){_END}")


def _spell_address(address: str) -> Iterator[_Spelling]:
    address = COUNTRY.sub("", address)
    for postcode in POSTCODE.findall(address):
        letters = _NOT_ALPHANUMERIC.sub("", postcode).lower()
        pattern = rf"(?<![^\W_]){'[ +-]?'.join(letters)}(?![^\W_])"
        yield _Spelling("NAME", letters, pattern)
    words = _WORD.findall(address.replace("#", " "))
    for start, word in enumerate(words):
        is_name = _fold(word) not in {*ADDRESS_WORDS, *NAME_PARTICLES} and not word[0].isdigit()
        if (is_name and len(word) > 2) or (word.isdigit() and len(word) > 4):
            # "Park" alone is no more the author's than "Road", unless it is the name of the town.
            is_whole_line = re.search(rf"(?m)(^|,) *{re.escape(word)} *($|,| [A-Z]*\d)", address)
            if is_whole_line or not is_common_word(word):
                yield from _spell_word(word)
        # A page can break the address anywhere, so any two or more words in a row count.
        rest = words[start + 1 :]
        if rest and (_is_telling(word, rest[0])):
            pattern = ""
            for later in reversed(rest):
                pattern = rf"(?:[ ,.#+_/-]{{1,3}}{_any_form(later)}(?![^\W_]){pattern})?"
            cue = max(_cue(word), _cue(rest[0]), key=len)
            yield _Spelling("NAME", cue, rf"(?<![^\W_]){_any_form(word)}{pattern[:-1]}")


def _is_telling(*pair: str) -> bool:
    """Whether two words in a row are unlikely to be anything but this address."""
    words = [_fold(word) for word in pair if _fold(word) not in NAME_PARTICLES]
    return any(len(word) > 2 and not word.isdigit() for word in words)


def _spell_email(email: str) -> Iterator[_Spelling]:
    mailbox, _, domain = _fold(email).partition("@")
    user = mailbox.partition("+")[0] or mailbox
    at = rf"(?:@| ?[\[(]at[\])] ?| at ){re.escape(domain)}"
    masked = rf"{re.escape(user[0])}[\w.]{{,3}}[*•●]{{1,40}}[\w.]{{,3}}"
    pattern = rf"{_START}(?:{re.escape(user)}(?:\+[\w.-]+)?|{masked}){at}"
    yield _Spelling("EMAIL", _NOT_ALPHANUMERIC.sub("", domain), pattern)
    if len(user) > 2 and user not in SHARED_MAILBOXES and (words := re.findall(r"[^\W_]+", user)):
        yield _spell_words(words)


def _spell_number(hole_class: str, number: str) -> Iterator[_Spelling]:
    """All of it or its end, in any grouping, and its last digits where the rest is masked."""
    if hole_class == "PHONE":
        number = re.sub(r"\D", "", re.sub(r"(?i)\(0\)|(ext|x)\.? ?\d+$", "", number))
    letters = _NOT_ALPHANUMERIC.sub("", _fold(number))
    start, ending = letters[:-_MIN_ENDING_LENGTH], letters[-_MIN_ENDING_LENGTH:]
    pattern = ""
    for letter in start:
        pattern = f"(?:{pattern}{letter}{_NUMBER_GAP})?"
    pattern += _NUMBER_GAP.join(ending)
    if hole_class == "PHONE":
        pattern = rf"(?:(?:\+|00)(?:\d{{1,3}}[ .-]?)??)?\(?(?:0\)? ?)?{pattern}"
    yield _Spelling(hole_class, ending, rf"(?<!\d)(?<!\d\.){pattern}(?!\d)")
    if start:
        last = letters[-4:]
        yield _Spelling(hole_class, last, rf"(?:^\s*|>|{_BEFORE_LAST_DIGITS})({last})(?![^\W_])")
        shorter = f"(?:{letters[-3]} ?)?{letters[-2:]}"
        yield _Spelling(hole_class, letters[-2:], rf"[*•●]{{2}}[*•● -]{{,20}}{shorter}(?![^\W_])")
    if re.fullmatch(r"[a-z]{2}\d\d\w{11,}", letters):
        # An IBAN ends in the account's number, after the code of the bank or branch.
        code = letters[8:14] if letters.startswith(("gb", "ie")) else letters[4:12]
        yield _Spelling(hole_class, code, rf"(?<![\d.]){'[ -]?'.join(code)}(?!\d)")
