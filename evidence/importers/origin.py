"""Where an imported run came from: its file, what can be done with it, and the file's claims."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Event, Source
from stillframe._core.evidence.run import Run

SOURCE = "source"
"""The topic of a source file's bytes. They are not JSON, and are never published."""

LISTED_PAGES = "listed pages"
"""The topic of the URLs that a web archive gives as its pages."""

ABILITIES = ("viewed", "audited", "retested", "replayed", "published")


class Origin(Struct, frozen=True, kw_only=True):
    """The file that a run was imported from. It holds no recorded text, and can be published."""

    file: str
    """Its name. Like the hash, it is empty for a folder that has no result."""
    sha256: str
    size: int
    format: str
    place: str = ""
    """Where in the file this run begins."""
    part_sha256: str | None = None
    """The hash of this run's own lines, where a text log is cut into runs."""
    can: tuple[str, ...] = ()
    """Those of ABILITIES that the run has."""
    lacks: tuple[str, ...] = ()
    """What a recorded run has and this one does not, such as "prompts"."""
    warnings: tuple[str, ...] = ()
    """About the whole file, such as a torn last line."""
    path: str = ""
    """Where the run's folder or file is, from the folder that was imported."""
    joined: tuple[str, ...] = ()
    """The other logs of its folder that are part of it."""
    copies: tuple[str, ...] = ()
    """The paths of its byte-identical copies, which were not read as further runs."""
    by_name: dict[str, str] = {}
    """The fields that were taken for its task and answer because of their names alone."""


class Verdict(NamedTuple):
    """What one value in a log says of a run."""

    ok: bool | None
    word: str
    """The value as the log has it."""
    is_understood: bool = True


class ClaimedFigure(Struct, frozen=True, kw_only=True):
    """A figure that the source states about itself."""

    figure: str
    """input_tokens, output_tokens, runs, or SCORE.METRIC."""
    value: float
    place: str
    over: Literal["run", "file"] = "run"
    whole: bool = True
    """False where the figure may count work that the file does not hold."""


def origin_of(run: Run) -> Origin | None:
    """None for a run that was not imported."""
    if isinstance(origin := getattr(run, "origin", None), Origin):  # It is still in its file.
        return origin
    facts = run.facts("origin") if run.header.origin == "import" else []
    return msgspec.convert(facts[0], Origin) if facts else None


def record_of(run: Run) -> Any:
    """The run's own row, or what else the source says of it as a whole. None if nothing."""
    return next(iter(run.facts("record")), None)


def claimed_figures(run: Run) -> list[ClaimedFigure]:
    return [
        msgspec.convert(figure, ClaimedFigure) for facts in run.facts("claimed") for figure in facts
    ]


def events_with_source(run: Run) -> Iterator[Event]:
    """The run's events, with a `source` also on those that dialects read from imported traffic."""
    is_traffic = run.header.origin == "import" and run.header.taps
    places = next(iter(run.facts("places")), None) if is_traffic else None
    for event in run.events():
        call = getattr(run.entry(event.entries[0]), "call", 0) if places and event.entries else 0
        if places and call:
            yield replace(event, source=Source(places[call - 1]))
        else:
            yield event


def describe_origin(origin: Origin) -> list[str]:
    """Lines to print about an imported run."""
    place = f", from {origin.place}" if origin.place else ""
    source = ", ".join([origin.file or origin.path, *origin.joined])
    lines = [f"Imported from {source} ({origin.format}){place}"]
    if origin.sha256:
        lines.append(f"SHA-256 {origin.sha256}")
    if origin.part_sha256:
        lines.append(f"SHA-256 of this run's lines {origin.part_sha256}")
    return [*lines, *describe_abilities(origin), *describe_by_name(origin), *origin.warnings]


def describe_by_name(origin: Origin) -> list[str]:
    """A line that says which fields were taken by their names, if any were."""
    meanings = {"task_id": "the task's id", "task": "the task", "answer": "the answer"}
    taken = [f"{field!r} for {meanings.get(key, key)}" for key, field in origin.by_name.items()]
    return [f"Taken by name: {', '.join(taken)}. A map can name other fields."] if taken else []


def describe_abilities(origin: Origin) -> list[str]:
    """Lines that say what can be done with a run, and what it lacks."""
    summary = f"Can be {', '.join(origin.can)}."
    cannot = [ability for ability in ABILITIES if ability not in origin.can]
    if cannot:
        summary += f" Cannot be {' or '.join(cannot)}."
    if origin.lacks:
        return [summary, f"Lacks {'; '.join(origin.lacks)}."]
    return [summary]
