"""Leaves the earlier messages of a very long prompt out of a step, without looking at them."""

from collections.abc import Callable
from functools import cache
from itertools import accumulate, takewhile
from typing import NamedTuple

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Step, Turn

# In characters, of the messages before the last.
_MAX_UNFOLDED_SIZE = 200_000
_MAX_KEPT_SIZE = 30_000
# What each counts as, since it takes time to read whatever its text.
_MESSAGE_SIZE = 200
_IMAGE_SIZE = 5000


class FoldedStep(NamedTuple):
    step: Step
    folded: range = range(0)
    """The positions of the messages that its prompt lacks."""


def choose_folded(count: int, get_turn: Callable[[int], Turn]) -> range:
    """The messages to leave out. The last stays, and so do the first and the latest, if short."""

    @cache
    def measure(position: int) -> int:
        turn = get_turn(position)
        size = len(turn.text) + len(turn.reasoning) + len(repr(turn.tool_calls))
        return size + _MESSAGE_SIZE + _IMAGE_SIZE * len(turn.images)

    def count_fitting(limit: int) -> int:
        totals = accumulate(map(measure, reversed(range(count - 1))))
        return len(list(takewhile(lambda total: total <= limit, totals)))

    if count_fitting(_MAX_UNFOLDED_SIZE) >= count - 1:
        return range(0)
    start = 1 if measure(0) <= _MAX_KEPT_SIZE else 0
    return range(start, count - 1 - count_fitting(_MAX_KEPT_SIZE))


def fold_step(step: Step) -> FoldedStep:
    """Fold a step that has been read in full."""
    prompt = step.prompt
    if not prompt:
        return FoldedStep(step)
    turns = prompt.messages
    folded = choose_folded(len(turns), turns.__getitem__)
    short = replace(prompt, messages=turns[: folded.start] + turns[folded.stop :])
    events = tuple(short if event is prompt else event for event in step.events)
    return FoldedStep(Step(step.number, events), folded)
