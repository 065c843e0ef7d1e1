"""What an imported run says of itself: its file, what it can do, and what the file claims."""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.datamodel.entries import Facts
from stillframe._core.evidence.datamodel.events import Event, Source
from stillframe._core.evidence.run import Run

SOURCE = "source"
"""The topic of a source file's bytes. They are not JSON, and are never published."""

ABILITIES = ("viewed", "audited", "retested", "replayed", "published")


class Origin(Struct, frozen=True, kw_only=True):
    """Holds no recorded text, so that it can be published."""

    file: str
    sha256: str
    size: int
    format: str
    place: str = ""
    """Where in the file this run begins."""
    part_sha256: str | None = None
    """Of this run's own lines, where a text log is cut into runs."""
    can: tuple[str, ...] = ()
    lacks: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    """About the whole file, such as a torn last line."""


class Claimed(Struct, frozen=True, kw_only=True):
    """A figure that the source states about itself."""

    figure: str
    """input_tokens, output_tokens, runs, or SCORE.METRIC."""
    value: float
    place: str
    over: Literal["run", "file"] = "run"
    whole: bool = True
    """False where the figure may count work that the file does not hold."""


def origin_of(run: Run) -> Origin | None:
    found = run.facts("origin") if run.header.origin == "import" else []
    return msgspec.convert(found[0], Origin) if found else None


def record_of(run: Run) -> Any:
    """The run's own row, or what else the source says of it as a whole. None if nothing."""
    return next(iter(run.facts("record")), None)


def claimed_by(run: Run) -> list[Claimed]:
    return [msgspec.convert(claim, Claimed) for found in run.facts("claimed") for claim in found]


def located(run: Run) -> Iterator[Event]:
    """The run's events, with a `source` also on those that dialects read from traffic."""
    is_traffic = run.header.origin == "import" and run.header.taps
    places = next(iter(run.facts("places")), None) if is_traffic else None
    for event in run.events():
        call = getattr(run.entry(event.entries[0]), "call", 0) if places and event.entries else 0
        yield replace(event, source=Source(places[call - 1])) if places and call else event


def source_of(run: Run) -> Iterator[bytes]:
    """The kept file in pieces. Of the runs from one file, the first holds it."""
    return (e.body for e in run.entries() if isinstance(e, Facts) and e.topic == SOURCE)


def describe(origin: Origin) -> list[str]:
    """Lines to print about an imported run."""
    place = f", from {origin.place}" if origin.place else ""
    lines = [f"Imported from {origin.file} ({origin.format}){place}", f"SHA-256 {origin.sha256}"]
    if origin.part_sha256:
        lines.append(f"SHA-256 of this run's lines {origin.part_sha256}")
    return [*lines, *abilities(origin), *origin.warnings]


def abilities(origin: Origin) -> list[str]:
    cannot = " or ".join(ability for ability in ABILITIES if ability not in origin.can)
    can = f"Can be {', '.join(origin.can)}." + (f" Cannot be {cannot}." if cannot else "")
    return [can, *([f"Lacks {'; '.join(origin.lacks)}."] if origin.lacks else [])]
