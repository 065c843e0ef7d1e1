"""What a report is made from. Records are plain JSON, in which a hole can stand for anything."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from stillframe._core.evidence.analysis.statistics import Rate


class Found(NamedTuple):
    run: int
    """From 1, or 0 for none."""
    step: int
    about: str
    message: str


@dataclass(frozen=True)
class Shown:
    """One run."""

    number: int
    record: Any
    """As a bundle's run.json has it."""
    passed: bool | None
    ending: str
    exit_code: int | None
    steps: int | None
    checks: list[tuple[Any, bool, str]]
    events: Callable[[], Iterable[Any]]
    telemetry: Callable[[], Iterable[Any]]

    @property
    def seconds(self) -> float | None:
        return number(self.record, "seconds")

    @property
    def is_retest(self) -> bool:
        return text(self.record, "header.origin") == "retest"

    @property
    def name(self) -> str:
        series, position = text(self.record, "header.series"), text(self.record, "header.position")
        in_series = series and f"{series}/{position}"
        return text(self.record, "header.name") or in_series or text(self.record, "header.id")


@dataclass(frozen=True)
class Subject:
    runs: list[Shown]
    notice: str
    """Markup that says what kind of file this is."""
    tallies: dict[str, tuple[int, int, int]]
    """For each question and link: how many tests held, failed, and could not be made."""
    findings: list[Found]
    audit_note: str = ""
    """Markup."""
    rates: list[tuple[str, Rate]] = field(default_factory=list)
    has_holes: bool = False
    is_part: bool = False
    """Whether some sealed attempts are left out."""
    is_slice: bool = False
    """Whether some events may be left out, so that sums of them are not the run's."""

    @property
    def attempts(self) -> list[Shown]:
        """The runs that the figures are of: a retest beside its run is no attempt at the task."""
        return [run for run in self.runs if not run.is_retest] or self.runs


def member(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text(value: Any, path: str) -> str:
    found = member(value, path)
    return str(found) if isinstance(found, str) or type(found) is int else ""


def number(value: Any, path: str) -> float | None:
    found = member(value, path)
    return found if type(found) in (int, float) and abs(found) < 1e15 else None


def items(value: Any, path: str) -> list[Any]:
    found = member(value, path)
    return list(found) if isinstance(found, list | tuple) else []
