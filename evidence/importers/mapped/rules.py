"""Compiles a map's values, conditions and `[[event]]` rules into functions of a record."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.patterns import compile_regex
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
from stillframe._core.evidence.dialects.models.base.response import parse_tool_call
from stillframe._core.evidence.dialects.page import markup
from stillframe._core.evidence.importers.mapped.fields import lookup
from stillframe._core.evidence.importers.mapped.map_file import (
    Condition,
    DerivedValue,
    ImportMap,
    ValueSpec,
)
from stillframe._core.evidence.importers.parsers import values
from stillframe._core.evidence.importers.parsers.chat import (
    parse_openai_turn,
    parse_tool_calls,
    to_text,
)

Fields = dict[str, Any]
Getter = Callable[[Fields], Any]
"""Gives one value of a record, with its proper type. None if the record does not have it."""
Matcher = Callable[[Fields], Fields | None]
"""Gives the named groups of a record that matches, and None for one that does not."""


def _build_prompt(text: str = "", messages: Any = (), **fields: Any) -> Prompt:
    if text and not messages:
        messages = (Turn(role="user", text=text),)
    return Prompt(messages=messages, **fields)


def _build_response(tool: str = "", arguments: Any = None, **fields: Any) -> Response:
    if tool:
        fields["tool_calls"] = (parse_tool_call("", tool, arguments),)
    return Response(**fields)


def _build_effect(action: str = "act", element: str = "", name: str = "", **fields: Any) -> Effect:
    secret = markup.element_from_selector(f"{element} {name}").secret
    target = Element(id=element, name=name, secret=secret) if element or name else None
    return Effect(action=action, element=target, **fields)


def _build_check(by: Any, name: str = "passed", ok: bool | None = None, **fields: Any) -> Event:
    if ok is None:
        return Note(text=f"The check {name} has no verdict", by="stillframe", **fields)
    return Check(name=name, ok=ok, by=by, **fields)


def _build_turn(role: str = "user", content: Any = None, **_: Any) -> Turn:
    return parse_openai_turn({"role": role.lower(), "content": content})


# The function that builds each kind, and the keys that its rule may have besides `seconds`.
_KINDS: dict[str, tuple[Callable[..., Event | Turn], str]] = {
    "snapshot": (Snapshot, "text url title how error"),
    "prompt": (_build_prompt, "text messages model"),
    "turn": (_build_turn, "role content"),
    "response": (
        _build_response,
        "text reasoning model finish error input_tokens output_tokens tokens_per_second "
        "tool arguments tool_calls",
    ),
    "effect": (_build_effect, "action element name value error"),
    "check": (_build_check, "name ok"),
    "note": (partial(Note, text=""), "text"),
}


def compile_pattern(text: str) -> re.Pattern[str]:
    try:
        return compile_regex(text)
    except re.error as error:
        raise BadInput(f"The map's pattern {text} is not valid: {error}.") from None


def fold_value(value: Any) -> str:
    """A value as it is compared: `LLM ` is `llm`, and 1 is "1"."""
    return (value if type(value) is str else to_text(value)).strip().casefold()


def compile_condition(condition: Condition | None) -> Matcher:
    if isinstance(condition, str):
        search = compile_pattern(condition).search

        def match_line(fields: Fields) -> Fields | None:
            match = search(fields["line"])
            return match.groupdict() if match else None

        return match_line

    required = [(path, _fold_choices(choices)) for path, choices in (condition or {}).items()]

    def match_fields(fields: Fields) -> Fields | None:
        for path, choices in required:
            value = fields.get(path) or lookup(fields, path)
            if value is None or (fold_value(value) not in choices and "*" not in choices):
                return None
        return {}

    return match_fields


def _fold_choices(choices: Any) -> set[str]:
    return set(map(fold_value, choices if isinstance(choices, list) else [choices]))


def _parse_list(value: Any) -> Any:
    """A list, which a cell of a table holds as JSON."""
    return jsontext.loads(value) if isinstance(value, str) else value


class GetterFactory:
    """Makes the getters of one map, and tracks which of their fields no record has had."""

    def __init__(self, map: ImportMap, decimal: str | None) -> None:
        self.unseen_paths: dict[str, None] = {}
        self._decimal = decimal
        self._converters: dict[str, Callable[[Any], Any]] = {
            "time": lambda value: values.parse_time(value, map.dates, decimal),
            "seconds": lambda value: values.parse_duration(value, decimal),
            "messages": lambda value: tuple(parse_openai_turn(item) for item in _parse_list(value)),
            "tool_calls": lambda value: parse_tool_calls(_parse_list(value)),
            **dict.fromkeys(["ok", "passed"], values.parse_verdict),
            **dict.fromkeys(["arguments", "content", "data"], lambda value: value),
            **dict.fromkeys(
                ["input_tokens", "output_tokens", "exit_code"],
                lambda value: values.parse_integer(value, decimal),
            ),
            **dict.fromkeys(
                ["tokens_per_second", "battery", "temperature"],
                lambda value: values.parse_number(value, decimal),
            ),
        }

    def make(self, key: str, spec: ValueSpec) -> Getter:
        """The getter for `key = spec`. The key decides the type of the value."""
        convert: Callable[[Any], Any] = self._converters.get(key, to_text)
        if isinstance(spec, DerivedValue) and spec.constant is not None:
            return lambda fields: convert(spec.constant)
        path = spec if isinstance(spec, str) else spec.field
        derive = None if isinstance(spec, str) else self._compile_derivation(spec)
        unseen_paths = self.unseen_paths
        unseen_paths[path] = None

        def get(fields: Fields) -> Any:
            value = fields.get(path)  # Much faster than `lookup`, and usually enough.
            if value is None:
                value = lookup(fields, path)
                if value is None:
                    return None
            if unseen_paths:
                unseen_paths.pop(path, None)
            if derive:
                value = derive(value, fields)
            return None if value is None else convert(value)

        return get

    def _compile_derivation(self, spec: DerivedValue) -> Callable[[Any, Fields], Any]:
        search = compile_pattern(spec.pattern).search if spec.pattern else None

        def derive(value: Any, fields: Fields) -> Any:
            if search:
                match = search(to_text(value))
                if not match:
                    return None
                value = match[1] if match.re.groups else match[0]
            if spec.equals is not None:
                return fold_value(value) in _fold_choices(spec.equals)
            if spec.same_as:
                return fold_value(value) == fold_value(lookup(fields, spec.same_as))
            if spec.scale:
                number = values.parse_number(value, self._decimal)
                return None if number is None else number * spec.scale
            return value

        return derive


class EventRule:
    """One `[[event]]` of a map."""

    def __init__(
        self, number: int, table: dict[str, Any], map: ImportMap, getters: GetterFactory
    ) -> None:
        self.name = f"[[event]] {number} of the map"
        settings = dict(table)
        kind = str(settings.pop("kind", "")).lower()
        when = settings.pop("when", None)
        if kind not in _KINDS:
            raise BadInput(f"{self.name} needs a `kind`, one of {', '.join(_KINDS)}.")
        build, keys = _KINDS[kind]
        self.build = partial(build, map.checked_by) if kind == "check" else build
        allowed = [*keys.split(), "seconds"]
        unknown = [key for key in settings if key not in allowed]
        if unknown:
            raise BadInput(f"{self.name} has `{unknown[0]}`. A {kind} has {', '.join(allowed)}.")
        try:
            self.match = compile_condition(msgspec.convert(when, Condition | None))
            specs = msgspec.convert(settings, dict[str, ValueSpec])
        except ValueError as error:
            raise BadInput(f"{self.name} is not valid: {error}. See docs/import.md.") from None
        if isinstance(when, str):  # A named group fills the key of the same name.
            specs = {key: key for key in compile_pattern(when).groupindex if key in allowed} | specs
        self.getters = [(key, getters.make(key, spec)) for key, spec in specs.items()]
        self.has_matched = False
