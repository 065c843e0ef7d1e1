"""The values that look volatile in the traffic replayed so far. The agent did not invent those."""

import re
import string

from stillframe._core.evidence.datamodel.content_encoding import decompress
from stillframe._core.evidence.datamodel.entries import SWITCHING_PROTOCOLS, Reply, Request
from stillframe._core.recorder.draws.search import NewPieces, keep_only
from stillframe._core.replay.match.index import TrafficIndex
from stillframe._core.replay.match.values.deltas import join_deltas
from stillframe._core.replay.match.values.shapes import find_values

_KEEP_WORDS = keep_only((string.ascii_letters + string.digits + "+/_.:?&=-").encode())
_MAY_BE_VALUE = re.compile(rb"[\d/]")


class ValueHistory:
    """Entries are scanned only when a value is looked up, which most replays never do."""

    def __init__(self, index: TrafficIndex) -> None:
        self._index = index
        self._unscanned = bytearray(index.entry_count)
        self._new_pieces = NewPieces()
        self._values: set[bytes] = set()

    def add(self, index: int) -> None:
        self._unscanned[index] = True

    def has(self, value: bytes) -> bool:
        index = self._unscanned.find(True)
        while index >= 0:
            self._unscanned[index] = False
            self._values |= _find_in_words(self._new_pieces.take(self._read_text(index)))
            index = self._unscanned.find(True, index)
        parts = _find_in_words(value)
        return bool(parts) and parts <= self._values

    def _read_text(self, index: int) -> bytes:
        entry = self._index.entry(index)
        if isinstance(entry, Request):
            return (
                entry.target.encode(errors="replace") + b" " + decompress(entry.body, entry.headers)
            )
        if isinstance(entry, Reply) and entry.status != SWITCHING_PROTOCOLS:
            # Its chunks can be compressed, or cut through a value.
            stored = b"".join(part.body for part in self._index.rest_of_call(index))
            body = decompress(stored, entry.headers)
            return b" ".join([repr(entry.headers).encode(), body, *join_deltas(body)])
        return entry.body


def _find_in_words(text: bytes) -> set[bytes]:
    """The pattern is slow, so it gets each word once, and only if it has a digit or a slash."""
    words = set(text.translate(_KEEP_WORDS).split())
    return find_values(b" ; ".join(filter(_MAY_BE_VALUE.search, words)))
