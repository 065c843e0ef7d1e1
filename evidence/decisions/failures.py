"""How an answer fails to agree with the recorded one. One more kind is one function and one row."""

import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from msgspec import Struct

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.decisions import comparing
from stillframe._core.evidence.decisions.decision import Action, Decision
from stillframe._core.evidence.decisions.scene import Scene, folded

AGREED, FREE_TEXT, ERROR, UNANSWERED = "agreed", "free text", "error", "not answered when recorded"
_STAND_IN = re.compile(r"<[^<>]+>|\{+[\w ]+\}+|\.{3}|…|[A-Z][A-Z_]+|\w+(\|\w+)+")


class Verdict(Struct, frozen=True):
    kind: str
    """AGREED, FREE_TEXT, ERROR, UNANSWERED, or a key of FAILURES."""
    detail: str = ""
    """Values stand in it whole, so that redaction finds them."""


class _Case(NamedTuple):
    new: Decision
    recorded: Decision
    scene: Scene

    @property
    def pairs(self) -> Iterator[tuple[Action, Action]]:
        return zip(self.new.actions, self.recorded.actions, strict=False)

    @property
    def words(self) -> Iterator[str]:
        """What the new answer has in place of the recorded targets and values."""
        for new, recorded in self.pairs:
            if new.target and not new.found and new.target != recorded.target:
                yield new.target
            values = (new.values.get(key) for key in comparing.changed(new, recorded, self.scene))
            yield from (value for value in values if isinstance(value, str))


def judge(new: Decision, recorded: Decision, scene: Scene) -> Verdict:
    """Whether a step is scored depends on the recording alone, so all models face the same ones."""
    if recorded.error:
        return Verdict(UNANSWERED, recorded.error)
    if new.error:
        return Verdict(ERROR, new.error)
    agrees = comparing.agree(new, recorded, scene)
    if recorded.is_free_text:
        other = f"chose {new}" if new.actions else "other words"
        return Verdict(FREE_TEXT, "the same words" if agrees else other)
    if agrees:
        return Verdict(AGREED, str(new))
    case = _Case(new, recorded, scene)
    return next(Verdict(kind, found) for kind, test in FAILURES.items() if (found := test(case)))


def _cut_off(case: _Case) -> str | None:
    is_short = len(case.new.actions) < len(case.recorded.actions)
    if case.new.cut_off and (is_short or case.new.form in ("bare", "code")):
        return f"ran out of tokens, recorded {case.recorded}"
    return None


def _placeholder(case: _Case) -> str | None:
    told = case.scene.text
    is_copy = case.new.form == "code" and "{" in case.new.text
    if is_copy and folded(case.new.text).replace(" ", "") in told.replace(" ", ""):
        return f"copied {case.new.text} from the prompt, recorded {case.recorded}"
    for word in case.words:
        in_example = re.search(rf'"\w+" ?: ?"{re.escape(folded(word))}"[^{{]*}}', _examples(told))
        if in_example or (_STAND_IN.fullmatch(word) and folded(word) in told):
            return f'copied "{word}" from the prompt, recorded {case.recorded}'
    return None


def _examples(told: str) -> str:
    return " ".join(re.findall(r'\{ ?"(?:action|target)"[^{}]*\}', told))


def _echo(case: _Case) -> str | None:
    for said in map(folded, [case.new.text, *case.words]):
        for task in map(folded, case.scene.tasks):
            likeness = SequenceMatcher(None, said[:400], task[:400], autojunk=False)
            is_alike = likeness.real_quick_ratio() > 0.85 and likeness.ratio() > 0.85
            if " " in task and (is_alike or (task in said and len(said) < len(task) + 20)):
                return f"repeated the task, recorded {case.recorded}"
    return None


def _pseudo_code(case: _Case) -> str | None:
    if case.new.form == "code" and not comparing.is_readable(case.new, case.recorded):
        return f"wrote code or broken JSON, recorded {case.recorded}"
    return None


def _not_json(case: _Case) -> str | None:
    if comparing.is_readable(case.new, case.recorded):
        return None
    return f"wrote {'plain text' if case.new.text else 'nothing'}, recorded {case.recorded}"


def _not_on_page(case: _Case) -> str | None:
    for new, recorded in case.pairs:
        target = new.target or (case.new.form == "bare" and new.values.get("value"))
        if (
            target
            and recorded.found
            and not new.found
            and not comparing.same_element(new, recorded)
        ):
            return f'chose "{target}", which is not on the page, recorded {recorded.place}'
    return None


def _another_action(case: _Case) -> str | None:
    if len(case.new.actions) == len(case.recorded.actions) and all(
        comparing.same_verb(new, recorded) and bool(new.target) == bool(recorded.target)
        for new, recorded in case.pairs
    ):
        return None
    return f"chose {case.new}, recorded {case.recorded}"


def _another_element(case: _Case) -> str | None:
    for new, recorded in case.pairs:
        if not comparing.same_element(new, recorded):
            return f"chose {new.place}, recorded {recorded.place}"
    return None


def _changed_value(case: _Case) -> str | None:
    for new, recorded in case.pairs:
        for key in comparing.changed(new, recorded, case.scene):
            now, then = (jsontext.dumps(action.values.get(key)) for action in (new, recorded))
            return f"gave {key} {now}, recorded {then}"
    return None


FAILURES: dict[str, Callable[[_Case], str | None]] = {
    "cut off": _cut_off,
    "placeholder": _placeholder,
    "task echoed": _echo,
    "pseudo-code": _pseudo_code,
    "not JSON": _not_json,
    "not on the page": _not_on_page,
    "another action": _another_action,
    "another element": _another_element,
    "changed value": _changed_value,
}
"""The first that applies names the failure."""
