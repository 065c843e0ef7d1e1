"""Applies the secret rules to records. Traffic repeats itself, so each string is searched once."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import msgspec

from stillframe._core.evidence.seal.values import is_binary, parse_utf8_json
from stillframe._core.redact.apply.encodings import (
    inflate,
    unescape_layers,
)
from stillframe._core.redact.apply.pictures import find_picture_start
from stillframe._core.redact.apply.secret_search import Secret
from stillframe._core.redact.detect.base64_texts import find_base64_texts
from stillframe._core.redact.detect.batch import drop_repeated_lines, make_batches
from stillframe._core.redact.detect.gitleaks.rules import RuleSet
from stillframe._core.redact.detect.labels import json_labels
from stillframe._core.redact.detect.secret_rule import SecretRule, built_in_rules

_BATCH_BYTES = 1 << 20
_MAX_SEEN_BYTES = 32 << 20
_OVERHEAD_PER_STRING = 64
_MIN_LONG_LENGTH = 4096
_MAX_BASE64_DEPTH = 3
_HANDLE_KEYS = (b"frameId", b"loaderId", b"targetId")
_HANDLE = re.compile(rb'Id(?:(?<="frameId)|(?<="loaderId)|(?<="targetId))": ?"([0-9A-F]{32})"')
# Where two rules find one value, it gets the earlier class.
_CLASS_PRIORITY = [
    "SECRET",
    "PASSWORD",
    "PRIVATEKEY",
    "JWT",
    "KEY",
    "CARD",
    "BANK",
    "PERSONAL",
    "EMAIL",
    "PHONE",
    "PATTERN",
    "FIELD",
    "ID",
    "NAME",
    "HOME",
    "HOST",
    "SITE",
    "TAB",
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
        gitleaks: Sequence[RuleSet] = (),
    ) -> None:
        """`patterns` are a policy's regular expressions, and `names` finds people's names."""
        self._patterns = [re.compile(pattern) for pattern in patterns]
        self._find_names = names
        self._plugin_rules = plugin_rules
        self._gitleaks = gitleaks
        self._classes_by_value: dict[str, str] = {}
        self._plugin_secrets: set[Secret] = set()
        self._seen: set[bytes] = set()
        """Short JSON strings, as they are written."""
        self._seen_long_strings: set[_Fingerprint] = set()
        """Long ones, as they are written, so that they are not parsed again."""
        self._seen_long_texts: set[_Fingerprint] = set()
        """Long texts, however they were written."""
        self._seen_bytes = 0
        self._labels: set[bytes] = set()
        """The JSON strings that have a label in them, as they are written."""
        self._handles: set[str] = set()
        """Chromium's ids of frames. They look like keys, and one follows a page's title."""
        self._queue: list[str] = []
        self._queued_bytes = 0

    def secrets(self) -> dict[str, str]:
        """The hole class of each value that was found other than by a plug-in."""
        self._search_queue()
        found = self._classes_by_value.items()
        return dict(sorted(it for it in found if it[1] != "KEY" or it[0] not in self._handles))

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
        pieces = flat.split(b'"')
        strings = set(pieces[1::2])
        if new := strings - self._seen:
            self._add_strings(sorted(new))
            if not strings.isdisjoint(_HANDLE_KEYS):
                self._handles.update(it.decode() for it in _HANDLE.findall(flat))
        if labels := strings & self._labels:
            labelled = set(json_labels.write_out(pieces, labels)) - self._seen
            self._add_strings(sorted(labelled), has_labels=False)
        if self._gitleaks:  # A rule may be for a key and its value together.
            self._apply_gitleaks(data.decode(errors="replace"))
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

    def _add_strings(self, strings: list[bytes], has_labels: bool = True) -> None:
        """Search JSON strings, as they are written. None is in `_seen`."""
        for string in strings:
            if len(string) >= _MIN_LONG_LENGTH and _remember(string, self._seen_long_strings):
                self.add_text(parse_utf8_json(b'"%b"' % string))
        if short := [string for string in strings if len(string) < _MIN_LONG_LENGTH]:
            self._add_short_strings(short, has_labels)

    def _add_short_strings(self, strings: list[bytes], has_labels: bool) -> None:
        array = b'["%b"]' % b'","'.join(strings)
        if self._seen_bytes > _MAX_SEEN_BYTES:
            self._seen.clear()
            self._seen_bytes = 0
        self._seen_bytes += len(array) + _OVERHEAD_PER_STRING * len(strings)
        self._seen.update(strings)
        texts = parse_utf8_json(array)
        if has_labels:
            self._labels.update(strings[index] for index in json_labels.select_labels(texts))
        for text in texts:
            self.add_text(text)

    def _search_queue(self) -> None:
        texts, self._queue = self._queue, []
        self._queued_bytes = 0
        for _ in range(_MAX_BASE64_DEPTH):
            self._apply_policy(texts)
            batches, texts = make_batches(texts), []
            for batch in batches:
                self._apply_rules(batch, is_stream=False)
                for name in (
                    self._find_names(drop_repeated_lines(batch)) if self._find_names else ()
                ):
                    self.add_secret("NAME", name)
                texts += find_base64_texts(batch)

    def _apply_rules(self, text: str, is_stream: bool) -> None:
        for rule in built_in_rules():
            if rule.searches_streams or not is_stream:
                for value in rule.find(text):
                    self.add_secret(rule.hole_class, value)
        for rule in self._plugin_rules:
            if rule.searches_streams or not is_stream:
                values = rule.find(text if is_stream else drop_repeated_lines(text))
                self._plugin_secrets.update(Secret(rule.hole_class, value) for value in values)

    def _apply_gitleaks(self, text: str) -> None:
        for rules in self._gitleaks:
            for value in rules.find(text):
                self.add_secret("KEY", value)

    def _apply_policy(self, texts: list[str]) -> None:
        layers = _list_layers(texts) if self._patterns or self._gitleaks else []
        for layer in layers if self._gitleaks else ():
            self._apply_gitleaks(layer)
        for pattern in self._patterns:
            for match in (match for layer in layers for match in pattern.finditer(layer)):
                value = match[match.lastindex or 0]
                if value.strip():
                    self.add_secret("PATTERN", value)


def _remember(long: str | bytes, seen: set[_Fingerprint]) -> bool:
    """Add a string's fingerprint to `seen`, and say whether it is new there."""
    # Python's hash is keyed SipHash, and several times faster than any of hashlib's.
    fingerprint = len(long), hash(long)
    is_new = fingerprint not in seen
    seen.add(fingerprint)
    return is_new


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
