"""Whether a written date or time was the present at some moment of a run."""

import re
from datetime import UTC, datetime, timedelta, timezone
from typing import NamedTuple

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = rf"(?:{'|'.join(map(str.title, _MONTHS))})[a-z]{{0,6}}"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?"
_STAMP = r"20\d\d-?\d\d-?\d\d[T_-]\d\d[_-]?\d\d[_-]?\d\d"  # As in a screenshot's name.

# No spelling has a group of its own, so that the pattern can be put inside another.
PATTERN = "|".join(
    [
        rf"(?<!\d){_STAMP}(?!\d)",
        rf"(?<![\d.])\d{{4}}-\d\d-\d\d(?:[T ]{_CLOCK}(?:Z|[+-]\d\d:?\d\d)?)?(?!\d)",
        r"(?<![\d.])[12]\d{9}(?:\d{3}){0,3}(?:\.\d+)?(?!\d)",
        rf"(?<![\d.:]){_CLOCK}(?: [AP]M)?(?![\d:])",
        r"(?<![\d./])\d\d?[./]\d\d?[./]\d{4}(?!\d)",
        rf"{_WEEKDAY}(?:{_MONTH}  ?\d\d?(?![\d:])(?:,? \d{{4}})?|\d\d? {_MONTH},? \d{{4}})",
    ]
)
# A time may be cut to the minute, or be read just before the run's own start was noted.
_SLACK = 61


class Period(NamedTuple):
    start: float
    end: float
    utc_offset: int

    def holds(self, written: str) -> bool:
        if re.fullmatch(r"\d{10,}(\.\d+)?", written):
            return self._has(float(written) / 10 ** (len(written.partition(".")[0]) - 10))
        zones = UTC, timezone(timedelta(seconds=self.utc_offset))
        days = [datetime.fromtimestamp(t, zone) for t in (self.start, self.end) for zone in zones]
        try:
            return any(self._is_on(day, written) for day in days)
        except ValueError:
            return False

    def _is_on(self, day: datetime, written: str) -> bool:
        if re.fullmatch(_STAMP, written):
            digits = re.sub(r"\D", "", written)
            written = f"{digits[:4]}-{digits[4:6]}-{digits[6:8]}T{digits[8:]}"
        if re.match(r"\d{4}-.{5}[T ]", written):
            moment = datetime.fromisoformat(written)
            return self._has(moment.replace(tzinfo=moment.tzinfo or day.tzinfo).timestamp())
        numbers = [int(number) for number in re.findall(r"\d+", written)]
        if ":" in written:
            hour, minute, second, *_ = *numbers, 0
            if written.endswith("M"):
                hour = hour % 12 + 12 * written.endswith("PM")
            return self._has(day.replace(hour=hour, minute=minute, second=second).timestamp())
        numbers += [n for n, name in enumerate(_MONTHS, 1) if name in written.lower()]
        return sorted(n for n in numbers if n != day.year) == sorted((day.day, day.month))

    def _has(self, moment: float) -> bool:
        return self.start - _SLACK <= moment <= self.end + _SLACK
