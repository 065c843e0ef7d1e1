"""Any step of a run at once, though a run can only be read in order.

Steps wait compressed in a private temporary file, and memory holds one short line for each.
"""

import os
import pickle
import tempfile
from bisect import bisect_left
from collections.abc import Iterator

import zstandard
from msgspec import Struct

from stillframe._core.evidence.analysis.totals import Totals
from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.base.limits import allow_depth
from stillframe._core.evidence.base.text import one_line
from stillframe._core.evidence.datamodel.describe import answer, headline
from stillframe._core.evidence.datamodel.entries import End
from stillframe._core.evidence.datamodel.events import Check, Event, Note, Response, Step
from stillframe._core.evidence.decisions.chosen_element import effects_chosen, with_content
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Store, StoredRun
from stillframe._core.evidence.store.files import write_all


class Line(Struct, frozen=True, gc=False):
    """A step in brief."""

    number: int
    words: str
    events: int
    seconds: float | None
    """How long the model and the browser took."""
    input_tokens: int | None
    output_tokens: int | None
    failure: str | None
    damaged: bool
    last_entry: int
    """Of this step or an earlier one. -1 where none names an entry."""
    last_page: int | None
    """The index of the latest step with a page, up to this one."""
    last_prompt: int | None


class Outline:
    """One thread may `read` while another looks at the steps that have their line."""

    def __init__(self, run: Run) -> None:
        allow_depth()
        self.run = run
        self.lines: list[Line] = []
        self.size = 0
        """About how many bytes the steps would take in memory."""
        self._places: list[tuple[int, int]] = []
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._journal_size = -1

    def __del__(self) -> None:
        self._file.close()

    @property
    def is_live(self) -> bool:
        return self.run.summary.ending == "recording"

    def read(self) -> Iterator[Line]:
        """Read the run from its start. Of a live run, this adds what has come since last time."""
        if self.is_live and isinstance(self.run, StoredRun):
            self._journal_size = (self.run.folder / "journal").stat().st_size
            self.run = Store(self.run.folder.parents[1]).find(self.run.header.id)[0]
        before = None
        for index, step in enumerate(self._steps()):
            line = before = _line(step, index, before)
            if self.lines[index : index + 1] != [line]:
                self._keep(index, step, line)
            yield line

    def has_changed(self) -> bool:
        """Whether a live run has grown or ended since it was read."""
        if not (self.is_live and isinstance(self.run, StoredRun)):
            return False
        size = (self.run.folder / "journal").stat().st_size
        return size != self._journal_size or not self.run.is_being_recorded()

    def step(self, index: int) -> Step:
        packed = os.pread(self._file.fileno(), *self._places[index])
        step: Step = pickle.loads(zstandard.decompress(packed))  # No other process has this file.
        return step

    def index_of(self, number: int) -> int:
        """Where a step is, or else the next after it. A slice does not begin at step 1."""
        return bisect_left(self.lines, number, key=lambda line: line.number)

    def entries(self, index: int) -> range:
        """The indexes of a step's entries, and of those before it that no event names."""
        after = self.lines[index - 1].last_entry + 1 if index else 0
        own = [place for event in self.step(index).events for place in event.entries]
        return range(min([after, *own]), max(own, default=-1) + 1)

    def _steps(self) -> Iterator[Step]:
        number = 0
        try:
            for step in self.run.steps():
                number = step.number
                yield Step(number, tuple(e for e in step.events if not self._is_awaited(e)))
        except (StillframeError, OSError) as error:
            lost = Note(step=number + 1, by="damage", text=f"The rest cannot be read. {error}")
            yield Step(number + 1, (lost,))

    def _is_awaited(self, event: Event) -> bool:
        """A call that is still open reads as one that broke off."""
        if not (self.is_live and isinstance(event, Response) and event.error and event.tap):
            return False
        return not isinstance(self.run.entry(event.entries[-1]), End)

    def _keep(self, index: int, step: Step, line: Line) -> None:
        plain = pickle.dumps(step)
        packed, self.size = zstandard.compress(plain, 1), self.size + len(plain)
        offset = self._file.tell()
        write_all(self._file.fileno(), packed)
        self._places[index : index + 1] = [(len(packed), offset)]
        self.lines[index : index + 1] = [line]


def is_damage(event: Event) -> bool:
    return isinstance(event, Note) and event.by == "damage"


def is_failure(event: Event) -> bool:
    has_error = bool(getattr(event, "error", None))
    return has_error or is_damage(event) or (isinstance(event, Check) and not event.ok)


def _line(step: Step, index: int, before: Line | None) -> Line:
    totals = Totals()
    events = list(totals.counting(step.events))
    times = [event.seconds for event in events if event.seconds is not None]
    failures = sorted(filter(is_failure, events), key=is_damage, reverse=True)
    entries = [place for event in events for place in event.entries]
    return Line(
        number=step.number,
        words=in_words(step),
        events=len(events),
        seconds=sum(times) if times else None,
        input_tokens=totals.input_tokens,
        output_tokens=totals.output_tokens,
        failure=one_line(headline(failures[0]), 200) if failures else None,
        damaged=any(map(is_damage, failures)),
        last_entry=max([before.last_entry if before else -1, *entries]),
        last_page=index if with_content(step.snapshots) else before.last_page if before else None,
        last_prompt=index if step.prompt else before.last_prompt if before else None,
    )


def in_words(step: Step) -> str:
    """What a step came to."""
    if effects := effects_chosen(step):
        return one_line(headline(effects[0]))
    if step.response:
        return one_line(answer(step.response) or headline(step.response))
    return one_line(headline(step.events[-1])) if step.events else ""
