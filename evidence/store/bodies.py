"""How a body is kept in blobs: its pieces and its long strings apart, so that each is kept once.

What is left of the body is its *rest*. A *recipe* says where in the rest each blob goes.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.base.errors import Damage
from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.base.recent_cache import RecentCache
from stillframe._core.evidence.datamodel.entries import Entry
from stillframe._core.evidence.datamodel.pieces import CutBody, CutEntry, Cutter
from stillframe._core.evidence.store.blobs import MIN_BLOB_SIZE, BlobReader
from stillframe._core.evidence.store.long_strings import (
    Spelling,
    find_long_strings,
    spell,
    unspell,
)

Address = Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]


class Insert(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """A piece or a long string, and where it was taken out."""

    offset: Annotated[int, msgspec.Meta(ge=0)]
    """In the rest."""
    form: Literal["piece"] | Spelling
    address: Address
    inserts: tuple["Insert", ...] = ()
    """The long strings of a piece, whose blob is then its rest."""


class Recipe(Struct, frozen=True, array_like=True, gc=False):
    rest: Address | None
    """None if the rest is small, and has stayed in the entry as its body."""
    inserts: tuple[Insert, ...]


StoredBody = Address | Recipe | None
"""What a journal holds beside an entry: the blob that is its whole body, a recipe, or nothing."""


def list_inserts(inserts: Iterable[Insert]) -> Iterator[Insert]:
    """These, each followed by its own."""
    for insert in inserts:
        yield insert
        if insert.inserts:
            yield from list_inserts(insert.inserts)


class BodyWriter:
    """Moves the bodies of one run into blobs. `put` stores a blob and returns its address."""

    def __init__(self, put: Callable[[bytes], bytes]) -> None:
        self._put = put
        self._cutter = Cutter()
        self._pieces = RecentCache[bytes, Insert]()
        self._strings = RecentCache[bytes, Insert]()

    def store(self, entry: Entry) -> tuple[Entry, StoredBody]:
        """The entry as the journal holds it, and what stands for the rest of its body."""
        if len(entry.body) < MIN_BLOB_SIZE:
            return entry, None
        self._strings.trim()
        cut = self._cutter.cut_entry(entry)
        if isinstance(cut, CutEntry):
            self._pieces.trim()
            rest, inserts = _take_out(cut.body, self._store_piece)
        else:
            rest, inserts = _take_out(_cut_at_strings(entry.body), self._store_string)
        if len(rest) < MIN_BLOB_SIZE:
            return replace(entry, body=rest), Recipe(None, inserts)
        address = self._put(rest)
        return replace(entry, body=b""), Recipe(address, inserts) if inserts else address

    def _store_piece(self, piece: bytes) -> Insert:
        if known := self._pieces.get(piece):
            return known
        rest, inserts = _take_out(_cut_at_strings(piece), self._store_string)
        return self._pieces.add(piece, Insert(0, "piece", self._put(rest), inserts), len(piece))

    def _store_string(self, written: bytes) -> Insert:
        if known := self._strings.get(written):
            return known
        spelling, content = unspell(written)
        return self._strings.add(written, Insert(0, spelling, self._put(content)), len(written))


def _cut_at_strings(data: bytes) -> CutBody:
    parts: list[bytes] = []
    offset = 0
    for start, end in find_long_strings(data):
        parts += data[offset:start], data[start:end]
        offset = end
    return (*parts, data[offset:])


def _take_out(body: CutBody, store: Callable[[bytes], Insert]) -> tuple[bytes, tuple[Insert, ...]]:
    inserts = []
    offset = 0
    for gap, part in zip(body[::2], body[1::2], strict=False):
        offset += len(gap)
        inserts.append(replace(store(part), offset=offset))
    return b"".join(body[::2]), tuple(inserts)


class BodyReader:
    """Puts the bodies of one run together again. Raises Damage if a blob is not intact."""

    def __init__(self, blobs: BlobReader) -> None:
        self._blobs = blobs
        self._pieces = RecentCache[tuple[object, ...], bytes]()
        self._strings = RecentCache[tuple[object, ...], bytes]()

    def read(self, entry: Entry, stored: bytes | Recipe) -> Entry | CutEntry:
        if isinstance(stored, bytes):
            return replace(entry, body=self._blobs.get(stored))
        has_pieces = bool(stored.inserts) and stored.inserts[0].form == "piece"
        if has_pieces:
            self._pieces.trim()
        self._strings.trim()
        rest = self._blobs.get(stored.rest) if stored.rest else entry.body
        body = self._put_back(rest, stored.inserts)
        if has_pieces:
            return CutEntry(replace(entry, body=b""), body)
        return replace(entry, body=b"".join(body))

    def _put_back(self, rest: bytes, inserts: Iterable[Insert]) -> CutBody:
        parts: list[bytes] = []
        offset = 0
        room = BODY.value
        for insert in inserts:
            parts += rest[offset : insert.offset], self._read_insert(insert)
            offset = insert.offset
            room -= len(parts[-2]) + len(parts[-1])
            if room < 0:
                raise BODY.refusal("A stored body")
        return (*parts, rest[offset:])

    def _read_insert(self, insert: Insert) -> bytes:
        cache = self._pieces if insert.form == "piece" else self._strings
        key = insert.form, insert.address, insert.inserts
        if known := cache.get(key):
            return known
        if insert.form == "piece":
            # The JSON around a long string is the same in most pieces, so it is cached too.
            rest = self._read_insert(Insert(0, "raw", insert.address))
            data = b"".join(self._put_back(rest, insert.inserts))
        else:
            content = self._blobs.get(insert.address)
            try:
                data = spell(content, insert.form)
            except ValueError:
                raise Damage(f"the blob {insert.address.hex()} is not the text it was") from None
        return cache.add(key, data, len(data))
