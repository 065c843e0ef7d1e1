"""What a page or a prompt has that the one before it did not."""

from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby
from typing import Literal, NamedTuple

from stillframe._core.evidence.datamodel.events import Prompt, Turn

Change = Literal["same", "added", "removed"]

# Lining up takes the square of the number of lines. Beyond this they are only counted.
_MOST_LINED_UP = 1500


class Stretch(NamedTuple):
    change: Change
    lines: list[str]


def changes(old: str, new: str) -> Iterator[Stretch]:
    """All the lines of both texts. Those that are the same or added make up the new one."""
    before, now = old.split("\n") if old else [], new.split("\n") if new else []
    if max(len(before), len(now)) > _MOST_LINED_UP:
        yield from _counted(before, now)
        return
    for tag, *ends in SequenceMatcher(None, before, now).get_opcodes():
        gone, come = before[ends[0] : ends[1]], now[ends[2] : ends[3]]
        parts = [Stretch("removed", gone), Stretch("added", come)]
        yield from [Stretch("same", come)] if tag == "equal" else (p for p in parts if p.lines)


def _counted(before: list[str], now: list[str]) -> Iterator[Stretch]:
    left = Counter(before)

    def was_there(line: str) -> bool:
        left[line] -= 1
        return left[line] >= 0

    for is_same, lines in groupby(now, was_there):
        yield Stretch("same" if is_same else "added", list(lines))
    if gone := list(left.elements()):
        yield Stretch("removed", gone)


def new_turns(before: Prompt, prompt: Prompt) -> Iterator[tuple[Turn, str] | None]:
    """None for each message that was sent before. Each other comes with the text it replaces."""
    for place, turn in enumerate(prompt.messages):
        replaced = before.messages[place : place + 1]
        if turn in replaced or turn in before.messages:  # The first test spares most searches.
            yield None
        else:
            yield turn, "".join(old.text for old in replaced if old.role == turn.role)
