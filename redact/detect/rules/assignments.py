"""Finds values that the text around them names as keys or passwords, as in `api_key = …`."""

import re
from collections.abc import Iterator
from functools import lru_cache

from stillframe._core.redact.apply.encodings import lower_keeping_offsets
from stillframe._core.redact.detect.plausibility import is_plausible
from stillframe._core.redact.detect.secret_rule import SecretRule

_ASSIGNMENT = (
    r"""["']?[ \t]*(?:=>?|:=?)[ \t]*"""
    r"""(?:"(?P<double_quoted>(?:[^"\\\n]|\\.)*)"|'(?P<single_quoted>[^'\n]*)'"""
    r"""|(?P<bare>[^\s"'&,;<>]+))"""
)
_KEY_ASSIGNMENTS = [re.compile(name + _ASSIGNMENT) for name in ("key", "token", "secret")]
_PASSWORD_ASSIGNMENT = re.compile(f"p(?:ass(?:word|wd|phrase|code)|wd){_ASSIGNMENT}")
_PASSWORD_INPUT = re.compile(r"<input\b(?=[^<>]*type=.?password)[^<>]*?\svalue=\"([^\"]+)\"")
_URL_PASSWORD = re.compile(r"://[^\s/:@]+:([^\s/@]{3,})@")
_LIKE_A_PASSWORD = re.compile(r"(?=.*\d)[^(]{6,}")

_lower = lru_cache(1)(lower_keeping_offsets)  # Both rules are given the same text in turn.


def _find_keys(text: str) -> Iterator[str]:
    for pattern in _KEY_ASSIGNMENTS:
        values = (_assigned_value(match, text) for match in pattern.finditer(_lower(text)))
        yield from (value for value in values if is_plausible("KEY", value))


def _find_passwords(text: str) -> Iterator[str]:
    values = [*_URL_PASSWORD.findall(text), *_PASSWORD_INPUT.findall(text)]
    for match in _PASSWORD_ASSIGNMENT.finditer(_lower(text)):
        value = _assigned_value(match, text)
        # Unquoted, `Password: Forgot it?` is a page and `password=password_var)` is code.
        is_quoted = match.lastgroup != "bare"
        is_query = (match.start() == 0 or text[match.start() - 1] in "?&") and "=" in match[0]
        if is_quoted or is_query or _LIKE_A_PASSWORD.fullmatch(value):
            values.append(value)
    return (value for value in values if is_plausible("PASSWORD", value))


def _assigned_value(match: re.Match[str], text: str) -> str:
    """The value in its own letter case, for a match that was made in the lower-cased text."""
    start, end = match.span(match.lastindex or 0)
    return text[start:end]


KEYS = SecretRule(name="assigned-key", hole_class="KEY", find=_find_keys, searches_streams=False)
PASSWORDS = SecretRule(
    name="assigned-password", hole_class="PASSWORD", find=_find_passwords, searches_streams=False
)
