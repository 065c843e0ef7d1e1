"""Masks credentials whose values are already known, wherever they turn up again."""

import re
from collections.abc import Hashable
from contextlib import suppress

from stillframe._core.evidence.base.limits import TooLarge
from stillframe._core.evidence.datamodel.content_encoding import decompress, recompress
from stillframe._core.evidence.datamodel.entries import Headers, header_value

MASK = "REDACTED"

# A site can set a new cookie in every reply, and each known value costs a search of every body.
_MAX_COOKIES = 8
# The agent waits while a chunk is looked into.
_MAX_COMPRESSED_BYTES = 1 << 16
_GZIP_HEADER = re.compile(rb"(?s)\x1f\x8b\x08\x00.{6}")


class ValueMasker:
    """Replaces known values in bodies, streams and text.

    A mask is as long as its value, which keeps each Content-Length and chunk boundary true.
    """

    def __init__(self) -> None:
        self._masks: dict[bytes, bytes] = {}
        self._max_length = 0
        self._cookies: list[bytes] = []
        self._tails: dict[Hashable, bytes] = {}
        self._compressed: dict[Hashable, tuple[Headers, bytes]] = {}

    def learn(self, secret: str, *, is_cookie: bool = False) -> None:
        value = secret.encode(errors="surrogatepass")
        if value in self._masks or secret.startswith(MASK):
            return
        # A placeholder such as `not-needed` is no secret, and may well be a word on a page.
        if len(secret) < 20 and not (len(secret) >= 8 and re.search(r"\d", secret)):
            return
        values = [*self._masks, value]
        if is_cookie:
            self._cookies.append(value)
            if len(self._cookies) > _MAX_COOKIES:
                values.remove(self._cookies.pop(0))
        values.sort(key=len, reverse=True)  # One value can hold another.
        self._masks = {known: MASK.encode().ljust(len(known), b"_") for known in values}
        self._max_length = len(values[0])

    def mask(self, data: bytes) -> bytes:
        """The masked bytes, or the very same object if they hold no known value."""
        for value, mask in self._masks.items():
            if value in data:
                data = data.replace(value, mask)
        return data

    def mask_text(self, text: str) -> str:
        if not self._masks:
            return text
        return self.mask(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")

    def begin_stream(self, stream: Hashable, headers: Headers) -> None:
        if self._masks and header_value(headers, "content-encoding"):
            self._compressed[stream] = headers, b""

    def end_stream(self, stream: Hashable) -> None:
        self._tails.pop(stream, None)
        self._compressed.pop(stream, None)

    def mask_chunk(self, stream: Hashable, chunk: bytes) -> bytes:
        """Mask the next chunk of a stream.

        Nothing is held back, so up to the first half of a value that is cut can get through.
        """
        if not self._masks:
            return chunk
        if stream in self._compressed:
            chunk = self._mask_compressed(stream, chunk)
        tail = self._tails.get(stream, b"")
        joined = tail + chunk
        self._tails[stream] = joined[-self._max_length :]
        masked = self.mask(joined)
        for value, mask in self._masks.items():
            # A shorter start, such as `sk-proj-`, may well be the start of something else.
            start = masked.find(value[: len(value) // 2 + 1], -len(value))
            if start >= 0 and value.startswith(masked[start:]):
                masked = masked[:start] + mask[: len(masked) - start]
        return chunk if masked is joined else masked[len(tail) :]

    def _mask_compressed(self, stream: Hashable, chunk: bytes) -> bytes:
        """Mask a compressed body if it comes whole. Stored chunks cannot be changed."""
        headers, stored = self._compressed.pop(stream)
        if not stored and _GZIP_HEADER.fullmatch(chunk):  # Many servers send it ahead.
            self._compressed[stream] = headers, chunk
        elif len(chunk) <= _MAX_COMPRESSED_BYTES:
            with suppress(TooLarge):
                body = stored + chunk
                plain = decompress(body, headers)
                masked = self.mask(plain)
                if masked is not plain:
                    return (recompress(body, headers, masked) or body)[len(stored) :]
        return chunk
