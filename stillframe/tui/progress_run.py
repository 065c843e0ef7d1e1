"""A wrapper that reports how far a run has been read, so that any job on it shows progress."""

from collections.abc import Callable, Iterator
from typing import Any

from stillframe._core.evidence.datamodel.entries import Entry
from stillframe._core.evidence.datamodel.events import Event
from stillframe._core.evidence.datamodel.pieces import CutEntry
from stillframe._core.evidence.run import E, Run, Summary


class ProgressRun(Run):
    """Calls `on_progress` with a text such as "step 3 of 10". It may raise, to stop the reading."""

    def __init__(self, run: Run, on_progress: Callable[[str], None]) -> None:
        self.header = run.header
        self.found_at = run.found_at
        self._run = run
        self._on_progress = on_progress

    @property
    def summary(self) -> Summary:
        return self._run.summary

    def events(self) -> Iterator[Event]:
        of_total = f" of {self.summary.steps:,}" if self.summary.steps else ""
        for event in self._run.events():
            self._on_progress(f"step {event.step:,}{of_total}")
            yield event

    def entries(self) -> Iterator[Entry]:
        for index, entry in enumerate(self._run.entries()):
            self._on_progress(f"entry {index:,}")
            yield entry

    def cut_entries(self) -> Iterator[Entry | CutEntry]:
        for index, entry in enumerate(self._run.cut_entries()):
            self._on_progress(f"entry {index:,}")
            yield entry

    def skim(self, *kinds: type[Entry]) -> Iterator[Entry]:
        return self._run.skim(*kinds)

    def entries_of(self, kind: type[E]) -> Iterator[E]:
        return self._run.entries_of(kind)

    def entry(self, index: int) -> Entry:
        return self._run.entry(index)

    def facts(self, topic: str) -> list[Any]:
        return self._run.facts(topic)
