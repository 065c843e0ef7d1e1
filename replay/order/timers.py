"""The agent's timers in a replay: those that fired when recorded, and those that wait now.

A waiting timer's hook connects, sends `KEY SECONDS_LEFT`, and fires when we hang up. The key is `-`
for one that did not fire when recorded, and `!:KIND:SECONDS` for one that is shorter than any was
at its place in the code. See recorder/inside/_stillframe_timers.py.
"""

import asyncio
import socket
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic

from stillframe._core.recorder.process.clock import RecordedTimer


@dataclass(eq=False)
class WaitingTimer:
    line: socket.socket
    key: str | None = None
    """None until its hook has spoken."""
    recorded: RecordedTimer | None = None
    deadline: float = 0.0
    """When it would fire without us."""
    shortened_to: float = 0.0
    """Its length, if that is shorter than when recorded."""
    would_fire: float | None = None
    """For such a one, the recorded time at which that length is over."""


def is_lapse(key: str) -> bool:
    """Whether the hook cannot cut this wait short, and only says when it is over."""
    return ":lapse:" in key


class AgentTimers:
    """`on_change` is called when the agent has set or cancelled a timer."""

    def __init__(
        self,
        listener: socket.socket,
        on_change: Callable[[], None],
    ) -> None:
        self._listener = listener
        self._on_change = on_change
        self._recorded: Mapping[str, RecordedTimer] = {}
        self._expected: dict[str, RecordedTimer] = {}
        self._expected_keys: deque[str] = deque()
        self._waiting: dict[WaitingTimer, None] = {}  # An ordered set.

    def start(self, recorded: Mapping[str, RecordedTimer]) -> None:
        self._recorded = recorded
        self._expected = dict(recorded)
        self._expected_keys = deque(sorted(recorded, key=lambda key: recorded[key].time))
        asyncio.get_running_loop().add_reader(self._listener, self._notice)

    def close(self) -> None:
        asyncio.get_running_loop().remove_reader(self._listener)
        for timer in self.waiting():
            self.fire(timer)

    def waiting(self) -> Iterator[WaitingTimer]:
        return iter([timer for timer in self._waiting if timer.key is not None])

    def first_expected(self) -> tuple[str, RecordedTimer] | None:
        """The first recorded timer that the agent has not set yet."""
        while self._expected_keys:
            key = self._expected_keys[0]
            if key in self._expected:
                return key, self._expected[key]
            self._expected_keys.popleft()
        return None

    def give_up(self, key: str) -> None:
        """Go on without this timer. A timeout that is set later with its key is another one."""
        del self._expected[key]

    def fire(self, timer: WaitingTimer) -> None:
        del self._waiting[timer]
        asyncio.get_running_loop().remove_reader(timer.line)
        with suppress(OSError):
            timer.line.shutdown(socket.SHUT_RDWR)
        timer.line.close()

    def update(self) -> bool:
        """Take in what the hooks have said. Returns whether there was anything."""
        with suppress(OSError):
            while True:
                line, _ = self._listener.accept()
                line.setblocking(False)
                timer = WaitingTimer(line)
                self._waiting[timer] = None
                asyncio.get_running_loop().add_reader(line, self._notice, timer)
        unheard = [timer for timer in self._waiting if timer.key is None]
        return any([self._read(timer) for timer in unheard])  # noqa: C419

    def _notice(self, timer: WaitingTimer | None = None) -> None:
        if self._read(timer) if timer else self.update():
            self._on_change()

    def _read(self, timer: WaitingTimer) -> bool:
        try:
            key, seconds_left = timer.line.recv(4096).decode(errors="replace").split()
            timer.deadline = monotonic() + float(seconds_left)
        except BlockingIOError:
            return False
        except (OSError, ValueError):  # It was cancelled.
            self.fire(timer)
            return True
        timer.key = key
        if key.startswith("!"):
            timer.shortened_to = float(key.rpartition(":")[2])
            return True
        timer.recorded = self._expected.pop(key, None)
        if ":sleep:" in key:  # One that comes late can do no harm by ending at once.
            timer.recorded = self._recorded.get(key)
        if is_lapse(key):
            self.fire(timer)
        return True
