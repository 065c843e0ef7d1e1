"""What in a printed line differs from run to run by itself: times, durations and the like.

An answer can hold a time or a duration too, so looks alone are never enough. A time must lead a
log line, or have been the present. A duration needs two signs that it was measured.
"""

import re
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple

_DAY_SECONDS = 86_400
_SLACK_SECONDS = 2

_LEVELS = "TRACE|DEBUG|INFO|NOTICE|SUCCESS|WARN|WARNING|ERROR|CRITICAL|FATAL"
_LOG_LEVEL = re.compile(
    rf"^.{{0,80}}?(?:\b(?:{_LEVELS})\b|\[(?i:{_LEVELS}) *\])"
    rf"|\b(?:level|levelname|severity)\"?[=:] ?\"?(?i:{_LEVELS}|[1-6]0)\b"
)
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_DATE = (
    r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?"
    rf"(?:\d{{1,4}}[-/. ]{_MONTH}[-/. ]\d{{2,4}}|{_MONTH} +\d\d?(?:,? \d{{4}})?"
    r"|\d{1,4}[-/.]\d\d?[-/.]\d{1,4})"
)
_TIME = (
    rf"(?:(?P<date>{_DATE})(?:[T_:]|,? +))?"
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>[.,]\d+)?)?"
    r"(?P<half>\s?[AaPp][Mm]\b)?(?:Z| ?(?P<zone>[+-]\d\d:?\d\d))?(?![\d:]\d)"
)
_LOG_TIME = re.compile(rf"\[?{_TIME}\]?")
_SECONDS_BY_UNIT = {"n": 1e-9, "µ": 1e-6, "μ": 1e-6, "u": 1e-6, "ms": 1e-3, "mil": 1e-3, "min": 60}
_NUMBER = r"\d{1,12}(?:\.\d+)?(?:e-\d+)?"
_TIMING_WORDS = "took|elapsed|duration|latency|uptime|runtime|eta"
_TIMING_CUE = re.compile(
    rf"(?i)(?:{_TIMING_WORDS}|time|waited|slept|spent|\bin|\bafter)\W{{0,4}}$|[(\[+] *$"
)
_TEMP_FOLDER = rf"{re.escape(tempfile.gettempdir())}|(?:/private)?/var/folders/\w+/[\w-]+/T|/tmp"
_PATTERNS = {
    "id": r"(?i:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?=\d*[a-f])[\da-f]{8,64})(?![^\W_])",
    "time": _TIME,
    "epoch": r"1\d{9}(?:\d{3}|\.\d+)?(?!\d)",
    "duration": (
        rf"(?:(?P<minutes>\d{{1,3}})m ?)?(?P<number>{_NUMBER})(?P<gap> ?)"
        r"(?P<unit>[nµμum]?s|(?:milli)?sec(?:ond)?s?|min(?:ute)?s?)\b"
    ),
    "timing": (
        rf"(?i:(?:{_TIMING_WORDS})(?P<suffix>\w*))[\"']?[=: ] ?(?P<amount>{_NUMBER})"
        r"(?![\w.:]| ?[^\W\d]+\b(?!=))"
    ),
    "rate": rf"{_NUMBER} ?(?:it|tok|tokens)/s(?:ec)?\b",
    "process": (
        r"(?i:pid)[\"']?[=: ] ?\d+|(?<=\()node:\d+|at 0x[\da-f]{6,}"
        r"|(?:127\.0\.0\.1|localhost):[3-6]\d{4}(?!\d)"
    ),
    "path": rf"(?:{_TEMP_FOLDER})/(?:pytest-of-[\w.-]+/pytest-\d+|[\w.-]*[\w-])",
}
_VALUE = re.compile(
    r"(?<![^\W_])(?<!\d[.,])(?:{})".format(
        "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items())
    )
)
_PADDING = re.compile(r"([ \t─━═])\1+")


class Period(NamedTuple):
    """A stretch of time, in seconds since the epoch."""

    start: float
    end: float


class Value(NamedTuple):
    """A value that may differ, unless it turns out that a service gave it."""

    kind: Literal["id", "path", "duration"]
    text: str
    sought: str
    """What to look for in the traffic."""


class Shape(NamedTuple):
    text: str
    """The line with a placeholder for all that may differ."""
    is_log: bool
    values: list[Value]


