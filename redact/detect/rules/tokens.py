"""Finds API tokens, JWTs and private keys, which are known by their own shape."""

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from stillframe._core.redact.detect.batch import to_bytes
from stillframe._core.redact.detect.fast_search import LiteralSearch
from stillframe._core.redact.detect.plausibility import is_placeholder, looks_random
from stillframe._core.redact.detect.secret_rule import SecretRule

# Many smaller vendors follow Stripe's habit, as in `acme_live_…` and `acme_sk_…`.
_INFIXES = "_live_ _test_ _prod_ _secret_ sk_ pat_ tok_ key_ token_"
_MAX_INNER_LENGTH = 256
_AFTER_INFIX = r"[A-Za-z0-9]{20,}"
_NAME_BEFORE_INFIX = re.compile(r"[A-Za-z0-9_]{0,24}\Z")
_TELEGRAM_SECRET = re.compile(r":AA[\w-]{33}", re.ASCII)
_JWT = re.compile(r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*", re.ASCII)
_PEM = re.compile(
    r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----\s*+"
    r"((?:[\w-]+: .*\s++)*+(?:[A-Za-z0-9+/=]++\s*+)+)"
)
_AUTHORIZATION = re.compile(r"B(?:earer|asic) +([\w.~+/-]{16,}=*)", re.ASCII)


_compile = cache(re.compile)  # A run meets few of the prefixes.


@cache
def _load_vendors() -> tuple[LiteralSearch, dict[bytes, str]]:
    """A search for the prefixes, and by each prefix the pattern of what follows it."""
    groups = tomllib.loads(Path(__file__).with_name("vendors.toml").read_text("utf-8"))
    vendors = [vendor for group in groups.values() for vendor in group.values()]
    patterns = {
        prefix.encode(): rf"(?a)(?:{rest})[\w-]*"
        for prefixes, rest in [(_INFIXES, _AFTER_INFIX), *vendors]
        for prefix in prefixes.split()
    }
    return LiteralSearch(patterns), patterns


def _find_vendor_tokens(text: str) -> Iterator[str]:
    prefixes, patterns = _load_vendors()
    end = 0
    for start, prefix in prefixes.find(to_bytes(text)):
        rest_start = start + len(prefix)
        if start < end or not (rest := _compile(patterns[prefix]).match(text, rest_start)):
            continue
        starts_word = not text[start - 1 : start].isalnum()
        if prefix.decode() in _INFIXES.split():
            is_token = (starts_word or prefix.startswith(b"_")) and looks_random(rest[0])
            name = _NAME_BEFORE_INFIX.search(text, max(start - 24, 0), start)
            start = name.start() if name else start
        elif starts_word:
            is_token = bool(re.search(r"[^\W_]{12}|\d.*\d", rest[0]))
        else:
            # `task-management-for-beginners` has `sk-` in it, and base64 has any few letters.
            is_token = (len(prefix) > 3 and not prefix.isalnum()) or prefix == b"sk-"
            is_token = is_token and looks_random(rest[0]) and len(rest[0]) <= _MAX_INNER_LENGTH
        if is_token and not is_placeholder(rest[0]):
            end = rest.end()
            yield text[start:end]
        elif len(rest[0]) > _MAX_INNER_LENGTH:  # It would be read again from each prefix in it.
            end = rest.end()


def _find_jwts(text: str) -> list[str]:
    return _JWT.findall(text)


def _find_telegram_tokens(text: str) -> Iterator[str]:
    for match in _TELEGRAM_SECRET.finditer(text):
        before = text[max(match.start() - 10, 0) : match.start()]
        if bot_id := re.search(r"\d{8,10}\Z", before):
            yield bot_id[0] + match[0]


def _find_bearer_tokens(text: str) -> Iterator[str]:
    return filter(looks_random, _AUTHORIZATION.findall(text))


def _find_private_keys(text: str) -> Iterator[str]:
    bodies = _PEM.findall(text) if "PRIVATE KEY" in text else []
    return (body.strip() for body in bodies if len(body) >= 32)


VENDOR_TOKENS = SecretRule(name="vendor-token", hole_class="KEY", find=_find_vendor_tokens)
TELEGRAM_TOKENS = SecretRule(name="telegram-token", hole_class="KEY", find=_find_telegram_tokens)
BEARER_TOKENS = SecretRule(name="bearer-token", hole_class="KEY", find=_find_bearer_tokens)
JWTS = SecretRule(name="jwt", hole_class="JWT", find=_find_jwts)
PRIVATE_KEYS = SecretRule(name="private-key", hole_class="PRIVATEKEY", find=_find_private_keys)
