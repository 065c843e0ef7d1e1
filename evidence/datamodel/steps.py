"""Which step each event belongs to."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import (
    Effect,
    Event,
    Prompt,
    Response,
    Snapshot,
    Step,
)

# An agent can poll for hours. Snapshots this far ahead of a prompt stay with the step before.
_MOST_HELD = 64


def numbered(events: Iterable[Event]) -> Iterator[Event]:
    """Give each event its step, and keep their order. One that comes with a step keeps it.

    A snapshot's step is known only later: it leads either to the next prompt, or to one more
    effect of this one.
    """
    steps = _Steps()
    held: list[Event] = []
    for event in events:
        waits = isinstance(event, Snapshot) or (
            bool(held) and not isinstance(event, Prompt | Effect)
        )
        if isinstance(event, Prompt):
            steps.begin(event)
        held.append(event)
        if not waits or event.step:
            yield from map(steps.place, held)
            held.clear()
        elif len(held) > _MOST_HELD:
            yield steps.place(held.pop(0))
    yield from map(steps.place, held)


class _Steps:
    def __init__(self) -> None:
        self._current = 0
        self._asked: dict[tuple[int, ...], tuple[int, Prompt]] = {}
        self._failed: Prompt | None = None

    def begin(self, prompt: Prompt) -> None:
        failed, self._failed = self._failed, None
        is_retry = failed and (failed.model, failed.messages) == (prompt.model, prompt.messages)
        self._current = prompt.step or self._current + (not is_retry)
        if not prompt.step:
            self._asked[prompt.entries[:1]] = self._current, prompt

    def place(self, event: Event) -> Event:
        step = max(self._current, 1)
        if isinstance(event, Response) and (asked := self._asked.pop(event.entries[:1], None)):
            step, prompt = asked
            self._failed = prompt if event.error and step == self._current else None
        return event if event.step else replace(event, step=step)


def grouped(events: Iterable[Event]) -> Iterator[Step]:
    """Gather numbered events into steps. With prompts in parallel, a step waits for its answer."""
    waiting: dict[int, list[Event]] = {}
    for event in events:
        waiting.setdefault(event.step, []).append(event)
        while (first := min(waiting)) < event.step and _answered(waiting[first]):
            yield Step(first, tuple(waiting.pop(first)))
    for number in sorted(waiting):
        yield Step(number, tuple(waiting[number]))


def _answered(events: list[Event]) -> bool:
    kinds = [event.kind for event in events]
    return kinds.count("response") >= kinds.count("prompt")


def steps_of(events: Iterable[Event], indexes: Iterable[int]) -> dict[int, int]:
    """The step of each of these entries: that of the first event which reaches to it or beyond."""
    wanted, steps, step = sorted(indexes, reverse=True), {}, 1
    for event in events:
        step = event.step
        while wanted and event.entries and wanted[-1] <= event.entries[-1]:
            steps[wanted.pop()] = step
        if not wanted:
            break
    return steps | dict.fromkeys(wanted, step)
