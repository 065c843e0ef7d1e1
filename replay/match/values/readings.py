"""Times that the agent read from a clock which did not give it the recorded reading.

That is so under `--real-time`, in a live replay, where the code that reads has been moved, and
where several processes run the same code.
"""

import re
from bisect import insort
from collections.abc import Callable, Iterable, Iterator

from stillframe._core.recorder.process.clock import RecordedClock
from stillframe._core.replay.match.values.align import Change, Mismatch, pair_spans
from stillframe._core.replay.match.values.timestamps import (
    TIMESTAMP_PATTERN,
    Present,
    are_both_present,
)

_TIMESTAMP = re.compile(TIMESTAMP_PATTERN.encode())
_MAX_TIMESTAMP_BYTES = 48


class ClockReadings:
    """`read_new` gives the readings that the agent has made since it was last called."""

    def __init__(self, clock: RecordedClock, read_new: Callable[[], Iterable[float]]) -> None:
        self._not_given_back = sorted(set(clock.wall_readings()))
        self._exact = set(self._not_given_back) - clock.racing_readings()
        self._fresh: list[float] = []
        self._utc_offset = clock.utc_offset
        self._read_new = read_new

    def explain(self, mismatch: Mismatch, was_seen: Callable[[bytes], bool]) -> Iterator[Change]:
        if not self._not_given_back:
            return
        recorded = _find_timestamps(mismatch.recorded, mismatch.recorded_at)
        current = _find_timestamps(mismatch.current, mismatch.current_at)
        for change in pair_spans("time", mismatch, recorded, current):
            self._catch_up()
            then = Present(self._not_given_back, self._utc_offset)
            now = Present(self._fresh, self._utc_offset)
            if are_both_present(change.recorded, then, change.now, now) and not (
                was_seen(change.now) and was_seen(change.recorded)
            ):
                yield change

    def _catch_up(self) -> None:
        """A reading that was given back explains nothing: with it, the agent sends the same."""
        given_back = set()
        for reading in self._read_new():
            if reading in self._exact:
                given_back.add(reading)
            else:
                insort(self._fresh, reading)
        if given_back:
            self._not_given_back = [it for it in self._not_given_back if it not in given_back]


def _find_timestamps(text: bytes, position: int) -> list[tuple[int, int]]:
    window = max(0, position - 2 * _MAX_TIMESTAMP_BYTES), position + _MAX_TIMESTAMP_BYTES
    return [match.span() for match in _TIMESTAMP.finditer(text, *window)]
