"""Line diffs of two pages, and the messages that are new in a prompt."""

from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby
from typing import Literal, NamedTuple

from stillframe._core.evidence.datamodel.events import Prompt, Turn

# Aligning two texts takes quadratic time, so longer ones are compared as multisets of lines.
_MAX_ALIGNED_LINES = 1500


class Hunk(NamedTuple):
    kind: Literal["same", "added", "removed"]
    lines: list[str]


class NewTurn(NamedTuple):
    turn: Turn
    replaced_text: str = ""
    """The text that the previous prompt had in this position, if it had the same role."""


def diff_lines(old: str, new: str) -> Iterator[Hunk]:
    """Yield every line of both texts. The "same" and "added" hunks make up the new text."""
    old_lines = old.split("\n") if old else []
    new_lines = new.split("\n") if new else []
    if max(len(old_lines), len(new_lines)) > _MAX_ALIGNED_LINES:
        return _diff_unaligned(old_lines, new_lines)
    return _diff_aligned(old_lines, new_lines)


def _diff_aligned(old: list[str], new: list[str]) -> Iterator[Hunk]:
    opcodes = SequenceMatcher(None, old, new).get_opcodes()
    for tag, old_start, old_end, new_start, new_end in opcodes:
        if tag == "equal":
            yield Hunk("same", new[new_start:new_end])
        if tag in ("delete", "replace"):
            yield Hunk("removed", old[old_start:old_end])
        if tag in ("insert", "replace"):
            yield Hunk("added", new[new_start:new_end])


def _diff_unaligned(old: list[str], new: list[str]) -> Iterator[Hunk]:
    """Match lines wherever they are. The removed ones all come last."""
    unmatched = Counter(old)

    def take_match(line: str) -> bool:
        unmatched[line] -= 1
        return unmatched[line] >= 0

    for is_same, lines in groupby(new, take_match):
        yield Hunk("same" if is_same else "added", list(lines))
    if removed := list(unmatched.elements()):
        yield Hunk("removed", removed)


def diff_turns(old: Prompt, new: Prompt) -> Iterator[NewTurn | None]:
    """Yield one item for each message of `new`: None if `old` had that message too."""
    for index, turn in enumerate(new.messages):
        counterpart = old.messages[index] if index < len(old.messages) else None
        if turn == counterpart or turn in old.messages:  # The first test spares most searches.
            yield None
        elif counterpart and counterpart.role == turn.role:
            yield NewTurn(turn, counterpart.text)
        else:
            yield NewTurn(turn)
