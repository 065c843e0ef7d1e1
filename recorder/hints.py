"""What to tell the user when a run will not replay faithfully, with the way to mend it."""

from collections.abc import Iterable, Iterator, Sequence

from stillframe._core.evidence.datamodel.entries import End, Entry, Request, Stated
from stillframe._core.evidence.datamodel.events import Note, from_entry
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.live import UNREACHABLE
from stillframe._core.recorder.wire.peer import REFUSED


class Hints:
    def __init__(self) -> None:
        self._used: set[str] = set()
        self._open: dict[int, str] = {}
        self._failures: dict[str, None] = {}

    def __call__(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            if isinstance(entry, Request):
                self._used.add(entry.tap)
                self._open[entry.call] = entry.tap
            elif isinstance(entry, End):
                self._see_failure(self._open.pop(entry.call, ""), entry.error)
            elif isinstance(entry, Stated) and isinstance(note := from_entry(entry), Note):
                self._see_failure(note.tap, note.text)

    def _see_failure(self, tap: str, error: str) -> None:
        if error.startswith((UNREACHABLE, REFUSED)):
            self._failures[f"{tap}: {error.rstrip('.')}."] = None

    def all(self, taps: Sequence[Tap], reached: Iterable[str]) -> Iterator[str]:
        yield from self._failures
        yield from map(untapped, dict.fromkeys(reached))
        if self._used:
            return
        if names := " or ".join(tap.name for tap in taps if not tap.proxied):
            yield (
                f"Nothing crossed a tap. Does the agent read {names}? If it takes an address as "
                "an argument, write {NAME} there. If the address is hard-coded, use --proxy HOST."
            )
        else:
            yield (
                "Nothing crossed a tap. Name the variable from which the agent takes a service's "
                "address, as in --tap OPENAI_BASE_URL=http://127.0.0.1:8080/v1, or the host that "
                "it has hard-coded, with --proxy HOST."
            )


def untapped(address: str) -> str:
    if address == "pipe":
        return (
            "The agent started a browser over a pipe that no tap saw, so a replay starts it again. "
            "Start the browser with --remote-debugging-port, and use --tap CDP_URL=URL."
        )
    host, _, port = address.rpartition(":")
    mend = (
        f"Add --proxy {host}."
        if port == "443"
        else f"Give it that address by a variable or {{NAME}}, with --tap NAME=http://{address}, "
        f"or if it is HTTPS, add --proxy {address}."
    )
    return (
        f"The agent reached {address}, which no tap saw, so a replay cannot answer for it. {mend}"
    )
