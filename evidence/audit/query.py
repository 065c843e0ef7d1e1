"""Answers one claim's query, in a process of its own: python -I query.py DATABASE BYTES SECONDS.

SQLite's limit on memory is for a whole process, and one long call of a function cannot be
interrupted. The query comes on stdin, and a JSON object goes to stdout.
"""

import json
import signal
import sqlite3
import sys
from array import array

_ALLOWED = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)


class _Median:
    def __init__(self) -> None:
        self._values = array("d")

    def step(self, value: object) -> None:
        if isinstance(value, int | float):
            self._values.append(value)
            if len(self._values) * 40 > int(sys.argv[2]):  # Sorted, each takes that many bytes.
                raise MemoryError

    def finalize(self) -> float | None:
        values, half = sorted(self._values), len(self._values) // 2
        return (values[half] + values[~half]) / 2 if values else None


def _answer(database: str, most_bytes: int, query: str) -> dict[str, object]:
    connection = sqlite3.connect(f"{database}?mode=ro&immutable=1", uri=True)
    connection.execute(f"pragma hard_heap_limit = {most_bytes}")
    connection.execute("pragma temp_store = memory")  # Or a sort could fill the disk.
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(most_bytes, 1 << 30))
    connection.create_aggregate("median", 1, _Median)  # type: ignore[arg-type]
    # The first use of these declares a table, which would be refused.
    connection.execute("select 1 from json_each('1'), json_tree('1')").fetchall()
    connection.set_authorizer(lambda action, *_: int(action not in _ALLOWED))
    rows = connection.execute(query).fetchmany(2)
    if len(rows) > 1 or any(len(row) > 1 or isinstance(row[0], bytes) for row in rows):
        return {"error": "it must give one number or text, in one row"}
    value = rows[0][0] if rows else None
    return {"value": value[:1000] if isinstance(value, str) else value}


def main() -> None:
    if hasattr(signal, "alarm"):  # So that it ends even if its parent is killed.
        signal.alarm(min(int(sys.argv[3]) + 5, 1 << 30))
    try:
        result = _answer(sys.argv[1], int(sys.argv[2]), json.load(sys.stdin))
    except (MemoryError, sqlite3.DataError):
        result = {"memory": True}
    except (sqlite3.Error, ValueError) as error:
        is_denied = "not authorized" in str(error)
        result = {"error": "a claim can only select" if is_denied else str(error)}
    print(json.dumps(result))


if __name__ == "__main__":
    main()
