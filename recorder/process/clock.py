"""What a run keeps of the agent's time: its clock's readings, its timers, its zone and its locale.

The hooks in recorder/inside write these as marks, and read them back in a replay.
"""

import os
import re
import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from time import localtime
from typing import Self
from zoneinfo import ZoneInfo

from msgspec import Struct, field
from msgspec.structs import replace

CLOCK_TOPIC = "clock"

_LOCALE_VARIABLE = re.compile(
    r"LANG|LANGUAGE|LC_(ALL|COLLATE|CTYPE|MESSAGES|MONETARY|NUMERIC|TIME)"
)
# A run may be a stranger's, and these values go into the agent's environment and the hooks' file.
_PLAIN_VALUE = re.compile(r"[\w+:,.@<>/-]{0,100}", re.ASCII)
_PLAIN_KEY = re.compile(r"\S+")


class RecordedTimer(Struct, frozen=True, array_like=True):
    """A sleep or a timeout that fired."""

    time: float
    """When, in seconds since the run began."""
    seconds: float = 0.0
    """How long it was."""
    lead: float = 0.0
    """It fires before the answers that were recorded up to this many seconds before it."""


class RecordedClock(Struct, frozen=True):
    """The defaults read a run of the first release, which kept its sleeps among the `marks`."""

    seed: int = field(default_factory=lambda: secrets.randbelow(2**32))
    marks: dict[str, float] = {}
    """The readings, by key."""
    utc_offset: int = field(default_factory=lambda: localtime().tm_gmtoff)
    timers: dict[str, RecordedTimer] | None = None
    zone: str | None = None
    """As TZ would give it."""
    locale: dict[str, str] | None = None
    """LANG and the LC_ variables that were set."""
    splits_random: bool = False
    """Whether each library and thread has a stream of random numbers of its own."""

    @classmethod
    def for_new_run(cls) -> Self:
        locale = {name: os.environ[name] for name in filter(_LOCALE_VARIABLE.fullmatch, os.environ)}
        return cls(timers={}, zone=_find_zone(), locale=locale, splits_random=True)

    def without_marks(self) -> Self:
        """The same seed, zone and locale, for an agent that gets the real clock."""
        return replace(self, marks={}, timers={})

    def with_marks(self, lines: Iterable[str]) -> Self:
        """With the marks that the hooks wrote, a line each."""
        marks, timers = {}, {}
        for line in lines:
            with suppress(ValueError, TypeError):
                key, first, *rest = line.split(" ")
                if rest:
                    timers[key] = RecordedTimer(float(first), *map(float, rest))
                else:
                    marks[key] = float(first)
        return replace(self, marks=marks, timers=timers)

    def to_lines(self) -> Iterator[str]:
        """The marks, as the hooks read them."""
        timers = self.fired_timers()
        values = {key: repr(value) for key, value in self.marks.items()}
        values |= {key: f"{each.time} {each.seconds} {each.lead}" for key, each in timers.items()}
        return (f"{key} {text}" for key, text in values.items() if _PLAIN_KEY.fullmatch(key))

    def fired_timers(self) -> dict[str, RecordedTimer]:
        if self.timers is not None:
            return self.timers
        return {key: RecordedTimer(end) for key, end in self.marks.items() if ":sleep:" in key}

    def wall_readings(self) -> list[float]:
        """Each time that the agent read from the wall clock, in seconds since the epoch."""
        return [value for key, value in self.marks.items() if ":wall:" in key]

    def racing_readings(self) -> set[float]:
        """Those at a place that several processes share. Which process gets which is chance."""
        processes: defaultdict[str, set[str]] = defaultdict(set)
        sites: dict[float, str] = {}
        for key, value in self.marks.items():
            process, is_wall, rest = key.partition(":wall:")
            if is_wall:
                sites[value] = rest.rpartition(":")[0].partition("@")[0]
                processes[sites[value]].add(process)
        return {value for value, site in sites.items() if len(processes[site]) > 1}

    def variables(self, started: float) -> dict[str, str | None]:
        """What to set, or unset, to give the agent the zone and locale of a run that began then."""
        variables: dict[str, str | None] = {}
        if self.locale is not None:
            names = filter(_LOCALE_VARIABLE.fullmatch, [*os.environ, *self.locale])
            variables = {name: self.locale.get(name) for name in names}
        has_our_offset = localtime(started).tm_gmtoff == self.utc_offset
        if self.zone and self.zone != _find_zone() and _is_known_here(self.zone):
            variables["TZ"] = self.zone
        elif not has_our_offset and self.zone != _find_zone():
            variables["TZ"] = _to_posix_zone(self.utc_offset)
        return {
            name: text for name, text in variables.items() if _PLAIN_VALUE.fullmatch(text or "")
        }


def _find_zone() -> str:
    """The name of this process's time zone, or failing that its offset."""
    setting = os.environ.get("TZ", "/etc/localtime").removeprefix(":")
    if not setting.startswith("/"):
        return setting or "UTC"
    _, is_named, name = str(Path(setting).resolve()).rpartition("/zoneinfo/")
    return name if is_named else _to_posix_zone(localtime().tm_gmtoff)


def _is_known_here(zone: str) -> bool:
    if re.fullmatch(r"(<.*>|[A-Za-z]{3,})[+-]?\d.*", zone):  # A POSIX rule needs no database.
        return True
    try:
        datetime.now(ZoneInfo(zone))
    except (KeyError, OSError, ValueError):
        return False
    return True


def _to_posix_zone(utc_offset: int) -> str:
    """POSIX counts westward, so two hours east of UTC is `<+0200>-02:00`."""
    hours, minutes = divmod(abs(utc_offset) // 60, 60)
    east, west = "+-" if utc_offset >= 0 else "-+"
    return f"<{east}{hours:02}{minutes:02}>{west}{hours:02}:{minutes:02}"
