"""The phones of Lumo, an invented maker."""

from datetime import date, timedelta
from typing import NamedTuple


class Phone(NamedTuple):
    name: str
    series: str
    released: date
    display: str
    chip: str
    system: str


def written(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def _models(prefix: str, *variants: str) -> list[str]:
    return [f"{prefix}{number}{variant}" for number in range(1, 13) for variant in ("", *variants)]


_NOTES = (
    "1, 2, 3, 3 Neo, 4, Edge, 5, 6, 7, 8.0, FE, 8 Lite, 8, 8 Pro, 8T, 9, 9 Pro, 10, 10.1, 10 Lite, "
    "11, 12, 18, 80"
)
SERIES = {
    "S series": _models("S", " Plus"),
    "A series": _models("A", " Lite"),
    "Note series": [f"Note {model}" for model in _NOTES.split(", ")],
    "M series": _models("M", " Power"),
    "Fold series": _models("Fold ", " Mini"),
    "Trail series": _models("Trail ", " Pro"),
}
# The series take turns, four weeks apart, so no two phones share a release date.
PHONES = tuple(
    Phone(
        name,
        series,
        date(2011, 3, 4) + timedelta(weeks=4 * (age * len(SERIES) + turn)),
        f"{4.2 + age / 10 + turn / 10:.1f} in",
        f"Kestrel {200 + age // 2 * 50 + turn % 2 * 10}",
        f"LumoOS {1 + age // 2}",
    )
    for turn, (series, names) in enumerate(SERIES.items())
    for age, name in enumerate(names)
)
RELEASED = {phone.name: written(phone.released) for phone in PHONES}
