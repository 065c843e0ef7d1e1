"""An index that gives random access to the steps of a run, which can only be read in order.

The steps are spooled, compressed, to a temporary file. Memory holds a short summary of each.
"""

import pickle
import tempfile
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress

import zstandard
from msgspec import Struct

from stillframe._core.evidence.analysis.totals import Totals
from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.base.spool import Spool
from stillframe._core.evidence.base.text import one_line
from stillframe._core.evidence.datamodel.describe import count_images, headline
from stillframe._core.evidence.datamodel.entries import End
from stillframe._core.evidence.datamodel.events import Check, Event, Note, Response, Step
from stillframe._core.evidence.decisions.chosen_element import (
    snapshots_with_content,
)
from stillframe._core.evidence.decisions.context import effects_after_response
from stillframe._core.evidence.decisions.step_lines import decode_answer, list_lines
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Store, StoredRun


class StepSummary(Struct, frozen=True, gc=False):
    """What the step list and the timeline show of a step."""

    number: int
    description: str
    has_image: bool
    """Its prompt has one."""
    event_count: int
    seconds: float | None
    """How long the model and the browser took."""
    input_tokens: int | None
    output_tokens: int | None
    failure: str | None
    is_damaged: bool
    entries_end: int
    """One more than the highest entry index that this step or an earlier one refers to."""
    latest_page_index: int | None
    """The index of the latest step, up to this one, that has a page."""
    latest_prompt_index: int | None
    """The same for a prompt."""


class StepIndex:
    """One thread may `read` while another loads the steps that already have a summary.

    A step's *index* is its position here, from 0. Its *number* is the one that people see, which
    in a slice does not start at 1.
    """

    def __init__(self, run: Run) -> None:
        self.run = run
        self.summaries: list[StepSummary] = []
        self.uncompressed_bytes = 0
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._spool = Spool[bytes](self._file)
        self._spool_offsets: list[int] = []
        self._journal_size: int | None = None

    def __del__(self) -> None:
        with suppress(OSError):  # On a full disk, closing repeats the write that `read` reported.
            self._file.close()

    @property
    def is_live(self) -> bool:
        return self.run.summary.ending == "recording"

    def read(self) -> Iterator[StepSummary]:
        """Index the run from its start. For a live run, call it again to add what is new."""
        if self.is_live and isinstance(self.run, StoredRun):
            self._journal_size = _journal_size(self.run)
            self.run = Store(self.run.folder.parents[1]).find(self.run.header.id)[0]
        summary = None
        for index, step in enumerate(self._read_steps()):
            summary = _summarize(step, index, previous=summary)
            if index >= len(self.summaries) or self.summaries[index] != summary:
                self._store(index, step, summary)
            yield summary

    def has_changed(self) -> bool:
        """Whether a live run has grown or ended since it was read."""
        if not (self.is_live and isinstance(self.run, StoredRun)):
            return False
        return _journal_size(self.run) != self._journal_size or not self.run.is_being_recorded()

    def load_step(self, index: int) -> Step:
        compressed = self._spool[self._spool_offsets[index]]
        step: Step = pickle.loads(zstandard.decompress(compressed))  # Only we write the spool.
        return step

    def index_of(self, number: int) -> int:
        """Return the index of the step with this number, or else of the next step after it."""
        return bisect_left(self.summaries, number, key=lambda summary: summary.number)

    def entry_indexes(self, index: int) -> range:
        """Return the indexes of a step's entries, and of those before it that are in no event."""
        previous_end = self.summaries[index - 1].entries_end if index else 0
        own = [entry for event in self.load_step(index).events for entry in event.entries]
        if not own:
            return range(0)
        return range(min(previous_end, *own), max(own) + 1)

    def _read_steps(self) -> Iterator[Step]:
        """Yield the run's steps. If reading fails, one more step says why."""
        number = 0
        try:
            for step in self.run.steps():
                number = step.number
                events = [event for event in step.events if not self._is_in_flight(event)]
                yield Step(number, tuple(events))
        except (StillframeError, OSError) as error:
            note = Note(step=number + 1, by="damage", text=f"The rest cannot be read. {error}")
            yield Step(number + 1, (note,))

    def _is_in_flight(self, event: Event) -> bool:
        """Whether this is the response to a call that is still open, which reads as an error."""
        if not (self.is_live and isinstance(event, Response) and event.error and event.tap):
            return False
        return not isinstance(self.run.entry(event.entries[-1]), End)

    def _store(self, index: int, step: Step, summary: StepSummary) -> None:
        pickled = pickle.dumps(step)
        self.uncompressed_bytes += len(pickled)
        offset = self._spool.put(zstandard.compress(pickled, 1))
        # These replace or append. The summary is last, since it shows the step to other threads.
        self._spool_offsets[index : index + 1] = [offset]
        self.summaries[index : index + 1] = [summary]


def is_damage(event: Event) -> bool:
    return isinstance(event, Note) and event.by == "damage"


def is_failure(event: Event) -> bool:
    has_error = bool(getattr(event, "error", None))
    return has_error or is_damage(event) or (isinstance(event, Check) and not event.ok)


def describe_step(step: Step) -> str:
    """Return one line on a step: the effect that was chosen, the response, or its last line."""
    if effects := effects_after_response(step):
        return one_line(headline(effects[0]))
    if step.response:
        return one_line(decode_answer(step, step.response) or headline(step.response))
    lines = list(list_lines(step))
    return one_line(lines[-1].text) if lines else ""


def _journal_size(run: StoredRun) -> int:
    return (run.folder / "journal").stat().st_size


def _summarize(step: Step, index: int, previous: StepSummary | None) -> StepSummary:
    totals = Totals()
    events = list(totals.count_events(step.events))
    durations = [event.seconds for event in events if event.seconds is not None]
    failures = sorted(filter(is_failure, events), key=is_damage, reverse=True)
    entry_ends = [entry + 1 for event in events for entry in event.entries]
    page_index = prompt_index = None
    if previous:
        entry_ends.append(previous.entries_end)
        page_index = previous.latest_page_index
        prompt_index = previous.latest_prompt_index
    return StepSummary(
        number=step.number,
        description=describe_step(step),
        has_image=bool(step.prompt and count_images(step.prompt)),
        event_count=len(events),
        seconds=sum(durations) if durations else None,
        input_tokens=totals.input_tokens,
        output_tokens=totals.output_tokens,
        failure=one_line(headline(failures[0]), 200) if failures else None,
        is_damaged=any(map(is_damage, failures)),
        entries_end=max(entry_ends, default=0),
        latest_page_index=index if snapshots_with_content(step.snapshots) else page_index,
        latest_prompt_index=index if step.prompt else prompt_index,
    )
