"""Finding dates and times in a text, and telling whether one was the present during a run."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from typing import NamedTuple

_MONTH_NAMES = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = rf"(?:{'|'.join(map(str.title, _MONTH_NAMES))})[a-z]{{0,6}}"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
_TIME_OF_DAY = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?"
_FILE_NAME_STAMP = r"20\d\d-?\d\d-?\d\d[T_-]\d\d[_-]?\d\d[_-]?\d\d"

# No format has a group of its own, so that the pattern can be put inside another.
TIMESTAMP_PATTERN = "|".join(
    [
        # 20260304_120035, as in a screenshot's name
        rf"(?<!\d){_FILE_NAME_STAMP}(?!\d)",
        # ISO 8601
        rf"(?<![\d.])\d{{4}}-\d\d-\d\d(?:[T ]{_TIME_OF_DAY}(?:Z|[+-]\d\d:?\d\d)?)?(?!\d)",
        # Since the epoch, in seconds down to nanoseconds
        r"(?<![\d.])[12]\d{9}(?:\d{3}){0,3}(?:\.\d+)?(?!\d)",
        # 2:00:31 PM
        rf"(?<![\d.:]){_TIME_OF_DAY}(?: [AP]M)?(?![\d:])",
        # 04.03.2026 and 3/4/2026
        r"(?<![\d./])\d\d?[./]\d\d?[./]\d{4}(?!\d)",
        # Wednesday, March 4, 2026 and 4 Mar 2026
        rf"{_WEEKDAY}(?:{_MONTH}  ?\d\d?(?![\d:])(?:,? \d{{4}})?|\d\d? {_MONTH},? \d{{4}})",
    ]
)
_DAY_SECONDS = 86_400
_ROUNDING_SECONDS = 2e-6


class Present(NamedTuple):
    """When the present was, for one run of an agent."""

    moments: Sequence[float]
    """In seconds since the epoch, in order."""
    utc_offset: int
    length: float = 0.0
    """For how long after each moment."""

    def find_formats(self, timestamp: str) -> set[tuple[str, str, str]]:
        """The formats in which a match of TIMESTAMP_PATTERN is such a time. Empty if in none."""
        layout = re.sub(r"[A-Za-z]{2,}", "a", re.sub(r"\d+", "0", timestamp))
        zones = {"utc": UTC, "local": timezone(timedelta(seconds=self.utc_offset))}
        ends = (self.moments[0], self.moments[-1] + self.length) if self.moments else ()
        formats = set()
        for zone_name, zone in zones.items():
            for end in ends:
                with suppress(ValueError, OverflowError):  # It only looks like a date or a time.
                    for order, start, seconds in _read(
                        timestamp, datetime.fromtimestamp(end, zone)
                    ):
                        if self._overlaps(start, start + seconds):
                            formats.add((layout, order, zone_name))
        return formats

    def _overlaps(self, start: float, end: float) -> bool:
        first = bisect_left(self.moments, start - self.length - _ROUNDING_SECONDS)
        return first < len(self.moments) and self.moments[first] < end + _ROUNDING_SECONDS


def are_both_present(recorded: bytes, then: Present, current: bytes, now: Present) -> bool:
    """Whether each timestamp was the present in its own run, in one and the same format."""
    return bool(then.find_formats(recorded.decode()) & now.find_formats(current.decode()))


def _read(timestamp: str, day: datetime) -> Iterator[tuple[str, float, float]]:
    """Each way to read it: the order of its fields, when it begins, and how many seconds it lasts.

    `day` supplies the date and the zone, where the timestamp has none.
    """
    if re.fullmatch(r"\d{10,}(\.\d+)?", timestamp):
        whole, _, fraction = timestamp.partition(".")
        scale = 10.0 ** (10 - len(whole))
        unit = scale / 10 ** len(fraction)
        yield f"{len(whole)} digits", float(timestamp) * scale - unit / 2, unit * 1.5  # Or rounded.
        return
    if re.fullmatch(_FILE_NAME_STAMP, timestamp):
        digits = re.sub(r"\D", "", timestamp)
        moment = datetime.fromisoformat(f"{digits[:8]}T{digits[8:]}").replace(tzinfo=day.tzinfo)
        yield "", moment.timestamp(), 1
    elif time_of_day := re.search(_TIME_OF_DAY, timestamp):
        if time_of_day.start():
            moment = datetime.fromisoformat(timestamp)
            moment = moment.replace(tzinfo=moment.tzinfo or day.tzinfo)
        else:
            moment = _at_time_of_day(day, timestamp)
        _, _, *rest = re.findall(r"\d+", time_of_day[0])
        yield "", moment.timestamp(), 10.0 ** -len("".join(rest[1:])) if rest else 60
    else:
        for order, year, month, day_of_month in _read_date(timestamp, day.year):
            with suppress(ValueError):
                midnight = datetime(year, month, day_of_month, tzinfo=day.tzinfo)
                yield order, midnight.timestamp(), _DAY_SECONDS


def _at_time_of_day(day: datetime, time_of_day: str) -> datetime:
    hour, minute, second, fraction, *_ = [*re.findall(r"\d+", time_of_day), "0", "0"]
    hours = int(hour)
    if time_of_day.endswith("M"):
        hours = hours % 12 + (12 if time_of_day.endswith("PM") else 0)
    microsecond = int(fraction[:6].ljust(6, "0"))
    return day.replace(hour=hours, minute=int(minute), second=int(second), microsecond=microsecond)


def _read_date(date: str, this_year: int) -> Iterator[tuple[str, int, int, int]]:
    numbers = [int(digits) for digits in re.findall(r"\d+", date)]
    if name := re.search(_MONTH, date):
        month = _MONTH_NAMES.index(name[0][:3].lower()) + 1
        yield "", [*numbers, this_year][1], month, numbers[0]
    elif "-" in date:
        yield "", numbers[0], numbers[1], numbers[2]
    else:
        yield "day first", numbers[2], numbers[1], numbers[0]
        yield "month first", numbers[2], numbers[0], numbers[1]
