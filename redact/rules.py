"""The rules that find secrets in text. One more is one function and one row.

Each pattern begins with a literal where it can, since `re` skips ahead to those at speed.
"""

import re
from collections.abc import Callable, Iterator

from stillframe._core.redact.urls import ids_in, is_random

Found = Iterator[tuple[str, str]]

_TOKENS = {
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
_TOKEN_PATTERNS = [re.compile(re.escape(start) + rest, re.ASCII) for start, rest in _TOKENS.items()]
_BOT = re.compile(r":AA[\w-]{33}", re.ASCII)
_JWT = re.compile(r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*", re.ASCII)
_PEM = re.compile(
    r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----\s*+"
    r"((?:[\w-]+: .*\s++)*+(?:[A-Za-z0-9+/=]++\s*+)+)"
)
_SCHEME = re.compile(r"B(?:earer|asic) +([\w.~+/-]{16,}=*)", re.ASCII)
_DOMAIN = re.compile(r"@(?:[\w-]{1,63}\.){1,8}([^\W\d_]{2,24})(?![\w-])")
_NOT_DOMAINS = frozenset(
    ["png", "jpg", "jpeg", "gif", "svg", "webp", "avif", "js", "css", "json", "setter", "getter"]
)
_LOCAL_PART = re.compile(r"\w[\w.+'-]*\Z")
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}|\\u\w{4}|\\[nrt]")
_BEFORE_LOGIN = re.compile(r"://[^\s/:@]+:[^\s/@]+\Z")
_LOGIN = re.compile(r"://[^\s/:@]+:([^\s/@]{3,})@")
_HOME = re.compile(r"/(?:home|Users)(?<![\w.~-]/home)(?<![\w.~-]/Users)/[\w-]+(?:\.[\w-]+)*(?=/)")
_WINDOWS_HOME = re.compile(r":\\Users\\([\w.-]+)")
_DIGITS = re.compile(r"[0-9][0-9 ()\xa0.-]{7,}[0-9]")
_CARD = re.compile(
    r"(?<![\w.-])(?:[3-6]\d{14,18}|2[2-7]\d{14}|[2-6]\d{3}([ -])\d{4}\1\d{4}\1\d{4}"
    r"|3\d{3}([ -])\d{6}\2\d{4,5})(?![\w-]|\.\d)",
    re.ASCII,
)
_PHONE = re.compile(
    r"(?<![\w.+/-])(?:\+[1-9]\d{0,2}(?:[ \xa0.-]?\(\d{1,4}\))?(?:[ \xa0-]?\d){6,12}"
    r"|(?:\+?1[ .-])?(?:\([2-9]\d\d\) ?\d{3}[ .-]|[2-9]\d\d([.-])\d{3}\1)\d{4}"
    r"|(?<!\d )\(?0[1-9]\d{0,3}\)?(?: \d{3,4}[ -]\d{3,4}| \d{6,8}|(?: \d\d){4})(?! \d)"
    r"|(?<=tel:)[\d-]{7,15})(?![\w-]|[.,:]\d)",
    re.ASCII,
)
_ASSIGNED = r"""["']?[ \t]*(?:=>?|:=?)[ \t]*(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|([^\s"'&,;<>]+))"""
_SETTINGS = [
    ("PASSWORD", re.compile(f"p(?:ass(?:word|wd|phrase|code)|wd){_ASSIGNED}")),
    ("KEY", re.compile(f"key{_ASSIGNED}")),
    ("KEY", re.compile(f"token{_ASSIGNED}")),
    ("KEY", re.compile(f"secret{_ASSIGNED}")),
]
_PASSWORD_INPUT = re.compile(r"<input\b(?=[^<>]*type=.?password)[^<>]*?\svalue=\"([^\"]+)\"")
_NAMED = [
    ("PASSWORD", re.compile(r"(?i)[\w-]*(password|passwd|passphrase|passcode)|pwd")),
    ("KEY", re.compile(r"(?i)[\w-]*((api|access|secret|private)[_-]?key|token|secret)")),
    ("ID", re.compile(r"(?i)(chat|conversation)[_-]?id")),
    ("CARD", re.compile(r"(?i)card[_-]?number")),
    ("PHONE", re.compile(r"(?i)(phone|mobile)([_-]?number)?")),
]
_STAND_IN = re.compile(
    r"(?i)redacted_*|[*•●.x]+|<.*>|[$%]?\{.*\}|\$\w+|\[.*\]|null|none|true|false|string|required"
    r"|((your|enter|new|confirm)[ _-])*pass(word)?:?"
)


def rule_for_name(name: str) -> str | None:
    """The rule for whatever a JSON key of this name holds."""
    return next((rule for rule, pattern in _NAMED if pattern.fullmatch(name)), None)


def is_plausible(rule: str, value: str) -> bool:
    """Whether a value that is named as a secret can be one."""
    if _STAND_IN.fullmatch(value) or not value.strip() or len(value) > 4096:
        return False
    if rule == "PASSWORD":
        return len(value) >= 4
    if rule == "KEY":
        return len(value) >= 16 and " " not in value and is_random(value)
    return len(value) >= 6 and sum(map(str.isdigit, value)) >= 3


def _keys(text: str) -> Found:
    for pattern in _TOKEN_PATTERNS:
        for found in pattern.finditer(text):
            start = found.start() - found[0].startswith("k_")
            value = text[max(start, 0) : found.end()]
            # `task-management-for-beginners` has `sk-` in it.
            starts_word = not text[max(start - 1, 0) : max(start, 0)].isalpha()
            if is_random(value) or (starts_word and re.search(r"[^\W_]{12}|\d.*\d", value[3:])):
                yield "KEY", value
    for found in _BOT.finditer(text):
        if bot := re.search(r"\d{8,10}\Z", text[max(found.start() - 10, 0) : found.start()]):
            yield "KEY", bot[0] + found[0]
    yield from (("KEY", value) for value in _SCHEME.findall(text) if is_random(value))


def _signed(text: str) -> Found:
    yield from (("JWT", value) for value in _JWT.findall(text))
    yield from (("PRIVATEKEY", body.strip()) for body in _PEM.findall(text) if len(body) >= 32)


def _emails(text: str) -> Found:
    for domain in _DOMAIN.finditer(text):
        before = text[max(domain.start() - 64, 0) : domain.start()]
        # In `%20ann@…` or `\nann@…` the escape is no part of the name.
        local = _LOCAL_PART.search(_ESCAPE.sub(" ", before))
        is_login = _BEFORE_LOGIN.search(before) or (local and local[0] == "git")
        if local and not is_login and domain[1].lower() not in _NOT_DOMAINS:
            yield "EMAIL", local[0] + domain[0]


def _numbers(text: str) -> Found:
    for run in _DIGITS.finditer(text):
        near = text[max(run.start() - 6, 0) : run.end() + 2]
        yield from (("CARD", card[0]) for card in _CARD.finditer(near) if _has_check_digit(card[0]))
        for phone in _PHONE.finditer(near):
            if sum(map(str.isdigit, phone[0])) >= 9 or "tel:" in near:
                yield "PHONE", phone[0]


def _has_check_digit(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _settings(text: str) -> Found:
    low = lowered(text)
    for rule, pattern in _SETTINGS:
        for found in pattern.finditer(low):
            group = found.lastindex or 0
            value = text[found.start(group) : found.end(group)]
            # Unquoted, `Password: Forgot it?` is a page and `password=password_var)` is code.
            is_query = low[found.start() - 1 : found.start()] in "?&" and "=" in found[0]
            is_sure = group < 3 or is_query or re.fullmatch(r"(?=.*\d)[^(]{6,}", value)
            if (is_sure or rule == "KEY") and is_plausible(rule, value):
                yield rule, value
    for value in [*_LOGIN.findall(text), *_PASSWORD_INPUT.findall(text)]:
        if is_plausible("PASSWORD", value):
            yield "PASSWORD", value


def _homes(text: str) -> Found:
    yield from (("HOME", path) for path in _HOME.findall(text))
    yield from (("HOME", f"Users\\{name}") for name in _WINDOWS_HOME.findall(text))


def lowered(text: str) -> str:
    """In lower case, with each character in its place."""
    low = text.lower()
    return low if len(low) == len(text) else text.replace("İ", "i").lower()


SHAPES: tuple[Callable[[str], Found], ...] = (_signed, _keys, _emails, _numbers)
"""The rules that know a secret by its own shape."""
RULES = (*SHAPES, _settings, ids_in, _homes)
