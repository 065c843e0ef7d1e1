"""Tells a real secret from a placeholder, a word or a version number."""

import re
from functools import lru_cache

_PLACEHOLDER = re.compile(
    r"(?i)redacted_*|[*•●·.x_ -]+|<.*>|[$%]?\{.*\}|\$[a-z_]+|%\w+%|\[.*\]|⟦.*|null|none|true|false"
    r"|string|required|((your|enter|new|confirm)[ _-])*pass(word)?:?"
)
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")
_CAMEL_WORD = re.compile(
    r"[A-Z][a-z]{2,}|(?<![A-Z])[a-z]{3,}|(?<![a-z])[A-Z]{3,}(?![a-z])|Id|Is|By|To|Of|In"
)
_ALTERNATION = re.compile(r"\d[A-Za-z]|[A-Za-z]\d")
_PUNCTUATION = re.compile(r"[\W_]+")
_SYLLABLES = re.compile(r"(?i)(?:[^aeiouy]{0,4}[aeiouy]{1,3})+[^aeiouy]{0,3}")
_HEX = re.compile(r"(?i)(?=.*\d)(?=.*[a-f])[0-9a-f]{12,}")
_BASE32 = re.compile(r"[A-Z2-7]{16,}")
_CONSONANTS = re.compile(r"(?i)[^aeiouy]{6}|q[^u]")
_HUMP = re.compile(r"[a-z][A-Z]|[A-Z]{2}[a-z]")


def is_placeholder(value: str) -> bool:
    """Whether it only stands for a value, as `••••`, `<your key>` and `$PASSWORD` do."""
    return not value.strip() or bool(_PLACEHOLDER.fullmatch(value))


def looks_random(value: str) -> bool:
    """Whether letters and digits follow each other as they do in no name or version."""
    longest = max(_PUNCTUATION.split(value), key=len)
    if len(longest) < min(10, len(value) // 2) or len(longest) < 8:
        return False
    alternations = len(_ALTERNATION.findall(longest))
    if longest.islower() or longest.isupper():
        return alternations >= 3
    share_in_words = sum(map(len, _WORD.findall(longest))) / len(longest)
    return alternations >= 4 or share_in_words < (0.7 if alternations else 0.5)


@lru_cache(4096)
def may_be_random(value: str) -> bool:
    """A wider test than `looks_random`, for a value that a label nearby has made suspect."""
    pieces = _PUNCTUATION.split(value)
    joined, longest = "".join(pieces), max(pieces, key=len)
    letters = sum(map(str.isalpha, joined))
    if len(joined) < 12 or not letters:
        return False
    if _HEX.fullmatch(longest) or (len(joined) >= 32 and _HEX.fullmatch(joined)):
        return True
    if joined.isalpha() and (joined.islower() or joined.isupper()):
        return len(longest) >= 16 and is_unpronounceable(longest)
    if _BASE32.fullmatch(value):
        return True
    alternations = len(_ALTERNATION.findall(value))
    if not alternations and len(joined) < 16:
        return False
    changes = alternations + len(_HUMP.findall(value))
    if len(longest) < 8 and (len(joined) < 16 or changes < 4):
        return False
    if len(_ALTERNATION.findall(longest)) > 2 or (alternations and changes > len(joined) / 4):
        return True
    words = [word for word in _CAMEL_WORD.findall(value) if _SYLLABLES.fullmatch(word)]
    share_in_words = sum(map(len, words)) / letters
    return changes > 0 and share_in_words < (0.8 if alternations else 0.6) and letters > 4


def is_unpronounceable(letters: str) -> bool:
    """Whether letters of one case are more likely drawn by chance than words run together."""
    vowels = sum(letter in "aeiouy" for letter in letters.lower())
    is_varied = len(set(letters)) > min(len(letters) / 2, 12)
    return is_varied and (vowels < len(letters) / 4 or bool(_CONSONANTS.search(letters)))
