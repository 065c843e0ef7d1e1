"""Compares the arguments of two actions: literals, code, prose and hidden values."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.decisions.action_syntax import CODE_FENCE, Code
from stillframe._core.evidence.decisions.answer_rules import compare_wording, find_other_fact
from stillframe._core.evidence.decisions.arguments import CODE_KEYS, ModelAction
from stillframe._core.evidence.decisions.context import DecisionContext, is_own_prose
from stillframe._core.evidence.decisions.json_spans import find_json_spans
from stillframe._core.evidence.decisions.points import split_points
from stillframe._core.evidence.decisions.python_syntax import RECEIVER
from stillframe._core.evidence.decisions.response_syntax import parse_program
from stillframe._core.evidence.seal.hidden_values import has_hole
from stillframe._core.evidence.seal.holes import HOLE

HIDDEN = "the recorded value is hidden"
# Publishing leaves a hole, and recording masks a credential.
_HIDDEN_VALUE = re.compile(rf"{HOLE.pattern}|REDACTED")
_TAG = re.compile(r"</?\w+>")
_KEY_SEPARATOR = re.compile(r"(?<=\w)[+ ](?=.)")
_KEY_SYNONYMS = {"control": "ctrl", "return": "enter", "esc": "escape", "cmd": "meta"}
_MAX_DEPTH = 32


class Difference(NamedTuple):
    """A value that is not the recorded one."""

    key: str
    new: Any
    recorded: Any
    is_certain: bool = True
    """False where the two may still mean the same."""
    reason: str = ""

    @property
    def is_for_judge(self) -> bool:
        """Whether these are two texts that a reader could compare."""
        are_texts = type(self.new) is type(self.recorded) is str
        return are_texts and not self.is_certain and self.reason != HIDDEN


def find_differences(
    new: ModelAction, recorded: ModelAction, context: DecisionContext
) -> list[Difference]:
    """The values that differ. Coordinates are not among them: they name the element."""
    _, new_values = split_points(new.verb, new.values)
    _, recorded_values = split_points(recorded.verb, recorded.values)
    is_answer = new.is_final or recorded.is_final
    differences: list[Difference] = []
    for key in recorded_values | new_values:
        one, other = new_values.get(key), recorded_values.get(key)
        if RECEIVER in recorded_values and {repr(one), repr(other)} == {"False", "None"}:
            differences.append(Difference(key, one, other, False, "its default is not known"))
            continue
        if recorded.verb == "press" and key == "value":
            one, other = _normalize_keys(one), _normalize_keys(other)
        elif recorded.verb == "scroll":
            one, other = (it.lower() if it in ("UP", "DOWN") else it for it in (one, other))
        elif recorded.verb == "select":
            one, other = ([it] if isinstance(it, str) else it for it in (one, other))
        differences += _compare(Difference(key, one, other), context, is_answer)
    return differences


def compare_texts(new: str, recorded: str, context: DecisionContext) -> list[Difference]:
    """How two answers in words differ, if they do."""
    return list(_compare(Difference("value", new, recorded), context, is_answer=True))


def compare_prose(new: str, recorded: str, context: DecisionContext) -> list[Difference]:
    """Another fact in the prose around code or JSON. That may be an answer, or only reasoning."""
    new, recorded = _prose_of(new), _prose_of(recorded)
    is_lead_in = not new and recorded.endswith(":") and not any(map(str.isdigit, recorded))
    reason = None if is_lead_in else find_other_fact(new, recorded, " ".join(context.tasks))
    return [Difference("the words", new, recorded, False, reason)] if reason else []


def _prose_of(text: str) -> str:
    text = _TAG.sub("", CODE_FENCE.sub("", text))
    edges = [0, *chain.from_iterable(find_json_spans(text)), len(text)]
    parts = (text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return "".join(parts).strip()


def is_hidden(text: str | None) -> bool:
    return bool(text and _HIDDEN_VALUE.search(text))


def normalize_value(value: Any) -> Any:
    """Remove differences of notation, so that 2, 2.0 and "2" are one value."""
    if isinstance(value, Code):
        return ("code", value.canonical)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool):
        return str(value).lower()
    # A line break stays, since typing one presses Enter.
    return str(value).strip(" ") if isinstance(value, str | int | float) else value


def _compare(
    pair: Difference, context: DecisionContext, is_answer: bool, depth: int = 0
) -> Iterator[Difference]:
    key, new, recorded = pair.key, pair.new, pair.recorded
    if depth < _MAX_DEPTH and (items := _pair_items(new, recorded)) is not None:
        for one, other in items:
            yield from _compare(Difference(key, one, other), context, is_answer, depth + 1)
    elif _depends_on_hidden(new, recorded):
        yield pair._replace(is_certain=False, reason=HIDDEN)
    elif normalize_value(new) == normalize_value(recorded):
        return
    elif is_answer and key == "value" and (recorded is None or _has_one_program(new, recorded)):
        yield pair._replace(is_certain=False, reason="only one of them is in words")
    elif isinstance(new, Code) or isinstance(recorded, Code):
        yield pair
    elif key in CODE_KEYS and not is_answer:
        if not _is_same_program(new, recorded):
            yield pair
    elif (is_answer and _are_scalars(new, recorded)) or (
        isinstance(new, str) and is_own_prose(recorded, context)
    ):
        wording = compare_wording(str(new), str(recorded), " ".join(context.tasks))
        if not is_answer and new.endswith("\n") != recorded.endswith("\n"):
            yield pair
        elif not wording.is_same:
            yield Difference(key, str(new), str(recorded), wording.is_same is False, wording.reason)
    else:
        yield pair


def _depends_on_hidden(new: Any, recorded: Any) -> bool:
    if normalize_value(new) == normalize_value(recorded):
        return has_hole(str(recorded))  # Equal labels do not show that the values are equal.
    return isinstance(recorded, str) and is_hidden(recorded) and new is not None


def _pair_items(new: Any, recorded: Any) -> list[tuple[Any, Any]] | None:
    """The items of two objects, or of two lists of one length, side by side."""
    if isinstance(new, dict) and isinstance(recorded, dict):
        return [(new.get(key), recorded.get(key)) for key in recorded | new]
    are_lists = isinstance(new, list | tuple) and isinstance(recorded, list | tuple)
    return (
        list(zip(new, recorded, strict=True)) if are_lists and len(new) == len(recorded) else None
    )


def _are_scalars(*values: Any) -> bool:
    return all(type(value) in (str, int, float) for value in values)


def _has_one_program(new: Any, recorded: Any) -> bool:
    return new is not None and isinstance(new, Code) != isinstance(recorded, Code)


def _is_same_program(new: Any, recorded: Any) -> bool:
    """Whether two arguments hold programs that differ only in notation."""
    if not (isinstance(new, str) and isinstance(recorded, str) and "(" in recorded):
        return False
    one, other = (_canonical(parse_program(source)) for source in (new, recorded))
    return bool(one) and one == other


def _canonical(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value] or None
    return ("code", value.canonical) if isinstance(value, Code) else jsontext.dumps(value)


def _normalize_keys(keys: Any) -> Any:
    """`Control+a`, `ctrl a` and `["CTRL", "a"]` are one key press. `A` and `a` are two."""
    names = _KEY_SEPARATOR.split(keys) if type(keys) is str else keys
    if not isinstance(names, list) or not all(type(name) is str for name in names):
        return keys
    if len(names) == 1 and len(names[0]) == 1:
        return names[0]
    return "+".join(_KEY_SYNONYMS.get(name.lower(), name.lower()) for name in names)
