"""Applies the secret rules to records. Traffic repeats itself, so each string is searched once."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import msgspec

from stillframe._core.evidence.seal.values import is_binary, parse_utf8_json
from stillframe._core.redact.apply.encodings import (
    find_base64,
    find_escaped_lines,
    inflate,
    unescape_layers,
)
from stillframe._core.redact.apply.pictures import find_picture_start
from stillframe._core.redact.apply.secret_search import Secret
from stillframe._core.redact.detect.plausibility import is_plausible
from stillframe._core.redact.detect.secret_rule import SecretRule, built_in_rules

_BATCH_BYTES = 1 << 20
_MAX_SEEN_BYTES = 32 << 20
_OVERHEAD_PER_STRING = 64
_MIN_LONG_LENGTH = 4096
_MAX_BASE64_DEPTH = 3
_BETWEEN_TEXTS = '\n"\n'
# What follows a key: its value, or that of the sibling in {"name": KEY, "value": …}.
_VALUE_AFTER_KEY = rb'"\s*(?::|,\s*"value"\s*:)\s*(?:"([^"]*)"|(-?\d+)[,}\s])'
_SECRET_KEY_NAMES = {
    "PASSWORD": r"[\w-]*(password|passwd|passphrase|passcode)|pwd",
    "KEY": r"[\w-]*((api|access|secret|private)[_-]?key|token|secret)",
    "ID": r"(chat|conversation)[_-]?id",
    "CARD": r"card[_-]?number",
    "PHONE": r"(phone|mobile)([_-]?number)?",
}
_ANY_SECRET_KEY_NAME = re.compile(
    "|".join(f"(?P<{name}>{keys})" for name, keys in _SECRET_KEY_NAMES.items()), re.IGNORECASE
)
# Where two rules find one value, it gets the earlier class.
_CLASS_PRIORITY = [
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
    "SITE",
    "COOKIE",
    "DERIVED",
    "BINARY",
]

_Fingerprint = tuple[int, int]

_skim_json = msgspec.json.Decoder(msgspec.Raw).decode


class SecretFinder:
    """Takes JSON and text, and collects the secrets in them."""

    def __init__(
        self,
        patterns: Sequence[str] = (),
        names: Callable[[str], Iterable[str]] | None = None,
        plugin_rules: Sequence[SecretRule] = (),
    ) -> None:
        """`patterns` are a policy's regular expressions, and `names` finds people's names."""
        self._patterns = [re.compile(pattern) for pattern in patterns]
        self._find_names = names
        self._plugin_rules = plugin_rules
        self._classes_by_value: dict[str, str] = {}
        self._plugin_secrets: set[Secret] = set()
        self._seen: set[bytes] = set()
        """Short JSON strings, as they are written."""
        self._seen_long_strings: set[_Fingerprint] = set()
        """Long ones, as they are written, so that they are not parsed again."""
        self._seen_long_texts: set[_Fingerprint] = set()
        """Long texts, however they were written."""
        self._seen_bytes = 0
        self._classes_by_key: dict[bytes, str] = {}
        self._queue: list[str] = []
        self._queued_bytes = 0

    def secrets(self) -> dict[str, str]:
        """The hole class of each value that was found other than by a plug-in."""
        self._search_queue()
        return dict(sorted(self._classes_by_value.items()))

    def plugin_secrets(self) -> list[Secret]:
        """What plug-ins found. It is kept apart, so that they cannot weaken a value's class."""
        self._search_queue()
        return sorted(self._plugin_secrets)

    def add_secret(self, hole_class: str, value: str) -> None:
        known = self._classes_by_value.setdefault(value, hole_class)
        if known != hole_class:
            self._classes_by_value[value] = min(known, hole_class, key=_CLASS_PRIORITY.index)

    def add_body(self, body: bytes) -> set[bytes]:
        """Search a body of any sort. If it is JSON, return its strings, as they are written."""
        if _is_json(body):
            return self.add_json(body)
        body = inflate(body) or body
        if not is_binary(body):
            self.add_text(body.decode(errors="surrogateescape"))
        return set()

    def add_json(self, data: bytes) -> set[bytes]:
        """Search valid JSON, and return its keys and strings, as they are written."""
        # Cutting at quotes is several times faster than parsing and walking.
        flat = data
        if b"\\" in data:
            flat = data.replace(b"\\\\", b"\\u005c").replace(b'\\"', b"\\u0022")
        strings = set(flat.split(b'"')[1::2])
        if new := strings - self._seen:
            self._add_strings(sorted(new))
        for key in strings.intersection(self._classes_by_key):
            hole_class = self._classes_by_key[key]
            for text, number in re.findall(b'"' + re.escape(key) + _VALUE_AFTER_KEY, flat):
                value = parse_utf8_json(b'"%b"' % (text or number))
                if is_plausible(hole_class, value):
                    self.add_secret(hole_class, value)
        return strings

    def add_text(self, text: str) -> None:
        """Search one recorded string. A long one is searched once, in whatever form it returns."""
        if len(text) < _MIN_LONG_LENGTH or _remember(text, self._seen_long_texts):
            # A `data:` URL's header is still searched.
            text = text[: find_picture_start(text)]
            self._queue.append(text)
            self._queued_bytes += len(text) + 1
            # Rules run on large batches, since a call costs more than a short string does.
            if self._queued_bytes > _BATCH_BYTES:
                self._search_queue()

    def add_stream(self, text: str) -> None:
        """Search the joined pieces of a stream."""
        self._apply_rules(text, is_stream=True)

    def _add_strings(self, strings: list[bytes]) -> None:
        """Search JSON strings, as they are written. None is in `_seen`."""
        for string in strings:
            if len(string) >= _MIN_LONG_LENGTH and _remember(string, self._seen_long_strings):
                self.add_text(parse_utf8_json(b'"%b"' % string))
        if short := [string for string in strings if len(string) < _MIN_LONG_LENGTH]:
            self._add_short_strings(short)

    def _add_short_strings(self, strings: list[bytes]) -> None:
        array = b'["%b"]' % b'","'.join(strings)
        if self._seen_bytes > _MAX_SEEN_BYTES:
            self._seen.clear()
            self._seen_bytes = 0
        self._seen_bytes += len(array) + _OVERHEAD_PER_STRING * len(strings)
        self._seen.update(strings)
        for key, text in zip(strings, parse_utf8_json(array), strict=True):
            if 2 < len(key) < 40 and not key.isdigit() and (hole_class := _classify_key(text)):
                self._classes_by_key[key] = hole_class
            self.add_text(text)

    def _search_queue(self) -> None:
        texts, self._queue = self._queue, []
        self._queued_bytes = 0
        for _ in range(_MAX_BASE64_DEPTH):
            if not texts:
                break
            batch = _make_batch(texts)
            self._apply_rules(batch, is_stream=False)
            self._apply_policy(texts, batch)
            decoded = (run.data for run in find_base64(batch))
            texts = [data.decode(errors="replace") for data in decoded if not is_binary(data)]

    def _apply_rules(self, text: str, is_stream: bool) -> None:
        for rule in built_in_rules():
            if rule.searches_streams or not is_stream:
                for value in rule.find(text):
                    self.add_secret(rule.hole_class, value)
        for rule in self._plugin_rules:
            if rule.searches_streams or not is_stream:
                self._plugin_secrets.update(
                    Secret(rule.hole_class, value) for value in rule.find(text)
                )

    def _apply_policy(self, texts: list[str], batch: str) -> None:
        layers = _list_layers(texts) if self._patterns else []
        for pattern in self._patterns:
            for match in (match for layer in layers for match in pattern.finditer(layer)):
                value = match[match.lastindex or 0]
                if value.strip():
                    self.add_secret("PATTERN", value)
        if self._find_names:
            for name in self._find_names(batch):
                self.add_secret("NAME", name)


