"""Parses a model's response into a decision: actions on named elements, or free text."""

import re
from typing import Any, Literal

from msgspec import Struct

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Element, Response, ToolCall
from stillframe._core.evidence.decisions.action_syntax import (
    UNNAMED,
    RawAction,
    extract_json,
    normalize_verb,
    parse_code_actions,
    parse_json_actions,
    strip_reasoning_and_fence,
)
from stillframe._core.evidence.decisions.candidates import Candidate
from stillframe._core.evidence.decisions.context import DecisionContext, normalize_text

ResponseForm = Literal["call", "json", "code", "bare", "prose"]
"""A tool call, JSON in text, something like code, a word or value alone, or anything else."""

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
    if response.tool_calls:
        form, raw_actions = _parse_tool_calls(response.tool_calls)
    else:
        form, raw_actions = _parse_text(text, context)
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


def _parse_tool_calls(calls: tuple[ToolCall, ...]) -> tuple[ResponseForm, list[RawAction]]:
    # Arguments that are still text did not parse as JSON.
    if any(isinstance(call.arguments, str) and call.arguments.startswith("{") for call in calls):
        return "code", []
    return "call", [
        action
        for call in calls
        for action in parse_json_actions(call.arguments, normalize_verb(call.name))
    ]


def _parse_text(text: str, context: DecisionContext) -> tuple[ResponseForm, list[RawAction]]:
    values = extract_json(text)
    if values:
        return "json", [action for value in values for action in parse_json_actions(value)]
    if values is not None:  # Broken JSON.
        return "code", []
    phrase = text.strip("\"'`*").removesuffix(".")
    bare_action = RawAction("", {UNNAMED: phrase})
    if phrase and "\n" not in phrase and context.find(phrase):
        return "bare", [bare_action]
    if actions := list(parse_code_actions(text)):
        return "code", actions
    words = phrase.split()
    is_short_value = 0 < len(words) <= 5 and (
        re.search(r"\d", phrase) or normalize_text(phrase) in context.text
    )
    if len(words) == 1 or (is_short_value and not is_own_prose(text, context)):
        return "bare", [bare_action]
    return "prose", []


def _resolve_action(action: RawAction, context: DecisionContext) -> ModelAction:
    """Tell an action's target from its other arguments, and look the target up."""
    verb, arguments = action
    target_keys = _find_target_keys(action, context)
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
    verb, arguments = action
    usable = {key for key, value in arguments.items() if type(value) in (str, int) and value != ""}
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
