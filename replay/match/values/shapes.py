"""Guessing by its shape that a value is volatile, where no hook saw what the agent drew."""

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from stillframe._core.replay.match.values.align import Change, Mismatch, pair_spans
from stillframe._core.replay.match.values.timestamps import (
    TIMESTAMP_PATTERN,
    Present,
    are_both_present,
)

_TEMP_FOLDER = rf"{re.escape(tempfile.gettempdir())}|(?:/private)?/var/folders/\w+/[\w-]+/T|/tmp"
PATTERN_BY_KIND = {
    "boundary": r"(?<=^--)[\w'()+,./:=?-]{12,70}?(?=(?:--)?\r$)",
    "path": rf"(?:{_TEMP_FOLDER})/(?:pytest-of-[\w.-]+/pytest-\d+|[\w.-]*[\w-])",
    "cachebuster": r"(?<=[?&])(?i:_|cb|no_?cache|cache_?bust(?:er)?|ra?nd)=[\w.-]+|=0\.\d{10,}",
    "uuid": r"(?<![\da-fA-F])(?i:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})(?![\da-fA-F])",
    "id": r"(?<![\da-fA-F])[\da-fA-F]{32}(?![\da-fA-F])",
    "time": TIMESTAMP_PATTERN,
}
_MAX_VALUE_BYTES = 256
# The agent may have been given a time that was read just before the run's start was noted.
_TOLERANCE_SECONDS = 61


@cache
def _pattern() -> re.Pattern[bytes]:
    groups = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in PATTERN_BY_KIND.items())
    return re.compile(groups.encode(), re.MULTILINE)


def find_values(text: bytes) -> set[bytes]:
    """The values in a text that look volatile."""
    return {match[0] for match in _pattern().finditer(text)}


def to_shape(text: bytes) -> bytes:
    """The text with each value that looks volatile replaced by its kind, as in `<uuid>`."""
    return _pattern().sub(lambda match: f"<{match.lastgroup}>".encode(), text)


def period(start: float, end: float, utc_offset: int) -> Present:
    """The present of a run whose readings of the clock are not known."""
    return Present([start - _TOLERANCE_SECONDS], utc_offset, end - start + 2 * _TOLERANCE_SECONDS)


class ShapeGuesser:
    """`task` is all that the agent was given, in which nothing is volatile.

    `now` gives the periods that the agent's clock may show in this replay.
    """

    def __init__(self, task: bytes, then: Present, now: Callable[[], Sequence[Present]]) -> None:
        self._task = task.lower()
        self._then = then
        self._now = now

    def explain(
        self, mismatch: Mismatch, earlier: Sequence[Change], was_seen: Callable[[bytes], bool]
    ) -> Iterator[Change]:
        """`was_seen` tells whether a value was in the traffic that has been replayed so far."""
        recorded = _match_near(mismatch.recorded, mismatch.recorded_at)
        current = _match_near(mismatch.current, mismatch.current_at)
        for kind in dict.fromkeys(match.lastgroup or "" for match in recorded):
            old = [match.span() for match in recorded if match.lastgroup == kind]
            new = [match.span() for match in current if match.lastgroup == kind]
            for change in pair_spans(kind, mismatch, old, new):
                values = change.recorded, change.now
                if any(value.lower() in self._task for value in values):
                    continue
                if kind == "time":
                    is_invented = self._are_present(change) and not all(map(was_seen, values))
                else:
                    is_unique = _is_one_to_one(change, mismatch, earlier)
                    is_invented = is_unique and not any(map(was_seen, values))
                if is_invented:
                    yield change._replace(is_guess=True)

    def _are_present(self, change: Change) -> bool:
        return any(
            are_both_present(change.recorded, self._then, change.now, it) for it in self._now()
        )


def _match_near(text: bytes, position: int) -> list[re.Match[bytes]]:
    window = max(0, position - _MAX_VALUE_BYTES), position + _MAX_VALUE_BYTES
    return list(_pattern().finditer(text, *window))


def _is_one_to_one(change: Change, mismatch: Mismatch, earlier: Sequence[Change]) -> bool:
    if _has_value(mismatch.current, change.recorded) or _has_value(mismatch.recorded, change.now):
        return False
    return all((it.recorded == change.recorded) == (it.now == change.now) for it in earlier)


def _has_value(text: bytes, value: bytes) -> bool:
    return value in text and value in find_values(text)
