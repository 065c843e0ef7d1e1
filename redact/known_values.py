"""Credentials that are known by their value, masked wherever they turn up again."""

import re
from collections.abc import Hashable
from contextlib import suppress

from stillframe._core.evidence.base.content_encoding import decompress, recompress
from stillframe._core.evidence.base.limits import TooLarge
from stillframe._core.evidence.datamodel.entries import Headers, header

MASK = "REDACTED"

# A site can set a new cookie in every reply, and each known value costs a search of every body.
_MOST_COOKIES = 8
# The agent waits while a chunk is looked into.
_LARGEST_COMPRESSED = 1 << 16
_GZIP_HEADER = re.compile(rb"(?s)\x1f\x8b\x08\x00.{6}")


class ValueMasker:
    """A mask is as long as its value, which keeps each Content-Length and chunk boundary true."""

    def __init__(self) -> None:
        self._masks: dict[bytes, bytes] = {}
        self._longest = 0
        self._cookies: list[bytes] = []
        self._tails: dict[Hashable, bytes] = {}
        self._compressed: dict[Hashable, tuple[Headers, bytes]] = {}

    def learn(self, secret: str, *, is_cookie: bool = False) -> None:
        value = secret.encode(errors="surrogatepass")
        if value in self._masks or secret.startswith(MASK):
            return
        # A stand-in such as `not-needed` is no secret, and may well be a word on a page.
        if len(secret) < 20 and not (len(secret) >= 8 and re.search(r"\d", secret)):
            return
        values = [*self._masks, value]
        if is_cookie:
            self._cookies.append(value)
            if len(self._cookies) > _MOST_COOKIES:
                values.remove(self._cookies.pop(0))
        values.sort(key=len, reverse=True)  # One value can hold another.
        self._masks = {each: MASK.encode().ljust(len(each), b"_") for each in values}
        self._longest = len(values[0])

    def masked(self, data: bytes) -> bytes:
        for value, mask in self._masks.items():
            if value in data:
                data = data.replace(value, mask)
        return data

    def masked_text(self, text: str) -> str:
        if not self._masks:
            return text
        return self.masked(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")

    def begin(self, stream: Hashable, headers: Headers) -> None:
        if self._masks and header(headers, "content-encoding"):
            self._compressed[stream] = headers, b""

    def end(self, stream: Hashable) -> None:
        self._tails.pop(stream, None)
        self._compressed.pop(stream, None)

    def masked_piece(self, stream: Hashable, piece: bytes) -> bytes:
        """Nothing is held back, so of a value that is cut, up to the first half can get through."""
        if not self._masks:
            return piece
        if stream in self._compressed:
            piece = self._masked_inside(stream, piece)
        before = self._tails.get(stream, b"")
        joined = before + piece
        self._tails[stream] = joined[-self._longest :]
        masked = self.masked(joined)
        for value, mask in self._masks.items():
            # A shorter start, such as `sk-proj-`, may well be the start of something else.
            at = masked.find(value[: len(value) // 2 + 1], -len(value))
            if at >= 0 and value.startswith(masked[at:]):
                masked = masked[:at] + mask[: len(masked) - at]
        return piece if masked is joined else masked[len(before) :]

    def _masked_inside(self, stream: Hashable, piece: bytes) -> bytes:
        """Only a body that comes whole can be compressed anew: what is stored cannot be changed."""
        headers, stored = self._compressed.pop(stream)
        if not stored and _GZIP_HEADER.fullmatch(piece):  # Many servers send it ahead.
            self._compressed[stream] = headers, piece
        elif len(piece) <= _LARGEST_COMPRESSED:
            with suppress(TooLarge):
                plain = decompress(stored + piece, headers)
                if (masked := self.masked(plain)) is not plain:
                    return (recompress(stored + piece, headers, masked) or stored + piece)[
                        len(stored) :
                    ]
        return piece
