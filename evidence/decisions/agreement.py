"""Whether two decisions do the same thing to the same element."""

import re
from typing import Any

from stillframe._core.evidence.decisions.context import DecisionContext, normalize_text
from stillframe._core.evidence.decisions.decision import Decision, ModelAction, is_own_prose

_AMOUNT = re.compile(r"[$£€¥₹] ?\d+(?:[.,]\d+)*")
_STRUCTURED_FORMS = ("json", "call")


def agree(new: Decision, recorded: Decision, context: DecisionContext) -> bool:
    """Whether the decisions agree. Free text agrees only with the same words.

    `context` is that of the recorded decision.
    """
    if new.error or recorded.error:
        return False
    if not recorded.actions:
        return not new.actions and normalize_text(new.text) == normalize_text(recorded.text)
    return (
        is_usable(new, recorded)
        and len(new.actions) == len(recorded.actions)
        and all(
            _is_same_action(new_action, recorded_action, context)
            for new_action, recorded_action in zip(new.actions, recorded.actions, strict=True)
        )
    )


def is_usable(new: Decision, recorded: Decision) -> bool:
    """Whether the agent could act on `new`. One that expects JSON cannot use code or a word."""
    expects_structure = recorded.form in _STRUCTURED_FORMS
    return bool(new.actions) and (new.form in _STRUCTURED_FORMS or not expects_structure)


def is_same_verb(new: ModelAction, recorded: ModelAction) -> bool:
    return new.verb == recorded.verb or not recorded.verb


def is_same_element(new: ModelAction, recorded: ModelAction) -> bool:
    if not (new.candidate and recorded.candidate):
        return (new.target or "").strip() == (recorded.target or "").strip()
    one, other = new.candidate.element, recorded.candidate.element
    same_role = one.role == other.role or not (one.role and other.role)
    same_position = new.candidate.nth == recorded.candidate.nth
    same_link = bool(one.url and one.url == other.url and not one.url.endswith("#"))
    return one.name == other.name and same_role and (same_position or same_link)


def find_changed_keys(
    new: ModelAction, recorded: ModelAction, context: DecisionContext
) -> list[str]:
    """The keys whose values differ."""
    return [
        key
        for key in recorded.values | new.values
        if not _is_same_value(new.values.get(key), recorded.values.get(key), context)
    ]


def _is_same_action(new: ModelAction, recorded: ModelAction, context: DecisionContext) -> bool:
    return (
        is_same_verb(new, recorded)
        and is_same_element(new, recorded)
        and not find_changed_keys(new, recorded, context)
    )


def _is_same_value(new: Any, recorded: Any, context: DecisionContext) -> bool:
    if isinstance(new, str) and is_own_prose(recorded, context):
        # The wording is free, but not the amounts that it reports from the page.
        amounts = {amount for amount in _AMOUNT.findall(recorded) if amount in context.text}
        return amounts <= set(_AMOUNT.findall(new))
    return bool(_normalize_value(new) == _normalize_value(recorded))


def _normalize_value(value: Any, max_depth: int = 32) -> Any:
    """Remove differences of notation, so that 2, 2.0 and "2" are one value."""
    if isinstance(value, dict) and max_depth:
        return {
            key: _normalize_value(item, max_depth - 1)
            for key, item in value.items()
            if item is not None
        }
    if isinstance(value, list) and max_depth:
        return [_normalize_value(item, max_depth - 1) for item in value]
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool):
        return str(value).lower()
    return " ".join(str(value).split()) if isinstance(value, str | int | float) else value
