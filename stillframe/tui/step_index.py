"""Random access to the steps of a run, which can only be read in order.

A long run in a store has an index already. The steps of any other are written to a temporary file
as they are read. Memory holds a short summary of each.
"""

import tempfile
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cached_property

from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.datamodel.entries import End
from stillframe._core.evidence.datamodel.events import Event, Note, Prompt, Response, Snapshot, Step
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.step_index.folding import FoldedStep
from stillframe._core.evidence.step_index.step_file import StepPlace, StepReader, StepWriter
from stillframe._core.evidence.step_index.stored import is_worth_indexing, open_steps, save_steps
from stillframe._core.evidence.step_index.summary import StepSummary, summarize_step
from stillframe._core.evidence.store import Store, StoredRun
from stillframe.tui.step_pictures import has_picture

_SMALL_RUN_STEPS = 500
_SMALL_RUN_NEW_SIZE = 4 << 20
"""Of the pages, and of each prompt's last message."""
_SMALL_RUN_PROMPT_SIZE = 16 << 20
"""Of all prompts, with the history and the pictures that they repeat."""


class StepIndex:
    """One thread may `read` while another loads the steps that already have a summary.

    A step's *index* is its position here, from 0. Its *number* is the one that people see, which
    in a slice does not start at 1.
    """

    def __init__(self, run: Run) -> None:
        self.run = run
        self.summaries: list[StepSummary] = []
        self.revision = 0
        """It goes up whenever a summary is added or replaced."""
        self.was_read = False
        """Whether `read` has come to the end at least once."""
        self.has_pictures = False
        """Whether a step that has been read has one."""
        self._new_size = self._prompt_size = 0
        self._places: list[tuple[StepReader, StepPlace]] = []
        self._files = ExitStack()
        self._journal_size: int | None = None
        self.may_grow = self.is_live
        """Whether the run is live, or has ended and its last steps are yet to be read."""
        stored = self._files.enter_context(open_steps(run))
        self.was_stored = bool(stored)
        """Whether the run came with an index, so that all its steps are there from the start."""
        if stored:
            self.summaries += stored.summaries
            self._places += [(stored.reader, place) for place in stored.places]

    def __del__(self) -> None:
        with suppress(OSError):  # On a full disk, closing repeats the write that `read` reported.
            self._files.close()

    @property
    def is_live(self) -> bool:
        return self.run.summary.ending == "recording"

    @property
    def is_small(self) -> bool:
        """Whether the steps that were read can be audited and compared in a moment."""
        return (
            len(self.summaries) < _SMALL_RUN_STEPS
            and self._new_size < _SMALL_RUN_NEW_SIZE
            and self._prompt_size < _SMALL_RUN_PROMPT_SIZE
        )

    def read(self) -> Iterator[StepSummary]:
        """Index the run from its start. For a live run, call it again to add what is new.

        A run that came with an index is read too, since it may have been damaged since.
        """
        was_live = self.is_live
        if self.is_live and isinstance(self.run, StoredRun):
            self._journal_size = _journal_size(self.run)
            self.run = Store(self.run.folder.parents[1]).find(self.run.header.id)[0]
        summary = None
        self._new_size = self._prompt_size = 0
        for index, step in enumerate(self._read_steps()):
            summary = summarize_step(step, index, previous=summary)
            self.has_pictures = self.has_pictures or has_picture(step)
            self._new_size += sum(map(_measure_new_text, step.events))
            self._prompt_size += _measure_prompt(step.prompt) if step.prompt else 0
            if index >= len(self.summaries) or self.summaries[index] != summary:
                self._store(index, step, summary)
            yield summary
        self.may_grow = self.is_live
        self.was_read = True
        if not (self.was_stored or was_live):
            self._save()

    def has_changed(self) -> bool:
        """Whether a live run has grown or ended since it was read."""
        if not (self.is_live and isinstance(self.run, StoredRun)):
            return False
        return _journal_size(self.run) != self._journal_size or not self.run.is_being_recorded()

    def load_step(self, index: int) -> Step:
        reader, place = self._places[index]
        return reader.load(place)

    def load_folded(self, index: int) -> FoldedStep:
        reader, place = self._places[index]
        return reader.load_folded(place)

    def index_of(self, number: int) -> int:
        """Return the index of the step with this number, or else of the next step after it."""
        return bisect_left(self.summaries, number, key=lambda summary: summary.number)

    def entry_indexes(self, index: int) -> range:
        """Return the indexes of a step's entries, and of those before it that are in no event."""
        previous_end = self.summaries[index - 1].entries_end if index else 0
        own = [entry for event in self.load_folded(index).step.events for entry in event.entries]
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

    @cached_property
    def _writer(self) -> StepWriter:
        return StepWriter(self.run, self._files.enter_context(tempfile.TemporaryFile()))

    def _store(self, index: int, step: Step, summary: StepSummary) -> None:
        # These replace or append. The summary is last, since it shows the step to other threads.
        self._places[index : index + 1] = [(self._writer, self._writer.add(step))]
        self.summaries[index : index + 1] = [summary]
        self.revision += 1

    def _save(self) -> None:
        """Leave an index with a run that lacks one, so that it opens at once the next time."""
        run = self.run
        if not isinstance(run, StoredRun) or not run.head.is_finished or run.has_custom_events():
            return
        with suppress(OSError, StillframeError):
            if is_worth_indexing(run) and not any(it.is_damaged for it in self.summaries):
                save_steps(run, self.summaries, [place for _, place in self._places], self._writer)


def _measure_prompt(prompt: Prompt) -> int:
    images = (image for turn in prompt.messages for image in turn.images)
    return sum(len(turn.text) for turn in prompt.messages) + sum(len(it.url) for it in images)


def _measure_new_text(event: Event) -> int:
    if isinstance(event, Prompt) and event.messages:
        return len(event.messages[-1].text)
    return len(event.text) + 100 * len(event.elements) if isinstance(event, Snapshot) else 0


def _journal_size(run: StoredRun) -> int:
    return (run.folder / "journal").stat().st_size
