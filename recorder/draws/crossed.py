"""Finds the draws that crossed a tap, which are all that a recording keeps of them."""

import queue
import re
import threading
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from urllib.parse import unquote_to_bytes

from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.base.limits import TooLarge
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.datamodel.content_encoding import decompress
from stillframe._core.evidence.datamodel.entries import PAGES, Entry, Message, Request
from stillframe._core.recorder.draws.feed import Draw, DrawFeed
from stillframe._core.recorder.draws.renderings import MIN_LONG, MIN_SHORT, Rendering, render
from stillframe._core.recorder.draws.search import (
    TOKEN_CHARACTERS,
    NewPieces,
    RenderingIndex,
    keep_only,
    split_tokens,
)

DRAWN_TOPIC = "drawn"
"""Its Facts are never sealed or published. The first release kept whole UUIDs there, in a dict."""

_KEEP_DIGITS = keep_only(b"0123456789")
_KEEP_HEX = keep_only(b"0123456789abcdef"), keep_only(b"0123456789ABCDEF")
_HEX = re.compile("[0-9a-f]+|[0-9A-F]+")
_MAX_GLUED_BYTES = 12
_MAX_QUEUED = 4
_MAX_LITERALS = 64
_MAX_REMEMBERED_TOKENS = 100_000
_MAX_FORM_BYTES = 1 << 16


class CrossedDraws(Struct, frozen=True, kw_only=True):
    """The Facts of a run in which a process had the hooks."""

    pieces: list[Rendering]
    folders: dict[str, str]
    ordered: dict[str, dict[str, int]] = {}
    """As `DrawFeed.count_ordered` gives it."""


class DrawFinder:
    """Searches the agent's requests in a thread of its own. Give it entries that are scrubbed."""

    def __init__(self, feed: DrawFeed) -> None:
        self._feed = feed
        self._draw_count = 0
        self._index = RenderingIndex()
        self._literals: deque[Rendering] = deque(maxlen=_MAX_LITERALS)
        """The newest renderings that are not found by their tokens."""
        self._new_pieces = NewPieces()
        self._seen_tokens: set[bytes] = set()
        self._found: dict[Rendering, None] = {}  # An ordered set.
        self._queue: queue.Queue[tuple[Request | Message, list[Draw]] | None]
        self._queue = queue.Queue(_MAX_QUEUED)
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def observe(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            if (isinstance(entry, Request) and entry.tap != PAGES) or (
                isinstance(entry, Message) and entry.by == "agent"
            ):
                draws = self._feed.read(self._draw_count)
                self._draw_count += len(draws)
                if self._draw_count and self._thread.is_alive():
                    self._queue.put((entry, draws))

    def stop(self) -> None:
        if self._thread.is_alive():
            self._queue.put(None)
            self._thread.join()

    def finish(self) -> CrossedDraws | None:
        """None if no process had the hooks."""
        self.stop()
        self._feed.read(self._draw_count)
        if not self._feed.is_hooked:
            return None
        return CrossedDraws(
            pieces=list(self._found), folders=self._feed.folders, ordered=self._feed.count_ordered()
        )

    def _run(self) -> None:
        while item := self._queue.get():
            entry, draws = item
            try:
                for draw in draws:
                    self._add(draw)
                self._search(self._read_text(entry))
            except Exception:  # It costs a binding in a replay, and must not cost the run.
                logger.debug("A request was not searched for draws", exc_info=True)

    def _add(self, draw: Draw) -> None:
        for rendering in render(draw):
            text = rendering.text
            is_short = len(text) < MIN_LONG and not _HEX.fullmatch(text)
            if is_short or text.encode().translate(None, TOKEN_CHARACTERS):
                self._literals.append(rendering)
            else:
                self._index.add(rendering)

    def _read_text(self, entry: Request | Message) -> bytes:
        if isinstance(entry, Message):
            return self._new_pieces.take(entry.body)
        body = entry.body
        with suppress(TooLarge):
            body = decompress(body, entry.headers)
        # A request's key has its query and its form decoded.
        head = [entry.target, *(value for _, value in entry.headers)]
        encoded = " ".join(head).encode(errors="replace")
        if len(body) <= _MAX_FORM_BYTES and not body.startswith((b"{", b"[")):
            encoded += b" " + body
        return b" ".join([encoded, unquote_to_bytes(encoded), self._new_pieces.take(body)])

    def _search(self, text: bytes) -> None:
        for rendering in [it for it in self._literals if it.text.encode() in text]:
            self._literals.remove(rendering)
            self._found[rendering] = None
        if not self._index.by_gram:
            return
        tokens = split_tokens(text)
        self._search_long({token for token in tokens if len(token) >= MIN_LONG})
        if self._index.has_short:
            self._search_short(b" ".join(tokens))

    def _search_long(self, tokens: set[bytes]) -> None:
        if len(self._seen_tokens) > _MAX_REMEMBERED_TOKENS:
            self._seen_tokens.clear()
        for token in tokens - self._seen_tokens:
            for span in self._index.long_spans(token):
                text = token[span.start : span.end].decode()
                self._keep(span.rendering, text, span.start - span.origin)
        self._seen_tokens |= tokens

    def _search_short(self, text: bytes) -> None:
        numbers = set(text.translate(_KEEP_DIGITS).split())
        runs = numbers.union(*(text.translate(table).split() for table in _KEEP_HEX))
        for piece in _list_short_pieces(runs) | {it for it in numbers if len(it) < MIN_SHORT}:
            word = piece.decode()
            for gram in piece[:MIN_SHORT], piece[-MIN_SHORT:]:
                for rendering in self._index.by_gram.get(gram, ()):
                    own, is_uuid = rendering.text, rendering.kind == "uuid"
                    if own == word or (is_uuid and own.startswith(word)):
                        self._keep(rendering, word, 0)
                    elif is_uuid and own.endswith(word):
                        self._keep(rendering, word, len(own) - len(word))

    def _keep(self, rendering: Rendering, text: str, offset: int) -> None:
        piece = replace(rendering, text=text, is_whole=text == rendering.text, offset=offset)
        self._found[piece] = None


def _list_short_pieces(runs: Iterable[bytes]) -> set[bytes]:
    """Each short run of hex digits, and its ends, since a word such as `tab` may be glued to it."""
    return {
        piece
        for run in runs
        if MIN_SHORT <= len(run) <= _MAX_GLUED_BYTES
        for size in range(MIN_SHORT, MIN_LONG)
        for piece in (run[:size], run[-size:])
    }
