"""The shapes in which models write actions, each read as a verb and its arguments."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.decisions.spans import json_spans

_VERBS = {
    "click": ("click_element", "click_element_by_index", "left_click", "tap"),
    "type": ("fill", "fill_form", "input", "input_text", "paste", "type_text"),
    "navigate": ("go_to_url", "goto", "navigate_page", "open_url"),
    "press": ("key", "press_key", "send_keys"),
    "select": ("select_dropdown", "select_dropdown_option", "select_option"),
    "hover": (),
    "scroll": (),
    "done": ("finish", "stop"),
}
"""The words of effects, and what agents call them."""
_VERB = {word: verb for verb, words in _VERBS.items() for word in (verb, *words)}
_VERB_KEYS = ("action", "action_type", "tool", "tool_name", "function", "command", "op", "type")
_ARGUMENT_KEYS = ("arguments", "args", "parameters", "params", "input", "action_input")
_BATCH_KEYS = ("actions", "action", "steps", "tool_calls", "function", "fields")
_REASONING = re.compile(
    r"(?i)reason(ing)?|rationale|th(ought|inking)s?|explanation|why|confidence|memory|plan"
    r"|current_state|next_goal|e?valuation_previous_goal"
)
_DEEPEST = 8

_FENCE = re.compile(r"```(?:\w*\n)?(.*?)```", re.DOTALL)
_BETWEEN = re.compile(r"(?:[\s,;]|```\w*|</?\w+>)*+")
_CODE = re.compile(
    r"(?im)^[ \t]*(?:action: *)?(?:await )?(?:\w+\.)*(\w+)"
    r"(?:\((.*)\);?|((?: ?\[.*\]))|( +(?:\S+|\w* ?\".*\")(?: \".*\")?))[ \t\r]*$"
)
_ARGUMENT = re.compile(r"""(?:(\w+) ?= ?)?(?:"([^"]*)"|'([^']*)'|\[([^\]]*)\]|([^\s,]+))""")
_ROLE_BEFORE_NAME = re.compile(r'^ +(?:link|button|textbox) (?=")')


class Written(NamedTuple):
    verb: str
    """Empty where the answer names none."""
    arguments: dict[str, Any]


def verb_of(word: str) -> str:
    word = re.sub(r"(?<=[a-z])(?=[A-Z])|[ -]", "_", word.strip()).lower()
    word = word.rpartition("__")[2].removeprefix("browser_")
    return _VERB.get(word, word)


def unwrapped(text: str) -> str:
    """An answer without the reasoning before it, or the code fence around it."""
    text = text.rpartition("</think>")[2].strip()
    return fenced[1].strip() if (fenced := _FENCE.fullmatch(text)) else text


def json_in(text: str) -> list[Any] | None:
    """The JSON that is the answer. None if there is none, and empty if it is broken.

    Objects that stand side by side are a batch. Of those with prose between them, the ones in a
    code fence count, or else the last.
    """
    if isinstance(whole := jsontext.try_loads(text), dict | list) and not re.fullmatch(
        r"\[\d+]", text
    ):
        return [whole]
    fenced = [block for block in _FENCE.findall(text) if any(json_spans(block))]
    text = "\n".join(fenced) or text
    values: list[Any] = []
    last = 0
    for start, end in json_spans(text):
        value = jsontext.try_loads(text[start:end])
        is_apart = not _BETWEEN.fullmatch(text, last, start)
        if value is not None or not is_apart or not values:
            values = [value] if is_apart else [*values, value]
        last = end
    return ([] if None in values else values) if values else None


def from_json(value: Any, verb: str = "", depth: int = 0) -> Iterator[Written]:
    """`verb` is the name of the tool or key that this value stands under."""
    if isinstance(value, list) and _all_objects(value) and depth < _DEEPEST:
        for item in value:
            yield from from_json(item, verb, depth + 1)
    elif not isinstance(value, dict) or depth >= _DEEPEST:
        yield Written(verb, {} if value in (None, "") else {"": value})
    else:
        fields = {
            key.lower(): item
            for key, item in value.items()
            if item is not None and not _REASONING.fullmatch(key)
        }
        yield from _from_object(fields, verb, depth + 1)


def _from_object(fields: dict[str, Any], verb: str, depth: int) -> Iterator[Written]:
    if batch := next((key for key in _BATCH_KEYS if _all_objects(fields.get(key))), None):
        return from_json(fields[batch], verb, depth)
    # Under a tool's name, `type` and `command` are arguments like any other.
    is_call = not fields.keys().isdisjoint(_ARGUMENT_KEYS)
    keys = _VERB_KEYS[:1] if verb else ("name",) * is_call + _VERB_KEYS
    if key := next((key for key in keys if isinstance(fields.get(key), str)), None):
        verb = verb_of(fields.pop(key))
    for key in _ARGUMENT_KEYS if verb else ():
        inner = fields.get(key)
        if isinstance(
            inner := jsontext.try_loads(inner) if isinstance(inner, str) else inner, dict
        ):
            return from_json(inner, verb, depth)
    if len(fields) == 1:
        [(key, inner)] = fields.items()
        if verb_of(key) in _VERBS and (_all_objects(inner) or not verb):
            return from_json(inner, verb_of(key), depth)
        if isinstance(inner, dict) and (depth > 2 or not verb):
            return from_json(inner, verb_of(key), depth)
    return iter([Written(verb, fields)])


def _all_objects(value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    return bool(items) and all(isinstance(item, dict) for item in items)


def from_code(text: str) -> Iterator[Written]:
    """Lines such as `click("a12")`, `type [12] [soap]` and `CLICK a12`."""
    for word, called, bracketed, spaced in _CODE.findall("\n".join(_FENCE.findall(text)) or text):
        verb = verb_of(word)
        if verb in _VERBS or not (bracketed or spaced):
            given = _ARGUMENT.findall(called or bracketed or _ROLE_BEFORE_NAME.sub("", spaced))
            named = {key: "".join(value) for key, *value in given if key}
            rest = ["".join(value) for key, *value in given if not key]
            yield Written(verb, named | dict(zip(("", "value", "more"), rest, strict=False)))
