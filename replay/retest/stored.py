"""A retest as runs in the store: one for each parent, column and repeat."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import count

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.entries import Entry, Exit, Facts
from stillframe._core.evidence.datamodel.events import Event, Note, to_entry
from stillframe._core.evidence.datamodel.provenance import as_facts
from stillframe._core.evidence.run import Header, Run, Summary, Tap
from stillframe._core.evidence.store import Store
from stillframe._core.evidence.store.batch import WholeRun
from stillframe._core.replay.retest.asking import Answer
from stillframe._core.replay.retest.cases import Case
from stillframe._core.replay.retest.columns import TAP, Column
from stillframe._core.replay.retest.marks import Mark
from stillframe._core.replay.retest.report import About, Marks, Retest, Tally

ORIGIN = "retest"


class Place(Struct, frozen=True):
    """Where a stored run stands in its retest."""

    retest: str
    column: int
    repeat: int
    about: About


def about(column: Column) -> About:
    return About(
        model=column.label,
        url=str(column.endpoint),
        device=column.provenance.device or column.provenance.cpu,
        variant=column.variant.name or None,
        named=not column.only,
    )


class Names:
    """Such as books@smol. The retest of several runs is a series, in which each keeps its place."""

    def __init__(self, store: Store, parents: Sequence[Header]) -> None:
        self._store, self._is_series = store, len(parents) > 1
        series = {parent.series for parent in parents}
        self._keeps_places = self._is_series and len(series) == 1 and None not in series
        self._source = parents[0].series if self._keeps_places else parents[0].label
        self._source = self._source if self._keeps_places or not self._is_series else "runs"
        self._given: dict[tuple[int, int], str] = {}

    def header(self, parent: Header, index: int, place: Place) -> Header:
        name = self.of(place.column, place.repeat, place.about.model)
        header = Header(
            origin=ORIGIN, parent=parent.id or None, taps=(Tap(name=TAP, url=place.about.url),)
        )
        position = parent.position if self._keeps_places else index + 1
        return (
            replace(header, series=name, position=position)
            if self._is_series
            else replace(header, name=name)
        )

    def of(self, column: int, repeat: int, label: str) -> str:
        if (column, repeat) not in self._given:
            first = "@".join(
                re.sub(r"[^\w.=]+", "-", word or "run").strip("-") for word in (self._source, label)
            )
            names = (f"{first}.{number}" if number > 1 else first for number in count(1))
            free = (name for name in names if name not in self._given.values())
            self._given[column, repeat] = next(n for n in free if not self._store.is_taken(n))
        return self._given[column, repeat]


def whole_run(
    header: Header,
    place: Place,
    column: Column,
    marks: Sequence[Mark],
    steps: Iterable[list[Entry]],
) -> WholeRun:
    """It has no outcome: no agent acted on these answers."""
    seconds = sum(mark.seconds or 0 for mark in marks)

    def entries() -> Iterator[Entry]:
        yield as_facts(column.provenance)
        yield Facts(topic=ORIGIN, body=jsontext.dumps(place).encode())
        for step in steps:
            yield from step
        yield Exit(time=seconds)

    model = column.service.model or column.label
    summary = Summary(ending="exited", seconds=seconds or None, steps=marks[-1].step, model=model)
    return WholeRun(header, entries(), summary)


def step_entries(case: Case, column: Column, answer: Answer, mark: Mark) -> list[Entry]:
    return [
        to_entry(replace(event, step=case.step, time=None, entries=(), source=None))
        for event in _events(case, column, answer, mark)
    ]


def _events(case: Case, column: Column, answer: Answer, mark: Mark) -> Iterator[Event]:
    yield from case.snapshots
    prompt = column.variant.of(case.prompt)
    yield replace(prompt, tap=TAP, model=column.endpoint.name or prompt.model)
    yield replace(answer.response, tap=TAP)
    lost = f" (not carried over: {', '.join(mark.lost)})" if mark.lost else ""
    yield Note(by="stillframe", text=f"{mark.kind}: {mark.detail}{lost}", data={ORIGIN: mark})


def place_of(run: Run) -> Place | None:
    """None unless the run is a retest, in a store or in a bundle."""
    with suppress(msgspec.ValidationError):
        return next((msgspec.convert(facts, Place) for facts in run.facts(ORIGIN)), None)
    return None


def marks_of(run: Run) -> Iterator[Mark]:
    for event in run.events():
        if isinstance(event, Note) and isinstance(event.data, dict) and ORIGIN in event.data:
            with suppress(msgspec.ValidationError):  # A bundle may hide part of one.
                yield msgspec.convert(event.data[ORIGIN], Mark)


def retests_of(store: Store, runs: Iterable[Run]) -> list[Run]:
    """The stored retests of these runs, oldest first. Reads no journal."""
    ids = {run.header.id for run in runs}
    return [r for r in store.runs() if r.header.origin == ORIGIN and r.header.parent in ids]


def reports_of(retests: Iterable[Run], parents: Iterable[Run] = ()) -> list[Retest]:
    """The table of each retest that these runs belong to. `parents` give the examples names."""
    labels = {parent.header.id: parent.header.label for parent in parents}
    grouped: dict[str, dict[str, list[tuple[Place, Run]]]] = defaultdict(lambda: defaultdict(list))
    for run in retests:
        if place := place_of(run):
            grouped[place.retest][run.header.parent or str(run.header.position)].append(
                (place, run)
            )
    reports = []
    for by_parent in grouped.values():
        tally = Tally()
        for parent, children in by_parent.items():
            columns: dict[About, Marks] = {}
            for place, run in sorted(children, key=lambda it: (it[0].column, it[0].repeat)):
                columns[place.about] = [*columns.get(place.about, ()), list(marks_of(run))]
            tally.add(labels.get(parent, parent), columns)
        reports.append(tally.report())
    return reports
