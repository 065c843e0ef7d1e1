"""A run's path: the effects of each of its steps, and where another run's path forks from it."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec import Struct

from stillframe._core.evidence.base.text import one_line
from stillframe._core.evidence.datamodel.describe import answer_text, headline
from stillframe._core.evidence.datamodel.events import Effect, Event, Prompt, Response, Snapshot

# An agent closes its tab whenever it stops, so that tells nothing of its path.
_IGNORED_ACTION = "close"


class EventPosition(NamedTuple):
    """Where an event begins in its run."""

    entry: int
    step: int
    tap: str


class Fork(Struct, frozen=True):
    """The first step at which two runs did something else, and what each did there."""

    step: int
    recorded: str
    now: str


class RunPath:
    def __init__(self, events: Iterable[Event]) -> None:
        self.step_count = 0
        self.prompts: list[EventPosition] = []
        self.initial_url: str | None = None
        """The page that the agent looked at before it had done anything."""
        self._effects: list[EventPosition] = []
        self._effects_by_step: dict[int, list[Effect]] = {}
        self._response_by_step: dict[int, str] = {}
        for event in events:
            self._add(event)

    def find_skipped_step(
        self, is_replayed_tap: Callable[[str], bool], was_requested: Callable[[int], bool]
    ) -> int | None:
        """The step of the first recorded effect that the agent skipped to make a later one."""
        effects = [effect for effect in self._effects if is_replayed_tap(effect.tap)]
        missing = next((effect for effect in effects if not was_requested(effect.entry)), None)
        if missing is None:
            return None
        later = (effect for effect in effects if effect.step > missing.step)
        return missing.step if any(was_requested(effect.entry) for effect in later) else None

    def find_fork(self, other: "RunPath", off_recording_step: int | None) -> Fork | None:
        """Where the other run first did something else, or went off the recording."""
        for step in range(1, self.step_count + 1):
            old = self._effects_by_step.get(step, [])
            new = other._effects_by_step.get(step, [])
            shared = _count_shared_effects(old, new)
            has_same_effects = shared == len(old) == len(new)
            if not has_same_effects or step > other.step_count or step == off_recording_step:
                # Show the first effect that differs, or the last if none does.
                shown = max(shared - 1, 0) if has_same_effects else shared
                return Fork(
                    step, self._describe(step, old[shown:]), other._describe(step, new[shown:])
                )
        return None

    def _add(self, event: Event) -> None:
        self.step_count = max(self.step_count, event.step)
        position = EventPosition(next(iter(event.entries), 0), event.step, event.tap)
        if isinstance(event, Prompt):
            self.prompts.append(position)
        elif isinstance(event, Response):
            self._response_by_step[event.step] = one_line(event.error or answer_text(event))
        elif isinstance(event, Snapshot) and not self._effects:
            self.initial_url = self.initial_url or event.url
        elif isinstance(event, Effect) and event.action != _IGNORED_ACTION:
            self._effects.append(position)
            self._effects_by_step.setdefault(event.step, []).append(event)

    def _describe(self, step: int, effects: list[Effect]) -> str:
        if effects:
            return headline(effects[0])
        if step in self._response_by_step:
            return f"answered {self._response_by_step[step]}"
        return "nothing"


def _count_shared_effects(old: list[Effect], new: list[Effect]) -> int:
    """How many effects at the start of both lists are the same."""
    for position, (old_effect, new_effect) in enumerate(zip(old, new, strict=False)):
        if _comparison_key(old_effect) != _comparison_key(new_effect):
            return position
    return min(len(old), len(new))


def _comparison_key(effect: Effect) -> object:
    """An element's id is left out, since another browser numbers its nodes otherwise."""
    element = effect.element and (effect.element.role, effect.element.name)
    return effect.action, element, effect.value, bool(effect.error)
