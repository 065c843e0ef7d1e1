"""Parses numbers, times and verdicts as people write them. What is ambiguous raises ValueError."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

_MISSING = {"", "-", "–", "—", "n/a", "#n/a", "na", "nan", "none", "null", "unknown"}
_PASS = (
    "true t yes y 1 1.0 100 100.0 100% pass passed ok success succeeded successful correct "
    "✓ ✔ ✅ wahr vrai"
)
_FAIL = "false f no n 0 0.0 0% fail failed failure error incorrect unsuccessful ✗ ✘ ❌ falsch faux"
_VERDICTS = dict.fromkeys(_PASS.split(), True) | dict.fromkeys(_FAIL.split(), False)
# The run was stopped or set aside before anyone judged it.
_UNJUDGED = re.compile(
    r"(?:error_)?(?:timed?[ _-]?out|max[ _-]?(?:turns|steps|budget\w*)(?:_\w+)?)"
    r"|omit(?:ted)?|skip(?:ped)?|cancell?ed|aborted|pending|queued|running|unjudged"
)

_THOUSANDS = "[ '’\u00a0\u202f{}]"
# The pattern of a number for each decimal mark. The other mark may separate thousands.
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?([1-9]\d{{0,2}}({_THOUSANDS.format(other)}\d{{3}})+|\d+|(?=\{mark}\d))"
        rf"(\{mark}\d+)?([eE][-+]?\d{{1,3}})?"
    )
    for mark, other in ((".", ","), (",", "."))
}
_SECONDS_PER_UNIT = {"ms": 0.001, "s": 1, "sec": 1, "seconds": 1, "min": 60, "h": 3600}

# A spreadsheet counts days from 1899: 1970 begins on day 25569, and this range is 2000 to 2050.
_NUMERIC_FORMS = {"seconds": (0, 1), "spreadsheet": (25569, 86400)}
_SPREADSHEET_DAYS = range(36526, 54789)
_CLOCK = re.compile(r"(\d+):(\d\d)(?::(\d\d))?([.,]\d+)?")
_TIME_OF_DAY = re.compile(
    r"(?:^|[T ,]+)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?"
    r" ?([AP]M)? ?(?:Z|UTC|GMT)?([-+]\d\d:?\d\d)?$",
    re.IGNORECASE,
)
_DATE_FORMS = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%d %b %y", "%a %d %b %Y"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"),
)


def is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in _MISSING)


def is_unjudged(value: Any) -> bool:
    return isinstance(value, str) and bool(_UNJUDGED.fullmatch(value.strip().lower()))


def parse_verdict(value: Any) -> bool | None:
    """True for a pass, False for a fail, and None for a missing value or one such as `timeout`."""
    if isinstance(value, bool):
        return value
    if is_missing(value) or is_unjudged(value):
        return None
    verdict = _VERDICTS.get(str(value).strip().lower())
    if verdict is None:
        raise ValueError(
            f"{value!r} is neither a pass nor a fail. In a map, say which values pass: "
            '{ field = "…", equals = ["…"] }.'
        )
    return verdict


def number_candidates(text: str) -> dict[str, float]:
    """The number that a text stands for, under each decimal mark with which it is a number."""
    text = text.strip().replace("\u2212", "-")
    candidates: dict[str, float] = {}
    for mark, pattern in _NUMBERS.items():
        if len(text) < 100 and pattern.fullmatch(text):
            plain = re.sub(rf"[^-+\deE{mark}]", "", text).replace(",", ".")
            candidates[mark] = int(plain) if plain.lstrip("+-").isdecimal() else float(plain)
    return candidates


def try_parse_number(text: str, decimal: str | None) -> float | None:
    """The number that a text stands for, if any. `decimal` decides where it could be two."""
    candidates = number_candidates(text)
    if len(set(candidates.values())) < 2:
        return next(iter(candidates.values()), None)
    if decimal:
        return candidates[decimal]
    raise ValueError(
        f"{text.strip()} could be {candidates['.']} or {candidates[',']}. "
        'Say which in a map, with decimal = "." or decimal = ",".'
    )


def parse_number(value: Any, decimal: str | None = ".") -> float | None:
    """A finite number, without a currency or unit sign. None for a missing value."""
    if type(value) is int:
        return value
    if type(value) is float:
        return value if math.isfinite(value) else None
    if is_missing(value):
        return None
    number = try_parse_number(value.strip(" %$€£°C"), decimal) if isinstance(value, str) else None
    if number is None:
        raise ValueError(f"{value!r} is not a number. Mend it, or name another field.")
    return parse_number(number)


def parse_integer(value: Any, decimal: str | None = ".") -> int | None:
    if type(value) is int:
        return value
    number = parse_number(value, decimal)
    if number is None:
        return None
    if number % 1:
        raise ValueError(f"{value!r} is not a whole number. Mend it, or name another field.")
    return int(number)


def parse_duration(value: Any, decimal: str | None = ".") -> float | None:
    """Seconds, from 62.5, `62.5 s`, `62500ms`, `1:02.5` or `0:01:02.5`."""
    if isinstance(value, str):
        if clock := _CLOCK.fullmatch(value.strip()):
            parts = [int(part) for part in reversed(clock.groups()[:3]) if part]
            fraction = float((clock[4] or "0").replace(",", "."))
            return fraction + sum(part * 60.0**power for power, part in enumerate(parts))
        match = re.fullmatch(r"(.*\d) ?([a-z]+)", value.strip().lower())
        if match and match[2] in _SECONDS_PER_UNIT:
            return (parse_number(match[1], decimal) or 0) * _SECONDS_PER_UNIT[match[2]]
    return parse_number(value, decimal)


def parse_time(value: Any, form: str | None = None, decimal: str | None = ".") -> float | None:
    """Seconds since the epoch, or on the file's own clock. A time with no zone is in UTC.

    `form` is a map's `dates`: "seconds", "spreadsheet" or a format for `strptime`.
    """
    if form and form in _NUMERIC_FORMS:
        epoch, unit = _NUMERIC_FORMS[form]
        number = parse_number(value, decimal)
        return None if number is None else round((number - epoch) * unit, 3)
    if type(value) is str and form and not is_missing(value):
        return _to_timestamp(datetime.strptime(value.strip(), form))
    if type(value) is str:
        # Python would read 1774560805792 as a date in 1774.
        if value[4:5] == "-":
            try:
                return _to_timestamp(datetime.fromisoformat(value))
            except ValueError:
                pass
        if not is_missing(value) and not number_candidates(value):
            return _parse_written_time(value.strip())
    seconds = parse_number(value, decimal)
    if type(value) is str and seconds and int(seconds) in _SPREADSHEET_DAYS:
        raise ValueError(
            f"{value} could be seconds or a spreadsheet's day. "
            'Say which in the map: dates = "seconds" or dates = "spreadsheet".'
        )
    while seconds and abs(seconds) > 1e11:  # Milli-, micro- or nanoseconds.
        seconds /= 1000
    return seconds


def _to_timestamp(time: datetime) -> float:
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


def _parse_written_time(text: str) -> float:
    """A date, a time of day or both, in any form that has only one meaning."""
    clock = _TIME_OF_DAY.search(text)
    seconds = _seconds_since_midnight(clock) if clock else 0.0
    date = text[: clock.start()] if clock else text
    if clock and not date:
        return seconds
    days = set()
    for form in _DATE_FORMS:
        # Where dots part a date, the day never follows the month unless the year leads.
        if not (form.startswith("%m") and "." in date):
            with suppress(ValueError):
                days.add(_to_timestamp(datetime.strptime(re.sub(r"[-/., ]+", " ", date), form)))
    if len(days) != 1:
        problem = "could have the day or the month first" if days else "is not a known form of time"
        raise ValueError(f'{text} {problem}. Give its form in the map: dates = "%d/%m/%Y %H:%M".')
    return days.pop() + seconds


def _seconds_since_midnight(clock: re.Match[str]) -> float:
    """A match of _TIME_OF_DAY, in UTC."""
    hour, minute, second, am_or_pm, zone = clock.groups("")
    hours = int(hour) % 12 if am_or_pm else int(hour)
    if am_or_pm.upper() == "PM":
        hours += 12
    seconds = hours * 3600 + int(minute) * 60 + float(second.replace(",", ".") or 0)
    if not zone:
        return seconds
    offset = int(zone[1:3]) * 3600 + int(zone[-2:]) * 60
    return seconds - offset if zone.startswith("+") else seconds + offset
