"""Parses a model's response into a decision: actions on named elements, or free text."""

import re

from msgspec import Struct

from stillframe._core.evidence.datamodel.events import Response
from stillframe._core.evidence.decisions.action_syntax import (
    KNOWN_VERBS,
    RawAction,
    normalize_verb,
    strip_reasoning_and_fence,
)
from stillframe._core.evidence.decisions.arguments import (
    ELEMENT_VERBS,
    ModelAction,
    resolve_action,
)
from stillframe._core.evidence.decisions.context import DecisionContext, is_own_prose
from stillframe._core.evidence.decisions.response_syntax import ResponseForm, read_actions

__all__ = ["ELEMENT_VERBS", "Decision", "ModelAction", "parse_decision"]

_OUT_OF_TOKENS = (
    *("length", "limit", "max_tokens", "max_output_tokens"),
    *("model_context_window_exceeded", "model_length"),
)
_REFUSALS = ("refusal", "content_filter")
_STARTS_AS_SENTENCE = re.compile(r"[A-Z][\w']*,? \S+ \S+")
_ACTION_MARK = re.compile(r"Action:|<(?:code|action|tool_call)>")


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

    @property
    def is_broken(self) -> bool:
        """Whether it starts an action that cannot be read, such as JSON with no end."""
        return self.form == "code" and not self.actions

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
    if form in ("code", "json") and _only_quotes_code(text, raw_actions, context):
        form, raw_actions = "prose", []
    if form == "prose" and (raw_actions := _read_bare(text, context)):
        form = "bare"
    actions = tuple(resolve_action(action, context) for action in raw_actions)
    if form != "call" and all(_is_only_prose(action, context) for action in actions):
        actions = ()
    return Decision(form, actions, text, cut_off=str(response.finish).lower() in _OUT_OF_TOKENS)


def _only_quotes_code(text: str, actions: list[RawAction], context: DecisionContext) -> bool:
    """Whether a model that acts through tools wrote prose, with some code or JSON as part of it."""
    tools = {normalize_verb(tool.name) for tool in context.prompt.tools}
    is_prose = _STARTS_AS_SENTENCE.match(text) and not _ACTION_MARK.search(text)
    return bool(tools and is_prose) and not any(it.verb in tools | KNOWN_VERBS for it in actions)


def _read_bare(text: str, context: DecisionContext) -> list[RawAction]:
    """The one action of a text that is only an element's name or id, or a short value."""
    phrase = text.strip("\"'`*").removesuffix(".")
    words = phrase.split()
    is_element = phrase and "\n" not in phrase and context.find(phrase)
    is_short_value = 0 < len(words) <= 5 and (re.search(r"\d", phrase) or context.was_told(phrase))
    if is_element or len(words) == 1 or (is_short_value and not is_own_prose(text, context)):
        return [RawAction("", {}, (phrase,))]
    return []


def _is_only_prose(action: ModelAction, context: DecisionContext) -> bool:
    if action.verb or action.target or not action.values:
        return False
    return all(is_own_prose(value, context) for value in action.values.values())
