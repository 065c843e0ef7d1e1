"""The actions that a model may choose, read from whatever it wrote."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from stillframe.agent.page import Element, clean

MAX_ACTIONS = 5
VERBS = {
    "click": ("target",),
    "type": ("target", "text"),
    "press": ("target",),  # Enter, in a field.
    "navigate": ("url",),
    "script": ("code",),
    "done": ("text",),
}
"""Each verb's arguments."""
_WORDING = {
    "click": ("click {target}", "clicked {target}"),
    "type": ("type {text} into {target}", "typed {text} into {target}"),
    "press": ("press Enter in {target}", "pressed Enter in {target}"),
    "navigate": ("go to {text}", "went to {text}"),
    "script": ("run the script {text}", "ran the script {text}"),
    "done": ("answer {text}", "answered {text}"),
}
_SYNONYMS = {"fill": "type", "goto": "navigate", "js": "script", "finish": "done", "answer": "done"}
_VERB_KEYS = ("action", "tool", "name")
_ARGUMENT_KEYS = ("arguments", "args", "parameters", "input")
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[{}]')


class Action(NamedTuple):
    verb: str
    target: str = ""
    text: str = ""
    """The text, the address or the code."""
    element: Element | None = None
    """What the target is on the page."""

    def __str__(self) -> str:
        return self._worded(0)

    @property
    def told(self) -> str:
        return self._worded(1)

    def _worded(self, tense: int) -> str:
        is_secret = self.element and self.element.is_secret
        text = "a secret" if is_secret else f'"{clean(self.text)}"'
        target = self.element or f'"{self.target}"'
        return _WORDING[self.verb][tense].format(text=text, target=target)


def read_actions(answer: str) -> list[Action]:
    """Reasoning, prose and code fences are passed over, and JSON may be as loose as JavaScript."""
    objects = _objects(answer.rpartition("</think>")[2])
    return [action for value in objects for action in _actions(value)][:MAX_ACTIONS]


def _objects(text: str) -> Iterator[Any]:
    """Only objects that are closed: half of a name may be the whole of another."""
    depth = start = 0
    for token in _TOKEN.finditer(text, max(text.find("{"), 0)):
        if token[0] == "{":
            start, depth = start if depth else token.start(), depth + 1
        elif token[0] == "}" and depth and not (depth := depth - 1):
            yield _parsed(text[start : token.end()])


def _parsed(text: str) -> Any:
    try:
        try:
            return json.loads(text, strict=False)
        except ValueError:  # YAML takes single quotes, bare keys and a last comma.
            return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return None


def _actions(value: Any) -> Iterator[Action]:
    if not isinstance(value, dict):
        return
    fields = {str(key).lower(): item for key, item in value.items()}
    for key in _ARGUMENT_KEYS:  # A tool call, whose name counts unless its arguments give one.
        inner = fields.get(key)
        if isinstance(inner := _parsed(inner) if isinstance(inner, str) else inner, dict):
            fields |= inner
    if isinstance(batch := fields.get("actions"), list):
        yield from (action for item in batch for action in _actions(item))
        return
    verb = _first(fields, *_VERB_KEYS).strip().lower()
    if verb := _SYNONYMS.get(verb, verb):
        text = _first(fields, "text", "url", "code", "value", "answer")
        target = clean(_first(fields, "target", "element"))
        arguments = VERBS.get(verb, ())
        yield Action(verb, target * ("target" in arguments), text * (arguments != ("target",)))


def _first(fields: dict[str, Any], *keys: str) -> str:
    return next((str(fields[key]) for key in keys if isinstance(fields.get(key), str | int)), "")
