"""The input of a report, and lenient getters for its records.

Records are plain JSON. In a bundle, a hole can take the place of any value, so no type is certain.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from stillframe._core.evidence.report.v1.intervals import RateInterval


class ReportFinding(NamedTuple):
    run: int
    """The run's number, from 1."""
    step: int
    """0 if it is about no one step."""
    about: str
    """The key of the audit's question or link."""
    message: str


@dataclass(frozen=True)
class ReportRun:
    number: int
    """Its position in the report, from 1."""
    record: Any
    """The run's own record, in the shape of a bundle's run.json."""
    passed: bool | None
    ending: str
    exit_code: int | None
    steps: int | None
    checks: list[tuple[Any, bool, str]]
    """Each check's name, whether it held, and who made it."""
    events: Callable[[], Iterable[Any]]
    telemetry: Callable[[], Iterable[Any]]

    @property
    def seconds(self) -> float | None:
        return get_number(self.record, "seconds")

    @property
    def model(self) -> str:
        return get_text(self.record, "model")

    @property
    def is_retest(self) -> bool:
        return get_text(self.record, "header.origin") == "retest"

    @property
    def name(self) -> str:
        if name := get_text(self.record, "header.name"):
            return name
        if series := get_text(self.record, "header.series"):
            return f"{series}/{get_text(self.record, 'header.position')}"
        return get_text(self.record, "header.id")


@dataclass(frozen=True)
class ReportData:
    runs: list[ReportRun]
    notice: str
    """HTML that says what kind of file this is."""
    tallies: dict[str, tuple[int, int, int]]
    """By the audit's question or link: how many tests held, failed, and could not be made."""
    findings: list[ReportFinding]
    rates: Sequence[tuple[str, RateInterval]] = ()
    """How often each retest agreed with the recording, by its name."""
    is_partial: bool = False
    """Whether some sealed attempts are left out."""
    is_slice: bool = False
    """Whether some events may be left out, so that their sums are not those of the run."""

    @property
    def attempts(self) -> list[ReportRun]:
        """The runs that count in the figures. A retest beside its run is no attempt at the task."""
        return [run for run in self.runs if not run.is_retest] or self.runs


def get_value(record: Any, path: str) -> Any:
    """Return the value at a dotted path, or None if there is none."""
    value = record
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def get_text(record: Any, path: str) -> str:
    """Return a string or an integer as text, and "" for anything else."""
    value = get_value(record, path)
    return str(value) if isinstance(value, str) or type(value) is int else ""


def get_number(record: Any, path: str) -> float | None:
    """Return a number, or None for anything else: booleans, NaN and huge numbers too."""
    value = get_value(record, path)
    return value if type(value) in (int, float) and abs(value) < 1e15 else None


def get_list(record: Any, path: str) -> list[Any]:
    value = get_value(record, path)
    return list(value) if isinstance(value, list | tuple) else []
