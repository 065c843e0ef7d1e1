"""A step, with what its panes need of the steps before it."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from stillframe._core.evidence.datamodel.events import Prompt, Snapshot, Step
from stillframe._core.evidence.decisions.chosen_element import page_before, with_content
from stillframe.tui.step_index import Line


class Shown(NamedTuple):
    step: Step
    carried: Snapshot | None = None
    """The page that it is still on, where it took no fresh look."""
    old_page: Snapshot | None = None
    """Given to show the page as a difference."""
    old_prompt: Prompt | None = None
    """Given to show only what is new in the prompt."""
    has_holes: bool = False
    is_live: bool = False
    remarks: Sequence[tuple[str, str]] = ()
    """What the audit and a comparison say of it, each with its style."""


def gather(
    lines: Sequence[Line],
    index: int,
    step_at: Callable[[int], Step],
    *,
    page_as_changed: bool,
    only_new: bool,
) -> Shown:
    """`step_at` gives a step by its index, as it was recorded or as it would be published."""
    step_at = cache(step_at)

    def carried(to: int) -> Snapshot | None:
        seen = lines[to - 1].last_page if to else None
        if seen is None or page_before(step_at(to)):
            return None
        return next(reversed(with_content(step_at(seen).snapshots)), None)

    old_page = old_prompt = None
    if index and page_as_changed:
        old_page = page_before(step_at(index - 1)) or carried(index - 1)
    if index and only_new and (asked := lines[index - 1].last_prompt) is not None:
        old_prompt = step_at(asked).prompt
    return Shown(step_at(index), carried(index), old_page, old_prompt)
