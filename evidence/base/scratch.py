"""A private database for lists that grow with a run or a store, so that memory stays flat.

SQLite keeps a megabyte of it in memory, and the rest in a temporary file that has no name.
"""

import sqlite3
import threading
import weakref
from collections.abc import Iterator
from typing import Any

from stillframe._core.evidence.base.errors import StillframeError


class ScratchDatabase:
    """Any thread may use it."""

    def __init__(self, tables: str) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        self._lock = threading.Lock()
        weakref.finalize(self, self._db.close)
        self._db.executescript(f"PRAGMA cache_size = -1024; PRAGMA journal_mode = OFF; {tables}")

    def run(self, statement: str, *values: object) -> Any:
        """Its first row, or None."""
        try:
            with self._lock:
                return self._db.execute(statement, values).fetchone()
        except sqlite3.OperationalError as error:
            raise _no_room(error) from None

    def rows(self, query: str, *values: object) -> Iterator[Any]:
        """For one thread at a time."""
        try:
            yield from self._db.execute(query, values)
        except sqlite3.OperationalError as error:
            raise _no_room(error) from None


def _no_room(error: sqlite3.OperationalError) -> StillframeError:
    return StillframeError(
        f"Cannot write to the temporary folder: {error}. Free some space, or set TMPDIR."
    )
