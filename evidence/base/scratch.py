"""A temporary SQLite database for lists that grow with a run or a store, so memory stays flat.

SQLite keeps a megabyte of it in memory, and the rest in a temporary file that has no name.
"""

import sqlite3
import threading
import weakref
from collections.abc import Iterator
from typing import Any

from stillframe._core.evidence.base.errors import StillframeError


class ScratchDatabase:
    """Any thread may call `execute`. The database is deleted with this object."""

    def __init__(self, tables: str) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        self._lock = threading.Lock()
        weakref.finalize(self, self._db.close)
        self._db.executescript(f"PRAGMA cache_size = -1024; PRAGMA journal_mode = OFF; {tables}")

    def execute(self, statement: str, *values: object) -> Any:
        """Run a statement, and return its first row or None."""
        try:
            with self._lock:
                return self._db.execute(statement, values).fetchone()
        except sqlite3.OperationalError as error:
            raise _disk_error(error) from None

    def rows(self, query: str, *values: object) -> Iterator[Any]:
        """Iterate over the rows of a query. This is not thread-safe."""
        try:
            yield from self._db.execute(query, values)
        except sqlite3.OperationalError as error:
            raise _disk_error(error) from None


def _disk_error(error: sqlite3.OperationalError) -> StillframeError:
    return StillframeError(
        f"Cannot write to the temporary folder: {error}. Free some space, or set TMPDIR."
    )
