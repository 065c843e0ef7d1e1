"""A map's values, conditions and events, made into functions of a record."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.events import (
    Check,
    Effect,
    Element,
    Event,
    Note,
    Prompt,
    Response,
    Snapshot,
    Turn,
)
from stillframe._core.evidence.dialects.browsers import markup
from stillframe._core.evidence.dialects.models.answer import tool_call
from stillframe._core.evidence.importers import values
from stillframe._core.evidence.importers.chat import openai_turn, text_of, tool_calls
from stillframe._core.evidence.importers.mapped.fields import lookup
from stillframe._core.evidence.importers.mapped.maps import Condition, Derived, Map, Value

Fields = dict[str, Any]
Getter = Callable[[Fields], Any]
Matcher = Callable[[Fields], Fields | None]
"""Gives the named groups of a record that matches, and None for one that does not."""


def _prompt(text: str = "", messages: Any = (), **fields: Any) -> Prompt:
    return Prompt(messages=messages or (Turn(role="user", text=text),) * bool(text), **fields)


def _response(tool: str = "", arguments: Any = None, **fields: Any) -> Response:
    if tool:
        fields["tool_calls"] = (tool_call("", tool, arguments),)
    return Response(**fields)


def _effect(action: str = "act", element: str = "", name: str = "", **fields: Any) -> Effect:
    secret = markup.selected(f"{element} {name}").secret
    target = Element(id=element, name=name, secret=secret) if element or name else None
    return Effect(action=action, element=target, **fields)


def _check(by: Any, name: str = "passed", ok: bool | None = None, **fields: Any) -> Event:
    if ok is None:
        return Note(text=f"The check {name} has no verdict", by="stillframe", **fields)
    return Check(name=name, ok=ok, by=by, **fields)


def _turn(role: str = "user", content: Any = None, **_: Any) -> Turn:
    return openai_turn({"role": role.lower(), "content": content})


def _listed(value: Any) -> Any:
    """A list, which a cell of a table holds as JSON."""
    return jsontext.loads(value) if isinstance(value, str) else value


# What each kind is made by, and the keys that its rule may have besides `seconds`.
KINDS: dict[str, tuple[Callable[..., Event | Turn], str]] = {
    "snapshot": (Snapshot, "text url title how error"),
    "prompt": (_prompt, "text messages model"),
    "turn": (_turn, "role content"),
    "response": (
        _response,
        "text reasoning model finish error input_tokens output_tokens tokens_per_second "
        "tool arguments tool_calls",
    ),
    "effect": (_effect, "action element name value error"),
    "check": (_check, "name ok"),
    "note": (partial(Note, text=""), "text"),
}


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise BadInput(f"The map's pattern {text} is not valid: {error}.") from None


def word(value: Any) -> str:
    """A value as it is compared: `LLM ` is `llm`, and 1 is "1"."""
    return (value if type(value) is str else text_of(value)).strip().casefold()


def matcher(condition: Condition | None) -> Matcher:
    if isinstance(condition, str):
        search = pattern(condition).search
        return lambda fields: (found := search(fields["line"])) and found.groupdict()
    wanted = [(path, _words(choices)) for path, choices in (condition or {}).items()]

    def matches(fields: Fields) -> Fields | None:
        for path, words in wanted:
            found = fields.get(path) or lookup(fields, path)
            if found is None or (word(found) not in words and "*" not in words):
                return None
        return {}

    return matches


def _words(choices: Any) -> set[str]:
    return set(map(word, choices if isinstance(choices, list) else [choices]))


class Reader:
    """Makes getters that give each value its type, and remembers the fields that were found."""

    def __init__(self, map: Map, decimal: str | None) -> None:
        self.unseen: dict[str, None] = {}
        self._decimal = decimal
        self._types: dict[str, Callable[[Any], Any]] = {
            "time": lambda value: values.moment(value, map.dates, decimal),
            "seconds": lambda value: values.duration(value, decimal),
            "messages": lambda value: tuple(openai_turn(each) for each in _listed(value)),
            "tool_calls": lambda value: tool_calls(_listed(value)),
            **dict.fromkeys(["ok", "passed"], values.verdict),
            **dict.fromkeys(["arguments", "content", "data"], lambda value: value),
            **dict.fromkeys(
                ["input_tokens", "output_tokens", "exit_code"],
                lambda value: values.whole(value, decimal),
            ),
            **dict.fromkeys(
                ["tokens_per_second", "battery", "temperature"],
                lambda value: values.number(value, decimal),
            ),
        }

    def getter(self, key: str, value: Value) -> Getter:
        convert: Callable[[Any], Any] = self._types.get(key, text_of)
        unseen = self.unseen
        if isinstance(value, Derived) and value.constant is not None:
            return lambda fields: convert(value.constant)
        path = value if isinstance(value, str) else value.field
        derive = None if isinstance(value, str) else self._deriver(value)
        unseen[path] = None

        def get(fields: Fields) -> Any:
            if (found := fields.get(path)) is None and (found := lookup(fields, path)) is None:
                return None
            if unseen:
                unseen.pop(path, None)
            if derive and (found := derive(found, fields)) is None:
                return None
            return convert(found)

        return get

    def _deriver(self, how: Derived) -> Callable[[Any, Fields], Any]:
        search = pattern(how.pattern).search if how.pattern else None

        def derive(value: Any, fields: Fields) -> Any:
            if search:
                if not (found := search(text_of(value))):
                    return None
                value = found[1] if found.re.groups else found[0]
            if how.equals is not None:
                return word(value) in _words(how.equals)
            if how.same_as:
                return word(value) == word(lookup(fields, how.same_as))
            if how.scale and (value := values.number(value, self._decimal)) is not None:
                return value * how.scale
            return value

        return derive


class Rule:
    """One [[event]] of a map."""

    def __init__(self, number: int, written: dict[str, Any], map: Map, reader: Reader) -> None:
        self.name = f"[[event]] {number} of the map"
        rest = dict(written)
        kind, when = str(rest.pop("kind", "")).lower(), rest.pop("when", None)
        if kind not in KINDS:
            raise BadInput(f"{self.name} needs a `kind`, one of {', '.join(KINDS)}.")
        self.make, keys = KINDS[kind]
        if kind == "check":
            self.make = partial(self.make, map.checked_by)
        allowed = [*keys.split(), "seconds"]
        if unknown := [key for key in rest if key not in allowed]:
            raise BadInput(f"{self.name} has `{unknown[0]}`. A {kind} has {', '.join(allowed)}.")
        try:
            self.matches = matcher(msgspec.convert(when, Condition | None))
            named = msgspec.convert(rest, dict[str, Value])
        except ValueError as error:
            raise BadInput(f"{self.name} is not valid: {error}. See docs/import.md.") from None
        if isinstance(when, str):
            named = {key: key for key in pattern(when).groupindex if key in allowed} | named
        self.getters = [(key, reader.getter(key, value)) for key, value in named.items()]
        self.is_used = False
