"""Parses actions out of whatever the model wrote, and finds their targets on the page."""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from stillframe.agent.actions import MAX_ACTIONS_PER_TURN, VERBS, BrowserAction
from stillframe.agent.errors import Setback
from stillframe.agent.model.prompt import TurnPrompt
from stillframe.agent.text import clean, split_words, truncate

_SYNONYMS = {"fill": "type", "goto": "navigate", "js": "script", "finish": "done", "answer": "done"}
_VERB_KEYS = ("action", "tool", "name")
_ARGUMENT_KEYS = ("arguments", "args", "parameters", "input")
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]|\\.)*"|[{}]')


def parse_actions(response: str) -> list[BrowserAction]:
    """Reasoning, prose and code fences are passed over, and JSON may be as loose as JavaScript."""
    objects = _find_objects(response.rpartition("</think>")[2])
    return [action for value in objects for action in _to_actions(value)][:MAX_ACTIONS_PER_TURN]


def resolve_target(action: BrowserAction, prompt: TurnPrompt) -> BrowserAction:
    """Find an action's target among the elements that the model was shown."""
    if action.verb not in VERBS:
        raise Setback(f"There is no action {clean(action.verb)!r}.")
    if "target" not in VERBS[action.verb].arguments:
        return action
    targets = prompt.targets_for(action.verb)
    for element in targets:
        if action.target in (element.name, str(element)):
            return action._replace(element=element)
    words = split_words(action.target)
    for element in targets:
        if words and split_words(element.name) == words:
            return action._replace(element=element)
    raise Setback(f"The model chose to {truncate(str(action), 80)}, which is not on offer.")


def _find_objects(text: str) -> Iterator[Any]:
    """Each outermost {…}. One that is cut off is left out: half of a name may be another name."""
    depth = start = 0
    for token in _STRING_OR_BRACE.finditer(text, max(text.find("{"), 0)):
        if token[0] == "{":
            if depth == 0:
                start = token.start()
            depth += 1
        elif token[0] == "}" and depth > 0:
            depth -= 1
            if depth == 0:
                yield _parse_loose_json(text[start : token.end()])


def _parse_loose_json(text: str) -> Any:
    """The value, or None if the text cannot be read."""
    try:
        try:
            return json.loads(text, strict=False)
        except ValueError:  # YAML takes single quotes, bare keys and a trailing comma.
            return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return None


def _to_actions(value: Any) -> Iterator[BrowserAction]:
    if not isinstance(value, dict):
        return
    fields = _flatten_tool_call(value)
    if isinstance(fields.get("actions"), list):
        for item in fields["actions"]:
            yield from _to_actions(item)
        return
    verb = _first_value(fields, *_VERB_KEYS).strip().lower()
    verb = _SYNONYMS.get(verb, verb)
    if not verb:
        return
    arguments = VERBS[verb].arguments if verb in VERBS else ()
    target = clean(_first_value(fields, "target", "element"))
    text = _first_value(fields, "text", "url", "code", "value", "answer")
    yield BrowserAction(
        verb,
        target=target if "target" in arguments else "",
        text="" if arguments == ("target",) else text,
    )


def _flatten_tool_call(value: dict[Any, Any]) -> dict[str, Any]:
    """An object's fields with lower-case keys. A tool call's arguments are merged in, and win."""
    fields = {str(key).lower(): item for key, item in value.items()}
    for key in _ARGUMENT_KEYS:
        arguments = fields.get(key)
        if isinstance(arguments, str):
            arguments = _parse_loose_json(arguments)
        if isinstance(arguments, dict):
            fields |= arguments
    return fields


def _first_value(fields: dict[str, Any], *keys: str) -> str:
    return next((str(fields[key]) for key in keys if isinstance(fields.get(key), str | int)), "")
