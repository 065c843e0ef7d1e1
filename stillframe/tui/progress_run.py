"""A run that tells how far it has been read, so that any long work on it has progress."""

from collections.abc import Callable, Iterator
from typing import Any

from stillframe._core.evidence.datamodel.entries import Entry
from stillframe._core.evidence.datamodel.events import Event
from stillframe._core.evidence.run import Run, Summary


class Watched(Run):
    """`tell` is given the place in words. It may raise, to stop the work."""

    def __init__(self, run: Run, tell: Callable[[str], None]) -> None:
        self.header, self.found_at = run.header, run.found_at
        self._run, self._tell = run, tell

    @property
    def summary(self) -> Summary:
        return self._run.summary

    def events(self) -> Iterator[Event]:
        of = f" of {self.summary.steps:,}" if self.summary.steps else ""
        for event in self._run.events():
            self._tell(f"step {event.step:,}{of}")
            yield event

    def entries(self) -> Iterator[Entry]:
        for index, entry in enumerate(self._run.entries()):
            self._tell(f"entry {index:,}")
            yield entry

    def entry(self, index: int) -> Entry:
        return self._run.entry(index)

    def facts(self, topic: str) -> list[Any]:
        return self._run.facts(topic)
