"""Turns an action as it was written into one that can be compared: a verb, a target and values."""

import re
from itertools import chain, count
from typing import Any

from msgspec import Struct

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Element
from stillframe._core.evidence.decisions.action_syntax import (
    DONE,
    KNOWN_VERBS,
    NOTE_KEY,
    Code,
    RawAction,
)
from stillframe._core.evidence.decisions.candidates import Candidate
from stillframe._core.evidence.decisions.context import DecisionContext, is_own_prose
from stillframe._core.evidence.decisions.final_answer import is_final, split_answer
from stillframe._core.evidence.decisions.points import POINTER_VERB
from stillframe._core.evidence.decisions.python_syntax import RECEIVER

ELEMENT_VERBS = ("click", "hover", "type", "select")
"""The actions that need an element."""
CODE_KEYS = ("code", "function", "script", "expression", "javascript", "command", "cmd")
_UNNAMED = ""
_TARGET_KEYS = (
    *("ref", "uid", "target", "target_id", "element_id", "elementid", "bid", "id", "index"),
    *("selector", "element", "choice", "candidate", "link"),
)
_SURE_TARGET_KEYS = ("ref", "uid", "bid", "elementid", "target", "choice")
"""An action with one of these acts on the page, whatever its verb."""
_EXPLANATION_KEYS = ("reason", "explanation", "why", "memory", "progress", "analysis")
_TEXT_KEYS = ("text", "answer")
_AMBIGUOUS_KEYS = (_UNNAMED, "name", "label", *_TEXT_KEYS)
"""These hold a target only where the action needs one, or where they name a candidate."""
_ELEMENT_DESCRIPTION_KEY = re.compile(r"(?:start|end)?element")
"""Playwright MCP asks for a description of each element beside its reference."""
_REMARK_KEY = re.compile(r"analysis|comment|evaluation|goal|observation|reason|summary|thought")
_VALUE_KEYS = (_UNNAMED, "text", "content", "url", "key", "keys", "values", "options")


class ModelAction(Struct, frozen=True):
    """One action that a model asked for."""

    verb: str = ""
    """An effect's word for it, where there is one. Empty where the response names no action."""
    target: str | None = None
    """The element, as the model wrote it."""
    candidate: Candidate | None = None
    """What the target refers to. None where it is neither in the prompt nor on the page."""
    values: dict[str, Any] = {}
    """The other arguments. The text, address, key or answer is under `value`."""
    is_final: bool = False
    """It ends the task, and its values are the answer."""

    @property
    def element(self) -> Element | None:
        return self.candidate.element if self.candidate else None

    @property
    def target_label(self) -> str:
        return str(self.candidate or self.target or "")

    def __str__(self) -> str:
        values = (
            _show(value) if key in ("value", "code") else f"{key}={_show(value)}"
            for key, value in self.values.items()
        )
        return " ".join(filter(None, (self.verb, self.target_label, *values)))


def _show(value: Any) -> str:
    return value if isinstance(value, Code) else jsontext.dumps(value)


def resolve_action(action: RawAction, context: DecisionContext) -> ModelAction:
    """Tell an action's target from its other arguments, and look the target up."""
    verb = action.verb
    arguments = _without_notes(verb, _name_arguments(action, context))
    target_key = None if verb == DONE else _find_target_key(verb, arguments, context)
    if is_final(action) and target_key is None:
        return _resolve_final(action, context)
    target = candidate = None
    if target_key is not None:
        written = arguments.pop(target_key)
        target = written if isinstance(written, str) else str(written)
        candidate = _find_candidate(target, arguments.get("role"), context)
        arguments = {
            key: value
            for key, value in arguments.items()
            if not _describes_target(verb, key, value, target_key, candidate)
            and not (candidate and _is_remark(verb, key, value, context))
        }
    return ModelAction(verb, target, candidate, _to_values(verb, arguments, context))


def _resolve_final(action: RawAction, context: DecisionContext) -> ModelAction:
    answer, others = split_answer(action)
    values = _to_values(action.verb or DONE, _without_notes(DONE, others), context)
    if isinstance(answer, dict):
        values = answer | values
    elif answer not in (None, ""):
        values = {"value": answer} | values
    verb = DONE if action.verb or is_own_prose(answer, context) else ""
    return ModelAction(verb, values=values, is_final=True)


