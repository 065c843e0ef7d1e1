"""Finds renderings of draws in a text, at a cost that does not grow with their number."""

import re
import string
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from stillframe._core.recorder.draws.renderings import MIN_LONG, MIN_SHORT, Rendering

TOKEN_CHARACTERS = (string.ascii_letters + string.digits + "+/_%.:-").encode()
_MAX_TOKEN_BYTES = 4096  # A longer one is a picture or a file.
_STRIDE = 4
_SMALL_NUMBER = re.compile(rb"(?<!\d)\d{1,3}(?!\d)")
_FORMS_CUT_ANYWHERE = ("uuid", "hex", "word")
_MAX_RENDERINGS_PER_GRAM = 16  # UUIDs that begin with the time share their first digits.


def keep_only(characters: bytes) -> bytes:
    """A table for `bytes.translate` that turns every other character into a space."""
    return bytes(byte if byte in characters else ord(" ") for byte in range(256))


_KEEP_TOKENS = keep_only(TOKEN_CHARACTERS)


def split_tokens(text: bytes) -> set[bytes]:
    """The distinct runs of the characters that ids are made of. A regex is ten times slower."""
    tokens = set(text.translate(_KEEP_TOKENS).split())
    return {token for token in tokens if len(token) <= _MAX_TOKEN_BYTES}


def list_grams(token: bytes, size: int) -> list[bytes]:
    return [token[start : start + size] for start in range(len(token) - size + 1)]


class Span(NamedTuple):
    """A stretch of a text that is also in a rendering."""

    start: int
    end: int
    rendering: Rendering
    origin: int
    """Where in the text the whole rendering would begin."""

    @property
    def length(self) -> int:
        return self.end - self.start

    @property
    def is_whole(self) -> bool:
        return self.rendering.is_whole and self.length == len(self.rendering.text)


class RenderingIndex:
    """Files each rendering under a few of its grams, which are its pieces of a fixed length."""

    def __init__(self, renderings: Iterable[Rendering] = ()) -> None:
        self.by_gram: dict[bytes, tuple[Rendering, ...]] = {}
        self.has_short = False
        for rendering in renderings:
            self.add(rendering)

    def add(self, rendering: Rendering) -> None:
        text = rendering.text.encode()
        grams = set()
        if len(text) >= MIN_LONG:
            grams = {text[:MIN_LONG], text[-MIN_LONG:]}
            if rendering.form in _FORMS_CUT_ANYWHERE:
                starts = range(_STRIDE, len(text) - MIN_LONG, _STRIDE)
                grams.update(text[start : start + MIN_LONG] for start in starts)
        if len(text) < MIN_LONG or (rendering.kind == "uuid" and rendering.form.lower() == "hex"):
            grams |= {text[:MIN_SHORT], text[-MIN_SHORT:]}
            self.has_short = True
        for gram in grams:
            self.by_gram[gram] = (rendering, *self.by_gram.get(gram, ())[:_MAX_RENDERINGS_PER_GRAM])

    def spans_at(self, text: bytes, position: int) -> list[Span]:
        """The spans that hold this position or end at it, longest first."""
        near = range(max(0, position - MIN_LONG - _STRIDE), position + MIN_LONG)
        spans = [
            *self._extend_grams(text, near, MIN_LONG),
            *self._extend_grams(text, near, MIN_SHORT),
        ]
        for number in _SMALL_NUMBER.finditer(text, max(0, position - 3), position + 7):
            renderings = self.by_gram.get(number[0], ())
            spans += (Span(*number.span(), it, number.start()) for it in renderings)
        return _drop_overshadowed(span for span in spans if span.start <= position <= span.end)

    def long_spans(self, token: bytes) -> list[Span]:
        if self.by_gram.keys().isdisjoint(list_grams(token, MIN_LONG)):
            return []
        return _drop_overshadowed(self._extend_grams(token, range(len(token)), MIN_LONG))

    def _extend_grams(self, text: bytes, starts: range, size: int) -> Iterator[Span]:
        latest: dict[Rendering, int] = {}
        for start in starts:
            gram = text[start : start + size]
            for rendering in self.by_gram.get(gram, ()) if len(gram) == size else ():
                if start + size > latest.get(rendering, 0):
                    span = _extend(text, start, gram, rendering)
                    latest[rendering] = span.end
                    if span.length >= MIN_LONG or span.is_whole or rendering.kind == "uuid":
                        yield span


def _extend(text: bytes, start: int, gram: bytes, rendering: Rendering) -> Span:
    own = rendering.text.encode()
    offsets = own.find(gram), own.rfind(gram)
    spans = []
    for shift in {start - offset for offset in offsets}:
        if shift >= 0 and text.startswith(own, shift):
            return Span(shift, shift + len(own), rendering, shift - rendering.offset)
        first, end = start, start + len(gram)
        while first > max(shift, 0) and text[first - 1] == own[first - 1 - shift]:
            first -= 1
        while end < min(len(text), shift + len(own)) and text[end] == own[end - shift]:
            end += 1
        spans.append(Span(first, end, rendering, shift - rendering.offset))
    return max(spans, key=lambda span: span.length)


def _drop_overshadowed(spans: Iterable[Span]) -> list[Span]:
    """Leave out each span that lies within a longer one of another draw. Longest first."""
    kept: list[Span] = []
    for span in sorted(dict.fromkeys(spans), key=lambda span: -span.length):
        if not any(
            other.start <= span.start
            and span.end <= other.end
            and other.length > max(span.length, MIN_LONG - 1)
            and other.rendering.draw != span.rendering.draw
            for other in kept
        ):
            kept.append(span)
    return kept


class NewPieces:
    """A prompt is mostly the prompt before it. This leaves out what has been seen."""

    _MIN_REMEMBERED_BYTES = 128

    def __init__(self) -> None:
        self._hashes: set[int] = set()

    def take(self, body: bytes) -> bytes:
        return b"}".join(piece for piece in body.split(b"}") if self._is_new(piece))

    def _is_new(self, piece: bytes) -> bool:
        if len(piece) < self._MIN_REMEMBERED_BYTES:
            return True
        count = len(self._hashes)
        self._hashes.add(hash(piece))
        return len(self._hashes) > count
