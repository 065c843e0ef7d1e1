"""A retest from start to end: read the runs, ask, mark and store, all at the same time."""

import secrets
import tempfile
import time
from array import array
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.spool import Spool
from stillframe._core.evidence.datamodel.entries import Entry
from stillframe._core.evidence.run import Header, Run
from stillframe._core.evidence.store import Store, retests
from stillframe._core.evidence.store.batch import WholeRun
from stillframe._core.replay.retest import stored
from stillframe._core.replay.retest.cases import Case, cases
from stillframe._core.replay.retest.columns import Column, Recorded, still_there
from stillframe._core.replay.retest.labels import Labels, vouched_by
from stillframe._core.replay.retest.marks import Mark, Marker
from stillframe._core.replay.retest.panel import Options, Panel
from stillframe._core.replay.retest.report import Retest, Tally

# A longer stretch would keep the cache a little warmer, but leave more to mark at the very end.
_STRETCH = 16


class _Sheet(NamedTuple):
    """One column's answers to one run, in one repeat."""

    marks: list[Mark]
    places: list[int]
    """Of each step's entries, on their shelf."""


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
) -> Retest:
    """`runs` is emptied as they are read, so that what each has cached is let go."""
    store.add(())  # A bundle can be retested where there is no store yet.
    names = stored.Names(store, [run.header for run in runs])
    with ExitStack() as held:
        files = (held.enter_context(tempfile.TemporaryFile(dir=store.path)) for _ in range(2))
        shelf, written = Spool[Case](next(files)), Spool[list[Entry]](next(files))
        ids = [run.header.id for run in runs]
        panel = Panel(store.path / retests.FOLDER, ids, shelf, options, progress)
        held.callback(panel.close)
        for column in columns:
            panel.seat(column)
        work = _Retest(panel, shelf, options, labels, names)
        while runs:
            work.read(runs.popleft())
        panel.no_more()
        store.add(work.whole_runs(written))
        if not work.resumable:
            for seat in panel.seats:
                seat.ledger.discard()
        return work.report()


class _Retest:
    def __init__(
        self,
        panel: Panel,
        shelf: Spool[Case],
        options: Options,
        labels: Labels,
        names: stored.Names,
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
        unused, unread = dict(self._labels.get(index, {})), cases(run)
        while stretch := [(self._shelf.put(c), c.step, c.by) for c in islice(unread, _STRETCH)]:
            for place, step, by in stretch:
                places.append(place)
                unused.pop(step, None)
                self._seek(by)
            for seat in self._panel.seats:
                self._panel.put(seat, index, [place for place, _, by in stretch if seat.takes(by)])
        for step, (label, *_) in unused.items():
            raise BadInput(
                f"{label.place}: {run.header.label} has no prompt at step {step}. "
                f"See its steps with `stillframe show {run.reference}`."
            )
        self._parents.append(_Parent(run.header, vouched_by(run.summary), places))

    def _seek(self, recorded: Recorded) -> None:
        """Seat the recorded model for the noise floor, unless the user named it."""
        if not self._options.noise or recorded in self._sought:
            return
        self._sought.add(recorded)
        is_seated = any(seat.column.is_the(recorded) for seat in self._panel.seats)
        if not is_seated and (column := still_there(recorded)):
            self._panel.seat(column)

    def whole_runs(self, written: Spool[list[Entry]]) -> Iterator[WholeRun]:
        columns = [seat.column for seat in self._panel.seats]
        abouts = list(map(stored.about, columns))
        for index, parent in enumerate(self._parents):
            if not (sheets := self._sheets(index, written)):
                continue
            marks = {abouts[n]: [sheet.marks for sheet in its] for n, its in sheets.items()}
            self._tally.add(parent.header.label, marks)
            for number, repeats in sheets.items():
                for repeat, sheet in enumerate(repeats):
                    place = stored.Place(self._id, number, repeat, abouts[number])
                    header = self._names.header(parent.header, index, place)
                    header = replace(header, started=self._started)
                    steps = map(written.__getitem__, sheet.places)
                    yield stored.whole_run(header, place, columns[number], sheet.marks, steps)
            written.clear()

    def _sheets(self, index: int, written: Spool[list[Entry]]) -> dict[int, list[_Sheet]]:
        """One run's, by column and repeat. Each step is marked as soon as its answers come."""
        parent, repeats = self._parents[index], range(self._options.repeat)
        sheets: dict[int, list[_Sheet]] = defaultdict(lambda: [_Sheet([], []) for _ in repeats])
        for case in map(self._shelf.__getitem__, parent.places):
            marker = Marker(case, self._labels.get(index, {}).get(case.step, ()), parent.vouched_by)
            for number, seat in enumerate(self._panel.seats):
                if not seat.takes(case.by):
                    continue
                answers = [seat.answer(index, case, repeat) for repeat in repeats]
                self.resumable |= not seat.column.only and any(a.may_pass for a in answers)
                marks = marker.marks(seat.column, answers)
                for sheet, answer, mark in zip(sheets[number], answers, marks, strict=True):
                    sheet.marks.append(mark)
                    sheet.places.append(
                        written.put(stored.step_entries(case, seat.column, answer, mark))
                    )
        return sheets

    def report(self) -> Retest:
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
