"""The words for actions, and the JSON in which models write them."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.decisions.json_spans import find_json_spans

DONE = "done"
RUN = "run"
"""The verb of a statement that is not a plain call."""
ANSWER_KEYS = ("answer", "final_answer", "text", "content", "message", "result", "response")

_VERB_SYNONYMS = {
    "click": ("click_at", "click_element", "click_element_by_index", "left_click", "tap"),
    "double_click": ("dblclick", "doubleclick", "left_double"),
    "right_click": ("right_single", "rightclick"),
    "type": ("fill", "fill_form", "input", "input_text", "paste", "type_text", "type_text_at"),
    "navigate": ("go_to", "go_to_url", "goto", "navigate_page", "open_url"),
    "press": ("hotkey", "key", "key_combination", "keypress", "press_key", "send_keys"),
    "select": ("select_dropdown", "select_dropdown_option", "select_option"),
    "hover": ("hover_at", "mouse_move"),
    "scroll": (),
    "drag": ("drag_and_drop", "left_click_drag"),
    "go_back": ("goback", "navigate_back"),
    "wait": (),
    DONE: (
        *("answer", "final_answer", "final_result", "finish", "finished", "send_msg_to_user"),
        *("exit", "stop", "task_complete", "terminate"),
    ),
}
"""The actions that most agents have, and what they call them."""
KNOWN_VERBS = frozenset(_VERB_SYNONYMS)
VERBS_WITHOUT_ARGUMENTS = ("go_back", "wait")
_VERB_BY_SYNONYM = {word: verb for verb, words in _VERB_SYNONYMS.items() for word in words}
VERB_KEYS = ("action", "action_type", "tool", "tool_name", "function", "command", "op", "type")
_ARGUMENT_KEYS = ("arguments", "args", "parameters", "params", "input", "action_input")
_BATCH_KEYS = ("actions", "action", "steps", "tool_calls", "function", "fields", "elements")
_CALL_ENVELOPE_KEYS = ("id", "call_id", "type", "status")
REASONING_KEY = re.compile(
    r"reasoning|rationale|th(ought|inking)s?|confidence(_\w+)?|current_(state|plan_item)"
    r"|plan_update|next_goal|e?valuation_previous_goal|safety_decision|pending_safety_checks"
    r"|security_risk"
)
NOTE_KEY = re.compile(r"reason|explanation|why|memory|plan|description|intent|notes?|progress")
"""A remark on a known action. To a tool of the agent's own, such a field may be a real argument."""
_MAX_DEPTH = 8

CODE_FENCE = re.compile(r"```(?:(\w*)[ \r]*\n)?(.*?)```", re.DOTALL)
_TOOL_CALL_TAG = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.DOTALL)
_BRACKETED_ID = re.compile(r"\[\d+]")
_BATCH_SEPARATOR = re.compile(r"(?:[\s,;]|```\w*|</?\w+>)*+")


class Code(str):
    """A piece of a program as it was written, where it is not a literal value."""

    canonical: str
    """The same for all pieces that differ only in notation."""

    def __new__(cls, source: str, canonical: str = "") -> "Code":
        code = super().__new__(cls, source)
        code.canonical = canonical or source
        return code


class RawAction(NamedTuple):
    """An action as it was written, before its target is looked up."""

    verb: str
    """Empty where the response names none."""
    arguments: dict[str, Any]
    positional: tuple[Any, ...] = ()


def normalize_verb(word: str) -> str:
    """The usual word for an action or a tool: `browser_click` and `leftClick` give `click`."""
    word = re.sub(r"(?<=[a-z])(?=[A-Z])|[ -]", "_", word.strip()).lower()
    word = word.rpartition("__")[2].removeprefix("browser_")
    return _VERB_BY_SYNONYM.get(word, word)


def strip_reasoning_and_fence(text: str) -> str:
    """A response without the reasoning before it, or the code fence around it."""
    text = text.rpartition("</think>")[2].strip()
    fenced = CODE_FENCE.fullmatch(text)
    return fenced[2].strip() if fenced and "```" not in fenced[2] else text


