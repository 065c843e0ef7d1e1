"""Finds email addresses."""

import re
from collections.abc import Iterator

from stillframe._core.redact.detect.secret_rule import SecretRule

_DOMAIN = re.compile(r"@(?:[\w-]{1,63}\.){1,8}([^\W\d_]{2,24})(?![\w-])")
_NOT_TOP_LEVEL_DOMAINS = frozenset(
    ["png", "jpg", "jpeg", "gif", "svg", "webp", "avif", "js", "css", "json", "setter", "getter"]
)
_LOCAL_PART = re.compile(r"\w[\w.+'-]*\Z")
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}|\\u\w{4}|\\[nrt]")
_URL_LOGIN = re.compile(r"://[^\s/:@]+:[^\s/@]+\Z")


def _find_emails(text: str) -> Iterator[str]:
    for domain in _DOMAIN.finditer(text):
        before = text[max(domain.start() - 64, 0) : domain.start()]
        # In `%20ann@…` or `\nann@…` the escape is no part of the name.
        local_part = _LOCAL_PART.search(_ESCAPE.sub(" ", before))
        is_login = _URL_LOGIN.search(before) or (local_part and local_part[0] == "git")
        if local_part and not is_login and domain[1].lower() not in _NOT_TOP_LEVEL_DOMAINS:
            yield local_part[0] + domain[0]


EMAILS = SecretRule(name="email", hole_class="EMAIL", find=_find_emails)
