"""Numbers, times and verdicts as people spell them. What is ambiguous raises ValueError."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

_NOTHING = {"", "-", "–", "—", "n/a", "#n/a", "na", "nan", "none", "null", "unknown"}
_YES = "true t yes y 1 1.0 pass passed ok success succeeded successful correct ✓ ✔ ✅ wahr vrai"
_NO = "false f no n 0 0.0 fail failed failure error timeout incorrect ✗ ✘ ❌ falsch faux"
_VERDICTS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)

_GROUPS = "[ '’\u00a0\u202f{}]"
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?([1-9]\d{{0,2}}({_GROUPS.format(other)}\d{{3}})+|\d+|(?=\{mark}\d))"
        rf"(\{mark}\d+)?([eE][-+]?\d{{1,3}})?"
    )
    for mark, other in (".,", ",.")
}
_UNITS = {"ms": 0.001, "s": 1, "sec": 1, "seconds": 1, "min": 60, "h": 3600}

# A spreadsheet counts days from 1899: 1970 begins on day 25569, and this range is 2000 to 2050.
_COUNTED = {"seconds": (0, 1), "spreadsheet": (25569, 86400)}
_SPREADSHEET_DAYS = range(36526, 54789)
_CLOCK = re.compile(r"(\d+):(\d\d)(?::(\d\d))?([.,]\d+)?")
_TIME_OF_DAY = re.compile(
    r"(?:^|[T ,]+)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?"
    r" ?([AP]M)? ?(?:Z|UTC|GMT)?([-+]\d\d:?\d\d)?$",
    re.IGNORECASE,
)
_DAYS = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%d %b %y", "%a %d %b %Y"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"),
)


def is_nothing(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in _NOTHING)


def verdict(value: Any) -> bool | None:
    if isinstance(value, bool):
        return value
    if is_nothing(value):
        return None
    if (found := _VERDICTS.get(str(value).strip().lower())) is None:
        raise ValueError(
            f"{value!r} is neither a pass nor a fail. In a map, say which values pass: "
            '{ field = "…", equals = ["…"] }.'
        )
    return found


def readings(text: str) -> dict[str, float]:
    """The number that a text spells, for each decimal mark with which it spells one."""
    text = text.strip().replace("\u2212", "-")
    found: dict[str, float] = {}
    for mark, pattern in _NUMBERS.items():
        if len(text) < 100 and pattern.fullmatch(text):
            plain = re.sub(rf"[^-+\deE{mark}]", "", text).replace(",", ".")
            found[mark] = int(plain) if plain.lstrip("+-").isdecimal() else float(plain)
    return found


def spelled(text: str, decimal: str | None) -> float | None:
    """The number that a text spells, if any. `decimal` decides where it could be two."""
    found = readings(text)
    if len(set(found.values())) < 2:
        return next(iter(found.values()), None)
    if decimal:
        return found[decimal]
    raise ValueError(
        f"{text.strip()} could be {found['.']} or {found[',']}. "
        'Say which in a map, with decimal = "." or decimal = ",".'
    )


def number(value: Any, decimal: str | None = ".") -> float | None:
    if type(value) is int:
        return value
    if type(value) is float:
        return value if math.isfinite(value) else None
    if is_nothing(value):
        return None
    if isinstance(value, str) and (found := spelled(value.strip(" %$€£°C"), decimal)) is not None:
        return number(found)
    raise ValueError(f"{value!r} is not a number. Mend it, or name another field.")


def whole(value: Any, decimal: str | None = ".") -> int | None:
    if type(value) is int:
        return value
    found = number(value, decimal)
    if found is not None and found % 1:
        raise ValueError(f"{value!r} is not a whole number. Mend it, or name another field.")
    return None if found is None else int(found)


def duration(value: Any, decimal: str | None = ".") -> float | None:
    """Seconds, from 62.5, `62.5 s`, `62500ms`, `1:02.5` or `0:01:02.5`."""
    if isinstance(value, str):
        if clock := _CLOCK.fullmatch(value.strip()):
            parts = [int(part) for part in reversed(clock.groups()[:3]) if part]
            fraction = float((clock[4] or "0").replace(",", "."))
            return fraction + sum(part * 60.0**place for place, part in enumerate(parts))
        unit = re.fullmatch(r"(.*\d) ?([a-z]+)", value.strip().lower())
        if unit and unit[2] in _UNITS:
            return (number(unit[1], decimal) or 0) * _UNITS[unit[2]]
    return number(value, decimal)


def moment(value: Any, form: str | None = None, decimal: str | None = ".") -> float | None:
    """Seconds since the epoch, or on the file's own clock. A time with no zone is in UTC."""
    if form and form in _COUNTED:
        start, unit = _COUNTED[form]
        return (
            None if (count := number(value, decimal)) is None else round((count - start) * unit, 3)
        )
    if type(value) is str and form and not is_nothing(value):
        return _since_epoch(datetime.strptime(value.strip(), form))
    if type(value) is str:
        # Python would read 1774560805792 as a date in 1774.
        if value[4:5] == "-":
            try:
                return _since_epoch(datetime.fromisoformat(value))
            except ValueError:
                pass
        if not is_nothing(value) and not readings(value):
            return _written_out(value.strip())
    seconds = number(value, decimal)
    if type(value) is str and seconds and int(seconds) in _SPREADSHEET_DAYS:
        raise ValueError(
            f"{value} could be seconds or a spreadsheet's day. "
            'Say which in the map: dates = "seconds" or dates = "spreadsheet".'
        )
    while seconds and abs(seconds) > 1e11:  # Milli-, micro- or nanoseconds.
        seconds /= 1000
    return seconds


def _since_epoch(time: datetime) -> float:
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


def _written_out(text: str) -> float:
    seconds, day = 0.0, text
    if clock := _TIME_OF_DAY.search(text):
        hour, minute, second, half, zone = clock.groups("")
        hours = int(hour) % 12 + 12 * (half.upper() == "PM") if half else int(hour)
        seconds = hours * 3600 + int(minute) * 60 + float(second.replace(",", ".") or 0)
        if zone:
            seconds -= int(zone[0] + "1") * (int(zone[1:3]) * 3600 + int(zone[-2:]) * 60)
        if not (day := text[: clock.start()]):
            return seconds
    days = set()
    for form in _DAYS:
        # Where dots part a date, the day never follows the month unless the year leads.
        if not (form.startswith("%m") and "." in day):
            with suppress(ValueError):
                days.add(_since_epoch(datetime.strptime(re.sub(r"[-/., ]+", " ", day), form)))
    if len(days) != 1:
        problem = "could have the day or the month first" if days else "is not a known form of time"
        raise ValueError(f'{text} {problem}. Give its form in the map: dates = "%d/%m/%Y %H:%M".')
    return days.pop() + seconds
