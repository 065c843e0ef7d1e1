"""Where in a text the known secrets are, in any of their encodings."""

import hashlib
import re
import unicodedata
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from stillframe._core.evidence.seal.holes import TOKEN, utf8
from stillframe._core.redact.escapes import Way, layers, packed
from stillframe._core.redact.rules import lowered
from stillframe._core.redact.urls import UUID

_HEAD = 6
_WIDE_SPACE = re.compile(r"[\xa0\u2000-\u200a\u202f\u3000]")
_DOTS = re.compile("[•●]{3,}")
_BASE64 = frozenset("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/_-")


class Secret(NamedTuple):
    """All that goes under one label."""

    rule: str
    value: str


BINARY = Secret("BINARY", "binary")
DOTS = Secret("DERIVED", "password dots")


class Span(NamedTuple):
    start: int
    end: int
    secret: Secret


class _Needle(NamedTuple):
    text: str
    secret: Secret
    is_word: bool
    is_base64: bool


class Matcher:
    def __init__(
        self, values: Iterable[tuple[str, Secret]], unasked: Iterable[Secret] = ()
    ) -> None:
        """`unasked` says which of BINARY and DOTS to match, which are known by their look."""
        self._unasked = frozenset(unasked)
        self._needles: dict[str, list[_Needle]] = {}
        needles: dict[str, _Needle] = {}
        for value, secret in values:
            for needle in _needles(value, secret):
                needles.setdefault(needle.text, needle)
        for needle in needles.values():
            self._needles.setdefault(needle.text[:_HEAD], []).append(needle)
        self._heads = re.compile(_any_of(self._needles) or "(?!)")
        self.has_numbers = any(re.fullmatch(r"[\d.-]+", text) for text in needles)

    def spans(self, text: str) -> list[Span]:
        """In order, over whole tokens. Those that overlap or touch are one, and none has an LF."""
        found = self.raw_spans(text)
        return _by_line(text, _merged(_widened(text, found))) if found else found

    def raw_spans(self, text: str, depth: int = 0) -> list[Span]:
        views, spans = layers(text), list[Span]()
        for level in reversed(range(len(views))):
            if spans:
                way = Way(views[level])
                spans = [Span(*way.back(start, end), secret) for start, end, secret in spans]
            spans += self._plain(views[level])
            if len(text) >= 12 and depth < 3:
                spans += self._packed(views[level], depth)
            if DOTS in self._unasked and not views[level].isascii():
                spans += [Span(*dots.span(), DOTS) for dots in _DOTS.finditer(views[level])]
        return spans

    def _plain(self, text: str) -> Iterator[Span]:
        low, at = _folded(text), 0
        while head := self._heads.search(low, at):
            start = head.start()
            for size in range(1, len(head[0]) + 1):
                for needle in self._needles.get(head[0][:size], ()):
                    end = start + len(needle.text)
                    if not low.startswith(needle.text, start):
                        continue
                    if needle.is_base64:
                        yield Span(*_whole_run(text, start, end), needle.secret)
                    elif not needle.is_word or not (_joins(low, start) or _joins(low, end)):
                        yield Span(start, end, needle.secret)
            at = start + 1

    def _packed(self, text: str, depth: int) -> Iterator[Span]:
        for start, end, data, is_binary in packed(text):
            if is_binary and BINARY in self._unasked:
                yield Span(start, end, BINARY)
            elif inside := self.raw_spans(data.decode(errors="replace"), depth + 1):
                yield Span(start, end, inside[0].secret)


def matches_as_word(value: str, secret: Secret) -> bool:
    """Whether it counts only where it is a whole word, as it would be inside others by chance."""
    return len(value) < _HEAD or secret.rule in ("HOME", "HOST", "NAME")


