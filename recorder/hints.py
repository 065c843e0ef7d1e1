"""Hints: why a run will not replay faithfully, each with the way to mend it."""

from collections.abc import Iterator, Sequence

from stillframe._core.evidence.datamodel.entries import End, Entry, Request, Stated
from stillframe._core.evidence.datamodel.events import Note, from_entry
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.log import UNRECORDED_PREFIX
from stillframe._core.recorder.taps.upstream import UNREACHABLE_PREFIX
from stillframe._core.recorder.taps.wire.peer import REFUSED_PREFIX


class HintCollector:
    """Watches a run's entries for taps that failed, or that were never used."""

    def __init__(self) -> None:
        self._saw_request = False
        self._tap_by_call: dict[int, str] = {}
        self._failures: dict[str, None] = {}  # This and the next are ordered sets.
        self.gaps: dict[str, None] = {}
        """What passed a tap, but was not recorded."""

    def observe(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            if isinstance(entry, Request):
                self._saw_request = True
                self._tap_by_call[entry.call] = entry.tap
            elif isinstance(entry, End):
                self._note_if_failure(self._tap_by_call.pop(entry.call, ""), entry.error)
            elif isinstance(entry, Stated):
                event = from_entry(entry)
                if isinstance(event, Note):
                    self._note_if_failure(event.tap, event.text)

    def hints(self, taps: Sequence[Tap], *, captures_all: bool) -> Iterator[str]:
        yield from self._failures
        if not self._saw_request:
            yield _no_traffic_hint(taps, captures_all)

    def _note_if_failure(self, tap: str, error: str) -> None:
        if error.startswith(UNREACHABLE_PREFIX):
            self._failures[f"{tap}: {error.rstrip('.')}."] = None
        elif error.startswith((REFUSED_PREFIX, UNRECORDED_PREFIX)):
            self.gaps[f"{tap}: {error.rstrip('.')}.".removeprefix(": ")] = None


def _no_traffic_hint(taps: Sequence[Tap], captures_all: bool) -> str:
    if captures_all:
        return "No traffic was recorded: the agent made no request, or reached no server."
    if names := " or ".join(tap.name for tap in taps if not tap.proxied):
        return f"No traffic was recorded. Does the code read {names}, inside the block?"
    return (
        "No traffic was recorded. Name the variable from which the code takes a service's address, "
        'as in taps={"OPENAI_BASE_URL": "http://127.0.0.1:8080/v1"}, or the host that it has '
        "hard-coded, with proxy=HOST."
    )
