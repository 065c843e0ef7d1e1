"""Finds what a page's source marks as secret: a field's value, a CSRF token, or a stored token."""

import re
from collections.abc import Iterator
from functools import lru_cache, partial

from stillframe._core.redact.apply.secret_search import Secret
from stillframe._core.redact.detect.secret_fields import (
    SECRET_NAME,
    find_marked_value,
    parse_tags,
    to_secret,
)
from stillframe._core.redact.detect.secret_rule import SecretRule
from stillframe._core.redact.detect.stored_values import find_written

_SET_BY_SCRIPT = re.compile(r"""\)\.value\s*=\s*(["'`])([^\n]{3,200}?)\1""")
_SELECTOR_AT_END = re.compile(r"""\((["'`])[^()\n]+\1$""")


@lru_cache(1)  # Each of the rules is given the same text in turn.
def _find_all(text: str) -> list[Secret]:
    found = [Secret("COOKIE", value) for value in find_written(text)]
    for tag, attributes in parse_tags(text):
        found += find_marked_value(tag, attributes)
    for assignment in _SET_BY_SCRIPT.finditer(text):
        start = assignment.start()
        selector = _SELECTOR_AT_END.search(text, max(start - 120, 0), start)
        if selector and SECRET_NAME.search(selector[0]) and "${" not in assignment[2]:
            found.append(to_secret(assignment[2]))
    return found


def _find(hole_class: str, text: str) -> Iterator[str]:
    return (secret.value for secret in _find_all(text) if secret.hole_class == hole_class)


def _rule(name: str, hole_class: str) -> SecretRule:
    find = partial(_find, hole_class)
    return SecretRule(name=name, hole_class=hole_class, find=find, searches_streams=False)


PASSWORDS = _rule("secret-field", "PASSWORD")
CARDS = _rule("card-field", "CARD")
CSRF_TOKENS = _rule("csrf-token", "KEY")
STORED = _rule("stored-token", "COOKIE")
