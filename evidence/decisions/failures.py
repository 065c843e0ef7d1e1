"""Judges a new decision against the recorded one, and names how it fails to agree.

To add a kind of failure, write one function and one row of FAILURES.
"""

import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher

from msgspec import Struct

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.decisions.agreement import AskJudge, Comparison, is_same_verb
from stillframe._core.evidence.decisions.context import DecisionContext, normalized
from stillframe._core.evidence.decisions.decision import Decision
from stillframe._core.evidence.decisions.listing import normalize_text
from stillframe._core.evidence.decisions.prompt_texts import PromptText, is_in_joined
from stillframe._core.evidence.decisions.values import Difference

AGREED = "agreed"
DIFFERED = "differed"
NOT_COMPARED = "not compared"
FREE_TEXT = "free text"
ERROR = "error"
UNANSWERED = "not answered when recorded"
UNREADABLE = "recorded answer unreadable"

_PLACEHOLDER = re.compile(r"<[^<>]+>|\{+[\w ]+\}+|\.{3}|…|[A-Z][A-Z_]+|\w+(\|\w+)+")
_EXAMPLE_ACTION = re.compile(r'\{ ?"(?:action|target)"[^{}]*\}')
_ECHO_SIMILARITY = 0.85


class Judgement(Struct, frozen=True):
    kind: str
    """AGREED, a key of FAILURES, or the reason why it is neither."""
    detail: str = ""
    """A sentence about it. Values are never cut short in it, so that redaction finds them."""
    answer: str | None = None
    """Where the recording gave its final answer: AGREED, DIFFERED or NOT_COMPARED."""
    by_distance: bool = False


def check_recorded(recorded: Decision, context: DecisionContext) -> Judgement | None:
    """Score a recorded answer against itself. Gives the reason if no model can be scored on it."""
    if recorded.error or not (recorded.actions or recorded.text or recorded.is_broken):
        return Judgement(UNANSWERED, recorded.error or "the response was empty")
    if recorded.is_broken or Comparison(recorded, recorded, context).is_same is False:
        return Judgement(UNREADABLE, "it ran out of tokens" if recorded.cut_off else recorded.text)
    return None


def judge(
    new: Decision,
    recorded: Decision,
    context: DecisionContext,
    ask_judge: AskJudge | None = None,
    is_last: bool = True,
) -> Judgement:
    """Compare a new decision with the recorded one.

    Text with no action is the final answer if its step `is_last` in the run.
    """
    if unscored := check_recorded(recorded, context):
        return unscored
    if new.error:
        return Judgement(ERROR, new.error)
    case = Comparison(new, recorded, context, ask_judge)
    answer = None
    is_text = recorded.is_free_text or case.is_bare_answer
    if (is_text and is_last) or any(it.is_final and it.values for it in recorded.actions):
        answer = {True: AGREED, False: DIFFERED, None: NOT_COMPARED}[case.is_same_answer]
    is_remark = recorded.is_free_text and not is_last
    if case.is_same:
        kind, detail = AGREED, str(new)
    elif is_remark and not case.is_in_words:
        kind, detail = FREE_TEXT, f"chose {new}"
    elif case.is_same is None and not new.cut_off:
        kind = FREE_TEXT if is_remark else NOT_COMPARED
        detail = _describe_difference(case.differences[0])
    else:
        kind, detail = next((kind, it) for kind, detect in FAILURES.items() if (it := detect(case)))
    return Judgement(kind, detail, answer, case.by_distance)


def _new_texts(case: Comparison) -> Iterator[str]:
    """What the new decision has in place of the recorded targets and values."""
    for new, recorded in case.pairs():
        if new.target and not new.candidate and new.target != recorded.target:
            yield new.target
    yield from (it.new for it in case.differences if isinstance(it.new, str))


def _describe_difference(difference: Difference) -> str:
    new, recorded = (
        "nothing" if value is None else jsontext.dumps(value)
        for value in (difference.new, difference.recorded)
    )
    reason = f" ({difference.reason})" if difference.reason else ""
    return f"gave {difference.key} {new}, recorded {recorded}{reason}"


