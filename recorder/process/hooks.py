"""The files and variables through which a session talks to the code in recorder/inside.

All the files are in the session's temporary folder, which STILLFRAME_SESSION names:

    file      written by  holds
    settings  us          JSON: our own addresses, our certificate, and the variables for children
    pid       us          the agent's process id
    clock     us          the mode, the seed, the start time and the recorded marks
    progress  us          how far a replay has come, so that a sleep can end early
    marks     the agent   its clock readings, the ends of its sleeps and the bytes of its UUIDs
    code      the agent   in a replay, where its code was loaded from
    reports   the agent   see capture/messages.py
"""

import os
import secrets
import struct
import sys
from math import inf
from pathlib import Path
from time import localtime, monotonic
from typing import Literal

from msgspec import Struct, field

from stillframe._core.evidence.base import jsontext

# The topics of the Facts entries in which a run keeps the agent's marks.
CLOCK_TOPIC = "clock"
UUID_BYTES_TOPIC = "drawn"

ClockMode = Literal["record", "replay", "strict"]

_INSIDE = Path(__file__).parent.with_name("inside")
_VARIABLE_PARTS = {
    "PYTHONPATH": (os.pathsep, str(_INSIDE)),
    "NODE_OPTIONS": (" ", f'--require "{_INSIDE}/node.cjs"'),
}
"""For each variable that is a list: its separator, and what we put at its start."""
_UUID_MARK = ":drawn:"


class RecordedClock(Struct, frozen=True):
    """The random seed and clock readings that a replay gives back to a Python agent."""

    seed: int = field(default_factory=lambda: secrets.randbelow(2**32))
    marks: dict[str, float] = {}
    utc_offset: int = field(default_factory=lambda: localtime().tm_gmtoff)

    def wall_readings(self) -> list[float]:
        """Each time that the agent read from the wall clock, in seconds since the epoch."""
        return [value for key, value in self.marks.items() if ":wall:" in key]


class AgentHooks:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._seed = 0
        for name in "marks", "reports", "progress", "pid":
            (folder / name).touch()
        self._progress = (folder / "progress").open("r+b", buffering=0)
        self.write_progress(inf, -inf)

    def close(self) -> None:
        self._progress.close()

    def variables(self) -> dict[str, str]:
        """The environment variables that load the hooks into Python and Node."""
        inherited = os.environ.get
        variables = {
            name: _join(separator, part, inherited(name))
            for name, (separator, part) in _VARIABLE_PARTS.items()
        }
        return variables | {
            "PATH": _join(os.pathsep, *os.get_exec_path(), str(self._folder)),
            "PYTHONHASHSEED": inherited("PYTHONHASHSEED") or str(self._seed),
        }

    def write_settings(self, **settings: object) -> None:
        launcher = [sys.executable, "-I", "-S", str(_INSIDE / "launch.py"), str(self._folder)]
        settings |= {"launcher": launcher, "variable_parts": _VARIABLE_PARTS}
        (self._folder / "settings").write_text(jsontext.dumps(settings), "utf-8")

    def write_clock(
        self, mode: ClockMode, clock: RecordedClock, wall_start: float, monotonic_start: float
    ) -> None:
        """In a replay, the agent's wall clock reads `wall_start` at `monotonic_start`."""
        self._seed = clock.seed
        lines = [f"{mode} {clock.seed} {wall_start!r} {monotonic_start!r}"]
        lines += (f"{key} {value!r}" for key, value in clock.marks.items())
        (self._folder / "clock").write_text("\n".join(lines))

    def write_progress(self, next_request_time: float, last_served_time: float) -> None:
        """Publish the recorded times of the first request still to come, and of the last entry
        served. They are inf when every request has come, and -inf when nothing was served yet.
        """
        progress = struct.pack("ddd", next_request_time, last_served_time, monotonic())
        os.pwrite(self._progress.fileno(), progress, 0)

    def read_clock(self) -> RecordedClock:
        marks = self._read_marks().items()
        readings = {key: float(value) for key, value in marks if _UUID_MARK not in key}
        return RecordedClock(self._seed, readings)

    def read_uuid_bytes(self) -> dict[str, str]:
        """The random bytes, in hex, from which the agent has made UUIDs so far."""
        return {key: value for key, value in self._read_marks().items() if _UUID_MARK in key}

    def ask_for_code_locations(self) -> None:
        (self._folder / "code").touch()

    def read_code_locations(self) -> list[str]:
        """The programs and modules that Python and Node loaded, other than libraries."""
        return [os.fsdecode(line) for line in (self._folder / "code").read_bytes().splitlines()]

    def read_agent_pid(self) -> int | None:
        """None for a block of code, and before the agent has started."""
        text = (self._folder / "pid").read_text()
        return int(text) if text else None

    def _read_marks(self) -> dict[str, str]:
        *lines, _unfinished = (self._folder / "marks").read_text(errors="replace").split("\n")
        return {key: value for key, _, value in (line.rpartition(" ") for line in lines)}


def _join(separator: str, *parts: str | None) -> str:
    return separator.join(part for part in parts if part)
