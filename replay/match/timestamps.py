"""Finding dates and times in a text, and telling whether one was the present during a run."""

import re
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
# A time may be cut to the minute, or be read just before the run's own start was noted.
_TOLERANCE_SECONDS = 61


class Period(NamedTuple):
    """A stretch of time in seconds since the epoch, and the offset of the local time zone."""

    start: float
    end: float
    utc_offset: int

    def includes(self, timestamp: str) -> bool:
        """Whether a match of TIMESTAMP_PATTERN falls in this period, in UTC or in local time."""
        if re.fullmatch(r"\d{10,}(\.\d+)?", timestamp):
            subsecond_digits = len(timestamp.partition(".")[0]) - 10
            return self._includes_instant(float(timestamp) / 10**subsecond_digits)
        zones = UTC, timezone(timedelta(seconds=self.utc_offset))
        ends = self.start, self.end
        days = [datetime.fromtimestamp(instant, zone) for instant in ends for zone in zones]
        try:
            return any(self._includes_on_day(timestamp, day) for day in days)
        except ValueError:  # It only looks like a date or a time.
            return False

    def _includes_on_day(self, timestamp: str, day: datetime) -> bool:
        """`day` supplies the date or the time zone, where the timestamp has none."""
        if re.fullmatch(_FILE_NAME_STAMP, timestamp):
            digits = re.sub(r"\D", "", timestamp)
            timestamp = f"{digits[:4]}-{digits[4:6]}-{digits[6:8]}T{digits[8:]}"
        if re.match(r"\d{4}-.{5}[T ]", timestamp):
            moment = datetime.fromisoformat(timestamp)
            moment = moment.replace(tzinfo=moment.tzinfo or day.tzinfo)
        elif ":" in timestamp:
            moment = _at_time_of_day(day, timestamp)
        else:
            return _is_date_of(day, timestamp)
        return self._includes_instant(moment.timestamp())

    def _includes_instant(self, instant: float) -> bool:
        return self.start - _TOLERANCE_SECONDS <= instant <= self.end + _TOLERANCE_SECONDS


def _at_time_of_day(day: datetime, time_of_day: str) -> datetime:
    hour, minute, *rest = _find_numbers(time_of_day)
    if time_of_day.endswith("AM"):
        hour %= 12
    elif time_of_day.endswith("PM"):
        hour = hour % 12 + 12
    return day.replace(hour=hour, minute=minute, second=rest[0] if rest else 0)


def _is_date_of(day: datetime, date: str) -> bool:
    """The day and the month may come in either order, and the year may be missing."""
    numbers = [number for number in _find_numbers(date) if number != day.year]
    numbers += [number for number, name in enumerate(_MONTH_NAMES, 1) if name in date.lower()]
    return sorted(numbers) == sorted((day.day, day.month))


def _find_numbers(text: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", text)]
