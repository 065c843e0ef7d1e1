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
_MAX_TEXT_BYTES = 16 << 20
_MAX_SEARCHES = 256


class ValueHistory:
    """Entries are read only when a value is looked up, which most replays never do.

    Picking out their values is slow. So it waits until a plain search finds the value that is
    looked up, or until such searches would cost more.
    """

    def __init__(self, index: TrafficIndex) -> None:
        self._index = index
        self._unread = bytearray(index.entry_count)
        self._new_pieces = NewPieces()
        self._text = bytearray()
        self._searches = 0
        self._values: set[bytes] = set()

    def add(self, index: int) -> None:
        self._unread[index] = True

    def has(self, value: bytes) -> bool:
        index = self._unread.find(True)
        while index >= 0:
            self._unread[index] = False
            self._text += self._new_pieces.take(self._read_text(index)) + b" "
            if len(self._text) > _MAX_TEXT_BYTES:
                self._pick_values()
            index = self._unread.find(True, index)
        parts = _find_in_words(value)
        unknown = parts - self._values
        self._searches += 1
        if self._searches > _MAX_SEARCHES or (unknown and all(it in self._text for it in unknown)):
            self._pick_values()
        return bool(parts) and parts <= self._values

    def _pick_values(self) -> None:
        self._values |= _find_in_words(bytes(self._text))
        self._text.clear()
        self._searches = 0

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