class NoiseFilter:
    """`periods` are when the agent ran, then and now, and `utc_offsets` the zones it ran in."""

    def __init__(
        self, periods: Sequence[Period], utc_offsets: Sequence[int], *, has_same_clock: bool = False
    ) -> None:
        self.has_same_clock = has_same_clock
        """Whether the agent got its recorded readings back, so that what it measured is equal."""
        self._periods = periods
        self._utc_offsets = {0, *utc_offsets}
        self._longest_seconds = max(end - start for start, end in periods) + _SLACK_SECONDS

    def shape(self, line: str) -> Shape:
        level = _LOG_LEVEL.search(line)
        time = _LOG_TIME.search(line, 0, level.end()) if level else _LOG_TIME.match(line)
        is_log = bool(level)
        if time and time["second"] and (level or self._was_the_present(time)):
            is_log = True
            # It gets no placeholder, since some loggers leave out a time that has not changed.
            line = line[: time.start()] + line[time.end() :]
        values: list[Value] = []

        def replace(match: re.Match[str]) -> str:
            kind = match.lastgroup
            if kind in ("id", "path"):
                values.append(Value("id" if kind == "id" else "path", match[0], match[0]))
            elif self._is_noise(match):
                pass
            elif self._was_measured(match, is_log=is_log):
                kind = "duration"
                values.append(Value("duration", match[0], self._to_sought(match)))
            else:
                return match[0]
            return f"\0{kind}\0"

        text = _VALUE.sub(replace, line)
        if is_log or text != line:  # A longer value leaves less padding.
            text = _PADDING.sub(r"\1", text).strip()
        return Shape(text, is_log, values)

    def _is_noise(self, match: re.Match[str]) -> bool:
        if match["time"]:
            return self._was_the_present(match)
        if match["epoch"]:
            moment = float(f"{match[0][:10]}.{match[0][10:].lstrip('.')}")
            return any(
                start - _SLACK_SECONDS <= moment <= end + _SLACK_SECONDS
                for start, end in self._periods
            )
        return bool(match["rate"] or match["process"])

    def _was_the_present(self, time: re.Match[str]) -> bool:
        hour = int(time["hour"])
        if time["half"]:
            hour = hour % 12 + (12 if "p" in time["half"].lower() else 0)
        of_day = hour * 3600 + int(time["minute"]) * 60 + int(time["second"] or 0)
        offsets = self._utc_offsets
        if zone := time["zone"]:
            offsets = {int(zone[:3]) * 3600 + int(zone[0] + zone[-2:]) * 60}
        for start, end in self._periods:
            earliest = start - (_SLACK_SECONDS if time["second"] else 60)
            for offset in offsets:
                moment = earliest + (of_day - offset - earliest) % _DAY_SECONDS
                if moment <= end + _SLACK_SECONDS and _is_date_of(time["date"], moment + offset):
                    return True
        return False

    def _was_measured(self, match: re.Match[str], *, is_log: bool) -> bool:
        """Two of three must hold: it is written as a timing, has a fraction, and fits the run."""
        seconds = _to_seconds(match)
        if seconds is None:
            return False
        fits = seconds <= self._longest_seconds
        if match["timing"] or (match["unit"] or "").startswith("min"):
            return fits
        is_timing = is_log or match["gap"] == "" or bool(match["second"])
        is_timing = is_timing or bool(_TIMING_CUE.search(_text_before(match)))
        return is_timing + ("." in match[0]) + fits >= 2

    def _to_sought(self, match: re.Match[str]) -> str:
        if (_to_seconds(match) or 0) > self._longest_seconds:
            return match["number"] or match[0]
        return _text_before(match)[-8:] + match[0]  # Alone, "0.3s" is in many a style sheet.


def _text_before(match: re.Match[str]) -> str:
    return match.string[max(0, match.start() - 16) : match.start()]


def _to_seconds(match: re.Match[str]) -> float | None:
    """The length of what may be a duration, or None."""
    if match["duration"]:
        units = (size for unit, size in _SECONDS_BY_UNIT.items() if match["unit"].startswith(unit))
        return 60 * int(match["minutes"] or 0) + float(match["number"]) * next(units, 1)
    if match["timing"]:
        return float(match["amount"]) / (1000 if "ms" in match["suffix"].lower() else 1)
    if match["second"] and not match["date"] and match["hour"] in ("0", "00"):
        return 60 * int(match["minute"]) + int(match["second"])
    return None


def _is_date_of(date: str | None, local_moment: float) -> bool:
    """Whether each number of a date, in whatever order, is that moment's year, month or day."""
    if not date:
        return True
    day = datetime.fromtimestamp(local_moment, UTC)
    numbers = {int(number) for number in re.findall(r"\d+", date)}
    month = re.search(_MONTH, date)
    is_month = _MONTH.index(month[0]) // 4 + 1 == day.month if month else day.month in numbers
    return is_month and {day.day} <= numbers <= {day.day, day.month, day.year, day.year % 100}