def _needles(value: str, secret: Secret) -> Iterator[_Needle]:
    lines = [line.strip() for line in value.splitlines()]
    if len(lines) > 1:  # A passage can end at any line, so each line must be found alone.
        lines = [line for line in lines if len(line) >= 4]
    spellings = [*layers(value), *lines, value.replace(" ", "+")]
    if not value.isascii():  # As a header has it, and as a Latin-1 page does.
        spellings.append(utf8(value).decode("latin-1"))
        spellings.append(value.encode("latin-1", "replace").decode(errors="surrogateescape"))
        spellings += [unicodedata.normalize(form, value) for form in ("NFC", "NFD")]
    if secret.rule in ("CARD", "PHONE"):
        digits = re.sub(r"\D", "", value)
        spellings += [gap.join(re.findall(".{1,4}", digits)) for gap in ("", " ", "-")]
    if UUID.fullmatch(value):  # Replay keeps the random bytes, which lack its version digits.
        spellings += value.replace("-", "")[:12], value.replace("-", "")[17:]
    for spelling in filter(str.strip, spellings):
        yield _Needle(_folded(spelling), secret, matches_as_word(spelling, secret), is_base64=False)
    if len(data := utf8(value)) < 4 or secret.rule == "SITE":
        return
    digests = [hashlib.new(name, data).hexdigest() for name in ("md5", "sha1", "sha256")]
    for spelling in data.hex(), *digests:
        yield _Needle(spelling, secret, is_word=False, is_base64=False)
    for encode in b64encode, urlsafe_b64encode:
        yield _Needle(encode(data).decode().rstrip("=").lower(), secret, False, is_base64=True)
        # In longer base64 a value can begin at three offsets, and its ends mix with its neighbours.
        for offset, skipped in (0, 0), (1, 2), (2, 3):
            core = encode(bytes(offset) + data)[skipped : (offset + len(data)) * 4 // 3]
            if len(core) >= 7:
                yield _Needle(core.decode().lower(), secret, is_word=False, is_base64=True)


def _folded(text: str) -> str:
    """In lower case and with plain spaces, each character in its place."""
    return lowered(text) if text.isascii() else _WIDE_SPACE.sub(" ", lowered(text))


def _any_of(words: Iterable[str]) -> str:
    """A pattern for the longest of these words, as a trie, whose speed does not fall with many."""
    trie: dict[str, Any] = {}
    for word in words:
        node = trie
        for letter in [*word, ""]:
            node = node.setdefault(letter, {})

    def pattern(node: dict[str, Any]) -> str:
        ways = [re.escape(key) + pattern(node[key]) for key in sorted(node, reverse=True)]
        return f"(?:{'|'.join(ways)})" if len(ways) > 1 else "".join(ways)

    return pattern(trie)


def _joins(text: str, at: int) -> bool:
    pair = text[max(at - 1, 0) : at + 1]
    # Scripts from U+2E80 on put no spaces between words.
    return len(pair) == 2 and (pair.isdigit() or (pair.isalpha() and max(pair) < "\u2e80"))


def _whole_run(text: str, start: int, end: int) -> tuple[int, int]:
    while start and text[start - 1] in _BASE64:
        start -= 1
    while end < len(text) and (text[end] in _BASE64 or text[end] == "="):
        end += 1
    return start, end


def _widened(text: str, spans: list[Span]) -> Iterator[Span]:
    tokens, token = TOKEN.finditer(text), (0, 0)
    for start, end, secret in _merged(spans):
        if (start, end) == (0, len(text)):
            yield Span(start, end, secret)
            return
        while token[1] <= start:
            token = next(tokens).span()
        start = token[0]
        while token[1] < end:
            token = next(tokens).span()
        yield Span(start, token[1], secret)


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if merged and span.start <= merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(span.end, merged[-1].end))
        else:
            merged.append(span)
    return merged


def _by_line(text: str, spans: list[Span]) -> list[Span]:
    line = re.compile("[^\n]+")
    return [
        Span(*part.span(), secret)
        for start, end, secret in spans
        for part in line.finditer(text, start, end)
    ]