def _remember(long: str | bytes, seen: set[_Fingerprint]) -> bool:
    """Add a string's fingerprint to `seen`, and say whether it is new there."""
    # Python's hash is keyed SipHash, and several times faster than any of hashlib's.
    fingerprint = len(long), hash(long)
    is_new = fingerprint not in seen
    seen.add(fingerprint)
    return is_new


def _classify_key(key: str) -> str | None:
    """The hole class of whatever a JSON key of this name holds."""
    match = _ANY_SECRET_KEY_NAME.fullmatch(key)
    return match.lastgroup if match else None


def _is_json(body: bytes) -> bool:
    if not body.startswith((b"{", b"[")):
        return False
    for decode in (
        _skim_json,
        parse_utf8_json,
    ):  # Skimming is quick, but refuses NaN and lone surrogates.
        with suppress(ValueError, RecursionError):
            decode(body.rstrip(b"\0"))
            return body.isascii() or bool(body.decode())  # Skimming does not check the UTF-8.
    return False


def _list_layers(texts: list[str]) -> list[str]:
    return [layer for text in texts for layer in unescape_layers(text)]


def _make_batch(texts: list[str]) -> str:
    """The texts as one, each followed by its unescaped forms, without repeated lines."""
    layers = []
    for text in texts:
        layers.append(text)
        if "%" in text or "\\" in text or "&" in text:  # Its other lines would only be repeats.
            layers += unescape_layers("\n".join(find_escaped_lines(text)))[1:]
    joined = _BETWEEN_TEXTS.join(layers)
    if "PRIVATE KEY" in joined:  # Its lines must stay together.
        return _BETWEEN_TEXTS.join(_list_layers(texts))
    return "\n".join(dict.fromkeys(joined.split("\n")))
