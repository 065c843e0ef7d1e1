"""Tells a real secret from a placeholder, a word or a version number."""

import re

_PLACEHOLDER = re.compile(
    r"(?i)redacted_*|[*•●.x]+|<.*>|[$%]?\{.*\}|\$\w+|\[.*\]|null|none|true|false|string|required"
    r"|((your|enter|new|confirm)[ _-])*pass(word)?:?"
)
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")
_MAX_LENGTH = 4096


def is_plausible(hole_class: str, value: str) -> bool:
    """Whether a value that is named as a secret of this class can be one."""
    if _PLACEHOLDER.fullmatch(value) or not value.strip() or len(value) > _MAX_LENGTH:
        return False
    if hole_class == "PASSWORD":
        return len(value) >= 4
    if hole_class == "KEY":
        return len(value) >= 16 and " " not in value and looks_random(value)
    return len(value) >= 6 and sum(map(str.isdigit, value)) >= 3


def looks_random(value: str) -> bool:
    """Whether letters and digits follow each other as they do in no name or version."""
    longest = max(re.split(r"[\W_]+", value), key=len)
    if len(longest) < min(10, len(value) // 2) or len(longest) < 8:
        return False
    alternations = len(re.findall(r"\d[A-Za-z]|[A-Za-z]\d", longest))
    if longest.islower() or longest.isupper():
        return alternations >= 3
    share_in_words = sum(map(len, _WORD.findall(longest))) / len(longest)
    return alternations >= 4 or share_in_words < (0.7 if alternations else 0.5)
