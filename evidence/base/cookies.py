"""Which of a page's cookies and stored values are secret. Its scripts may need the others."""

import re

_MASK = "REDACTED"
_SECRET_NAME = re.compile(
    r"(?i)sess|sid\b|auth|token|jwt|[cx]srf|secret|key|pass|pwd|nonce|remember|credential|otp"
)
_OPAQUE_VALUE = re.compile(r"(?=[A-Za-z+=_-]*\d)[\w+=-]{12}|[A-Za-z]{20}")
# Such a value says that there is a session, and opens none.
_FLAG_VALUE = re.compile(r'(?i)"?(?:true|false|yes|no|null|deleted|\d?)"?')
_HTTP_ONLY = re.compile(r"(?i);\s*httponly")


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def mask_value(name: str, value: str, *, is_http_only: bool = False) -> str:
    """The value, or a mask if its name or its look says that it may be a secret."""
    if _FLAG_VALUE.fullmatch(value):
        return value
    is_secret = is_http_only or is_secret_name(name) or _OPAQUE_VALUE.search(value)
    return _MASK if is_secret else value


def split_set_cookie(line: str) -> tuple[str, str, str]:
    """The name, the value, and the attributes with their leading semicolon."""
    pair, semicolon, attributes = line.partition(";")
    name, equals, value = pair.partition("=")
    return (name.strip(), value.strip(), semicolon + attributes) if equals else ("", pair, "")


def is_http_only(attributes: str) -> bool:
    return bool(_HTTP_ONLY.search(attributes))


def mask_set_cookie(line: str) -> str:
    """A Set-Cookie header with its name and attributes, and its value unless that is secret."""
    name, value, attributes = split_set_cookie(line)
    if not name:
        return _MASK
    return f"{name}={mask_value(name, value, is_http_only=is_http_only(attributes))}{attributes}"