def _detect_cut_off(case: Comparison) -> str | None:
    has_fewer_actions = len(case.new.actions) < len(case.recorded.actions)
    is_open_ended = case.new.form in ("bare", "code", "prose") or case.is_same is None
    if case.is_unfinished or (case.new.cut_off and (has_fewer_actions or is_open_ended)):
        return f"ran out of tokens, recorded {case.recorded}"
    return None


def _detect_placeholder(case: Comparison) -> str | None:
    told = case.context.told
    if case.new.form == "code" and "{" in case.new.text:
        broken_json = normalize_text(case.new.text).replace(" ", "")
        if is_in_joined(broken_json, (it.derive(_without_spaces) for it in told), ""):
            return f"copied {case.new.text} from the prompt, recorded {case.recorded}"
    for text in _new_texts(case):
        value = re.escape(normalize_text(text))
        examples = " ".join(example for it in told for example in it.derive(_find_examples))
        is_in_example = re.search(rf'"\w+" ?: ?"{value}"[^{{]*}}', examples)
        if is_in_example or (_PLACEHOLDER.fullmatch(text) and case.context.was_told(text)):
            return f'copied "{text}" from the prompt, recorded {case.recorded}'
    return None


def _without_spaces(message: PromptText) -> str:
    return normalized(message).replace(" ", "")


def _find_examples(message: PromptText) -> list[str]:
    return _EXAMPLE_ACTION.findall(normalized(message))


def _detect_task_echo(case: Comparison) -> str | None:
    for text in map(normalize_text, [case.new.text, *_new_texts(case)]):
        if any(_is_echo(text, normalize_text(task)) for task in set(case.context.tasks)):
            return f"repeated the task, recorded {case.recorded}"
    return None


def _is_echo(text: str, task: str) -> bool:
    if " " not in task:
        return False
    if task in text and len(text) < len(task) + 20:
        return True
    matcher = SequenceMatcher(None, text[:400], task[:400], autojunk=False)
    return matcher.real_quick_ratio() > _ECHO_SIMILARITY and matcher.ratio() > _ECHO_SIMILARITY


def _detect_pseudo_code(case: Comparison) -> str | None:
    if case.recorded.actions and case.new.form == "code" and not case.is_usable:
        return f"wrote code or broken JSON, recorded {case.recorded}"
    return None


def _detect_not_json(case: Comparison) -> str | None:
    if case.is_usable or case.is_in_words:
        return None
    return f"wrote {'plain text' if case.new.text else 'nothing'}, recorded {case.recorded}"


def _detect_not_on_page(case: Comparison) -> str | None:
    for new, recorded in () if case.is_in_words else case.pairs():
        target = new.target
        if not target and case.new.form == "bare":
            target = new.values.get("value")
        is_found = new.candidate or case.is_same_element(new, recorded)
        if target and recorded.candidate and not is_found:
            return f'chose "{target}", which is not on the page, recorded {recorded.target_label}'
    return None


def _detect_another_action(case: Comparison) -> str | None:
    has_same_verbs = len(case.new.actions) == len(case.recorded.actions) and all(
        is_same_verb(new, recorded) and bool(new.target) == bool(recorded.target)
        for new, recorded in case.pairs()
    )
    if has_same_verbs or case.is_in_words:
        return None
    return f"chose {case.new}, recorded {case.recorded}"


def _detect_another_element(case: Comparison) -> str | None:
    for new, recorded in () if case.is_in_words else case.pairs():
        if not case.is_same_element(new, recorded):
            return f"chose {new.target_label or new}, recorded {recorded.target_label or recorded}"
    return None


def _detect_changed_value(case: Comparison) -> str | None:
    if certain := [difference for difference in case.differences if difference.is_certain]:
        return _describe_difference(certain[0])
    judged = next(difference for difference in case.differences if difference.is_for_judge)
    return _describe_difference(judged._replace(reason="another meaning, says the judge"))


FAILURES: dict[str, Callable[[Comparison], str | None]] = {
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
