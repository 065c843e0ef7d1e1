"""Compiles a map's values, conditions and `[[event]]` rules into functions of a record."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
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
    FieldPattern,
    ImportMap,
    ValueSpec,
    paths_of,
)
from stillframe._core.evidence.importers.origin import Verdict
from stillframe._core.evidence.importers.parsers import values
from stillframe._core.evidence.importers.parsers.chat import (
    parse_openai_turn,
    parse_tool_calls,
    to_text,
)
from stillframe._core.evidence.importers.verdicts import read_verdict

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
    target = None
    if element or name:
        secret = markup.element_from_selector(f"{element} {name}").secret
        target = Element(id=element, name=name, secret=secret)
    return Effect(action=action.lower(), element=target, **fields)


def _build_check(by: Any, name: str = "passed", ok: bool | None = None, **fields: Any) -> Event:
    if ok is None:
        return Note(text=f"The check {name} has no verdict", by="stillframe", **fields)
    return Check(name=name, ok=ok, by=by, **fields)


def _build_turn(role: str = "user", content: Any = None, **_: Any) -> Turn:
    return parse_openai_turn({"role": role.lower(), "content": content})


# The function that builds each kind, and the keys that its rule may have besides `seconds`.
_KINDS: dict[str, tuple[Callable[..., Event | Turn], str]] = {
    "snapshot": (Snapshot, "text url title image how error"),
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


@lru_cache(512)
def compile_pattern(text: str) -> re.Pattern[str]:
    try:
        return compile_regex(text)
    except re.error as error:
        raise BadInput(f"The map's pattern {text} is not valid: {error}.") from None


def fold_value(value: Any) -> str:
    """A value as it is compared: `LLM ` is `llm`, and 1 is "1"."""
    if type(value) is float and value.is_integer():
        value = int(value)
    return (value if type(value) is str else to_text(value)).strip().casefold()


def compile_condition(condition: Condition | None) -> Matcher:
    if isinstance(condition, str):
        search = compile_pattern(condition).search

        def match_line(fields: Fields) -> Fields | None:
            match = search(fields["line"])
            return match.groupdict() if match else None

        return match_line

    tests = (condition or {}).items()
    required = [(path, _fold_choices(it)) for path, it in tests if not isinstance(it, FieldPattern)]
    patterns = [
        (path, compile_pattern(it.pattern)) for path, it in tests if isinstance(it, FieldPattern)
    ]

    def match_fields(fields: Fields) -> Fields | None:
        for path, choices in required:
            value = fields.get(path) or lookup(fields, path)
            if value is None or (fold_value(value) not in choices and "*" not in choices):
                return None
        groups: Fields = {}
        for path, pattern in patterns:
            value = fields[path] if path in fields else lookup(fields, path)
            match = pattern.search(value if type(value) is str else to_text(value))
            if not match:
                return None
            for name, text in match.groupdict().items():
                groups[name] = text or None
        return groups

    return match_fields


def _group_names(condition: Condition | None) -> list[str]:
    if isinstance(condition, str):
        return list(compile_pattern(condition).groupindex)
    patterns = [it.pattern for it in (condition or {}).values() if isinstance(it, FieldPattern)]
    return [name for pattern in patterns for name in compile_pattern(pattern).groupindex]


def _fold_choices(choices: Any) -> set[str]:
    return set(map(fold_value, choices if isinstance(choices, list) else [choices]))


def _parse_ok(value: Any) -> bool | None:
    return value.ok if isinstance(value, Verdict) else values.parse_verdict(value)


def _parse_list(value: Any) -> Any:
    """A list, which a cell of a table holds as JSON."""
    return jsontext.loads(value) if isinstance(value, str) else value


class GetterFactory:
    """Makes the getters of one map, and tracks which of their fields no record has had."""

    def __init__(self, map: ImportMap, decimal: str | None) -> None:
        self.unseen_paths: dict[str, None] = {}
        self.has_found_any = False
        self._decimal = decimal
        self._converters: dict[str, Callable[[Any], Any]] = {
            "time": lambda value: values.parse_time(value, map.dates, decimal),
            "seconds": lambda value: values.parse_duration(value, decimal),
            "messages": lambda value: tuple(parse_openai_turn(item) for item in _parse_list(value)),
            "tool_calls": lambda value: parse_tool_calls(_parse_list(value)),
            "passed": read_verdict,
            **dict.fromkeys(["ok", "claims_success"], _parse_ok),
            **dict.fromkeys(["arguments", "content", "data"], lambda value: value),
            **dict.fromkeys(
                ["input_tokens", "output_tokens", "exit_code", "step_count"],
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
        if isinstance(spec, list):
            return self._first_of(key, spec)
        [path] = paths_of(spec)
        derive = None if isinstance(spec, str) else self._compile_derivation(spec, key)
        unseen_paths = self.unseen_paths
        unseen_paths[path] = None

        def get(fields: Fields) -> Any:
            # The first is much faster than `lookup`, and usually enough.
            value = fields[path] if path in fields else lookup(fields, path)
            if value is None:
                return None
            if path in unseen_paths:
                del unseen_paths[path]
                self.has_found_any = True
            if derive:
                value = derive(value, fields)
            return None if value is None else convert(value)

        return get

    def _first_of(self, key: str, paths: list[str]) -> Getter:
        getters = [self.make(key, path) for path in paths]
        for path in paths:  # That one of several is never there is no mistake.
            self.unseen_paths.pop(path, None)

        def get(fields: Fields) -> Any:
            for getter in getters:
                if (value := getter(fields)) is not None:
                    self.has_found_any = True
                    return value
            return None

        return get

    def _compile_derivation(self, spec: DerivedValue, key: str) -> Callable[[Any, Fields], Any]:
        search = compile_pattern(spec.pattern).search if spec.pattern else None
        applies = compile_condition(spec.when) if spec.when else None
        is_comparison = spec.equals is not None or spec.at_least is not None

        def derive(value: Any, fields: Fields) -> Any:
            if applies and applies(fields) is None:
                return None
            if search:
                match = search(value if type(value) is str else _text_of_parts(value))
                if not match:
                    return None
                value = match[1] if match.re.groups else match[0]
            if is_comparison:
                ok = self._compare(value, spec)
                is_blank = ok is None and values.is_missing(value)
                if key != "passed" or is_blank:
                    return ok
                # The word is not the value, whose scale the comparison has settled.
                return Verdict(ok, "compared" if ok is not None else to_text(value)[:60])
            if spec.same_as:
                return fold_value(value) == fold_value(lookup(fields, spec.same_as))
            if spec.scale:
                number = values.parse_number(value, self._decimal)
                return None if number is None else number * spec.scale
            return value

        return derive

    def _compare(self, value: Any, spec: DerivedValue) -> bool | None:
        """None for a value that says that there is no verdict."""
        folded = fold_value(value)
        if spec.equals is not None and folded in _fold_choices(spec.equals):
            return True
        if spec.fails is not None:
            return False if folded in _fold_choices(spec.fails) else None
        if values.is_missing(value) or values.is_unjudged(value):
            return None
        if spec.at_least is None:
            return False
        number = values.parse_number(value, self._decimal)
        return None if number is None else number >= spec.at_least


def _text_of_parts(value: Any) -> str:
    """A value as text. A message's content in parts gives the text of those parts."""
    if isinstance(value, list) and all(type(it) is dict and "type" in it for it in value):
        return "\n".join(to_text(part.get("text")) for part in value)
    return to_text(value)