def extract_json(text: str, loads: Callable[[str], Any] = jsontext.try_loads) -> list[Any] | None:
    """The JSON values that are the answer. None if there are none, and empty if they are broken.

    Objects that stand side by side are a batch. Of those with prose between them, the ones in a
    code fence or a `<tool_call>` tag count, or else the last.
    """
    whole = loads(text)
    if isinstance(whole, dict | list) and not _BRACKETED_ID.fullmatch(text):
        return [whole]
    marked = _TOOL_CALL_TAG.findall(text) or [block for _, block in CODE_FENCE.findall(text)]
    text = "\n".join(block for block in marked if any(find_json_spans(block))) or text
    values: list[Any] = []
    previous_end = 0
    for start, end in find_json_spans(text):
        value = loads(text[start:end])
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
        yield RawAction(verb, {}, () if value in (None, "") else (value,))
    else:
        fields = {
            key.lower(): item
            for key, item in value.items()
            if item is not None and not REASONING_KEY.fullmatch(key.lower())
        }
        yield from _parse_object(fields, verb, depth + 1)


def _parse_object(fields: dict[str, Any], verb: str, depth: int) -> Iterator[RawAction]:
    if verb == DONE and fields.keys().isdisjoint(("action", *_ARGUMENT_KEYS)):
        return iter([RawAction(verb, fields)])  # A structured answer may have any keys.
    for key in _BATCH_KEYS:
        if _is_objects(fields.get(key)):
            return _with_siblings(parse_json_actions(fields.pop(key), verb, depth), fields)
    if verb_key := _find_verb_key(fields, verb):
        verb = normalize_verb(fields.pop(verb_key))
    if verb and (nested := _pop_nested_arguments(fields)) is not None:
        if isinstance(nested, list):
            return iter([RawAction(verb, fields, tuple(nested))])
        return _with_siblings(parse_json_actions(nested, verb, depth), fields)
    keys = [key for key in fields if not NOTE_KEY.fullmatch(key)]
    if len(keys) == 1:  # The one key may be the verb, as in {"click": {"index": 3}}.
        word, inner = normalize_verb(keys[0]), fields[keys[0]]
        if word in KNOWN_VERBS and (_is_objects(inner) or not verb):
            return parse_json_actions(inner, word, depth)
        if isinstance(inner, dict) and not verb and len(fields) == 1:
            return parse_json_actions(inner, word, depth)
    return iter([RawAction(verb, fields)])


def _with_siblings(actions: Iterator[RawAction], fields: dict[str, Any]) -> Iterator[RawAction]:
    """Give the last action the fields that stand beside a batch or a call, such as `submit`."""
    *earlier, last = actions
    siblings = {
        key: value
        for key, value in fields.items()
        # With no verb, the list is data that was extracted, and all beside it is too.
        if not (last.verb and _is_remark(last.verb, key, value))
    }
    yield from earlier
    yield last._replace(arguments=siblings | last.arguments)


def _is_remark(verb: str, key: str, value: Any) -> bool:
    takes_text = verb in (DONE, "type") and key in (*ANSWER_KEYS, "value")
    if takes_text or key == "answer" or key.startswith(("final_", "extracted_")):
        return False
    is_phrase = isinstance(value, str) and len(value.split()) > 2
    return is_phrase or key in _CALL_ENVELOPE_KEYS or bool(NOTE_KEY.fullmatch(key))


def _find_verb_key(fields: dict[str, Any], verb: str) -> str | None:
    keys: tuple[str, ...]
    if verb.startswith("computer"):  # The vendors' one tool for every action.
        keys = ("action", "type")
    elif verb:  # Under another tool's name, `type` and `command` are arguments like any other.
        keys = ("action",)
    elif fields.keys().isdisjoint(_ARGUMENT_KEYS):
        keys = (*VERB_KEYS, "method")
    else:  # It is a tool call, written out.
        keys = ("name", "method", *VERB_KEYS)
    return next((key for key in keys if isinstance(fields.get(key), str)), None)


def _pop_nested_arguments(fields: dict[str, Any]) -> dict[str, Any] | list[Any] | None:
    """The object or list under a key such as `arguments`, which may be JSON inside a string."""
    for key in _ARGUMENT_KEYS:
        value = fields.get(key)
        if isinstance(value, str):
            value = jsontext.try_loads(value)
        if isinstance(value, dict | list):
            del fields[key]
            return value
    return None


def _is_objects(value: Any) -> bool:
    """Whether this is an object, or a list of one or more."""
    items = value if isinstance(value, list) else [value]
    return bool(items) and all(isinstance(item, dict) for item in items)
