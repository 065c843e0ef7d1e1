"""Finds values that the text around them names as keys or passwords, as in `api_key = …`."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from stillframe._core.redact.apply.runs import to_one_byte_each
from stillframe._core.redact.detect.plausibility import is_plausible
from stillframe._core.redact.detect.secret_rule import SecretRule

_ASSIGNMENT = re.compile(
    r"""["']?[ \t]*(?:=>?|:=?)[ \t]*"""
    r"""(?:"(?P<double_quoted>(?:[^"\\\n]|\\.)*)"|'(?P<single_quoted>[^'\n]*)'"""
    r"""|(?P<bare>[^\s"'&,;<>]+))"""
)
_BEFORE_ASSIGNMENT = rb"""(?=["']?[ \t]*[=:])"""
_KEY_NAMES = [re.compile(name + _BEFORE_ASSIGNMENT) for name in (b"key", b"token", b"secret")]
_PASSWORD_NAME = re.compile(b"p(?:ass(?:word|wd|phrase|code)|wd)" + _BEFORE_ASSIGNMENT)
_PASSWORD_INPUT = re.compile(r"<input\b(?=[^<>]*type=.?password)[^<>]*?\svalue=\"([^\"]+)\"")
_URL_PASSWORD = re.compile(r"://[^\s/:@]+:([^\s/@]{3,})@")
_LIKE_A_PASSWORD = re.compile(r"(?=.*\d)[^(]{6,}")


class _Assignment(NamedTuple):
    before: str
    """The character before the name, if there is one."""
    written: str
    """All that follows the name."""
    value: str
    is_quoted: bool


@lru_cache(1)  # Both rules are given the same text in turn.
def _to_lower_bytes(text: str) -> bytes:
    """Several times faster than `str.lower`, once a text has one character beyond ASCII."""
    return to_one_byte_each(text.replace("\N{KELVIN SIGN}", "k")).lower()


def _find_assignments(names: re.Pattern[bytes], text: str) -> Iterator[_Assignment]:
    end = 0
    for name in names.finditer(_to_lower_bytes(text)):
        if name.start() >= end and (match := _ASSIGNMENT.match(text, name.end())):
            end = match.end()
            before = text[max(name.start() - 1, 0) : name.start()]
            value = match[match.lastindex or 0]
            yield _Assignment(before, match[0], value, is_quoted=match.lastgroup != "bare")


def _find_keys(text: str) -> Iterator[str]:
    values = (found.value for names in _KEY_NAMES for found in _find_assignments(names, text))
    return (value for value in values if is_plausible("KEY", value))


def _find_passwords(text: str) -> Iterator[str]:
    values = [*_URL_PASSWORD.findall(text), *_PASSWORD_INPUT.findall(text)]
    for found in _find_assignments(_PASSWORD_NAME, text):
        # Unquoted, `Password: Forgot it?` is a page and `password=password_var)` is code.
        if found.is_quoted or _is_in_query(found) or _LIKE_A_PASSWORD.fullmatch(found.value):
            values.append(found.value)
    return (value for value in values if is_plausible("PASSWORD", value))


def _is_in_query(assignment: _Assignment) -> bool:
    if assignment.before == "\n":  # A form's body, unless it is spaced as code is.
        return "=" in assignment.written and " " not in assignment.written
    return "=" in assignment.written and assignment.before in ("", "?", "&")


KEYS = SecretRule(name="assigned-key", hole_class="KEY", find=_find_keys, searches_streams=False)
PASSWORDS = SecretRule(
    name="assigned-password", hole_class="PASSWORD", find=_find_passwords, searches_streams=False
)
