"""Finds API tokens, JWTs and private keys, which are known by their own shape."""

import re
from collections.abc import Iterator
from functools import lru_cache

from stillframe._core.redact.apply.keywords import KeywordSearch
from stillframe._core.redact.apply.runs import BASE64_DIGITS, RunSearch
from stillframe._core.redact.detect.plausibility import looks_random
from stillframe._core.redact.detect.secret_rule import SecretRule

_TOKENS_BY_PREFIX = {
    "sk-": r"[\w-]{16,}",  # OpenAI, Anthropic, OpenRouter, DeepSeek
    "k_": r"(?:live|test)_\w{16,}",  # Stripe, after its first letter
    "gh": r"[pousr]_[A-Za-z0-9]{30,}",
    "github_pat_": r"\w{40,}",
    "glpat-": r"[\w-]{20,}",
    "hf_": r"[A-Za-z0-9]{30,}",
    "gsk_": r"[A-Za-z0-9]{30,}",
    "r8_": r"[A-Za-z0-9]{30,}",
    "npm_": r"[A-Za-z0-9]{30,}",
    "whsec_": r"[A-Za-z0-9+/=]{24,}",
    "shp": r"(?:at|ss|ca|pa)_[0-9a-f]{32}",
    "dop_v1_": r"[0-9a-f]{64}",
    "xai-": r"[A-Za-z0-9]{40,}",
    "pplx-": r"[A-Za-z0-9]{40,}",
    "pypi-": r"AgE[\w-]{50,}",
    "xox": r"[abeprs]-[A-Za-z0-9-]{16,}",
    "AIza": r"[\w-]{30,}",
    "ya29.": r"[\w-]{30,}",
    "AKIA": r"[A-Z0-9]{16}\b",
    "ASIA": r"[A-Z0-9]{16}\b",
    "SG.": r"[\w-]{20,}\.[\w-]{30,}",
}
_TOKEN_PATTERNS = {
    prefix: re.compile(re.escape(prefix) + rest, re.ASCII)
    for prefix, rest in _TOKENS_BY_PREFIX.items()
}
_PREFIXES = KeywordSearch(_TOKENS_BY_PREFIX)
# Each vendor's token, and each JWT, must lie within such a word: the rest is not searched.
_LONG_WORDS = RunSearch(BASE64_DIGITS + ".=", min_length=19)
_TELEGRAM_SECRET = re.compile(r":AA[\w-]{33}", re.ASCII)
_JWT = re.compile(r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*", re.ASCII)
_PEM = re.compile(
    r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----\s*+"
    r"((?:[\w-]+: .*\s++)*+(?:[A-Za-z0-9+/=]++\s*+)+)"
)
_AUTHORIZATION = re.compile(r"B(?:earer|asic) +([\w.~+/-]{16,}=*)", re.ASCII)


@lru_cache(1)  # Two rules are given the same text in turn.
def _find_long_words(text: str) -> list[tuple[int, int]]:
    return list(_LONG_WORDS.find_spans(text))


def _find_vendor_tokens(text: str) -> Iterator[str]:
    last_ends: dict[str, int] = {}
    for offset, prefix in _PREFIXES.find_within(text, _find_long_words(text)):
        if offset < last_ends.get(prefix, 0):
            continue
        if match := _TOKEN_PATTERNS[prefix].match(text, offset):
            last_ends[prefix] = match.end()
            start = max(offset - 1, 0) if prefix == "k_" else offset
            value = text[start : match.end()]
            # `task-management-for-beginners` has `sk-` in it.
            starts_word = start == 0 or not text[start - 1].isalpha()
            if looks_random(value) or (starts_word and re.search(r"[^\W_]{12}|\d.*\d", value[3:])):
                yield value


def _find_jwts(text: str) -> Iterator[str]:
    for start, end in _find_long_words(text):
        yield from _JWT.findall(text, start, end)


def _find_telegram_tokens(text: str) -> Iterator[str]:
    for match in _TELEGRAM_SECRET.finditer(text):
        before = text[max(match.start() - 10, 0) : match.start()]
        if bot_id := re.search(r"\d{8,10}\Z", before):
            yield bot_id[0] + match[0]


def _find_bearer_tokens(text: str) -> Iterator[str]:
    return filter(looks_random, _AUTHORIZATION.findall(text))


def _find_private_keys(text: str) -> Iterator[str]:
    return (body.strip() for body in _PEM.findall(text) if len(body) >= 32)


VENDOR_TOKENS = SecretRule(name="vendor-token", hole_class="KEY", find=_find_vendor_tokens)
TELEGRAM_TOKENS = SecretRule(name="telegram-token", hole_class="KEY", find=_find_telegram_tokens)
BEARER_TOKENS = SecretRule(name="bearer-token", hole_class="KEY", find=_find_bearer_tokens)
JWTS = SecretRule(name="jwt", hole_class="JWT", find=_find_jwts)
PRIVATE_KEYS = SecretRule(name="private-key", hole_class="PRIVATEKEY", find=_find_private_keys)
