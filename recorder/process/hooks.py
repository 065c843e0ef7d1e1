"""The files and variables through which a session talks to the code in recorder/inside.

All the files are in the session's temporary folder, which STILLFRAME_SESSION names:

    file      written by  holds
    settings  us          JSON: our own addresses, our certificate, and the variables for children
    pid       us          the agent's process id
    clock     us          the mode, the seed, the start time and the recorded marks
    progress  us          how far a replay has come
    timers    the agent   a socket on which its timers wait in a replay
    marks     the agent   its clock's readings, and the timers that fired
    seed      us          the seed, and `split` or `shared`: see RecordedClock.splits_random
    draws     the agent   a pipe for what it draws at random: see draws/feed.py
    code      the agent   in a replay, where its code was loaded from
    reports   the agent   see capture/messages.py
"""

import os
import socket
import struct
import sys
from math import inf
from pathlib import Path

from stillframe._core.evidence.base import jsontext
from stillframe._core.recorder.draws.feed import DrawFeed
from stillframe._core.recorder.log import Stopwatch
from stillframe._core.recorder.process.clock import RecordedClock, RecordedTimer

_INSIDE = Path(__file__).parent.with_name("inside")
_VARIABLE_PARTS = {
    "PYTHONPATH": (os.pathsep, str(_INSIDE)),
    "NODE_OPTIONS": (" ", f'--require "{_INSIDE}/node.cjs"'),
}
"""For each variable that is a list: its separator, and what we put at its start."""


class AgentHooks:
    def __init__(self, folder: Path, timer_socket: socket.socket) -> None:
        self.timer_socket = timer_socket
        self.timers: dict[str, RecordedTimer] = {}
        """The recorded timers, which the hooks leave to the session to fire."""
        self.locale_variables: dict[str, str | None] = {}
        """What to set, or with None to unset, for the clock's zone and locale."""
        self._folder = folder
        self._clock = RecordedClock(seed=0)
        for name in "marks", "reports", "progress", "pid":
            (folder / name).touch()
        self._progress = (folder / "progress").open("r+b", buffering=0)
        self.write_progress(inf, 0.0)
        self.draws = DrawFeed(folder)
        self._marks_offset = 0

    def close(self) -> None:
        self._progress.close()
        self.draws.close()

    def variables(self) -> dict[str, str]:
        """The environment variables that load the hooks into Python and Node."""
        inherited = os.environ.get
        variables = {
            name: _join(separator, part, inherited(name))
            for name, (separator, part) in _VARIABLE_PARTS.items()
        }
        return variables | {
            "PATH": _join(os.pathsep, *os.get_exec_path(), str(self._folder)),
            "PYTHONHASHSEED": inherited("PYTHONHASHSEED") or str(self._clock.seed),
        }

    def write_settings(self, **settings: object) -> None:
        launcher = [sys.executable, "-I", "-S", str(_INSIDE / "launch.py"), str(self._folder)]
        settings |= {"launcher": launcher, "variable_parts": _VARIABLE_PARTS}
        (self._folder / "settings").write_text(jsontext.dumps(settings), "utf-8")

    def write_clock(
        self, clock: RecordedClock, stopwatch: Stopwatch, replayed_start: float | None = None
    ) -> None:
        """With `replayed_start`, the agent's wall clock reads that at the stopwatch's start."""
        started = replayed_start or stopwatch.wall_start
        self._clock = clock
        self.timers = clock.fired_timers()
        self.locale_variables = clock.variables(started)
        mode = "record"
        if replayed_start:
            mode = "legacy" if clock.timers is None else "replay"
        head = f"{mode} {clock.seed} {started} {stopwatch.monotonic_start} {stopwatch.wall_start}"
        text = "\n".join([head, *clock.to_lines()])
        (self._folder / "clock").write_text(text, "utf-8", "replace")
        streams = "split" if clock.splits_random else "shared"
        (self._folder / "seed").write_text(f"{clock.seed} {streams}")

    def write_progress(self, next_request_time: float, played_time: float) -> None:
        """Publish the recorded time of the first request still to come, which is inf if all have,
        and how far the recording has been played.
        """
        os.pwrite(self._progress.fileno(), struct.pack("dd", next_request_time, played_time), 0)

    def read_clock(self) -> RecordedClock:
        """The clock that was written, with the marks that the agent has made since."""
        return self._clock.with_marks(self._read_marks())

    def read_new_wall_readings(self) -> list[float]:
        """What the agent has read from the wall clock since the last call."""
        with (self._folder / "marks").open("rb") as file:
            file.seek(self._marks_offset)
            lines, end, _unfinished = file.read().rpartition(b"\n")
        self._marks_offset += len(lines + end)
        return self._clock.with_marks(lines.decode(errors="replace").split("\n")).wall_readings()

    def ask_for_code_locations(self) -> None:
        (self._folder / "code").touch()

    def read_code_locations(self) -> list[str]:
        """The programs and modules that Python and Node loaded, other than libraries."""
        return [os.fsdecode(line) for line in (self._folder / "code").read_bytes().splitlines()]

    def read_agent_pid(self) -> int | None:
        """None for a block of code, and before the agent has started."""
        text = (self._folder / "pid").read_text()
        return int(text) if text else None

    def _read_marks(self) -> list[str]:
        *lines, _unfinished = (self._folder / "marks").read_text("utf-8", "replace").split("\n")
        return lines


def _join(separator: str, *parts: str | None) -> str:
    return separator.join(part for part in parts if part)
