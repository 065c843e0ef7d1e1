"""Packing a store: deleting unused blobs by mark and sweep, and compressing what is left."""

import os
import secrets
import shutil
import string
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol, TypeVar

from msgspec import Struct

from stillframe._core.evidence.base.errors import BadInput, Damage, StillframeError
from stillframe._core.evidence.base.scratch import ScratchDatabase
from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.store.blobs import (
    MAX_BLOCK_SIZE,
    SMALL_BLOCK_SIZE,
    read_block_table,
    write_block_index,
    write_blocks,
)
from stillframe._core.evidence.store.files import (
    FileLock,
    UnsupportedVersion,
    is_locked,
    sync_path,
    write_atomically,
)
from stillframe._core.evidence.store.journal import compress_journal
from stillframe._core.evidence.store.layout import StoreLayout
from stillframe._core.evidence.store.reader import StoredRun
from stillframe._core.evidence.store.writer import WriteFailed

T = TypeVar("T")

UNSORTED_MARKER = "unsorted"
"""A file among the blocks, which says that the newest of them were packed in haste."""

_LEVEL = 9
# The newest blocks are rewritten with the new blobs, so that packing often does nearly as well
# as packing once. This is how many bytes of them.
_REWRITE_BUDGET = 128 << 20
# A block holds at most this many times the size of a body in it, which bounds the cost of a read.
_MAX_BLOCK_TO_BODY_RATIO = 256
_SMALL_BODY_SIZE = 1 << 14
_ALPHANUMERIC = (string.ascii_letters + string.digits).encode()

_SCHEMA = """
    -- Blobs that a journal refers to, in order of first use. A reply's chunks share a group.
    CREATE TABLE used (use_order INTEGER PRIMARY KEY, address BLOB UNIQUE, group_id BLOB);
    -- The blobs in each block.
    CREATE TABLE packed (address BLOB, block TEXT, PRIMARY KEY (address, block)) WITHOUT ROWID;
    CREATE INDEX packed_by_block ON packed (block);
    -- Blobs to write into new blocks, and the block to read each from: NULL if it is loose.
    CREATE TABLE to_move (address BLOB PRIMARY KEY, block TEXT, shape BLOB, size INT) WITHOUT ROWID;
    -- Loose blobs to delete once the new blocks are written.
    CREATE TABLE to_delete (address BLOB);
"""
_BLOCKS_WITH_WASTE = """
    SELECT DISTINCT block FROM packed WHERE address NOT IN (SELECT address FROM used)
    OR address IN (SELECT address FROM packed GROUP BY address HAVING count(*) > 1)
"""
# Two copies of a page begin with the same punctuation (their shape) and have nearly the same size,
# so this puts them side by side without comparing them. The chunks of a reply stay together. Small
# bodies keep the order in which they are used, to be read one after the other.
_SIMILAR_BLOBS_TOGETHER = """
    SELECT address, block, group_size FROM (
        SELECT *, sum(size) OVER reply AS group_size, first_value(shape) OVER reply AS group_shape,
            min(use_order) OVER reply AS group_order
        FROM to_move JOIN used USING (address) WINDOW reply AS (
            PARTITION BY group_id ORDER BY use_order
            ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
        )
    ) ORDER BY
        CASE WHEN group_size > ?1 THEN group_shape END, max(group_size, ?1), group_order, use_order
"""


class ProgressTracker(Protocol):
    """Passes on the items of a long job, and may show a progress bar as they are consumed."""

    def __call__(self, items: Iterable[T], label: str, total: int, /) -> Iterable[T]: ...


def no_progress(items: Iterable[T], label: str, total: int, /) -> Iterable[T]:
    return items


class PackResult(Struct, frozen=True):
    """What `Store.pack` did."""

    before: int
    """The total size of the store's files, in bytes."""
    after: int
    damaged: list[str]
    """The files that were left as they are, because runs use them and they cannot be read."""


def pack_store(layout: StoreLayout, progress: ProgressTracker) -> PackResult:
    if not layout.runs.is_dir():
        raise BadInput(f"There is no store at {layout.path}. Name one with --store.")
    with _lock_blocks(layout, wait=True):
        size_before = folder_size(layout.path)
        packer = _BlobPacker(layout)
        _mark_and_sweep(layout, packer, progress)
        packer.rewrite_blocks(progress, include_loose=True)
        damaged = list(packer.damaged)
        for run in layout.open_runs():
            try:
                pack_journal(layout, run)
            except (Damage, FileNotFoundError):
                if run.folder.exists():  # Otherwise it was removed meanwhile.
                    damaged.append(run.journal_path)
        _delete_leftovers(layout)
        return PackResult(size_before, folder_size(layout.path), sorted(map(str, damaged)))


