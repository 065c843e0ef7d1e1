"""Parses the JSON and the code in which models write actions, each into a verb and arguments."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.decisions.json_spans import find_json_spans

UNNAMED = ""
"""The key of an argument that was given without a name."""

_VERB_SYNONYMS = {
    "click": ("click_element", "click_element_by_index", "left_click", "tap"),
    "type": ("fill", "fill_form", "input", "input_text", "paste", "type_text"),
    "navigate": ("go_to_url", "goto", "navigate_page", "open_url"),
    "press": ("key", "press_key", "send_keys"),
    "select": ("select_dropdown", "select_dropdown_option", "select_option"),
    "hover": (),
    "scroll": (),
    "done": ("finish", "stop"),
}
"""The actions of effects, and what agents call them."""
_VERB_BY_SYNONYM = {word: verb for verb, words in _VERB_SYNONYMS.items() for word in words}
_VERB_KEYS = ("action", "action_type", "tool", "tool_name", "function", "command", "op", "type")
_ARGUMENT_KEYS = ("arguments", "args", "parameters", "params", "input", "action_input")
_BATCH_KEYS = ("actions", "action", "steps", "tool_calls", "function", "fields")
_REASONING_KEY = re.compile(
    r"(?i)reason(ing)?|rationale|th(ought|inking)s?|explanation|why|confidence|memory|plan"
    r"|current_state|next_goal|e?valuation_previous_goal"
)
_MAX_DEPTH = 8

_CODE_FENCE = re.compile(r"```(?:\w*\n)?(.*?)```", re.DOTALL)
_BRACKETED_ID = re.compile(r"\[\d+]")
_BATCH_SEPARATOR = re.compile(r"(?:[\s,;]|```\w*|</?\w+>)*+")
# The groups are the verb, then its arguments in parentheses, in brackets, or after a space.
_CODE_LINE = re.compile(
    r"(?im)^[ \t]*(?:action: *)?(?:await )?(?:\w+\.)*(\w+)"
    r"(?:\((.*)\);?|((?: ?\[.*\]))|( +(?:\S+|\w* ?\".*\")(?: \".*\")?))[ \t\r]*$"
)
_CODE_ARGUMENT = re.compile(r"""(?:(\w+) ?= ?)?(?:"([^"]*)"|'([^']*)'|\[([^\]]*)\]|([^\s,]+))""")
_POSITIONAL_KEYS = (UNNAMED, "value", "more")
_ROLE_BEFORE_NAME = re.compile(r'^ +(?:link|button|textbox) (?=")')


class RawAction(NamedTuple):
    """An action as it was written, before its target is looked up."""

    verb: str
    """Empty where the response names none."""
    arguments: dict[str, Any]


def normalize_verb(word: str) -> str:
    """The usual word for an action or a tool: `browser_click` and `leftClick` give `click`."""
    word = re.sub(r"(?<=[a-z])(?=[A-Z])|[ -]", "_", word.strip()).lower()
    word = word.rpartition("__")[2].removeprefix("browser_")
    return _VERB_BY_SYNONYM.get(word, word)


def strip_reasoning_and_fence(text: str) -> str:
    """A response without the reasoning before it, or the code fence around it."""
    text = text.rpartition("</think>")[2].strip()
    fenced = _CODE_FENCE.fullmatch(text)
    return fenced[1].strip() if fenced else text


def extract_json(text: str) -> list[Any] | None:
    """The JSON values that are the answer. None if there are none, and empty if they are broken.

    Objects that stand side by side are a batch. Of those with prose between them, the ones in a
    code fence count, or else the last.
    """
    whole = jsontext.try_loads(text)
    if isinstance(whole, dict | list) and not _BRACKETED_ID.fullmatch(text):
        return [whole]
    fenced = [block for block in _CODE_FENCE.findall(text) if any(find_json_spans(block))]
    text = "\n".join(fenced) or text
    values: list[Any] = []
    previous_end = 0
    for start, end in find_json_spans(text):
        value = jsontext.try_loads(text[start:end])
        if _BATCH_SEPARATOR.fullmatch(text, previous_end, start):
            values.append(value)
        elif value is not None or not values:
            values = [value]
        previous_end = end
    if not values:
        return None
    return [] if None in values else values


