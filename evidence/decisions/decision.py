"""Parses a model's response into a decision: actions on named elements, or free text."""

import re
from itertools import chain, count
from typing import Any

from msgspec import Struct

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Element, Response
from stillframe._core.evidence.decisions.action_syntax import (
    NOTE_KEY,
    Code,
    RawAction,
    strip_reasoning_and_fence,
)
from stillframe._core.evidence.decisions.candidates import Candidate
from stillframe._core.evidence.decisions.context import DecisionContext, normalize_text
from stillframe._core.evidence.decisions.response_syntax import ResponseForm, read_actions

UNNAMED = ""
ELEMENT_VERBS = ("click", "hover", "type", "select")
"""The actions that need an element."""
_TARGET_KEYS = (
    *("ref", "uid", "target", "target_id", "element_id", "elementid", "bid", "id", "index"),
    *("selector", "element", "choice", "candidate", "link"),
)
_TEXT_KEYS = ("text", "answer")
_AMBIGUOUS_KEYS = (UNNAMED, "name", "label", *_TEXT_KEYS)
"""These hold a target only where the action needs one, or where they name a candidate."""
_DESCRIPTION_KEYS = ("name", "label", "role", "type")
_VALUE_KEYS = (UNNAMED, "text", "content", "url", "key", "keys", "values")
_DEFAULT_VALUES = {"button": "left"}
_OUT_OF_TOKENS = ("length", "max_tokens", "max_output_tokens", "limit")
_REFUSALS = ("refusal", "content_filter")


class ModelAction(Struct, frozen=True):
    """One action that a model asked for."""

    verb: str = ""
    """An effect's word for it, where there is one. Empty where the response names no action."""
    target: str | None = None
    """The element, as the model wrote it."""
    candidate: Candidate | None = None
    """What the target refers to. None where it is neither in the prompt nor on the page."""
    values: dict[str, Any] = {}
    """The other arguments. The text, address or key is under `value`."""

    @property
    def element(self) -> Element | None:
        return self.candidate.element if self.candidate else None

    @property
    def target_label(self) -> str:
        return str(self.candidate or self.target or "")

    def __str__(self) -> str:
        values = (
            jsontext.dumps(value) if key == "value" else f"{key}={jsontext.dumps(value)}"
            for key, value in self.values.items()
        )
        return " ".join(filter(None, (self.verb, self.target_label, *values)))


class Decision(Struct, frozen=True):
    """What a response comes to: actions, free text, or an error."""

    form: ResponseForm
    actions: tuple[ModelAction, ...] = ()
    text: str = ""
    cut_off: bool = False
    """The model ran out of tokens."""
    error: str | None = None

    @property
    def is_free_text(self) -> bool:
        return not self.actions and not self.error

    def __str__(self) -> str:
        if self.error:
            return f"error: {self.error}"
        return "; ".join(map(str, self.actions)) or self.text


def parse_decision(response: Response | None, context: DecisionContext) -> Decision:
    if response is None or response.error:
        return Decision("prose", error=response.error if response else "no response")
    text = strip_reasoning_and_fence(response.text)
    if response.finish in _REFUSALS:
        return Decision("prose", text=text, error="the model refused")
    form, raw_actions = read_actions(response)
    if form == "prose" and (raw_actions := _read_bare(text, context)):
        form = "bare"
    actions = tuple(_resolve_action(action, context) for action in raw_actions)
    if all(_is_only_prose(action, context) for action in actions):
        actions = ()
    return Decision(form, actions, text, cut_off=response.finish in _OUT_OF_TOKENS)


def is_own_prose(value: Any, context: DecisionContext) -> bool:
    """Whether a value is the model's own prose, which no other would write word for word."""
    if not isinstance(value, str):
        return False
    word_count = len(value.split())
    is_prose = word_count >= 8 or (word_count >= 3 and bool(re.search(r"[.!?](\s|$)", value)))
    return is_prose and normalize_text(value) not in context.text


def _read_bare(text: str, context: DecisionContext) -> list[RawAction]:
    """The one action of a text that is only an element's name or id, or a short value."""
    phrase = text.strip("\"'`*").removesuffix(".")
    words = phrase.split()
    is_element = phrase and "\n" not in phrase and context.find(phrase)
    is_short_value = 0 < len(words) <= 5 and (
        re.search(r"\d", phrase) or normalize_text(phrase) in context.text
    )
    if is_element or len(words) == 1 or (is_short_value and not is_own_prose(text, context)):
        return [RawAction("", {}, (phrase,))]
    return []


def _resolve_action(action: RawAction, context: DecisionContext) -> ModelAction:
    """Tell an action's target from its other arguments, and look the target up."""
    verb = action.verb
    keys = chain((UNNAMED, "value"), map("argument {}".format, count(3)))
    arguments = action.arguments | dict(zip(keys, action.positional, strict=False))
    arguments = {key: value for key, value in arguments.items() if not NOTE_KEY.fullmatch(key)}
    target_keys = _find_target_keys(RawAction(verb, arguments), context)
    target = str(arguments[target_keys[0]]) if target_keys else None
    skipped = set(target_keys)
    if target_keys:  # Beside an id, a name only describes the element.
        skipped.update(_DESCRIPTION_KEYS)
        if verb == "click":
            skipped.add("text")
    values = {
        "value" if key in _VALUE_KEYS else key: value
        for key, value in arguments.items()
        if key not in skipped and not (verb and _is_default(key, value))
    }
    return ModelAction(verb, target, context.find(target) if target else None, values)


def _find_target_keys(action: RawAction, context: DecisionContext) -> list[str]:
    """The arguments that name the element, the most reliable first."""
    verb, arguments, _ = action
    usable = {
        key for key, value in arguments.items() if type(value) in (str, int, Code) and value != ""
    }
    if keys := [key for key in _TARGET_KEYS if key in usable]:
        return keys
    for key in _AMBIGUOUS_KEYS:
        is_typed_text = verb == "type" and key in _TEXT_KEYS
        if key not in usable or is_typed_text:
            continue
        if verb in ELEMENT_VERBS or (not verb and context.find(str(arguments[key]))):
            return [key]
    return []


def _is_default(key: str, value: Any) -> bool:
    """Whether an argument says no more than leaving it out would."""
    return value is False or value in ("", [], _DEFAULT_VALUES.get(key))


def _is_only_prose(action: ModelAction, context: DecisionContext) -> bool:
    if action.verb or action.target or not action.values:
        return False
    return all(is_own_prose(value, context) for value in action.values.values())
