"""Masks what may be a credential in an MCP server's arguments, though no flag names it so."""

import re
from hashlib import sha256

from stillframe._core.redact.capture.known_values import MASK

DIGEST = re.compile(r"<digest [\da-f]{8}>")
_JSON_FIELD = re.compile(
    r'(?i)("[\w-]*(?:key|token|secret|passw(?:or)?d|auth\w*|cookie)"\s*:\s*")(?:[^"\\]|\\.)+'
)
_PASSWORD = re.compile(r"(?i)((?:^|[;\s])[\w-]*(?:pwd|pass|passw(?:or)?d)=)[^;\s]+")
_LOGIN = re.compile(r"(^|=)[\w.-]+:[^/\s@]+@")
_LONG_MIXED = re.compile(r"(?<![\w+-])(?=[\w+-]*\d)(?=[\w+-]*[A-Za-z])[A-Za-z\d][\w+-]{19,}")


def mask_unnamed(word: str) -> str:
    """Passwords in JSON, in a connection string, or before a host that has no scheme."""
    word = _PASSWORD.sub(rf"\1{MASK}", _JSON_FIELD.sub(rf"\1{MASK}", word))
    return _LOGIN.sub(r"\1", word)


def digest_opaque(word: str) -> str:
    """A long mixed value is too hard to guess from its digest, which still shows a change."""
    if word.startswith("/"):
        return word
    return _LONG_MIXED.sub(lambda it: f"<digest {sha256(it[0].encode()).hexdigest()[:8]}>", word)