def _name_arguments(action: RawAction, context: DecisionContext) -> dict[str, Any]:
    """All the arguments by name. Those given by position get the names that the request states."""
    verb, arguments, positional = action
    arguments = {key.lower(): value for key, value in arguments.items() if value is not None}
    if not positional:
        return arguments
    is_pair = len(positional) >= 2 and all(type(it) in (int, float) for it in positional[:2])
    has_target = not arguments.keys().isdisjoint((*_TARGET_KEYS, RECEIVER))
    if RECEIVER not in arguments and (stated := context.signatures.names(verb)):
        names = stated
    elif is_pair and POINTER_VERB.fullmatch(verb):
        names = ["x", "y"]
    elif has_target or (verb == "type" and len(positional) == 1):
        names = ["value"]
    else:
        names = [_UNNAMED, "value"]
        if verb == "type" and positional[2:] == ("1",):
            positional = positional[:2]  # WebArena presses Enter unless it is told not to.
    keys = chain(names, map("argument{}".format, count(len(names) + 1)))
    free_keys = (key for key in keys if key not in arguments)
    return arguments | dict(zip(free_keys, positional, strict=False))


def _without_notes(verb: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Drop the model's remarks. `plan="pro"`, given to a tool of the agent's own, is none."""
    if verb in ("", DONE) and arguments.keys().isdisjoint(_SURE_TARGET_KEYS):
        # Among extracted data or the fields of an answer, a description is one of the facts.
        notes = {key for key in _EXPLANATION_KEYS if len(str(arguments.get(key)).split()) > 2}
    elif verb in KNOWN_VERBS or not verb:
        notes = set(filter(NOTE_KEY.fullmatch, arguments))
    elif not arguments.keys().isdisjoint(_SURE_TARGET_KEYS + CODE_KEYS):
        notes = set(filter(NOTE_KEY.fullmatch, arguments)) - {"plan", "note", "notes", "memory"}
    else:
        return arguments
    if notes == arguments.keys() and verb in ("", *ELEMENT_VERBS):
        return arguments  # Then the description is all that says what to act on.
    return {key: value for key, value in arguments.items() if key not in notes}


def _find_target_key(verb: str, arguments: dict[str, Any], context: DecisionContext) -> str | None:
    """The argument that names the element most reliably."""
    usable = {
        key for key, value in arguments.items() if type(value) in (str, int, Code) and value != ""
    }
    if key := next((key for key in _TARGET_KEYS if key in usable), None):
        return key
    has_point = not arguments.keys().isdisjoint(("x", "coordinate"))
    for key in _AMBIGUOUS_KEYS:
        if key not in usable or (key in _TEXT_KEYS and (verb == "type" or has_point)):
            continue
        if verb in ELEMENT_VERBS or (not verb and context.find(str(arguments[key]))):
            return key
    return None


def _find_candidate(target: str, role: Any, context: DecisionContext) -> Candidate | None:
    found = context.find(target)
    if isinstance(target, Code):  # `click(a12)` names an element, but `click(search)` a variable.
        return found if found and found.element.id == target else None
    if isinstance(role, str) and found and found.element.id != target:
        return context.find(f'{role} "{target}"') or found
    return found


def _is_remark(verb: str, key: str, value: Any, context: DecisionContext) -> bool:
    """Whether this is prose under a key of any name, where the action has no use for prose."""
    is_main = key in (*_VALUE_KEYS, "value")
    has_no_use = verb in ("click", "hover") or (verb == "type" and bool(_REMARK_KEY.search(key)))
    return has_no_use and not is_main and is_own_prose(value, context)


def _describes_target(
    verb: str, key: str, value: Any, target_key: str, candidate: Candidate | None
) -> bool:
    """Whether an argument only says again which element is meant."""
    if _ELEMENT_DESCRIPTION_KEY.fullmatch(key):
        return True
    is_named_by_id = target_key in _TARGET_KEYS
    if key in ("role", "type"):
        return value == candidate.element.role if candidate else False
    if key == "name":
        return is_named_by_id and (verb in ELEMENT_VERBS or (not verb and bool(candidate)))
    if key == "label":  # To `select`, it is the option.
        return is_named_by_id and (
            verb in ("click", "hover", "type") or (not verb and bool(candidate))
        )
    return key == "text" and verb == "click"


def _to_values(verb: str, arguments: dict[str, Any], context: DecisionContext) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in arguments.items():
        if _ELEMENT_DESCRIPTION_KEY.fullmatch(key) and f"{key[:-7]}ref" in arguments:
            continue
        # A method of some library, as in `table.to_csv(index=False)`, may have any default.
        may_guess = verb in KNOWN_VERBS or RECEIVER not in arguments
        if verb and context.signatures.is_default(verb, key, value, may_guess):
            continue
        is_main = key in _VALUE_KEYS and "value" not in values and "value" not in arguments
        values["value" if is_main else key] = value
    return values
