"""Where the entries of a session go, from any thread, stamped with their time."""

import itertools
import threading
import time
from collections.abc import Callable, Sequence
from queue import SimpleQueue

from msgspec.structs import replace

from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.datamodel.entries import Entry

# Bound here, so that the clock which a session gives the agent is never our own.
_monotonic = time.monotonic


class Log:
    def __init__(self, alarms: SimpleQueue[int | None]) -> None:
        self.started, self.origin = time.time(), _monotonic()
        self.calls = itertools.count(1)
        self.sinks: list[Callable[[Sequence[Entry]], None]] = []
        self.failure: StillframeError | None = None
        self.alarms = alarms
        """Wakes whoever waits for the agent: a signal's number, or None to stop it."""
        self._lock = threading.Lock()

    def now(self) -> float:
        return round(_monotonic() - self.origin, 6)

    def add(self, entries: Sequence[Entry], **fields: object) -> bool:
        """False if the entries could not be kept. Then the agent must not be given them."""
        with self._lock:
            if self.failure:
                return False
            now = self.now()
            stamped = [replace(entry, time=now, **fields) for entry in entries]
            try:
                for sink in self.sinks:
                    sink(stamped)
            except StillframeError as error:
                self.failure = error
                self.alarms.put(None)
            return not self.failure
