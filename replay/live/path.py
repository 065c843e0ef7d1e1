"""The recorded path: what a run did at each step, and how far another run did the same."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec import Struct

from stillframe._core.evidence.base.text import one_line
from stillframe._core.evidence.datamodel.describe import answer, headline
from stillframe._core.evidence.datamodel.events import Effect, Event, Prompt, Response, Snapshot

# An agent closes its tab whenever it stops, so that tells nothing of its way.
_TIDYING = "close"


class Mark(NamedTuple):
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
        self.steps = 0
        self.prompts: list[Mark] = []
        self.effects: list[Mark] = []
        self.found_open: str | None = None
        """The page that the agent looked at before it had done anything."""
        self._deeds: dict[int, list[Effect]] = {}
        self._answers: dict[int, str] = {}
        for event in events:
            self._add(event)

    def _add(self, event: Event) -> None:
        self.steps = max(self.steps, event.step)
        mark = Mark(next(iter(event.entries), 0), event.step, event.tap)
        if isinstance(event, Prompt):
            self.prompts.append(mark)
        elif isinstance(event, Response):
            self._answers[event.step] = one_line(event.error or answer(event))
        elif isinstance(event, Snapshot) and not self.effects:
            self.found_open = self.found_open or event.url
        elif isinstance(event, Effect) and event.action != _TIDYING:
            self.effects.append(mark)
            self._deeds.setdefault(event.step, []).append(event)

    def skipped(
        self, played: Callable[[str], bool], was_asked: Callable[[int], bool]
    ) -> int | None:
        """The step of an effect that was left out, if one of a later step has been made."""
        effects = [effect for effect in self.effects if played(effect.tap)]
        left_out = next((e.step for e in effects if not was_asked(e.entry)), self.steps)
        is_ahead = any(was_asked(e.entry) for e in effects if e.step > left_out)
        return left_out if is_ahead else None

    def fork(self, other: "RunPath", left_at: int | None) -> Fork | None:
        """`left_at` is the step at which the other run went off the recording."""
        for step in range(1, self.steps + 1):
            old, new = self._deeds.get(step, []), other._deeds.get(step, [])
            same = sum(1 for _ in _alike(old, new))
            if not same == len(old) == len(new) or step > other.steps or step == left_at:
                same = min(same, max(len(old), len(new)) - 1)
                return Fork(step, self._did(step, old[same:]), other._did(step, new[same:]))
        return None

    def _did(self, step: int, effects: list[Effect]) -> str:
        if effects:
            return headline(effects[0])
        return f"answered {self._answers[step]}" if step in self._answers else "nothing"


def _alike(old: list[Effect], new: list[Effect]) -> Iterable[Effect]:
    for one, other in zip(old, new, strict=False):
        if _meaning(one) != _meaning(other):
            return
        yield one


def _meaning(effect: Effect) -> object:
    """An element's id is left out, since another browser numbers its nodes otherwise."""
    element = effect.element and (effect.element.role, effect.element.name)
    return effect.action, element, effect.value, bool(effect.error)
