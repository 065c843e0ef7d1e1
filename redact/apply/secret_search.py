"""Finds where the known secrets are in a text, in any of their encodings."""

import hashlib
import re
import unicodedata
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from stillframe._core.evidence.seal.holes import SPACED_TOKEN, to_utf8
from stillframe._core.redact.apply.coincidences import is_by_chance
from stillframe._core.redact.apply.encodings import (
    MIN_BASE64_LENGTH,
    OffsetMap,
    find_base64,
    unescape_layers,
)
from stillframe._core.redact.apply.keywords import KeywordSearch
from stillframe._core.redact.apply.pictures import find_picture_start
from stillframe._core.redact.apply.runs import BASE64_DIGITS, RunSearch

UUID = re.compile(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")

_PREFIX_LENGTH = 6
_MIN_LENGTH_INSIDE_WORDS = 6
_MAX_BASE64_DEPTH = 3
_UNICODE_SPACES = "\xa0\u202f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_DOTS = re.compile("[•●]{3,}")
_DAY_AND_MONTH = re.compile(r"\d\w{,2} [A-Za-z]+( \d{4})?|[A-Za-z]+ \d")
# All are hidden and not only the code's, since which of them are shown would give the code away.
_LONE_DIGIT = re.compile(r"""(?m)(?<=["'])\d(?=["'])|(?<=value=)\d\b|(?<=["\]]: )\d$|(?<=\t)\d$""")
_LINE = re.compile("[^\n]+")
_MIN_LONG_WORD_LENGTH = 12
_LONG_WORDS = RunSearch(BASE64_DIGITS, _MIN_LONG_WORD_LENGTH)


class Secret(NamedTuple):
    """What one label stands for: a value in all its spellings, or a field by its name."""

    hole_class: str
    value: str


BINARY = Secret("BINARY", "binary")
PASSWORD_DOTS = Secret("DERIVED", "password dots")
CODE_DIGITS = Secret("DERIVED", "code digits")
"""Each digit that stands alone as a field's value, in a run that typed a code digit by digit."""


class SecretSpan(NamedTuple):
    start: int
    end: int
    secret: Secret


class _Needle(NamedTuple):
    """One spelling of a secret, case-folded."""

    text: str
    secret: Secret
    is_word: bool = False
    is_base64: bool = False
    rest: str = ""
    """What may follow, wholly or in part, and is then hidden with it."""


class SecretSearch:
    """Searches for many values at once."""

    def __init__(
        self, values: Iterable[tuple[str, Secret]], by_appearance: Iterable[Secret] = ()
    ) -> None:
        """`by_appearance` says which of BINARY, PASSWORD_DOTS and CODE_DIGITS to match."""
        self._by_appearance = frozenset(by_appearance)
        needles: dict[str, _Needle] = {}
        for value, secret in values:
            for needle in _make_needles(value, secret):
                needles.setdefault(needle.text, needle)
        self._needles_by_prefix: dict[str, list[_Needle]] = {}
        for needle in needles.values():
            self._needles_by_prefix.setdefault(needle.text[:_PREFIX_LENGTH], []).append(needle)
        # Most needles are hashes or base64, which only the few long words of a text can hold.
        anywhere = {text[:_PREFIX_LENGTH] for text in needles if not _starts_with_long_word(text)}
        self._prefixes_anywhere = KeywordSearch(anywhere)
        self._prefixes_in_long_words = KeywordSearch(self._needles_by_prefix.keys() - anywhere)
        self.has_numbers = any(re.fullmatch(r"[\d.-]+", text) for text in needles)
        """Whether a secret could be written as a JSON number."""
        self.word_lengths = {len(text) for text, needle in needles.items() if needle.is_word}
        """The lengths of the spellings that match only as whole words."""

    def find_spans(self, text: str, *also: SecretSpan) -> list[SecretSpan]:
        """The spans to hide: in order, over whole tokens, not touching, and each within a line."""
        if BINARY in self._by_appearance and (start := find_picture_start(text)) is not None:
            return add_binary_span(self.find_spans(text[:start]), start, len(text))
        spans = [*self.find_exact_spans(text), *also]
        return _split_at_lines(text, _merge(_widen_to_tokens(text, spans))) if spans else spans

    def find_exact_spans(self, text: str, depth: int = 0) -> list[SecretSpan]:
        """Every match, in no order. `depth` counts the layers of base64 around the text."""
        spans: list[SecretSpan] = []
        for layer in reversed(unescape_layers(text)):
            if spans:  # They were found in the layer below.
                offsets = OffsetMap(layer)
                spans = [
                    SecretSpan(*offsets.to_escaped(start, end), secret)
                    for start, end, secret in spans
                ]
            spans += self._find_needles(layer)
            if len(text) >= MIN_BASE64_LENGTH and depth < _MAX_BASE64_DEPTH:
                spans += self._find_in_base64(layer, depth)
            if PASSWORD_DOTS in self._by_appearance and ("•" in layer or "●" in layer):
                spans += [SecretSpan(*dots.span(), PASSWORD_DOTS) for dots in _DOTS.finditer(layer)]
            if CODE_DIGITS in self._by_appearance:
                spans += [SecretSpan(*it.span(), CODE_DIGITS) for it in _LONE_DIGIT.finditer(layer)]
        return spans

    def _find_needles(self, text: str) -> Iterator[SecretSpan]:
        folded = _fold(text)
        prefixes = self._prefixes_anywhere.find(folded)
        prefixes += self._prefixes_in_long_words.find_within(folded, _LONG_WORDS.find_spans(folded))
        for start, prefix in sorted(prefixes):
            for needle in self._needles_by_prefix[prefix]:
                end = start + len(needle.text)
                if not folded.startswith(needle.text, start):
                    continue
                if needle.rest:
                    end += count_common_start(needle.rest, folded[end : end + len(needle.rest)])
                if needle.is_base64:
                    yield SecretSpan(*_widen_to_base64_run(text, start, end), needle.secret)
                elif not needle.is_word or (
                    _is_whole_word(folded, start, end)
                    and not is_by_chance(text, start, end, needle.secret.hole_class)
                ):
                    yield SecretSpan(start, end, needle.secret)

    def _find_in_base64(self, text: str, depth: int) -> Iterator[SecretSpan]:
        for start, end, data, is_binary in find_base64(text):
            if is_binary and BINARY in self._by_appearance:
                yield SecretSpan(start, end, BINARY)
            elif inside := self.find_exact_spans(data.decode(errors="replace"), depth + 1):
                yield SecretSpan(start, end, inside[0].secret)


def add_binary_span(spans: list[SecretSpan], start: int, end: int) -> list[SecretSpan]:
    return _merge([*spans, SecretSpan(start, end, BINARY)])


def count_common_start(text: str, other: str) -> int:
    """How many characters two texts begin with alike."""
    differences = (
        at for at, pair in enumerate(zip(text, other, strict=False)) if len(set(pair)) > 1
    )
    return next(differences, min(len(text), len(other)))


def matches_as_word(value: str, secret: Secret) -> bool:
    """Whether a value counts only as a whole word, since it would be inside others by chance."""
    is_word = secret.hole_class in ("HOME", "HOST", "NAME") or _DAY_AND_MONTH.fullmatch(value)
    return len(value) < _MIN_LENGTH_INSIDE_WORDS or bool(is_word)


def _make_needles(value: str, secret: Secret) -> Iterator[_Needle]:
    # A title or an address is searched for by its start, since agents cut them short.
    is_start = secret.value.startswith(value)
    rest = _fold(secret.value[len(value) :]) if is_start else ""
    if rest:
        for whole in unescape_layers(secret.value)[1:]:
            yield _Needle(_fold(whole), secret)
    for spelling in filter(str.strip, _list_spellings(value, secret)):
        yield _Needle(_fold(spelling), secret, matches_as_word(spelling, secret), rest=rest)
    data = to_utf8(value)
    if len(data) < 4 or secret.hole_class in ("SITE", "TAB"):
        return
    yield _Needle(data.hex(), secret)
    for algorithm in "md5", "sha1", "sha256":
        yield _Needle(hashlib.new(algorithm, data).hexdigest(), secret)
    for encode in b64encode, urlsafe_b64encode:
        yield _Needle(encode(data).decode().rstrip("=").lower(), secret, is_base64=True)
        # In longer base64 a value can begin at three offsets, and its ends mix with its neighbours.
        for offset, mixed_digits in (0, 0), (1, 2), (2, 3):
            core = encode(bytes(offset) + data)[mixed_digits : (offset + len(data)) * 4 // 3]
            if len(core) >= 7:
                yield _Needle(core.decode().lower(), secret, is_base64=True)


def _list_spellings(value: str, secret: Secret) -> list[str]:
    lines = [line.strip() for line in value.splitlines()]
    if len(lines) > 1:  # A passage can end at any line, so each line must be found alone.
        lines = [line for line in lines if len(line) >= 4]
    spellings = [*unescape_layers(value), *lines, value.replace(" ", "+")]
    if not value.isascii():  # As a header has it, and as a Latin-1 page does.
        spellings.append(to_utf8(value).decode("latin-1"))
        spellings.append(value.encode("latin-1", "replace").decode(errors="surrogateescape"))
        spellings += [unicodedata.normalize(form, value) for form in ("NFC", "NFD")]
    if secret.hole_class in ("CARD", "PHONE"):
        groups = re.findall(".{1,4}", re.sub(r"\D", "", value))
        spellings += [gap.join(groups) for gap in ("", " ", "-")]
    if UUID.fullmatch(value):  # Replay keeps the random bytes, which lack its version digits.
        digits = value.replace("-", "")
        spellings += digits[:12], digits[17:]
    return spellings


def _fold(text: str) -> str:
    """The text in lower case and with plain spaces, at the same offsets."""
    folded = text.replace("İ", "i").lower()  # The one letter that `lower` makes two.
    if not folded.isascii():
        for space in _UNICODE_SPACES:
            if space in folded:
                folded = folded.replace(space, " ")
    return folded


def _starts_with_long_word(text: str) -> bool:
    return len(text) - len(text.lstrip(BASE64_DIGITS)) >= _MIN_LONG_WORD_LENGTH


def _is_whole_word(text: str, start: int, end: int) -> bool:
    return not (_is_inside_word(text, start) or _is_inside_word(text, end))


def _is_inside_word(text: str, offset: int) -> bool:
    pair = text[max(offset - 1, 0) : offset + 1]
    # Scripts from U+2E80 on put no spaces between words.
    return len(pair) == 2 and (pair.isdigit() or (pair.isalpha() and max(pair) < "\u2e80"))


def _widen_to_base64_run(text: str, start: int, end: int) -> tuple[int, int]:
    while start and text[start - 1] in BASE64_DIGITS:
        start -= 1
    while end < len(text) and (text[end] in BASE64_DIGITS or text[end] == "="):
        end += 1
    return start, end


def _widen_to_tokens(text: str, spans: list[SecretSpan]) -> Iterator[SecretSpan]:
    """A seal can hide only whole tokens. The space that ends the last of them stays in view."""
    tokens = SPACED_TOKEN.finditer(text)
    token_start = token_end = 0
    for start, end, secret in _merge(spans):
        if (start, end) == (0, len(text)):
            yield SecretSpan(start, end, secret)
            return
        while token_end <= start:
            token_start, token_end = next(tokens).span()
        start = token_start
        while token_end < end:
            token_start, token_end = next(tokens).span()
        has_space = token_end - start > 1 and text[token_end - 1] == " "
        yield SecretSpan(start, token_end - has_space, secret)


def _merge(spans: Iterable[SecretSpan]) -> list[SecretSpan]:
    """Join spans that overlap or touch, under the secret of the first."""
    merged: list[SecretSpan] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if merged and span.start <= merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(span.end, merged[-1].end))
        else:
            merged.append(span)
    return merged


def _split_at_lines(text: str, spans: list[SecretSpan]) -> list[SecretSpan]:
    return [
        SecretSpan(*line.span(), secret)
        for start, end, secret in spans
        for line in _LINE.finditer(text, start, end)
    ]
