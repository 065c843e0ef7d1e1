"""Works out which field each text was typed into, where the log does not say that it was secret."""

import re
from collections import deque
from collections.abc import Iterator

import msgspec

from stillframe._core.evidence.datamodel.events import Prompt, Response, Turn
from stillframe._core.evidence.decisions import DecisionContext, ModelAction, parse_decision
from stillframe._core.evidence.decisions.candidates import parse_elements
from stillframe._core.evidence.seal.values import JsonObject
from stillframe._core.redact.detect.secret_fields import SECRET_NAME, SecretFields, is_field_value
from stillframe._core.redact.detect.typed_guesses import is_asked_as_secret, is_card_code

_TYPES = re.compile(r"(?i)typ(?:e|ing)|fill|input|write|send_?keys|enter")
_SAYS_IT_TYPES = re.compile(
    rf"(?i)\b(?:typ|enter|fill|input)\w* (?:\w+ ){{0,3}}"
    rf"(?:{SECRET_NAME.pattern.removeprefix('(?i)')})"
)
_TEXT_ENTRY = re.compile(r"textbox|spinbutton|<input|<textarea")
_KEY_NAME = re.compile(r"(?:[A-Z][a-z]+)+(?:\+.+)?|[A-Z]+")
_MAX_PAGES = 3
_FIELD_ROLES = ("textbox", "searchbox", "combobox", "spinbutton", "")


class TypedFields:
    """Give it a run's events in order. A log may have only an element's id, or only the model's
    action: the field is then looked up in the page's text.
    """

    def __init__(self, fields: SecretFields) -> None:
        self._fields = fields
        self._effects: list[JsonObject] = []
        self._asked: list[JsonObject] = []
        """What the model asked to type, as effects, whether or not that was done."""
        self._pages = deque[str](maxlen=_MAX_PAGES)
        """The latest texts that list a field."""
        self._focused: JsonObject | None = None
        self._said_secret = False

    def add_page(self, text: str) -> None:
        if "textbox" in text or "<input" in text or "spinbutton" in text:
            self._pages.append(text)

    def add_effect(self, effect: JsonObject) -> None:
        element = self._describe(effect["element"] or {})
        if effect["action"] == "click":
            is_field = element and element.get("role", "") in _FIELD_ROLES
            self._focused = element if is_field else None
        elif effect["action"] == "navigate" or effect["value"] in ("Tab", "Enter"):
            self._focused = None
        elif effect["action"] == "type" and not element:
            element = self._focused or self._guess_element(effect["value"] or "")
        elif effect["action"] == "press" and not element:
            element = self._focused or {}
        if effect["action"] in ("type", "paste"):
            element = self._judge(element, effect["value"] or "")
        if effect["action"] in ("type", "press", "script", "paste"):
            self._effects.append(effect | {"element": element})

    def add_response(self, record: JsonObject, text: str) -> None:
        self._said_secret = bool(_SAYS_IT_TYPES.search(f"{record['text']}\n{record['reasoning']}"))
        if not _TYPES.search(text):
            return
        pages = tuple(Turn(role="user", text=_keep_fields(page)) for page in self._pages)
        response = msgspec.convert(record, Response)
        for action in parse_decision(response, DecisionContext(Prompt(messages=pages))).actions:
            if typed := _find_typed_text(action):
                element = msgspec.to_builtins(action.element) or self._find_target(action, typed)
                element = self._judge(element, typed)
                self._asked.append(
                    {"action": "type", "element": element, "value": typed, "entries": []}
                )

    def list_typing(self) -> Iterator[list[JsonObject]]:
        """The effects, and then the model's actions. The element of each says if it is secret."""
        for effects in self._effects, self._asked:
            yield list(self._mark_secrets(effects))

    def _mark_secrets(self, effects: list[JsonObject]) -> Iterator[JsonObject]:
        typed: list[str] = []
        for effect in effects:
            element, value = effect["element"], effect["value"] or ""
            is_secret = self._fields.is_secret(element)
            if effect["action"] != "script":
                is_secret = is_secret or is_card_code(_name(element), value, typed)
                typed.append(value)
            yield effect | {"element": element | {"secret": is_secret}}

    def _judge(self, element: JsonObject, value: str) -> JsonObject:
        """Marks the field as secret if the page that is open now asks for a secret there."""
        is_asked = is_asked_as_secret(_name(element), value, self._pages[-1] if self._pages else "")
        return element | {"secret": True} if is_asked else element

    def _describe(self, element: JsonObject) -> JsonObject:
        if element.get("role") or not element.get("id"):
            return element
        for page in reversed(self._pages):
            if element["id"] in page:
                for listed in parse_elements(_keep_fields(page)):
                    if listed.id == element["id"]:
                        is_secret = listed.secret or bool(element.get("secret"))
                        return dict(msgspec.to_builtins(listed)) | {"secret": is_secret}
        return element

    def _find_target(self, action: ModelAction, typed: str) -> JsonObject:
        """Code names its field in another argument, or in what it is called on."""
        others = (it for key, it in action.values.items() if key != "value" and type(it) is str)
        words = action.target or " ".join(others)
        return (
            {"id": words}
            if SECRET_NAME.search(words) or action.target
            else self._guess_element(typed)
        )

    def _guess_element(self, typed: str) -> JsonObject:
        """From a screenshot alone, only the model's own words tell what it is typing."""
        is_one_word = not re.search(r"\s|@\w+\.", typed.strip())
        return {"secret": True} if self._said_secret and is_one_word else {}


def _name(element: JsonObject) -> str:
    return str(element.get("name") or element.get("id") or "")


def _find_typed_text(action: ModelAction) -> str:
    """Empty for a key such as Enter, and for a placeholder that the agent fills in."""
    value = action.values.get("value")
    if type(value) not in (str, int) or action.verb not in ("type", "write", "press"):
        return ""
    text = str(value)
    is_key = action.verb == "press" and _KEY_NAME.fullmatch(text)
    return text if not is_key and (len(text) == 1 or is_field_value(text)) else ""


def _keep_fields(page: str) -> str:
    """Only the lines that list a field, since parsing all of a long page is slow."""
    return "\n".join(line for line in page.split("\n") if _TEXT_ENTRY.search(line))
