"""Keeps one model's answers on disk as they come, so that a retest can resume after `kill -9`."""

import sqlite3
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import BadInput, StillframeError
from stillframe._core.evidence.store import retests
from stillframe._core.replay.retest.client import ModelAnswer

# Earlier releases left caches with these columns: `question` is the key, and `may_pass` marks a
# transient error, which a resumed retest asks again.
_SETUP = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA cache_size = -512;
    CREATE TABLE IF NOT EXISTS answers (question TEXT PRIMARY KEY, answer TEXT, may_pass INTEGER);
    DELETE FROM answers WHERE may_pass;
"""


class AnswerCache:
    """An SQLite file of answers. Any thread may put one, and one thread at a time may wait."""

    def __init__(self, path: Path, run_ids: Sequence[str], *, fresh: bool) -> None:
        self._path = path
        self._changed = threading.Condition()
        self._error: BaseException | None = None
        self._awaited_key = ""
        retests.register_cache(path, run_ids)
        try:
            self._db = _open_database(path, fresh)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise BadInput(
                    "The same retest is running already. Wait for it, or stop it."
                ) from None
            if not fresh:
                raise self._database_error(error) from None
            path.unlink()
            self._db = _open_database(path, fresh)
        self.resumed: int = self._execute("SELECT count(*) FROM answers")[0][0]
        """How many answers an earlier, unfinished retest had left."""

    def __contains__(self, key: str) -> bool:
        return bool(self._execute("SELECT 1 FROM answers WHERE question = ?", key))

    def put(self, key: str, answer: ModelAnswer) -> None:
        with self._changed:
            row = key, jsontext.dumps(answer), answer.is_transient_error
            self._execute("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", *row)
            if key == self._awaited_key:
                self._changed.notify()

    def wait_for(self, key: str) -> ModelAnswer:
        """The answer under this key, once a worker has put it."""
        query = "SELECT answer FROM answers WHERE question = ?"
        with self._changed:
            self._awaited_key = key
            while not (rows := self._execute(query, key)):
                self._changed.wait()
        return msgspec.convert(jsontext.loads(rows[0][0]), ModelAnswer)

    def abort(self, error: BaseException) -> None:
        """From now on, raise this error in every thread that uses the cache."""
        with self._changed:
            self._error = self._error or error
            self._changed.notify()

    def close(self) -> None:
        self.abort(StillframeError("The retest has ended."))
        self._db.close()

    def delete(self) -> None:
        self.close()
        retests.delete_cache(self._path)

    def _execute(self, statement: str, *values: object) -> list[Any]:
        with self._changed:
            if self._error:
                raise self._error
            try:
                return self._db.execute(statement, values).fetchall()
            except sqlite3.DatabaseError as error:
                raise self._database_error(error) from None

    def _database_error(self, error: sqlite3.Error) -> StillframeError:
        return StillframeError(
            f"Cannot keep the answers in {self._path}: {error}. Free some space and run the "
            "command again, or start over with --fresh."
        )


def _open_database(path: Path, fresh: bool) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
    try:
        path.chmod(0o600)
        db.executescript(_SETUP)
        if fresh:
            db.execute("DELETE FROM answers")
    except sqlite3.DatabaseError:
        db.close()
        raise
    return db
