"""Assigns events to steps, and groups them by step."""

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
_MAX_HELD = 64


def number_events(events: Iterable[Event]) -> Iterator[Event]:
    """Give each event its step number, in the same order. An event that has a number keeps it.

    A snapshot is held back until the next prompt or effect: it belongs either to the step that
    the prompt begins, or to the current one.
    """
    counter = _StepCounter()
    held: list[Event] = []
    for event in events:
        follows_snapshot = bool(held) and not isinstance(event, Prompt | Effect)
        must_wait = (isinstance(event, Snapshot) and not event.is_still) or follows_snapshot
        if isinstance(event, Prompt):
            counter.begin_step(event)
        held.append(event)
        if not must_wait or event.step:
            yield from map(counter.number, held)
            held.clear()
        elif len(held) > _MAX_HELD:
            yield counter.number(held.pop(0))
    yield from map(counter.number, held)


class _StepCounter:
    """Each prompt begins a step, unless it repeats the prompt that has just failed."""

    def __init__(self) -> None:
        self._current = 0
        # A prompt and its response have the same first entry: the request.
        self._unanswered: dict[tuple[int, ...], tuple[int, Prompt]] = {}
        self._failed: Prompt | None = None

    def begin_step(self, prompt: Prompt) -> None:
        if prompt.step:
            self._current = prompt.step
        else:
            if not self._is_retry(prompt):
                self._current += 1
            self._unanswered[prompt.entries[:1]] = self._current, prompt
        self._failed = None

    def number(self, event: Event) -> Event:
        step = max(self._current, 1)
        if isinstance(event, Response) and event.entries[:1] in self._unanswered:
            step, prompt = self._unanswered.pop(event.entries[:1])
            self._failed = prompt if event.error and step == self._current else None
        return event if event.step else replace(event, step=step)

    def _is_retry(self, prompt: Prompt) -> bool:
        if not self._failed:
            return False
        return (self._failed.model, self._failed.messages) == (prompt.model, prompt.messages)


def group_into_steps(events: Iterable[Event]) -> Iterator[Step]:
    """Group numbered events. Where prompts run in parallel, a step waits for its response."""
    waiting: dict[int, list[Event]] = {}
    for event in events:
        waiting.setdefault(event.step, []).append(event)
        while (first := min(waiting)) < event.step and _is_answered(waiting[first]):
            yield Step(first, tuple(waiting.pop(first)))
    for number in sorted(waiting):
        yield Step(number, tuple(waiting[number]))


def _is_answered(events: list[Event]) -> bool:
    kinds = [event.kind for event in events]
    return kinds.count("response") >= kinds.count("prompt")


def steps_of_entries(events: Iterable[Event], indexes: Iterable[int]) -> dict[int, int]:
    """Map entry indexes to steps. An entry goes with the first event that ends at or after it."""
    remaining = sorted(indexes, reverse=True)
    steps: dict[int, int] = {}
    step = 1
    for event in events:
        step = event.step
        while remaining and event.entries and remaining[-1] <= event.entries[-1]:
            steps[remaining.pop()] = step
        if not remaining:
            break
    return steps | dict.fromkeys(remaining, step)
