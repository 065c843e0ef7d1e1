"""The files and variables through which a session speaks with the code in inside/."""

import os
import secrets
import struct
import sys
from collections.abc import Sequence
from math import inf
from pathlib import Path
from time import localtime, monotonic
from typing import Literal

from msgspec import Struct, field

from stillframe._core.evidence.run import Tap

_INSIDE = Path(__file__).with_name("inside")
_DRAWN = ":drawn:"


class Clock(Struct, frozen=True):
    """What a replay hands back to a Python agent."""

    seed: int = field(default_factory=lambda: secrets.randbelow(2**32))
    marks: dict[str, float] = {}
    utc_offset: int = field(default_factory=lambda: localtime().tm_gmtoff)


class Hooks:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._seed = 0
        (folder / "python").write_text(sys.executable)
        for name in "marks", "reached", "progress", "flags":
            (folder / name).touch()
        self._progress = (folder / "progress").open("r+b", buffering=0)
        self.tell_progress(inf, -inf)

    def close(self) -> None:
        self._progress.close()

    def describe_taps(self, addresses: Sequence[str], proxied: Sequence[Tap]) -> None:
        lines = [*addresses, *(f"{tap.address} {tap.name}" for tap in proxied)]
        (self.folder / "taps").write_text("".join(f"{line}\n" for line in lines))

    def set_browser_flags(self, flags: Sequence[str]) -> None:
        """For each Chromium that the agent launches over a pipe."""
        (self.folder / "flags").write_text("\n".join(flags))

    def set_clock(
        self,
        mode: Literal["record", "replay", "strict"],
        clock: Clock,
        started: float,
        origin: float,
    ) -> None:
        """The agent's wall clock reads `started` when the monotonic one reads `origin`."""
        self._seed = clock.seed
        marks = (f"{key} {value!r}" for key, value in clock.marks.items())
        lines = f"{mode} {clock.seed} {started!r} {origin!r}", *marks
        (self.folder / "clock").write_text("\n".join(lines))

    def tell_progress(self, awaited: float, served: float) -> None:
        """The recorded times of the first request not yet seen, and of the last thing served."""
        os.pwrite(self._progress.fileno(), struct.pack("ddd", awaited, served, monotonic()), 0)

    def variables(self) -> dict[str, str]:
        def joined(separator: str, *parts: object) -> str:
            return separator.join(map(str, filter(None, parts)))

        before = os.environ.get
        return {
            "STILLFRAME_SESSION": str(self.folder),
            "PATH": joined(os.pathsep, *os.get_exec_path(), self.folder),
            "PYTHONPATH": joined(os.pathsep, _INSIDE, before("PYTHONPATH")),
            "PYTHONHASHSEED": before("PYTHONHASHSEED") or str(self._seed),
            "NODE_OPTIONS": joined(" ", before("NODE_OPTIONS"), f'--require "{_INSIDE}/node.cjs"'),
        }

    def clock(self) -> Clock:
        marks = self._read_marks().items()
        return Clock(self._seed, {k: float(value) for k, value in marks if _DRAWN not in k})

    def drawn(self) -> dict[str, str]:
        """The random bytes, in hex, from which the agent has made UUIDs so far."""
        return {key: value for key, value in self._read_marks().items() if _DRAWN in key}

    def _read_marks(self) -> dict[str, str]:
        lines = (self.folder / "marks").read_text(errors="replace").split("\n")[:-1]
        return {key: value for key, _, value in (line.rpartition(" ") for line in lines)}

    def reached(self) -> list[str]:
        """The addresses that the agent connected to past the taps, and `pipe` for a browser."""
        return (self.folder / "reached").read_text(errors="replace").split()