class EventRule:
    """One `[[event]]` of a map."""

    def __init__(
        self, number: int, table: dict[str, Any], map: ImportMap, getters: GetterFactory
    ) -> None:
        self.name = f"[[event]] {number} of the map"
        settings = dict(table)
        kind = str(settings.pop("kind", "")).lower()
        when = settings.pop("when", None)
        self.kind = kind
        self.is_fallback = bool(settings.pop("otherwise", False))
        """Whether it applies only to a record that no earlier rule of its kind has taken."""
        if kind not in _KINDS:
            raise BadInput(f"{self.name} needs a `kind`, one of {', '.join(_KINDS)}.")
        build, keys = _KINDS[kind]
        self.build = partial(build, map.checked_by) if kind == "check" else build
        allowed = [*keys.split(), "seconds"]
        unknown = [key for key in settings if key not in allowed]
        if unknown:
            raise BadInput(f"{self.name} has `{unknown[0]}`. A {kind} has {', '.join(allowed)}.")
        try:
            condition: Condition | None = msgspec.convert(when, Condition | None)
            specs = msgspec.convert(settings, dict[str, ValueSpec])
        except ValueError as error:
            raise BadInput(f"{self.name} is not valid: {error}. See docs/maps.md.") from None
        self.match = compile_condition(condition)
        self.has_condition = bool(condition)
        # A named group fills the key of the same name.
        specs = {key: key for key in _group_names(condition) if key in allowed} | specs
        self.getters = [(key, getters.make(key, spec)) for key, spec in specs.items()]
        self.has_matched = False
