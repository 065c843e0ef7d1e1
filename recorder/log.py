"""The entry log: stamps each entry of a session with its time, and hands it to the sinks."""

import itertools
import threading
from collections.abc import Callable, Sequence

# Imported by name, so that these stay the real clocks when a recorded block patches `time`.
from time import monotonic, time

from msgspec.structs import replace

from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.datamodel.entries import Entry
from stillframe._core.recorder.alarms import Alarm, AlarmQueue

EntrySink = Callable[[Sequence[Entry]], None]

UNRECORDED_PREFIX = "stillframe passed it on without recording it: "
"""The start of each note which says that the run lacks something that the agent sent or got."""


class Stopwatch:
    """The time since a run began."""

    def __init__(self) -> None:
        self.wall_start = time()
        self.monotonic_start = monotonic()

    def elapsed(self) -> float:
        return round(monotonic() - self.monotonic_start, 6)


class EntryLog:
    """Any thread may add entries. The sinks get them one batch at a time, in order."""

    def __init__(
        self, sinks: Sequence[EntrySink], stopwatch: Stopwatch, alarms: AlarmQueue
    ) -> None:
        self.failure: StillframeError | None = None
        """The error of the first sink that failed. It aborts the run."""
        self._sinks = list(sinks)
        self._stopwatch = stopwatch
        self._alarms = alarms
        self._call_numbers = itertools.count(1)
        self._lock = threading.Lock()

    def add_sink(self, sink: EntrySink) -> None:
        self._sinks.append(sink)

    def without_sinks(self) -> "EntryLog":
        return EntryLog((), self._stopwatch, self._alarms)

    def new_call_number(self) -> int:
        return next(self._call_numbers)

    def add(self, entries: Sequence[Entry], **fields: object) -> bool:
        """Log entries, with `fields` set on each. If this returns False, do not pass them on."""
        with self._lock:
            if self.failure:
                return False
            now = self._stopwatch.elapsed()
            stamped = [replace(entry, time=now, **fields) for entry in entries]
            try:
                for sink in self._sinks:
                    sink(stamped)
            except StillframeError as error:
                self.failure = error
                self._alarms.put(Alarm.ABORT)
                return False
            return True
