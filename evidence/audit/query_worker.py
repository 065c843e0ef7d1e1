"""Runs a claim's query in its own process: python -I query_worker.py DATABASE BYTES SECONDS.

SQLite's limit on memory is for a whole process, and one long call of a function cannot be
interrupted. The query comes on stdin, and a JSON object goes to stdout.
"""

import json
import signal
import sqlite3
import sys
from array import array

_BYTES_PER_SORTED_VALUE = 40
_ALLOWED_ACTIONS = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)


class _Median:
    """The SQL aggregate `median()`. Python holds its values, outside SQLite's limit on memory."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._values = array("d")

    def step(self, value: object) -> None:
        if isinstance(value, int | float):
            self._values.append(value)
            if len(self._values) * _BYTES_PER_SORTED_VALUE > self._max_bytes:
                raise MemoryError

    def finalize(self) -> float | None:
        values, count = sorted(self._values), len(self._values)
        return (values[(count - 1) // 2] + values[count // 2]) / 2 if values else None


def _authorize(action: int, *_: object) -> int:
    return sqlite3.SQLITE_OK if action in _ALLOWED_ACTIONS else sqlite3.SQLITE_DENY


def _run_query(database: str, max_bytes: int, query: str) -> dict[str, object]:
    connection = sqlite3.connect(f"{database}?mode=ro&immutable=1", uri=True)
    connection.execute(f"pragma hard_heap_limit = {max_bytes}")
    connection.execute("pragma temp_store = memory")  # Or a sort could fill the disk.
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(max_bytes, 1 << 30))
    connection.create_aggregate("median", 1, lambda: _Median(max_bytes))  # type: ignore[arg-type, return-value]
    # The first use of these declares a table, which would be refused.
    connection.execute("select 1 from json_each('1'), json_tree('1')").fetchall()
    connection.set_authorizer(_authorize)
    rows = connection.execute(query).fetchmany(2)
    if len(rows) > 1 or any(len(row) > 1 or isinstance(row[0], bytes) for row in rows):
        return {"error": "it must give one number or text, in one row"}
    value = rows[0][0] if rows else None
    return {"value": value[:1000] if isinstance(value, str) else value}


def main() -> None:
    database, max_bytes, max_seconds = sys.argv[1:]
    if hasattr(signal, "alarm"):  # So that it ends even if its parent is killed.
        signal.alarm(min(int(max_seconds) + 5, 1 << 30))
    try:
        result = _run_query(database, int(max_bytes), json.load(sys.stdin))
    except (MemoryError, sqlite3.DataError):
        result = {"memory": True}
    except (sqlite3.Error, ValueError) as error:
        is_denied = "not authorized" in str(error)
        result = {"error": "a claim can only select" if is_denied else str(error)}
    print(json.dumps(result))


if __name__ == "__main__":
    main()