def parse_json_actions(value: Any, verb: str = "", depth: int = 0) -> Iterator[RawAction]:
    """The actions in a JSON value. `verb` is the name of the tool or key that it stands under."""
    if isinstance(value, list) and _is_objects(value) and depth < _MAX_DEPTH:
        for item in value:
            yield from parse_json_actions(item, verb, depth + 1)
    elif not isinstance(value, dict) or depth >= _MAX_DEPTH:
        yield RawAction(verb, {} if value in (None, "") else {UNNAMED: value})
    else:
        fields = {
            key.lower(): item
            for key, item in value.items()
            if item is not None and not _REASONING_KEY.fullmatch(key)
        }
        yield from _parse_object(fields, verb, depth + 1)


def _parse_object(fields: dict[str, Any], verb: str, depth: int) -> Iterator[RawAction]:
    for key in _BATCH_KEYS:
        if _is_objects(fields.get(key)):
            return parse_json_actions(fields[key], verb, depth)
    if verb_key := _find_verb_key(fields, has_verb=bool(verb)):
        verb = normalize_verb(fields.pop(verb_key))
    if verb and (arguments := _find_nested_arguments(fields)) is not None:
        return parse_json_actions(arguments, verb, depth)
    if len(fields) == 1:  # The one key may be the verb, as in {"click": {"index": 3}}.
        [(key, inner)] = fields.items()
        if normalize_verb(key) in _VERB_SYNONYMS and (_is_objects(inner) or not verb):
            return parse_json_actions(inner, normalize_verb(key), depth)
        if isinstance(inner, dict) and (depth > 2 or not verb):
            return parse_json_actions(inner, normalize_verb(key), depth)
    return iter([RawAction(verb, fields)])


def _find_verb_key(fields: dict[str, Any], has_verb: bool) -> str | None:
    keys: tuple[str, ...]
    if has_verb:  # Under a tool's name, `type` and `command` are arguments like any other.
        keys = ("action",)
    elif fields.keys().isdisjoint(_ARGUMENT_KEYS):
        keys = _VERB_KEYS
    else:  # It is a tool call, written out.
        keys = ("name", *_VERB_KEYS)
    return next((key for key in keys if isinstance(fields.get(key), str)), None)


def _find_nested_arguments(fields: dict[str, Any]) -> dict[str, Any] | None:
    """The object under a key such as `arguments`, which may be JSON inside a string."""
    for key in _ARGUMENT_KEYS:
        value = fields.get(key)
        if isinstance(value, str):
            value = jsontext.try_loads(value)
        if isinstance(value, dict):
            return value
    return None


def _is_objects(value: Any) -> bool:
    """Whether this is an object, or a list of one or more."""
    items = value if isinstance(value, list) else [value]
    return bool(items) and all(isinstance(item, dict) for item in items)


def parse_code_actions(text: str) -> Iterator[RawAction]:
    """The actions in lines such as `click("a12")`, `type [12] [soap]` and `CLICK a12`."""
    code = "\n".join(_CODE_FENCE.findall(text)) or text
    for word, parenthesized, bracketed, spaced in _CODE_LINE.findall(code):
        verb = normalize_verb(word)
        if verb not in _VERB_SYNONYMS and (bracketed or spaced):
            continue  # Without parentheses, an unknown word is probably prose.
        argument_text = parenthesized or bracketed or _ROLE_BEFORE_NAME.sub("", spaced)
        arguments = [(key, "".join(value)) for key, *value in _CODE_ARGUMENT.findall(argument_text)]
        named = {key: value for key, value in arguments if key}
        positional = [value for key, value in arguments if not key]
        yield RawAction(verb, named | dict(zip(_POSITIONAL_KEYS, positional, strict=False)))
