"""A retest from start to end: read the runs, ask, mark and store, all at the same time."""

import secrets
import tempfile
import time
from array import array
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from msgspec.structs import replace

from evidence.errors import BadInput
from evidence.run import Header, Run
from evidence.store import Store
from evidence.store.batch import WholeRun
from replay.retest import stored
from replay.retest.asking import Answer
from replay.retest.cases import Case, Shelf, cases
from replay.retest.columns import Column, Recorded, still_there
from replay.retest.labels import Labels, vouched_by
from replay.retest.marks import Mark, Marker
from replay.retest.panel import Options, Panel, Seat
from replay.retest.report import Report, Tally


class _Parent(NamedTuple):
    header: Header
    vouched_by: str | None
    places: Sequence[int]
    """Of its cases, on the shelf."""


def retest(
    store: Store,
    runs: deque[Run],
    columns: Sequence[Column],
    options: Options,
    labels: Labels,
    progress: Callable[[int, int | None], None],
) -> Report:
    """`runs` is emptied as they are read, so that what each has cached is let go."""
    store.add(())  # A bundle can be retested where there is no store yet.
    names = stored.Names(store, [run.header for run in runs])
    with tempfile.TemporaryFile(dir=store.path) as file:
        shelf, ids = Shelf(file), (run.header.id for run in runs)
        with closing(Panel(store.path / "retests", ids, shelf, options, progress)) as panel:
            for column in columns:
                panel.seat(column)
            work = _Retest(panel, shelf, options, labels, names)
            while runs:
                work.read(runs.popleft())
            panel.no_more()
            store.add(work.whole_runs())
            if not work.resumable:
                for seat in panel.seats:
                    seat.ledger.discard()
            return work.report()


class _Retest:
    def __init__(
        self, panel: Panel, shelf: Shelf, options: Options, labels: Labels, names: stored.Names
    ) -> None:
        self.resumable = False
        self._panel, self._shelf, self._options = panel, shelf, options
        self._labels, self._names = labels, names
        self._id, self._started = secrets.token_hex(6), time.time()
        self._parents: list[_Parent] = []
        self._sought: set[Recorded] = set()
        self._tally = Tally()

    def read(self, run: Run) -> None:
        index, places = len(self._parents), array("q")
        by_model: dict[Recorded, list[int]] = defaultdict(list)
        unused = dict(self._labels.get(index, {}))
        for case in cases(run):
            places.append(self._shelf.put(case))
            by_model[case.by].append(places[-1])
            unused.pop(case.step, None)
            self._seek(case.by)
        for step, (label, *_) in unused.items():
            raise BadInput(
                f"{label.place}: {run.header.label} has no prompt at step {step}. "
                f"See its steps with `stillframe show {run.header.label}`."
            )
        self._parents.append(_Parent(run.header, vouched_by(run.summary), places))
        for seat in self._panel.seats:
            only = seat.column.only
            self._panel.put(seat, index, array("q", by_model[only]) if only else places)

    def _seek(self, recorded: Recorded) -> None:
        """Seat the recorded model for the noise floor, unless the user named it."""
        if not self._options.noise or recorded in self._sought:
            return
        self._sought.add(recorded)
        is_seated = any(seat.column.is_the(recorded) for seat in self._panel.seats)
        if not is_seated and (column := still_there(recorded)):
            self._panel.seat(column)

    def whole_runs(self) -> Iterator[WholeRun]:
        seats = self._panel.seats
        abouts = [stored.about(seat.column) for seat in seats]
        for index, parent in enumerate(self._parents):
            if not (marks := self._marks(index)):
                continue
            self._tally.add(parent.header.label, {abouts[n]: its for n, its in marks.items()})
            for number, repeats in marks.items():
                for repeat, its in enumerate(repeats):
                    place = stored.Place(self._id, number, repeat, abouts[number])
                    header = replace(
                        self._names.header(parent.header, index, place), started=self._started
                    )
                    asked = self._asked(seats[number], index, repeat)
                    yield stored.whole_run(header, place, seats[number].column, its, asked)

    def _cases(self, index: int) -> Iterator[Case]:
        return (self._shelf[place] for place in self._parents[index].places)

    def _asked(self, seat: Seat, index: int, repeat: int) -> Iterator[tuple[Case, Answer]]:
        for case in filter(seat.takes, self._cases(index)):
            yield case, seat.answer(index, case, repeat)

    def _marks(self, index: int) -> dict[int, list[list[Mark]]]:
        """One run's, by column, repeat and step. Waits for its answers."""
        repeats = range(self._options.repeat)
        marks: dict[int, list[list[Mark]]] = defaultdict(lambda: [[] for _ in repeats])
        for case in self._cases(index):
            labels = self._labels.get(index, {}).get(case.step, ())
            marker = Marker(case, labels, self._parents[index].vouched_by)
            for number, seat in enumerate(self._panel.seats):
                if seat.takes(case):
                    answers = [seat.answer(index, case, repeat) for repeat in repeats]
                    self.resumable |= not seat.column.only and any(a.may_pass for a in answers)
                    for its, mark in zip(
                        marks[number], marker.marks(seat.column, answers), strict=True
                    ):
                        its.append(mark)
        return marks

    def report(self) -> Report:
        report, repeats = self._tally.report(), range(self._options.repeat)
        return replace(
            report,
            models=[
                replace(row, stored=[self._names.of(number, each, row.model) for each in repeats])
                for number, row in enumerate(report.models)
            ],
            resumed=sum(seat.ledger.resumed for seat in self._panel.seats),
            resumable=self.resumable,
            skipped=[parent.header.label for parent in self._parents if not parent.places],
        )
