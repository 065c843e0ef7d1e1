"""Finds email addresses."""

import re
from collections.abc import Iterator

from stillframe._core.redact.detect.secret_rule import SecretRule

# Thai, Chinese, Japanese and Korean put no space between an address and the words beside it.
_UNSPACED = r"\u0e00-\u0eff\u2e80-\ud7ff\uf900-\uffef"
_LETTER = rf"[^\W{_UNSPACED}]"
_DOMAIN = re.compile(
    rf"@(?:(?:{_LETTER}|-){{1,63}}\.){{1,8}}([^\W\d_{_UNSPACED}]{{2,24}})(?!{_LETTER}|-)"
    rf"|@(?:[\w-]{{1,63}}\.){{1,8}}([a-z]{{2,24}}|中国|日本|한국)(?!{_LETTER}|-)"
)
_NOT_TOP_LEVEL_DOMAINS = frozenset(
    ["png", "jpg", "jpeg", "gif", "svg", "webp", "avif", "js", "css", "json", "setter", "getter"]
)
_LOCAL_PART = re.compile(rf"{_LETTER}(?:{_LETTER}|[.+'-])*\Z|[^\W\x00-\u0dff]{{1,16}}\Z")
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}|\\u\w{4}|\\[nrt]")
_URL_LOGIN = re.compile(r"://[^\s/:@]+:[^\s/@]+\Z")


def _find_emails(text: str) -> Iterator[str]:
    for domain in _DOMAIN.finditer(text):
        before = text[max(domain.start() - 64, 0) : domain.start()]
        # In `%20ann@…` or `\nann@…` the escape is no part of the name.
        local_part = _LOCAL_PART.search(_ESCAPE.sub(" ", before))
        is_login = _URL_LOGIN.search(before) or (local_part and local_part[0] == "git")
        top_level = (domain[1] or domain[2]).lower()
        if local_part and not is_login and top_level not in _NOT_TOP_LEVEL_DOMAINS:
            yield local_part[0] + domain[0]


EMAILS = SecretRule(name="email", hole_class="EMAIL", find=_find_emails)
