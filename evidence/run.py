"""A run: one execution of an agent, wherever it is kept."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import msgspec
from msgspec import Struct

from stillframe._core.evidence.base import config, jsontext
from stillframe._core.evidence.base.errors import BadInput, Damage
from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.datamodel.capture import CAPTURE_TOPIC, TAP_TOPIC, Capture, is_gap
from stillframe._core.evidence.datamodel.entries import Ending, Entry, Exit, Facts, Request
from stillframe._core.evidence.datamodel.events import Check, Event, Note, Prompt, Response, Step
from stillframe._core.evidence.datamodel.pieces import CutEntry, Cutter
from stillframe._core.evidence.datamodel.provenance import Provenance, Telemetry
from stillframe._core.evidence.datamodel.steps import group_into_steps, number_events
from stillframe._core.evidence.dialects import has_dialect_plugins, read_events

T = TypeVar("T")
E = TypeVar("E", bound=Entry)


class Tap(Struct, frozen=True, kw_only=True):
    """A local address through which the agent reached one service."""

    name: str
    url: str
    """The service, without credentials."""
    address: str = ""
    """The host and port at which the agent reached it."""
    proxied: bool = False
    """Whether the agent used the service's own address, and not the tap's."""


class Header(Struct, frozen=True, kw_only=True):
    """What is known of a run when it begins."""

    id: str = ""
    name: str | None = None
    series: str | None = None
    position: int | None = None
    """Its position in the series, from 1. Removing a run does not renumber the others."""
    origin: str = "record"
    """The command that made it. Only what `record` stored is ever run again."""
    parent: str | None = None
    """The id of the run that it was made from, as a retest is."""
    started: float | None = None
    """Seconds since the epoch."""
    command: tuple[str, ...] = ()
    folder: str | None = None
    taps: tuple[Tap, ...] = ()
    patterns: dict[str, str] = {}
    """The checks on the agent's output, by name."""

    @property
    def label(self) -> str:
        """The most readable way to name the run on the command line."""
        return self.name or (f"{self.series}/{self.position}" if self.series else self.id)


class Summary(Struct, frozen=True, kw_only=True):
    """How a run ended: enough to list it without reading it."""

    ending: Ending | Literal["recording", "unfinished", "damaged"] = "unfinished"
    exit_code: int | None = None
    checks: tuple[Check, ...] = ()
    seconds: float | None = None
    steps: int | None = None
    model: str | None = None
    uncaptured: tuple[str, ...] = ()
    """What the agent did that the run does not hold. Empty if it was captured whole."""

    @property
    def passed(self) -> bool | None:
        """Whether it exited 0 and every check holds. None where the run does not tell."""
        if self.ending == "killed":
            return False
        if self.ending != "exited" or (self.exit_code is None and not self.checks):
            return None
        return not self.exit_code and all(check.ok for check in self.checks)


def summarise(events: Iterable[Event], end: Exit, *, is_live: bool = False) -> Summary:
    """Summarise a run. Its model is the first that answered, or else the first that was asked.

    A live replay may begin with recorded answers, so its model is the last that answered.
    """
    checks = []
    uncaptured = []
    steps = 0
    asked = answered = None
    for event in events:
        if isinstance(event, Check):
            checks.append(event)
        elif isinstance(event, Note) and is_gap(event):
            uncaptured.append(event.text)
        elif isinstance(event, Prompt):
            asked = asked or event.model
        elif isinstance(event, Response) and event.model and (is_live or not answered):
            answered = event.model
        steps = max(steps, event.step)
    return Summary(
        ending=end.ending,
        exit_code=end.code,
        checks=tuple(checks),
        seconds=end.time or None,
        steps=steps,
        model=answered or asked,
        uncaptured=tuple(uncaptured),
    )