def free_unused_blobs(layout: StoreLayout) -> str | None:
    """Delete the blobs that no run uses. If some have to stay for now, return the reason."""
    try:
        with _lock_blocks(layout, wait=False):
            packer = _BlobPacker(layout)
            _mark_and_sweep(layout, packer, no_progress)
            if layout.blobs.block_names():
                packer.rewrite_blocks(no_progress, include_loose=False)
    except StillframeError as error:
        return str(error)
    if packer.damaged:
        verify = suggest("verify", store=layout.path)
        return f"{min(packer.damaged)} is damaged, and other runs use it. `{verify}` names them."
    return None


def folder_size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += Path(parent, name).stat().st_size
    return total


@contextmanager
def _lock_blocks(layout: StoreLayout, *, wait: bool) -> Iterator[None]:
    try:
        layout.create()
        with FileLock(layout.blocks, wait=wait):
            yield
    except BlockingIOError:
        raise BadInput("Another command is at work on the store. Wait for it to end.") from None
    except OSError as error:
        raise WriteFailed(layout.path, error) from None


def _mark_and_sweep(layout: StoreLayout, packer: "_BlobPacker", progress: ProgressTracker) -> None:
    """Mark the blobs in use, and delete the other loose ones and the drafts of dead writers."""
    finished = set()
    for run in progress(layout.open_runs(), "Reading", len(layout.list_folders())):
        packer.mark(run)
        if run.head.is_finished:
            finished.add(run.folder.name)
    # What came meanwhile is marked with writers kept out. Recorders do not wait: they keep bodies
    # in their journals for the moment. Whoever refers to a blob later stores a loose copy first.
    with layout.blobs.lock_exclusive():
        drafts = layout.list_drafts()
        for run in layout.open_runs(skip_folders=finished):
            packer.mark(run)
        for address, path in layout.blobs.list_loose():
            if not packer.is_used(address):
                path.unlink()
    for path in drafts:
        _delete_unless_locked(path, lock=path)
    for path in layout.blocks.glob("*.partial"):
        path.unlink()


def pack_journal(layout: StoreLayout, run: StoredRun) -> None:
    if run.head.is_finished and not run.is_packed():
        path = run.journal_path
        with path.open("rb") as file:
            temporary = layout.drafts / secrets.token_hex(6)
            write_atomically(path, compress_journal(file, path, run.head), temporary=temporary)


def _delete_leftovers(layout: StoreLayout) -> None:
    """Delete what killed writers left, and the empty folders of blobs, which take a megabyte."""
    for path in layout.path.glob("series/*.partial"):
        _delete_unless_locked(path, lock=path.parent)
    for name in layout.list_folders():
        folder = layout.runs / name
        with suppress(FileNotFoundError):
            for path in folder.iterdir():
                is_leftover = path.suffix == ".partial" or path.name == "reserve"
                if is_leftover and not is_locked(folder):
                    _delete_unless_locked(path, lock=folder / "head")  # Sealing holds this lock.
    with suppress(BlockingIOError), layout.blobs.lock_exclusive():
        for folder in layout.blobs.folder.iterdir():
            with suppress(OSError):  # It is not empty.
                folder.rmdir()


def _delete_unless_locked(path: Path, lock: Path) -> None:
    with suppress(BlockingIOError, FileNotFoundError), FileLock(lock, wait=False):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


