"""What a request says about the parameters of each action: their order and their defaults."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from stillframe._core.evidence.datamodel.events import Tool
from stillframe._core.evidence.decisions.action_syntax import VERB_KEYS, normalize_verb
from stillframe._core.evidence.decisions.prompt_texts import PromptText
from stillframe._core.evidence.decisions.python_syntax import parse_python

# Only a line with a type is a signature. Without one, `scroll(direction='up')` is an example.
_SIGNATURE = re.compile(r"(?m)^[ \t*`-]*(?:def )?(\w+\(\w+: .{1,1000}\))(?: ->.*)?[:`]? *$")
_ANY_VERB = ""
_USUAL_DEFAULTS = {
    "button": "left",
    "clear": True,
    "clear_before_typing": True,
    "click_count": 1,
    "clickcount": 1,
    "down": True,
    "success": True,
}
"""The defaults of common libraries, for a request that does not give its own."""
_MAX_SCHEMA_DEPTH = 24


def find_signature_lines(message: PromptText) -> list[str]:
    return _SIGNATURE.findall(message.text)


class Signatures:
    """Read from the request's tools, its JSON schema, and Python signatures in its text."""

    def __init__(self, tools: Iterable[Tool], schema: Any, lines: Iterable[str]) -> None:
        self._names: dict[str, list[str]] = {}
        self._defaults: dict[tuple[str, str], list[Any]] = defaultdict(list)
        for tool in tools:
            self._read_schema(tool.parameters, normalize_verb(tool.name))
        self._read_schema(schema, _ANY_VERB)
        for line in lines:
            self._read_signature(line)

    def names(self, verb: str) -> list[str]:
        """The parameters in order. Empty where the request does not say."""
        return self._names.get(verb, [])

    def is_default(self, verb: str, key: str, value: Any, may_guess: bool = True) -> bool:
        """Whether an argument says no more than leaving it out would."""
        stated = self._defaults.get((verb, key)) or self._defaults.get((_ANY_VERB, key))
        if stated:  # Two tools with one verb may disagree.
            return all(_is_equal(value, default) for default in stated)
        if key in _USUAL_DEFAULTS:
            return _is_equal(value, _USUAL_DEFAULTS[key])
        return may_guess and (value is False or value in ("", [], {}))

    def _read_schema(self, root: Any, verb: str) -> None:
        pending = [(root, verb, 0)]
        seen: set[tuple[int, str]] = set()
        while pending:
            schema, owner, depth = pending.pop()
            if not isinstance(schema, dict) or (id(schema), owner) in seen:
                continue
            seen.add((id(schema), owner))
            inner = [(part, owner) for part in _subschemas(schema, root)]
            properties = schema.get("properties")
            for key, field in properties.items() if isinstance(properties, dict) else ():
                if isinstance(field, dict) and field.get("default") is not None:
                    for named in _verbs_of(schema["properties"]) or [owner]:
                        self._defaults[named, key.lower()].append(field["default"])
                inner.append((field, normalize_verb(key)))
            if depth < _MAX_SCHEMA_DEPTH:
                pending += [(part, name, depth + 1) for part, name in inner]

    def _read_signature(self, line: str) -> None:
        module = parse_python(f"def {line}: pass")
        if not module or not isinstance(function := module.body[0], ast.FunctionDef):
            return
        verb = normalize_verb(function.name)
        names = [parameter.arg.lower() for parameter in function.args.args]
        self._names[verb] = names if self._names.get(verb, names) == names else []
        for name, default in zip(reversed(names), reversed(function.args.defaults), strict=False):
            if isinstance(default, ast.Constant) and default.value is not None:
                self._defaults[verb, name].append(default.value)


def _subschemas(schema: dict[str, Any], root: dict[str, Any]) -> list[Any]:
    parts = [schema.get("items")]
    for key in ("anyOf", "oneOf", "allOf"):
        if isinstance(schema.get(key), list):
            parts += schema[key]
    if isinstance(reference := schema.get("$ref"), str):
        target: Any = root
        for key in reference.split("/")[1:]:
            target = target.get(key) if isinstance(target, dict) else None
        parts.append(target)
    return parts


def _verbs_of(properties: dict[str, Any]) -> list[str]:
    """The verbs that an object may have, where one of its own fields names the verb."""
    match properties.get("action") or next(filter(None, map(properties.get, VERB_KEYS)), None):
        case {"const": str(word)}:
            return [normalize_verb(word)]
        case {"enum": list(words)} if "action" in properties or len(words) == 1:
            return [normalize_verb(str(word)) for word in words]
        case {"type": "string"} if "action" in properties:
            return [_ANY_VERB]
    return []


def _is_equal(value: Any, default: Any) -> bool:
    return bool(value == default) and isinstance(value, bool) == isinstance(default, bool)
