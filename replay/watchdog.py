"""The watchdog that stops a replayed agent which would otherwise never end."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from time import monotonic

from stillframe._core.evidence.datamodel.entries import Entry, Traffic
from stillframe._core.recorder.alarms import Alarm, AlarmQueue

_SECONDS_AFTER_DIVERGING = 10
_STALL_SECONDS = 15


class Watchdog:
    """Aborts the run some time after the agent diverges, or when it has stalled.

    The agent has stalled if it `is_waiting` on the recording, and for well over the recording's
    `longest_pause` nothing has crossed a tap and the replay has made no progress. `observe` must be
    a sink of the session's log.
    """

    def __init__(
        self,
        alarms: AlarmQueue,
        longest_pause: float,
        last_progress: Callable[[], float],
        *,
        has_diverged: Callable[[], bool],
        is_waiting: Callable[[], bool],
        on_stall: Callable[[], None] | None = None,
    ) -> None:
        self._alarms = alarms
        self._max_silence = _STALL_SECONDS + 2 * longest_pause
        self._last_progress = last_progress
        self._has_diverged = has_diverged
        self._is_waiting = is_waiting
        self._on_stall = on_stall
        self._last_traffic = monotonic()

    def observe(self, entries: Sequence[Entry]) -> None:
        if any(isinstance(entry, Traffic) for entry in entries):
            self._last_traffic = monotonic()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Watch, from another thread, for the length of the block."""
        stopped = threading.Event()
        thread = threading.Thread(target=self._watch, args=[stopped], daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopped.set()
            thread.join()

    def _watch(self, stopped: threading.Event) -> None:
        seconds_diverged = 0
        while not stopped.wait(1):
            # Polling a port that the agent itself then opens is no divergence after all.
            seconds_diverged = seconds_diverged + 1 if self._has_diverged() else 0
            silence = monotonic() - max(self._last_traffic, self._last_progress())
            is_stalled = silence > self._max_silence and self._is_waiting()
            if is_stalled and self._on_stall:
                self._on_stall()
            if is_stalled or seconds_diverged > _SECONDS_AFTER_DIVERGING:
                self._alarms.put(Alarm.ABORT)
                return