class _BlobPacker:
    """Moves the blobs that are in use into new blocks. The caller holds the lock on the blocks.

    Its lists are in a scratch database, so that memory does not grow with the store.
    """

    def __init__(self, layout: StoreLayout) -> None:
        self._blobs = layout.blobs
        self._folder = layout.blocks
        self._db = ScratchDatabase(_SCHEMA)
        self._block_sizes: dict[str, int] = {}
        self._blocks_to_replace: set[str] = set()
        self.damaged: set[Path] = set()
        """Files that were left as they are, since runs use them and they cannot be read."""

    def mark(self, run: StoredRun) -> None:
        """Mark the blobs of a run as used."""
        try:
            for address, group, _ in run.blob_uses():
                self._db.execute("INSERT OR IGNORE INTO used VALUES (NULL, ?, ?)", address, group)
        except BadInput:
            if run.folder.exists():  # Otherwise it was removed meanwhile.
                raise

    def is_used(self, address: bytes) -> bool:
        return self._is_in("used", address)

    def rewrite_blocks(self, progress: ProgressTracker, *, include_loose: bool) -> None:
        """Leave in the blocks only the blobs that were marked, once each."""
        unreadable = self._load_block_tables()
        marker = self._folder / UNSORTED_MARKER
        if include_loose and (self._plan_loose_blobs() or marker.exists()):
            self._plan_newest_blocks()
        self._blocks_to_replace.update(name for (name,) in self._db.rows(_BLOCKS_WITH_WASTE))
        # A blob that one block has lost may be found in a later one, so failures get a second try.
        failed = [name for name in sorted(self._blocks_to_replace) if not self._plan_block(name)]
        for name in failed:
            if not self._plan_block(name):
                self._blocks_to_replace.remove(name)
                self.damaged.add(self._folder / name)
        self._write_new_blocks(progress)
        if unreadable and self._is_any_blob_missing():
            self.damaged.update(self._folder / name for name in unreadable)
            unreadable = []
        for name in *self._blocks_to_replace, *unreadable:
            (self._folder / name).unlink()
        for (address,) in self._db.rows("SELECT address FROM to_delete"):
            self._blobs.loose_path(address).unlink(missing_ok=True)
        if include_loose:
            marker.unlink(missing_ok=True)

    def _load_block_tables(self) -> list[str]:
        """Note what each block holds. Return the names of the blocks whose table is damaged."""
        unreadable = []
        for name in self._blobs.block_names():
            try:
                table = self._read_table(name)
            except Damage:
                unreadable.append(name)
                continue
            self._note_packed(table, name)
            self._block_sizes[name] = sum(size for _, size in table.values())
        return unreadable

    def _plan_loose_blobs(self) -> bool:
        """Plan to move each loose blob that no block holds intact. Return whether there is one."""
        is_any_new = False
        for address, path in self._blobs.list_loose():
            if not self.is_used(address):
                continue
            rows = self._db.rows("SELECT block FROM packed WHERE address = ?", address)
            blocks = [name for (name,) in rows]
            if not any(self._try_read(address, name) for name in blocks):
                body = self._try_read(address, None)
                if not body:
                    self.damaged.add(path)
                    continue
                self._plan_move(address, None, body)
                self._blocks_to_replace.update(blocks)
                is_any_new = True
            self._db.execute("INSERT INTO to_delete VALUES (?)", address)
        return is_any_new

    def _plan_newest_blocks(self) -> None:
        budget = _REWRITE_BUDGET
        sizes = self._block_sizes
        for name in sorted(sizes, key=lambda name: -(self._folder / name).stat().st_mtime):
            budget -= min(sizes[name], MAX_BLOCK_SIZE)
            if budget < 0:
                break
            if sizes[name] <= MAX_BLOCK_SIZE:
                self._blocks_to_replace.add(name)

    def _plan_block(self, name: str) -> bool:
        """Plan to move all used blobs out of a block. If one is damaged, plan none: False."""
        for address in self._read_table(name):
            if self.is_used(address) and not self._is_in("to_move", address):
                body = self._try_read(address, name)
                if not body:
                    self._db.execute("DELETE FROM to_move WHERE block = ?", name)
                    return False
                self._plan_move(address, name, body)
        return True

    def _plan_move(self, address: bytes, block: str | None, body: bytes) -> None:
        shape = body[:256].translate(None, _ALPHANUMERIC)[:24]
        self._db.execute(
            "INSERT INTO to_move VALUES (?, ?, ?, ?)", address, block, shape, len(body)
        )

    def _write_new_blocks(self, progress: ProgressTracker) -> None:
        [total] = self._db.execute("SELECT count(*) FROM to_move")
        bodies = iter(progress(self._bodies_to_move(), "Packing", total))
        for name, addresses in write_blocks(self._folder, bodies, _LEVEL):
            self._note_packed(addresses, name)
        for name in self._blocks_to_replace:
            self._db.execute("DELETE FROM packed WHERE block = ?", name)
        rows = self._db.rows("SELECT address, block FROM packed ORDER BY address")
        write_block_index(self._folder, rows)
        sync_path(self._folder)

    def _bodies_to_move(self) -> Iterator[tuple[bytes, int]]:
        """Each body, with the size of the largest block that it may be put in."""
        for address, block, group_size in self._db.rows(_SIMILAR_BLOBS_TOGETHER, _SMALL_BODY_SIZE):
            body = self._try_read(address, block)
            if not body:
                verify = suggest("verify", store=self._folder.parent)
                raise Damage(f"A body changed while it was being packed. Check the store: {verify}")
            if group_size > _SMALL_BODY_SIZE:
                yield body, _MAX_BLOCK_TO_BODY_RATIO * group_size
            else:
                yield body, SMALL_BLOCK_SIZE

    def _is_any_blob_missing(self) -> bool:
        rows = self._db.rows("SELECT address FROM used EXCEPT SELECT address FROM packed")
        return not all(self._try_read(address, None) for (address,) in rows)

    def _try_read(self, address: bytes, block: str | None) -> bytes | None:
        try:
            return self._blobs.try_read(address, block)
        except UnsupportedVersion:
            return None

    def _read_table(self, block: str) -> dict[bytes, tuple[int, int]]:
        path = self._folder / block
        with path.open("rb") as file:
            return read_block_table(file, path)

    def _note_packed(self, addresses: Iterable[bytes], block: str) -> None:
        for address in addresses:
            self._db.execute("INSERT INTO packed VALUES (?, ?)", address, block)

    def _is_in(self, table: str, address: bytes) -> bool:
        return self._db.execute(f"SELECT 1 FROM {table} WHERE address = ?", address) is not None
