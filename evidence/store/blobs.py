"""Blobs: large bodies, each stored once under its address, which is the SHA-256 of its bytes.

A new blob is *loose*: a compressed file of its own in `blobs/`. `pack` moves similar blobs into
a *block* in `blocks/`, which is a table of addresses and then one zstd stream. The *block index*
says which block holds an address. It is only a hint: without it, the blocks' tables are searched.
"""

import heapq
import io
import os
import re
import secrets
import threading
import time
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from hashlib import sha256
from itertools import chain, starmap
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import msgspec
import zstandard

from stillframe._core.evidence.base.errors import BadInput, Damage
from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.store.files import (
    MAX_FORMAT_LINE,
    FileLock,
    ReadablePath,
    format_line,
    read_format_line,
    strip_format_line,
    write_atomically,
)
from stillframe._core.evidence.store.frames import encode_frame, read_frame

# A smaller body stays in the journal: as a file it would take a whole disk block anyway.
MIN_BLOB_SIZE = 4096
# Both count the uncompressed bytes of a block. A small block is decompressed whole.
SMALL_BLOCK_SIZE = 1 << 20
MAX_BLOCK_SIZE = 24 << 20

_BLOCK_NAME = re.compile("[0-9a-f]{16}")
_WINDOW_LOG = 23
_LOCK_TIMEOUT_SECONDS = 10
# A row of the block index is the first 8 bytes of an address, then the 8 of a block's name.
_INDEX_KEY_SIZE = 8
_INDEX_ROW_SIZE = 16

_decode_table = msgspec.msgpack.Decoder(
    list[tuple[bytes, Annotated[int, msgspec.Meta(ge=0)]]]
).decode


def loose_blob_name(address: bytes) -> str:
    """The path of a loose blob, relative to the store."""
    digits = address.hex()
    return f"blobs/{digits[:2]}/{digits[2:]}"


class _PerThread(threading.local):
    def __init__(self) -> None:
        # Making one for each body costs a tenth more, and threads cannot share one.
        self.compressor = zstandard.ZstdCompressor(1)


_per_thread = _PerThread()


def encode_loose_blob(body: bytes) -> bytes:
    return format_line("blob") + _per_thread.compressor.compress(body)


class BlobReader:
    """Reads blobs, loose or in blocks, while a `pack` may be moving them. It is thread-safe."""

    def __init__(self, root: ReadablePath) -> None:
        self._root = root
        self._blocks = root / "blocks"
        self._recent_blocks: deque[_LoadedBlock] = deque(maxlen=4)
        # A run's text and its screenshots are in different blocks, and are read by turns.
        self._cursors: list[_BlockCursor] = []
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._root,)

    def get(self, address: bytes) -> bytes:
        """The body at an address. Raises Damage if the store has no intact copy."""
        first_damage = None
        for block in chain(self._likely_locations(address), self._search_blocks(address)):
            try:
                if body := self._read(address, block):
                    return body
            except Damage as damage:
                first_damage = first_damage or damage
        raise first_damage or Damage(f"{self._root / loose_blob_name(address)} is missing")

    def has(self, address: bytes) -> bool:
        """Whether an intact copy is where it is expected. This does not search every block."""
        return any(self.try_read(address, block) for block in self._likely_locations(address))

    def has_packed(self, address: bytes) -> bool:
        """Whether the block that the index names has an intact copy."""
        block = _look_up_block(self._blocks, address)
        return bool(block and self.try_read(address, block))

    def try_read(self, address: bytes, block: str | None) -> bytes | None:
        """The copy in one block, or with None the loose copy, if it is there and intact."""
        try:
            return self._read(address, block)
        except Damage:
            return None

    def block_names(self) -> list[str]:
        try:
            names = [path.name for path in self._blocks.iterdir()]
        except FileNotFoundError:
            return []
        return [name for name in names if _BLOCK_NAME.fullmatch(name)]

    def _likely_locations(self, address: bytes) -> Iterator[str | None]:
        """Cheapest first: a block that is in memory, the loose file, the block in the index."""
        with self._lock:
            loaded = next((block for block in self._recent_blocks if address in block.table), None)
        if loaded:
            yield loaded.path.name
        yield None
        if name := _look_up_block(self._blocks, address):
            yield name

    def _search_blocks(self, address: bytes) -> Iterator[str]:
        """Each block whose table lists an address."""
        searched: set[str] = set()
        # `pack` writes a blob's new block before it deletes the old copy, so list them again.
        while names := set(self.block_names()) - searched:
            yield from (name for name in names if self._block_lists(name, address))
            searched |= names

    def _block_lists(self, name: str, address: bytes) -> bool:
        path = self._blocks / name
        with suppress(Damage, BadInput, FileNotFoundError), path.open("rb") as file:
            return address in read_block_table(file, path)
        return False

    def _read(self, address: bytes, block: str | None) -> bytes | None:
        return self._read_packed(address, block) if block else self._read_loose(address)

    def _read_loose(self, address: bytes) -> bytes | None:
        path = self._root / loose_blob_name(address)
        try:
            compressed = strip_format_line(path.read_bytes(), "blob", path)
            if zstandard.frame_content_size(compressed) > BODY.value:
                # One flipped bit can make the size huge, and then decompressing fails at once.
                _new_decompressor().stream_reader(compressed).read(SMALL_BLOCK_SIZE)
                raise BODY.refusal(f"The body in {path}")
            body = zstandard.decompress(compressed)
        except FileNotFoundError:
            return None
        except zstandard.ZstdError:
            raise Damage(f"{path} cannot be decompressed") from None
        if sha256(body).digest() != address:
            raise Damage(f"{path} does not match its hash")
        return body

    def _read_packed(self, address: bytes, name: str) -> bytes | None:
        try:
            with self._lock:
                block = self._load_block(name)
                return block.read(address, self._cursor_for) if address in block.table else None
        except FileNotFoundError:
            raise Damage(f"{self._blocks / name} is missing") from None

    def _cursor_for(self, block: "_LoadedBlock") -> "_BlockCursor":
        """The cursor that is in this block, or else the one that was used longest ago."""
        cursors = self._cursors = self._cursors or [_BlockCursor(), _BlockCursor()]
        if cursors[-1].block is not block:
            cursors.reverse()
        return cursors[-1]

    def _load_block(self, name: str) -> "_LoadedBlock":
        for block in self._recent_blocks:
            if block.path.name == name:
                self._recent_blocks.remove(block)
                break
        else:
            block = _LoadedBlock(self._blocks / name)
        if block.size <= MAX_BLOCK_SIZE:
            self._recent_blocks.append(block)
        return block


