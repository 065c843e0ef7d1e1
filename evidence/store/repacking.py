"""Moving bodies into new blocks. The lists are in a scratch database, so memory stays flat."""

import secrets
import string
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from stillframe._core.evidence.base.errors import Damage
from stillframe._core.evidence.base.scratch import ScratchDatabase
from stillframe._core.evidence.store import blocks, files, index
from stillframe._core.evidence.store.blobs import Blobs
from stillframe._core.evidence.store.progress import Progress

_TABLES = """
    CREATE TABLE used (turn INTEGER PRIMARY KEY, address BLOB UNIQUE, leader BLOB);
    CREATE TABLE held (address BLOB, block TEXT, PRIMARY KEY (address, block)) WITHOUT ROWID;
    CREATE INDEX held_in ON held (block);
    CREATE TABLE moving (address BLOB PRIMARY KEY, block TEXT, shape BLOB, size INT) WITHOUT ROWID;
    CREATE TABLE spare (address BLOB);
"""
# Two copies of a page have the same punctuation at the start and nearly the same size, so this
# puts them side by side without reading them through. The chunks of a reply go as one. Small
# bodies keep the order in which they are used, to be read one after the other.
_IN_ORDER = """
    SELECT address, block, whole FROM (
        SELECT *, sum(size) OVER reply AS whole, first_value(shape) OVER reply AS form,
            min(turn) OVER reply AS start
        FROM moving JOIN used USING (address) WINDOW reply AS (
            PARTITION BY leader ORDER BY turn
            ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
        )
    ) ORDER BY CASE WHEN whole > ?1 THEN form END, max(whole, ?1), start, turn
"""
_SMALL = 1 << 14
_WORDS = (string.ascii_letters + string.digits).encode()
# A block holds at most this many times the size of a body in it, which bounds the cost of a read.
_FELLOWS = 256
# The newest blocks are opened again, so that packing often does nearly as well as packing once.
_REOPENED = 128 << 20


class Repacking:
    """Only for the holder of the lock on the blocks."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._folder = blobs.root / "blocks"
        self._db = ScratchDatabase(_TABLES)
        self._sizes: dict[str, int] = {}
        self._opened: set[str] = set()
        self.damaged: set[Path] = set()
        """Files that were left as they are, since runs use them and they cannot be read."""

    def mark(self, addresses: Iterable[tuple[bytes, bytes]]) -> None:
        for address, leader in addresses:
            self._db.run("INSERT OR IGNORE INTO used VALUES (NULL, ?, ?)", address, leader)

    def is_used(self, address: bytes) -> bool:
        return self._has("used", address)

    def rewrite(self, progress: Progress, *, with_loose: bool) -> None:
        """Leave in blocks only what was marked, once each."""
        unlisted = self._list_blocks()
        if with_loose and self._take_loose():
            self._open_newest()
        self._opened.update(
            name
            for (name,) in self._db.rows(
                """SELECT DISTINCT block FROM held WHERE address NOT IN (SELECT address FROM used)
                OR address IN (SELECT address FROM held GROUP BY address HAVING count(*) > 1)"""
            )
        )
        # A body that one block has lost may come out of a later one.
        for name in [name for name in sorted(self._opened) if not self._take_block(name)]:
            if not self._take_block(name):
                self._opened.remove(name)
                self.damaged.add(self._folder / name)
        self._write_blocks(progress)
        if unlisted and self._lacks_any():
            self.damaged.update(self._folder / name for name in unlisted)
            unlisted = []
        for name in *self._opened, *unlisted:
            (self._folder / name).unlink()
        for (address,) in self._db.rows("SELECT address FROM spare"):
            self._blobs.path(address).unlink(missing_ok=True)

    def _list_blocks(self) -> list[str]:
        """Read the blocks' tables, and give the names of those that have lost theirs."""
        unlisted = []
        for name in self._blobs.block_names():
            try:
                with (path := self._folder / name).open("rb") as file:
                    table = blocks.read_table(file, path)
            except Damage:
                unlisted.append(name)
                continue
            self._hold(table, name)
            self._sizes[name] = sum(size for _, size in table.values())
        return unlisted

    def _take_loose(self) -> bool:
        is_any_new = False
        for address, path in self._blobs.listing():
            if not self.is_used(address):
                continue
            rows = self._db.rows("SELECT block FROM held WHERE address = ?", address)
            holders = [name for (name,) in rows]
            if not any(self._read(address, name) for name in holders):
                if not (body := self._read(address, None)):
                    self.damaged.add(path)
                    continue
                self._move(address, None, body)
                self._opened.update(holders)
                is_any_new = True
            self._db.run("INSERT INTO spare VALUES (?)", address)
        return is_any_new

    def _open_newest(self) -> None:
        room = _REOPENED
        for name in sorted(self._sizes, key=lambda name: -(self._folder / name).stat().st_mtime):
            room -= min(self._sizes[name], blocks.LARGE)
            if room < 0:
                break
            if self._sizes[name] <= blocks.LARGE:
                self._opened.add(name)

    def _take_block(self, name: str) -> bool:
        """Plan to move out of a block all that is in use, or nothing if some cannot be read."""
        with (path := self._folder / name).open("rb") as file:
            table = blocks.read_table(file, path)
        for address in table:
            if self.is_used(address) and not self._has("moving", address):
                if not (body := self._read(address, name)):
                    self._db.run("DELETE FROM moving WHERE block = ?", name)
                    return False
                self._move(address, name, body)
        return True

    def _write_blocks(self, progress: Progress) -> None:
        [total] = self._db.run("SELECT count(*) FROM moving")
        bodies = iter(progress(self._in_order(), "Packing", total))
        for addresses, content in blocks.blocks_of(bodies):
            name = secrets.token_hex(index.HALF)
            files.replace(self._folder / name, content)
            self._hold(addresses, name)
        for name in self._opened:
            self._db.run("DELETE FROM held WHERE block = ?", name)
        rows = self._db.rows("SELECT address, block FROM held ORDER BY address")
        files.replace(self._folder / index.NAME, index.records(rows))
        files.sync(self._folder)

    def _in_order(self) -> Iterator[tuple[bytes, int]]:
        for address, name, whole in self._db.rows(_IN_ORDER, _SMALL):
            if not (body := self._read(address, name)):
                raise Damage("A body changed while it was packed. See `stillframe verify`.")
            yield body, _FELLOWS * whole if whole > _SMALL else blocks.SMALL

    def _lacks_any(self) -> bool:
        rows = self._db.rows("SELECT address FROM used EXCEPT SELECT address FROM held")
        return not all(self._read(address, None) for (address,) in rows)

    def _read(self, address: bytes, block: str | None) -> bytes | None:
        with suppress(files.TooNew):
            return (
                self._blobs.packed(block, address, []) if block else self._blobs.loose(address, [])
            )
        return None

    def _move(self, address: bytes, block: str | None, body: bytes) -> None:
        row = address, block, body[:256].translate(None, _WORDS)[:24], len(body)
        self._db.run("INSERT INTO moving VALUES (?, ?, ?, ?)", *row)

    def _hold(self, addresses: Iterable[bytes], block: str) -> None:
        for address in addresses:
            self._db.run("INSERT INTO held VALUES (?, ?)", address, block)

    def _has(self, table: str, address: bytes) -> bool:
        query = f"SELECT 1 FROM {table} WHERE address = ?"
        return self._db.run(query, address) is not None
