"""Checks that the agent did not go round in a loop."""

import operator
import re
from collections.abc import Callable, Iterator, Sequence

from stillframe._core.evidence.audit.auditor import AuditCheck, Auditor
from stillframe._core.evidence.audit.context.actions import TakenAction
from stillframe._core.evidence.audit.results import quote
from stillframe._core.evidence.seal.hidden_values import are_equal, has_hole

_MAX_CYCLE = 4
_MIN_ROUNDS = 3
# With no pages to compare, a repeated click may be turning the pages of a list or a calendar.
_MIN_BLIND_ROUNDS = 6
_MOVES_ON = re.compile(r"(?i)^(?:scroll|press|key|wheel|script|go_?back|back)|\b(?:next|more)\b")


class LoopAuditor(Auditor):
    def finish(self) -> None:
        actions = [action for action in self.context.actions.actions if not action.only_looks]
        loops = [loop for loop in _find_repeats(actions, operator.eq) if _makes_no_progress(*loop)]
        shown = (loop for loop in loops if not any(map(_has_holes, loop[0])))
        if loop := max(shown, key=lambda loop: len(loop[0]), default=None):
            repeated, length = loop
            cycle = quote("; ".join(action.text for action in repeated[:length]), 160)
            message = f"It does {cycle} {len(repeated) // length} times in a row."
            self.fails(message, repeated[0].event)
        elif any(map(_has_holes, actions)) and any(
            _makes_no_progress(*loop) for loop in _find_repeats(actions, _may_be_equal)
        ):
            self.hidden_by_holes()
        elif self.context.actions.may_be_cut:
            self.not_checked()
        elif actions:
            self.holds()


def _has_holes(action: TakenAction) -> bool:
    return has_hole(action.text) or bool(action.page and action.page.has_holes)


def _may_be_equal(first: str, second: str) -> bool:
    return are_equal(first, second) is not False


def _find_repeats(
    actions: list[TakenAction], is_same: Callable[[str, str], bool]
) -> Iterator[tuple[list[TakenAction], int]]:
    """Each stretch of actions that repeats a short cycle, with the cycle's length."""
    texts = [action.text for action in actions]
    if len(texts) - len(set(texts)) < _MIN_ROUNDS - 1 and not has_hole(*texts):
        return
    for length in range(1, _MAX_CYCLE + 1):
        start = 0
        for index in range(length, len(texts) + 1):
            if index == len(texts) or not is_same(texts[index], texts[index - length]):
                is_shortest = length == 1 or len(set(texts[start : start + length])) > 1
                if index - start >= length * _MIN_ROUNDS and is_shortest:
                    yield actions[start:index], length
                start = index - length + 1


def _makes_no_progress(repeated: Sequence[TakenAction], length: int) -> bool:
    cycle = repeated[:length]
    if all(" " not in action.text for action in cycle):  # The log does not say on what.
        return False
    if all(action.text.endswith(" about:blank") for action in cycle):  # Each is another tab.
        return False
    pages = [action.page for action in repeated[::length]]
    if pages[1] and all(pages[1:]):
        # Scrolling does not change a page's text.
        is_seen = pages[1].is_picture or not any(map(_moves_on, cycle))
        return is_seen and max(map(pages.count, pages)) >= _MIN_ROUNDS
    if all(map(_moves_on, cycle)):
        return False
    starts_afresh = any(action.verb in ("navigate", "goto", "open") for action in cycle)
    return starts_afresh or len(repeated) // length >= _MIN_BLIND_ROUNDS


def _moves_on(action: TakenAction) -> bool:
    return bool(_MOVES_ON.search(action.text))


CHECK = AuditCheck(name="loop", description="there is no loop", auditor=LoopAuditor, order=84)
