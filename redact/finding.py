"""Finding secrets in records. Traffic repeats itself, so each distinct string is read once."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import msgspec

from stillframe._core.evidence.seal.values import is_binary, parse
from stillframe._core.redact import rules
from stillframe._core.redact.escapes import inflated, layers, packed

_skim = msgspec.json.Decoder(msgspec.Raw).decode
_BATCH = 1 << 20
_MOST_SEEN = 32 << 20
_VALUE = rb'"\s*(?::|,\s*"value"\s*:)\s*(?:"([^"]*)"|(-?\d+)[,}\s])'
# Where two rules find one value, the earlier names it.
_RANK = [
    "SECRET",
    "PASSWORD",
    "PRIVATEKEY",
    "JWT",
    "KEY",
    "CARD",
    "EMAIL",
    "PHONE",
    "PATTERN",
    "FIELD",
    "ID",
    "NAME",
    "HOME",
    "HOST",
]


class Finder:
    """Give it JSON and text. `secrets` then has the rule for each value that was found."""

    def __init__(
        self, patterns: Sequence[str] = (), names: Callable[[str], Iterable[str]] | None = None
    ) -> None:
        self._patterns = [re.compile(pattern) for pattern in patterns]
        self._names = names
        self._found: dict[str, str] = {}
        self._seen: set[bytes] = set()
        self._seen_size = 0
        self._secret_keys: dict[bytes, str] = {}
        self._waiting: list[str] = []
        self._waiting_size = 0

    def secrets(self) -> dict[str, str]:
        self._read_waiting()
        return dict(sorted(self._found.items()))

    def add(self, rule: str, value: str) -> None:
        known = self._found.setdefault(value, rule)
        if known != rule:
            self._found[value] = min(known, rule, key=[*_RANK, "SITE"].index)

    def add_body(self, body: bytes) -> set[bytes]:
        """Read a body of any sort. If it is JSON, return its strings, as they are written."""
        if _is_json(body):
            return self.add_json(body)
        if not is_binary(body := inflated(body) or body):
            self._wait([body.decode(errors="surrogateescape")], len(body))
        return set()

    def add_json(self, data: bytes) -> set[bytes]:
        # Cutting at quotes is several times faster than parsing and walking.
        flat = data.replace(b"\\\\", b"\\u005c").replace(b'\\"', b"\\u0022")
        strings = set(flat.split(b'"')[1::2])
        if new := strings - self._seen:
            self._learn(sorted(new))
        for key in strings.intersection(self._secret_keys):
            for text, number in re.findall(b'"' + re.escape(key) + _VALUE, flat):
                value = parse(b'"%b"' % (text or number))
                if rules.is_plausible(self._secret_keys[key], value):
                    self.add(self._secret_keys[key], value)
        return strings

    def add_joined(self, text: str) -> None:
        """Read pieces that were put together. Their seams would mislead most rules."""
        for rule in rules.SHAPES:
            for name, value in rule(text):
                self.add(name, value)

    def _learn(self, new: list[bytes]) -> None:
        joined = b'["%b"]' % b'","'.join(new)
        texts = parse(joined)
        if self._seen_size > _MOST_SEEN:
            self._seen, self._seen_size = set(), 0
        self._seen.update(new)
        self._seen_size += len(joined) + 64 * len(new)
        for key, text in zip(new, texts, strict=True):
            if 2 < len(key) < 40 and not key.isdigit() and (rule := rules.rule_for_name(text)):
                self._secret_keys[key] = rule
        self._wait(texts, len(joined))

    def _wait(self, texts: list[str], size: int) -> None:
        self._waiting += texts
        self._waiting_size += size
        if self._waiting_size > _BATCH:
            self._read_waiting()

    def _read_waiting(self) -> None:
        texts, self._waiting, self._waiting_size = self._waiting, [], 0
        for _ in range(3):  # Base64 within base64.
            if not texts:
                break
            views = [view for text in texts for view in layers(text)]
            whole = _new_lines(views)
            for rule in rules.RULES:
                for name, value in rule(whole):
                    self.add(name, value)
            self._read_by_policy(views, whole)
            texts = [
                p.data.decode(errors="replace") for p in packed(whole) if not is_binary(p.data)
            ]

    def _read_by_policy(self, views: list[str], whole: str) -> None:
        for pattern in self._patterns:
            for found in (found for view in views for found in pattern.finditer(view)):
                if (value := found[found.lastindex or 0]).strip():
                    self.add("PATTERN", value)
        for name in self._names(whole) if self._names else ():
            self.add("NAME", name)


def _is_json(body: bytes) -> bool:
    if not body.startswith((b"{", b"[")):
        return False
    for check in _skim, parse:  # Skimming is quick, but refuses NaN and halves of an emoji.
        with suppress(ValueError, RecursionError):
            check(body.rstrip(b"\0"))
            return body.isascii() or bool(body.decode())
    return False


def _new_lines(texts: list[str]) -> str:
    """The texts as one, without repeated lines. A private key's lines must stay together."""
    whole = '\n"\n'.join(texts)
    return whole if "PRIVATE KEY" in whole else "\n".join(dict.fromkeys(whole.split("\n")))
