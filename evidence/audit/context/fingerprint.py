"""A hash of a run's events, by which a duplicated run is recognised."""

import re
from hashlib import sha256
from typing import Any

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.attempt import Attempt
from stillframe._core.evidence.datamodel.events import Event
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.seal.hidden_values import find_holes, has_hole

TIME_FIELD = re.compile(r"(?i)ts|time|timestamp|started|\w+_at")
_RUN_ID_FIELD = re.compile(r"(?i)(?:run|episode)_?id|uuid")
_MIN_TELLING_ANSWER = 100


class RunFingerprint:
    def __init__(self, run: Run) -> None:
        self._has_start_time = bool(run.header.started)
        self._hash = sha256(repr(run.header.started).encode())
        self._is_published = run.header.origin == "publish"
        self._place = ""
        self._is_distinctive = self._has_holes = False

    def add(self, event: Event) -> None:
        if event.time and self._has_start_time:
            self._is_distinctive = True
        self._hash.update(f"{type(event)}{event.time}{event.seconds}".encode())
        source = event.source
        # Several events can come from one source record.
        if source and source.record is not None and source.place != self._place:
            self._place = source.place
            self._has_holes |= self._is_published and any(find_holes(source.record))
            self._hash.update(hash_record(source.record))
            self._is_distinctive = self._is_distinctive or _identifies_a_run(source.record)

    def digest(self, attempt: Attempt, is_row: bool) -> bytes | None:
        """The hash, or None if the run says so little that an honest second one could equal it."""
        has_long_answer = len(attempt.answer or "") >= _MIN_TELLING_ANSWER
        if self._has_holes or has_hole(attempt.task_id, attempt.answer):
            return None  # Labels may be alike where the values are not.
        if not (self._is_distinctive or (is_row and attempt.task_id and has_long_answer)):
            return None
        self._hash.update(ascii((attempt.task_id, attempt.answer)).encode())
        return self._hash.digest()


def hash_record(record: Any) -> bytes:
    return sha256(jsontext.dumps(record).encode()).digest()


def _identifies_a_run(record: Any) -> bool:
    """Two tries at one task can have the same row, but not the same id or date."""
    return type(record) is dict and any(
        (_RUN_ID_FIELD.fullmatch(name) and value)
        or (TIME_FIELD.fullmatch(name) and len(str(value)) > 10)
        for name, value in record.items()
    )
