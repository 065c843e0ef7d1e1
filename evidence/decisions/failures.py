"""Judges a new decision against the recorded one, and names how it fails to agree.

To add a kind of failure, write one function and one row of FAILURES.
"""

import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from msgspec import Struct

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.decisions.agreement import (
    agree,
    find_changed_keys,
    is_same_element,
    is_same_verb,
    is_usable,
)
from stillframe._core.evidence.decisions.context import DecisionContext, normalize_text
from stillframe._core.evidence.decisions.decision import Decision, ModelAction

AGREED = "agreed"
FREE_TEXT = "free text"
ERROR = "error"
UNANSWERED = "not answered when recorded"

_PLACEHOLDER = re.compile(r"<[^<>]+>|\{+[\w ]+\}+|\.{3}|…|[A-Z][A-Z_]+|\w+(\|\w+)+")
_EXAMPLE_ACTION = re.compile(r'\{ ?"(?:action|target)"[^{}]*\}')
_ECHO_SIMILARITY = 0.85


class Judgement(Struct, frozen=True):
    kind: str
    """AGREED, FREE_TEXT, ERROR, UNANSWERED, or a key of FAILURES."""
    detail: str = ""
    """A sentence about it. Values are never cut short in it, so that redaction finds them."""


class _Disagreement(NamedTuple):
    new: Decision
    recorded: Decision
    context: DecisionContext

    def action_pairs(self) -> Iterator[tuple[ModelAction, ModelAction]]:
        return zip(self.new.actions, self.recorded.actions, strict=False)

    def new_texts(self) -> Iterator[str]:
        """What the new decision has in place of the recorded targets and values."""
        for new, recorded in self.action_pairs():
            if new.target and not new.candidate and new.target != recorded.target:
                yield new.target
            values = map(new.values.get, find_changed_keys(new, recorded, self.context))
            yield from (value for value in values if isinstance(value, str))


def judge(new: Decision, recorded: Decision, context: DecisionContext) -> Judgement:
    """Compare a new decision with the recorded one.

    Whether a step is scored depends on the recording alone, so all models face the same steps.
    """
    if recorded.error:
        return Judgement(UNANSWERED, recorded.error)
    if new.error:
        return Judgement(ERROR, new.error)
    agrees = agree(new, recorded, context)
    if recorded.is_free_text:
        difference = f"chose {new}" if new.actions else "other words"
        return Judgement(FREE_TEXT, "the same words" if agrees else difference)
    if agrees:
        return Judgement(AGREED, str(new))
    case = _Disagreement(new, recorded, context)
    return next(
        Judgement(kind, detail) for kind, detect in FAILURES.items() if (detail := detect(case))
    )


def _detect_cut_off(case: _Disagreement) -> str | None:
    has_fewer_actions = len(case.new.actions) < len(case.recorded.actions)
    if case.new.cut_off and (has_fewer_actions or case.new.form in ("bare", "code")):
        return f"ran out of tokens, recorded {case.recorded}"
    return None


def _detect_placeholder(case: _Disagreement) -> str | None:
    prompt = case.context.text
    is_broken_json = case.new.form == "code" and "{" in case.new.text
    if is_broken_json and normalize_text(case.new.text).replace(" ", "") in prompt.replace(" ", ""):
        return f"copied {case.new.text} from the prompt, recorded {case.recorded}"
    for text in case.new_texts():
        normalized = normalize_text(text)
        examples = " ".join(_EXAMPLE_ACTION.findall(prompt))
        is_in_example = re.search(rf'"\w+" ?: ?"{re.escape(normalized)}"[^{{]*}}', examples)
        if is_in_example or (_PLACEHOLDER.fullmatch(text) and normalized in prompt):
            return f'copied "{text}" from the prompt, recorded {case.recorded}'
    return None


def _detect_task_echo(case: _Disagreement) -> str | None:
    for text in map(normalize_text, [case.new.text, *case.new_texts()]):
        if any(_is_echo(text, normalize_text(task)) for task in case.context.tasks):
            return f"repeated the task, recorded {case.recorded}"
    return None


def _is_echo(text: str, task: str) -> bool:
    if " " not in task:
        return False
    if task in text and len(text) < len(task) + 20:
        return True
    matcher = SequenceMatcher(None, text[:400], task[:400], autojunk=False)
    return matcher.real_quick_ratio() > _ECHO_SIMILARITY and matcher.ratio() > _ECHO_SIMILARITY


def _detect_pseudo_code(case: _Disagreement) -> str | None:
    if case.new.form == "code" and not is_usable(case.new, case.recorded):
        return f"wrote code or broken JSON, recorded {case.recorded}"
    return None


def _detect_not_json(case: _Disagreement) -> str | None:
    if is_usable(case.new, case.recorded):
        return None
    return f"wrote {'plain text' if case.new.text else 'nothing'}, recorded {case.recorded}"


def _detect_not_on_page(case: _Disagreement) -> str | None:
    for new, recorded in case.action_pairs():
        target = new.target
        if not target and case.new.form == "bare":
            target = new.values.get("value")
        if target and recorded.candidate and not (new.candidate or is_same_element(new, recorded)):
            return f'chose "{target}", which is not on the page, recorded {recorded.target_label}'
    return None


def _detect_another_action(case: _Disagreement) -> str | None:
    if len(case.new.actions) == len(case.recorded.actions) and all(
        is_same_verb(new, recorded) and bool(new.target) == bool(recorded.target)
        for new, recorded in case.action_pairs()
    ):
        return None
    return f"chose {case.new}, recorded {case.recorded}"


def _detect_another_element(case: _Disagreement) -> str | None:
    for new, recorded in case.action_pairs():
        if not is_same_element(new, recorded):
            return f"chose {new.target_label}, recorded {recorded.target_label}"
    return None


def _detect_changed_value(case: _Disagreement) -> str | None:
    for new, recorded in case.action_pairs():
        for key in find_changed_keys(new, recorded, case.context):
            new_value = jsontext.dumps(new.values.get(key))
            recorded_value = jsontext.dumps(recorded.values.get(key))
            return f"gave {key} {new_value}, recorded {recorded_value}"
    return None


FAILURES: dict[str, Callable[[_Disagreement], str | None]] = {
    "cut off": _detect_cut_off,
    "placeholder": _detect_placeholder,
    "task echoed": _detect_task_echo,
    "pseudo-code": _detect_pseudo_code,
    "not JSON": _detect_not_json,
    "not on the page": _detect_not_on_page,
    "another action": _detect_another_action,
    "another element": _detect_another_element,
    "changed value": _detect_changed_value,
}
"""Each kind of failure, and the function that describes it if it applies. The first one counts."""
