"""One column's answers, written down as they come, so that a retest outlives `kill -9`."""

import sqlite3
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import BadInput, StillframeError
from stillframe._core.evidence.store import retests
from stillframe._core.replay.retest.asking import Answer

_OPENING = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA cache_size = -512;
    CREATE TABLE IF NOT EXISTS answers (question TEXT PRIMARY KEY, answer TEXT, may_pass INTEGER);
    DELETE FROM answers WHERE may_pass;
"""


class Ledger:
    def __init__(self, path: Path, runs: Sequence[str], *, fresh: bool) -> None:
        self._path = path
        self._changed = threading.Condition()
        self._stopped: BaseException | None = None
        self._awaited = ""
        retests.claim(path, runs)
        try:
            self._open(fresh)
        except sqlite3.DatabaseError as error:
            self._db.close()
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise BadInput(
                    "The same retest is running already. Wait for it, or stop it."
                ) from None
            if not fresh:
                raise self._failure(error) from None
            path.unlink()
            self._open(fresh)

    def _open(self, fresh: bool) -> None:
        self._db = sqlite3.connect(self._path, 0, isolation_level=None, check_same_thread=False)
        self._path.chmod(0o600)
        self._db.executescript(_OPENING + "DELETE FROM answers;" * fresh)
        [(self.resumed,)] = self._run("SELECT count(*) FROM answers")

    def has(self, question: str) -> bool:
        return bool(self._run("SELECT 1 FROM answers WHERE question = ?", question))

    def put(self, question: str, answer: Answer) -> None:
        with self._changed:
            row = question, jsontext.dumps(answer), answer.may_pass
            self._run("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", *row)
            if question == self._awaited:
                self._changed.notify()

    def wait_for(self, question: str) -> Answer:
        with self._changed:
            self._awaited = question
            while not (
                rows := self._run("SELECT answer FROM answers WHERE question = ?", question)
            ):
                self._changed.wait()
        return msgspec.convert(jsontext.loads(rows[0][0]), Answer)

    def stop(self, reason: BaseException) -> None:
        """From now on, every thread that uses it gets this error."""
        with self._changed:
            self._stopped = self._stopped or reason
            self._changed.notify()

    def close(self) -> None:
        self.stop(StillframeError("The retest has ended."))
        self._db.close()

    def discard(self) -> None:
        self.close()
        retests.discard(self._path)

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._changed:
            if self._stopped:
                raise self._stopped
            try:
                return self._db.execute(statement, values).fetchall()
            except sqlite3.DatabaseError as error:
                raise self._failure(error) from None

    def _failure(self, error: sqlite3.Error) -> StillframeError:
        return StillframeError(
            f"Cannot keep the answers in {self._path}: {error}. Free some space and run the "
            "command again, or start over with --fresh."
        )