class BlobStore(BlobReader):
    """The blobs of a store on this machine, which can also be written."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.root = root
        self.folder = root / "blobs"

    def loose_path(self, address: bytes) -> Path:
        return self.root / loose_blob_name(address)

    def put(self, body: bytes) -> bytes:
        """Store a body as a loose blob, and return its address. This repairs a damaged copy.

        Blocks are not consulted, so that no writer depends on one. `pack` drops the duplicate.
        """
        address = sha256(body).digest()
        with suppress(BadInput):  # The copy that is there is over the limit, or of a later format.
            if self.try_read(address, None):
                return address
        path = self.loose_path(address)
        path.parent.mkdir(0o700, exist_ok=True)
        write_atomically(path, encode_loose_blob(body), durable=False)
        return address

    def list_loose(self) -> Iterator[tuple[bytes, Path]]:
        """Each loose file's address and path. The remains of a write have an empty address."""
        for folder in self.folder.glob("??/"):
            with suppress(FileNotFoundError), os.scandir(folder) as files:
                for file in files:
                    try:
                        address = bytes.fromhex(folder.name + file.name)
                    except ValueError:
                        address = b""
                    yield address, Path(file)

    def lock_shared(self, *, wait: bool) -> FileLock:
        """Take the lock that a writer holds from storing a blob until a journal refers to it."""
        # The lock on the root is a gate. Without it, overlapping writers could starve `pack`.
        with FileLock(self.root, shared=True, wait=wait):
            return FileLock(self.folder, shared=True, wait=wait)

    @contextmanager
    def lock_exclusive(self) -> Iterator[None]:
        """Keep writers out. Raises BlockingIOError if one holds on for too long."""
        deadline = time.monotonic() + _LOCK_TIMEOUT_SECONDS
        with _lock_before(self.root, deadline), _lock_before(self.folder, deadline):
            yield


def _lock_before(path: Path, deadline: float) -> FileLock:
    while True:
        try:
            return FileLock(path, wait=False)
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.002)


def read_block_table(file: BinaryIO, path: ReadablePath) -> dict[bytes, tuple[int, int]]:
    """The offset and size of each address in a block's stream, in the order of that stream."""
    read_format_line(file, "block", path)
    try:
        rows = _decode_table(read_frame(file) or b"")
    except ValueError:
        raise Damage(f"{path} is not what was written") from None
    table = {}
    offset = 0
    for address, size in rows:
        table[address] = offset, size
        offset += size
    if len(table) < len(rows) or (len(rows) > 1 and offset > MAX_BLOCK_SIZE):
        raise Damage(f"{path} is not what was written")
    return table


class _LoadedBlock:
    """A block in memory, still compressed."""

    def __init__(self, path: ReadablePath) -> None:
        self.path = path
        file = io.BytesIO(path.read_bytes())
        self.table = read_block_table(file, path)
        self.compressed = file.read()
        self.size = sum(size for _, size in self.table.values())

    @cached_property
    def _decompressed(self) -> bytes:
        return _new_decompressor().stream_reader(self.compressed).read(self.size)

    def read(self, address: bytes, cursor_for: "Callable[[_LoadedBlock], _BlockCursor]") -> bytes:
        offset, size = self.table[address]
        if size > SMALL_BLOCK_SIZE and size > BODY.value:
            raise BODY.refusal(f"A body in {self.path}")
        with suppress(zstandard.ZstdError):
            if self.size <= SMALL_BLOCK_SIZE:
                body = self._decompressed[offset : offset + size]
            else:
                body = cursor_for(self).read(self, offset, size)
            if sha256(body).digest() == address:
                return body
        raise Damage(f"{self.path} is not what was written")


