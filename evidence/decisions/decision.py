"""A response as actions on named elements, or as free text."""

import re
from typing import Any, Literal

from msgspec import Struct

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Element, Response
from stillframe._core.evidence.decisions import shapes
from stillframe._core.evidence.decisions.candidates import Candidate
from stillframe._core.evidence.decisions.scene import Scene, folded

Form = Literal["call", "json", "code", "bare", "prose"]
"""A tool call, JSON in text, something like code, a word or value alone, or anything else."""

_TARGET_KEYS = (
    *("ref", "uid", "target", "target_id", "element_id", "elementid", "bid", "id", "index"),
    *("selector", "element", "choice", "candidate", "link"),
)
_LOOSE_KEYS = ("", "name", "label", "text", "answer")
"""These hold a target only where the action needs one, or where they name a candidate."""
ON_ELEMENTS = ("click", "hover", "type", "select")
_VALUE_KEYS = dict.fromkeys(("", "text", "content", "url", "key", "keys", "values"), "value")
_DEFAULTS = {"button": "left"}
_OUT_OF_TOKENS = ("length", "max_tokens", "max_output_tokens", "limit")
_REFUSED = ("refusal", "content_filter")


class Action(Struct, frozen=True):
    verb: str = ""
    """An effect's word where there is one. Empty where the answer names no action."""
    target: str | None = None
    """The element, as the model wrote it."""
    found: Candidate | None = None
    """None where the target is neither in the prompt nor on the page."""
    values: dict[str, Any] = {}
    """The other arguments. The text, address or key is under `value`."""

    @property
    def element(self) -> Element | None:
        return self.found.element if self.found else None

    @property
    def place(self) -> str:
        return str(self.found or self.target or "")

    def __str__(self) -> str:
        values = (
            jsontext.dumps(value) if key == "value" else f"{key}={jsontext.dumps(value)}"
            for key, value in self.values.items()
        )
        return " ".join(filter(None, (self.verb, self.place, *values)))


class Decision(Struct, frozen=True):
    form: Form
    actions: tuple[Action, ...] = ()
    text: str = ""
    cut_off: bool = False
    error: str | None = None

    @property
    def is_free_text(self) -> bool:
        return not self.actions and not self.error

    def __str__(self) -> str:
        return (
            f"error: {self.error}" if self.error else "; ".join(map(str, self.actions)) or self.text
        )


def decide(response: Response | None, scene: Scene) -> Decision:
    if response is None or response.error:
        return Decision("prose", error=response.error if response else "no response")
    text = shapes.unwrapped(response.text)
    if response.finish in _REFUSED:
        return Decision("prose", text=text, error="the model refused")
    form, written = _read(response, text, scene)
    actions = tuple(_action(*each, scene) for each in written)
    if actions and all(_only_speaks(action, scene) for action in actions):
        actions = ()
    return Decision(form, actions, text, response.finish in _OUT_OF_TOKENS)


def is_composed(value: Any, scene: Scene) -> bool:
    """Whether a value is the model's own prose, which no other would write word for word."""
    if not isinstance(value, str):
        return False
    words = len(value.split())
    is_prose = words >= 8 or (words >= 3 and bool(re.search(r"[.!?](\s|$)", value)))
    return is_prose and folded(value) not in scene.text


def _read(response: Response, text: str, scene: Scene) -> tuple[Form, list[shapes.Written]]:
    if calls := response.tool_calls:
        if any(isinstance(c.arguments, str) and c.arguments.startswith("{") for c in calls):
            return "code", []
        return "call", [
            w for c in calls for w in shapes.from_json(c.arguments, shapes.verb_of(c.name))
        ]
    if (values := shapes.json_in(text)) is not None:
        return "json" if values else "code", [w for v in values for w in shapes.from_json(v)]
    word = text.strip("\"'`*").removesuffix(".")
    if word and "\n" not in word and scene.find(word):
        return "bare", [shapes.Written("", {"": word})]
    if written := list(shapes.from_code(text)):
        return "code", written
    words = word.split()
    is_value = len(words) <= 5 and (re.search(r"\d", word) or folded(word) in scene.text)
    if len(words) == 1 or (words and is_value and not is_composed(text, scene)):
        return "bare", [shapes.Written("", {"": word})]
    return "prose", []


def _action(verb: str, arguments: dict[str, Any], scene: Scene) -> Action:
    words = {key: str(it) for key, it in arguments.items() if type(it) in (str, int) and it != ""}
    keys = [key for key in _TARGET_KEYS if key in words]
    for key in () if keys else _LOOSE_KEYS:
        needs_one = verb in ON_ELEMENTS and (verb != "type" or key in _LOOSE_KEYS[:3])
        if key in words and (needs_one or (not verb and scene.find(words[key]))):
            keys = [key]
            break
    target = words[keys[0]] if keys else None
    # Beside an id, a name only describes the element.
    described = ("name", "label", "role", "type", *["text"] * (verb == "click")) if keys else ()
    values = {
        _VALUE_KEYS.get(key, key): value
        for key, value in arguments.items()
        if key not in (*keys, *described)
        if not (verb and (value is False or value in ("", [], _DEFAULTS.get(key))))
    }
    return Action(verb, target, scene.find(target) if target else None, values)


def _only_speaks(action: Action, scene: Scene) -> bool:
    composed = [is_composed(value, scene) for value in action.values.values()]
    return not action.verb and not action.target and bool(composed) and all(composed)