class Run(ABC):
    """A run in a store, a bundle or a file. It is read lazily, one entry at a time."""

    header: Header
    found_at: str | None = None
    """The path or URL of a run that is not in the store."""

    def located_at(self, location: str) -> Self:
        """A copy of the run that goes by this path or URL."""
        run = copy(self)
        run.found_at = location
        return run

    @property
    def reference(self) -> str:
        """What to give as RUN for this run. Outside the store, its label would find another."""
        return self.found_at or self.header.label

    @property
    def store_path(self) -> Path | None:
        """The store that holds the run, if one does."""
        return None

    def damage(self, cause: object, consequence: str = "") -> Damage:
        """The error for a damaged run. `consequence` is such as "it cannot be sealed"."""
        so = f", so {consequence}" if consequence else ""
        message = f"{self.reference} is damaged{so}{f': {cause}' if cause else ''}."
        if self.store_path:
            verify = suggest("verify", self.reference, store=self.store_path)
            message += f" To see which steps are affected, run: {verify}"
        return Damage(message)

    @property
    @abstractmethod
    def summary(self) -> Summary: ...

    @abstractmethod
    def entries(self) -> Iterator[Entry]:
        """Every entry in order. An entry's index is its position here, from 0."""

    @abstractmethod
    def entry(self, index: int) -> Entry: ...

    def cut_entries(self) -> Iterator[Entry | CutEntry]:
        """As `entries`, with each prompt cut into pieces, so that its history costs no time."""
        return map(Cutter().cut_entry, self.entries())

    def cut_entry(self, index: int) -> Entry | CutEntry:
        """As `entry`, with its body in pieces if it is kept that way."""
        return self.entry(index)

    def as_published(self) -> Self:
        """The run with what a bundle hides as holes in its entries too, as it is in its events."""
        return self

    def describe_omissions(self) -> list[str]:
        """In a few words each, the ways in which a bundle shows less than was recorded."""
        return []

    def header_holes(self) -> list[str]:
        """The holes in what a published run says of itself: its command, machine and checks."""
        return []

    def events(self) -> Iterator[Event]:
        return number_events(read_events(self.cut_entries(), config.tool_kinds(), plugins=True))

    def built_in_events(self) -> Iterator[Event]:
        """The events without the user's config and plug-ins. These are the ones that are sealed."""
        return number_events(read_events(self.cut_entries()))

    def has_custom_events(self) -> bool:
        """Whether `events` may differ from `built_in_events`."""
        with suppress(BadInput):  # The commands that show events report a broken config file.
            if any(config.tool_kinds()):
                return True
        return has_dialect_plugins()

    def steps(self) -> Iterator[Step]:
        return group_into_steps(self.events())

    def skim(self, *kinds: type[Entry]) -> Iterator[Entry]:
        """Every entry in order. Only those of these types are sure to have their bodies."""
        return self.entries()

    def entries_of(self, kind: type[E]) -> Iterator[E]:
        """The entries of one type. A store overrides this to skip the bodies of the others."""
        return (entry for entry in self.entries() if isinstance(entry, kind))

    def request_heads(self) -> Iterator[Request]:
        """The requests, whose bodies may be left out."""
        return (entry for entry in self.skim() if isinstance(entry, Request))

    def facts(self, topic: str) -> list[Any]:
        """What was noted under a topic, such as provenance or telemetry, oldest first."""
        entries = self.entries_of(Facts)
        return [jsontext.loads(entry.body) for entry in entries if entry.topic == topic]

    def typed_facts(self, topic: str, fact_type: type[T]) -> list[T]:
        return [msgspec.convert(fields, fact_type) for fields in self.facts(topic)]

    def provenance(self) -> Provenance:
        """The latest one: a service that was not up at the start is asked again at the end."""
        recorded = self.typed_facts("provenance", Provenance)
        return recorded[-1] if recorded else Provenance()

    def taps(self) -> list[Tap]:
        """The named taps, and then the automatic ones. Those on pipes are not listed."""
        return [*self.header.taps, *self.automatic_taps()]

    def automatic_taps(self) -> list[Tap]:
        """The taps that were made as the agent connected. One with two ports is listed twice."""
        return self.typed_facts(TAP_TOPIC, Tap)

    def capture(self) -> Capture | None:
        """None if only named taps were recorded, as by the first release or around a block."""
        recorded = self.typed_facts(CAPTURE_TOPIC, Capture)
        return recorded[-1] if recorded else None

    def telemetry(self) -> list[Telemetry]:
        return self.typed_facts("telemetry", Telemetry)
