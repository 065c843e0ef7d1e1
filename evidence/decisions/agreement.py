"""Whether two decisions do the same thing to the same element, or give the same answer."""

from collections.abc import Callable, Iterator
from functools import cached_property

from stillframe._core.evidence.decisions.arguments import ModelAction
from stillframe._core.evidence.decisions.context import DecisionContext
from stillframe._core.evidence.decisions.decision import Decision
from stillframe._core.evidence.decisions.final_answer import OUTCOME_KEYS
from stillframe._core.evidence.decisions.points import PointMatch, match_points, split_points
from stillframe._core.evidence.decisions.values import (
    HIDDEN,
    Difference,
    compare_prose,
    compare_texts,
    find_differences,
    is_hidden,
    normalize_value,
)
from stillframe._core.evidence.seal.hidden_values import has_hole, is_only_holes

AskJudge = Callable[[str, str], bool | None]
"""Tells whether a new text means what the recorded one does. None if it cannot."""

_STRUCTURED_FORMS = ("json", "call")


def agree(new: Decision, recorded: Decision, context: DecisionContext) -> bool:
    """Whether the decisions are known to agree. `context` is that of the recorded one."""
    return Comparison(new, recorded, context).is_same is True


class Comparison:
    """A new decision beside the recorded one."""

    def __init__(
        self,
        new: Decision,
        recorded: Decision,
        context: DecisionContext,
        ask_judge: AskJudge | None = None,
    ) -> None:
        self.new = new
        self.recorded = recorded
        self.context = context
        self._ask_judge = ask_judge

    @cached_property
    def is_same(self) -> bool | None:
        """None where nothing differs but what could not be compared."""
        if self.new.error or self.recorded.error:
            return False
        if self.is_unfinished:
            return False
        if is_action_hidden(self.recorded):
            return None
        if self.is_in_words:
            return self._are_same(self.differences)
        if not self.is_usable or len(self.new.actions) != len(self.recorded.actions):
            return False
        if not all(is_same_verb(*pair) and self.is_same_element(*pair) for pair in self.pairs()):
            return False
        return self._are_same(self.differences)

    @cached_property
    def is_same_answer(self) -> bool | None:
        """Whether the final answers agree, whatever the actions before them do."""
        new, recorded = (
            next((action for action in decision.actions if action.is_final), None)
            for decision in (self.new, self.recorded)
        )
        if new and recorded and len(self.new.actions) + len(self.recorded.actions) > 2:
            return self._are_same(find_differences(new, recorded, self.context))
        return self.is_same

    @property
    def is_unfinished(self) -> bool:
        """Whether `new` was cut off where more could have followed. JSON has an end of its own."""
        return self.new.cut_off and not self.recorded.cut_off and self.new.form != "json"

    @cached_property
    def is_in_words(self) -> bool:
        """Whether both are text with no action, so that their words are what is compared."""
        new, recorded = self.new, self.recorded
        if recorded.actions and not (self.is_bare_answer and new.form in ("prose", "bare")):
            return False
        if recorded.actions and new.actions and new.actions[0].candidate:
            return not recorded.actions[0].candidate
        return new.form == "bare" or not any(action.verb or action.target for action in new.actions)

    @property
    def is_bare_answer(self) -> bool:
        """Whether the recorded text is a short answer, and not the choice of an element."""
        if self.recorded.form != "bare" or self.context.layout.has_effects:
            return False
        element = self.recorded.actions[0].element
        return not (element and element.id and element.id in self.recorded.text)

    @property
    def is_usable(self) -> bool:
        """Whether the agent could act on `new`. One that expects JSON cannot use code or a word."""
        expects_structure = self.recorded.form in _STRUCTURED_FORMS
        has_structure = self.new.form in _STRUCTURED_FORMS
        return bool(self.new.actions) and (has_structure or not expects_structure)

    @cached_property
    def differences(self) -> list[Difference]:
        if is_action_hidden(self.recorded):
            return [Difference("the action", str(self.new), str(self.recorded), False, HIDDEN)]
        if self.is_in_words:
            return compare_texts(self.new.text, self.recorded.text, self.context)
        differences = []
        for new, recorded in self.pairs():
            if has_hole(recorded.target) or (
                is_hidden(recorded.target) and new.target != recorded.target
            ):
                differences.append(Difference("target", new.target, recorded.target, False, HIDDEN))
            differences += find_differences(new, recorded, self.context)
        has_only_remarks = all(action == ModelAction() for action in self.recorded.actions)
        is_prose = all(map(_leaves_answer_to_prose, self.recorded.actions))
        if not differences and is_prose and has_hole(self.recorded.text):
            return [Difference("the words", self.new.text, self.recorded.text, False, HIDDEN)]
        if not differences and has_only_remarks and self.new.text != self.recorded.text:
            reason = "they hold only remarks"
            return [Difference("the words", self.new.text, self.recorded.text, False, reason)]
        if not differences and is_prose:
            return compare_prose(self.new.text, self.recorded.text, self.context)
        return differences

    @property
    def by_distance(self) -> bool:
        """Whether coordinates were compared with no box to tell what they hit."""
        return any(it.by_distance for pair in self.pairs() for it in self._match_points(*pair))

    def pairs(self) -> Iterator[tuple[ModelAction, ModelAction]]:
        return zip(self.new.actions, self.recorded.actions, strict=False)

    def is_same_element(self, new: ModelAction, recorded: ModelAction) -> bool:
        if not all(match.is_same for match in self._match_points(new, recorded)):
            return False
        if not (new.candidate and recorded.candidate):
            is_same_text = normalize_value(new.target or "") == normalize_value(
                recorded.target or ""
            )
            return is_same_text or (bool(new.target) and is_hidden(recorded.target))
        one, other = new.candidate.element, recorded.candidate.element
        same_role = one.role == other.role or not (one.role and other.role)
        # An id from an earlier page of the same prompt is not the element that now has its name.
        are_two = (
            one.id != other.id
            and bool(one.id and other.id)
            and all(
                any(element in listing.elements for listing in self.context.listings())
                for element in (one, other)
            )
        )
        same_position = new.candidate.nth == recorded.candidate.nth and not are_two
        same_link = bool(one.url and one.url == other.url and not one.url.endswith("#"))
        same_link &= not has_hole(one.url)
        return one.name == other.name and same_role and (same_position or same_link)

    def _match_points(self, new: ModelAction, recorded: ModelAction) -> list[PointMatch]:
        new_points, _ = split_points(new.verb, new.values)
        recorded_points, _ = split_points(recorded.verb, recorded.values)
        if len(new_points) != len(recorded_points):
            return [PointMatch(False)]
        return [
            match_points(recorded.verb, one, other, self.context.layout)
            for one, other in zip(new_points, recorded_points, strict=True)
        ]

    def _are_same(self, differences: list[Difference]) -> bool | None:
        if any(difference.is_certain for difference in differences):
            return False
        verdicts = [
            self._ask_judge(it.new, it.recorded) if self._ask_judge and it.is_for_judge else None
            for it in differences
        ]
        if False in verdicts:
            return False
        return None if None in verdicts else True


def is_action_hidden(decision: Decision) -> bool:
    """Whether a bundle hides even what kind of thing was decided."""
    # Verbs and the names of arguments are read in lower case, and labels are in upper case.
    names = (name.upper() for action in decision.actions for name in (action.verb, *action.values))
    return is_only_holes(decision.text) or has_hole(*names)


def _leaves_answer_to_prose(action: ModelAction) -> bool:
    """Whether this ends the task with no words, or is only data and no action."""
    if action.is_final:
        return action.values.keys() <= set(OUTCOME_KEYS)
    return not (action.verb or action.target)


def is_same_verb(new: ModelAction, recorded: ModelAction) -> bool:
    return new.verb == recorded.verb or not recorded.verb or (new.is_final and recorded.is_final)
