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


def format_date(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def _model_names(prefix: str, *variants: str) -> list[str]:
    return [f"{prefix}{number}{variant}" for number in range(1, 13) for variant in ("", *variants)]


_NOTE_MODELS = (
    "1, 2, 3, 3 Neo, 4, Edge, 5, 6, 7, 8.0, FE, 8 Lite, 8, 8 Pro, 8T, 9, 9 Pro, 10, 10.1, 10 Lite, "
    "11, 12, 18, 80"
)
SERIES = {
    "S series": _model_names("S", " Plus"),
    "A series": _model_names("A", " Lite"),
    "Note series": [f"Note {model}" for model in _NOTE_MODELS.split(", ")],
    "M series": _model_names("M", " Power"),
    "Fold series": _model_names("Fold ", " Mini"),
    "Trail series": _model_names("Trail ", " Pro"),
}
# The series take turns, four weeks apart, so no two phones share a release date.
PHONES = tuple(
    Phone(
        name=name,
        series=series,
        released=date(2011, 3, 4) + timedelta(weeks=4 * (generation * len(SERIES) + series_index)),
        display=f"{4.2 + generation / 10 + series_index / 10:.1f} in",
        chip=f"Kestrel {200 + generation // 2 * 50 + series_index % 2 * 10}",
        system=f"LumoOS {1 + generation // 2}",
    )
    for series_index, (series, names) in enumerate(SERIES.items())
    for generation, name in enumerate(names)
)
RELEASE_DATES = {phone.name: format_date(phone.released) for phone in PHONES}