class _BlockCursor:
    """An open stream in one large block, so that reading forward does not start over."""

    def __init__(self) -> None:
        self.block: _LoadedBlock | None = None
        self._stream: zstandard.ZstdDecompressionReader | None = None

    @cached_property
    def _decompressor(self) -> zstandard.ZstdDecompressor:
        return _new_decompressor()

    def read(self, block: _LoadedBlock, offset: int, size: int) -> bytes:
        stream = self._stream
        self._stream = None  # A stream that raises is not used again.
        if stream is None or block is not self.block or stream.tell() > offset:
            stream = self._decompressor.stream_reader(block.compressed)
        stream.seek(offset)
        body = stream.read(size)
        self.block, self._stream = block, stream
        return body


def _new_decompressor() -> zstandard.ZstdDecompressor:
    return zstandard.ZstdDecompressor(max_window_size=1 << _WINDOW_LOG)


def write_blocks(
    folder: Path, bodies: Iterator[tuple[bytes, int]], level: int
) -> Iterator[tuple[str, list[bytes]]]:
    """Write bodies into new blocks, in order, and yield each block's name and addresses.

    Each body comes with the size of the largest block that it may be put in.
    """
    settings = zstandard.ZstdCompressionParameters.from_level(
        level, window_log=_WINDOW_LOG, search_log=6, min_match=6, enable_ldm=True
    )
    compressor = zstandard.ZstdCompressor(compression_params=settings)
    pending = next(bodies, None)
    while pending:
        stream = compressor.compressobj()
        compressed = bytearray()
        rows: list[tuple[bytes, int]] = []
        size = 0
        while pending:
            body, max_size = pending
            fits = size + len(body) <= min(max_size, MAX_BLOCK_SIZE)
            if rows and (not fits or _is_slow_to_seek(len(rows), size, len(compressed))):
                break
            rows.append((sha256(body).digest(), len(body)))
            compressed += stream.compress(body)
            size += len(body)
            pending = next(bodies, None)
        name = secrets.token_hex(_INDEX_ROW_SIZE - _INDEX_KEY_SIZE)
        table = encode_frame(msgspec.msgpack.encode(rows))
        write_atomically(folder / name, format_line("block") + table + compressed + stream.flush())
        yield name, [address for address, _ in rows]


def _is_slow_to_seek(body_count: int, size: int, compressed_size: int) -> bool:
    """Reading a body decompresses all before it, and dissimilar bodies gain nothing in return."""
    are_dissimilar = body_count >= 16 and size < 5 * compressed_size
    return compressed_size > (1 << 16 if are_dissimilar else 1 << 20)


def write_block_index(folder: Path, rows: Iterable[tuple[bytes, str]]) -> None:
    """Write the index of a folder of blocks, from (address, block name) pairs in sorted order."""
    write_atomically(folder / "index", chain([format_line("index")], starmap(_index_row, rows)))


def add_to_block_index(folder: Path, rows: Iterable[tuple[bytes, str]]) -> None:
    """As `write_block_index`, keeping the rows that it has. A new row is found before an old."""
    path = folder / "index"
    with path.open("rb") if path.exists() else io.BytesIO() as file:
        file.readline(MAX_FORMAT_LINE)
        old = iter(partial(file.read, _INDEX_ROW_SIZE), b"")
        merged = heapq.merge(starmap(_index_row, rows), old, key=lambda row: row[:_INDEX_KEY_SIZE])
        write_atomically(path, chain([format_line("index")], merged))


def _index_row(address: bytes, block: str) -> bytes:
    return address[:_INDEX_KEY_SIZE] + bytes.fromhex(block)


def _look_up_block(folder: ReadablePath, address: bytes) -> str | None:
    """The block that the index names for an address, by binary search in the file."""
    try:
        file = (folder / "index").open("rb")
    except FileNotFoundError:
        return None
    start = len(format_line("index"))
    key = address[:_INDEX_KEY_SIZE]

    def read_row(number: int) -> bytes:
        file.seek(start + number * _INDEX_ROW_SIZE)
        return file.read(_INDEX_ROW_SIZE)

    with file:
        row_count = (file.seek(0, os.SEEK_END) - start) // _INDEX_ROW_SIZE
        row = read_row(bisect_left(range(row_count), key, key=read_row))
    if len(row) == _INDEX_ROW_SIZE and row.startswith(key):
        return row[_INDEX_KEY_SIZE:].hex()
    return None
