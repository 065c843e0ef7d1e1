"""The user's --ignore rules: which fields they name, and which of them they have met."""

import re
import shlex
from collections.abc import Iterable, Iterator
from typing import Any

QUERY, FORM, HEADER = "?", "&", "header "
"""What stands before the name of such a field, in a key, in a divergence, and in a rule."""

# In the paths that rules are matched with, these stand for `.` and `[`, which a key may hold.
_KEY, _ITEM = "\0", "\1"
_ANY_NAME = f"[^{_KEY}{_ITEM}]*"
_PATTERN_BY_TOKEN = {
    "[*]": rf"(?:{_ITEM}\d+|\[{_ANY_NAME})\]",
    "*": _ANY_NAME,
    ".": f"[.{_KEY}]",
    "[": rf"[\[{_ITEM}]",
}
_QUOTED_KEY = re.compile(r"""\[(["'])(.*?)\1\]""")
_MAX_NAMES_SHOWN = 5


class _Rule:
    def __init__(self, text: str) -> None:
        self.text = text
        self.names_met: dict[str, None] = {}  # An ordered set.
        name = text.strip()
        self.only_in = next((mark for mark in (QUERY, FORM, HEADER) if name.startswith(mark)), "")
        name = _QUOTED_KEY.sub(r".\2", name.removeprefix(self.only_in))
        self.is_anchored = name.startswith(("$.", "$[")) and not name.startswith("$..")
        self.is_deep = name.startswith("$..")
        name = re.sub(r"^\$(?=[.\[])", "", name).lstrip(".") or name
        if name.startswith("["):  # A divergence calls a body that is no object `body`.
            name = f"body{name}"
        tokens = re.findall(r"(?s)\[\*\]|\*+|.", name)
        source = "".join(
            _PATTERN_BY_TOKEN.get("*" if token[0] == "*" else token, re.escape(token))
            for token in tokens
        )
        self._name = re.compile(source).fullmatch
        self._header = re.compile(source, re.IGNORECASE).fullmatch
        start = f"(?s:.*){_KEY}" if self.is_deep else _KEY
        self._path = re.compile(start + source).fullmatch
        # If a rule leaves nothing of `metadata`, then that need not be there either.
        parent = re.fullmatch(r"(.+)[.\[][^.\[]*", name)
        self.parent = _Rule(f"$.{parent[1]}") if parent and not self.only_in else None

    def names_field(self, mark: str, name: str) -> bool:
        if self.is_anchored or self.only_in not in ("", mark):
            return False
        return bool(self._header(name) if mark == HEADER else self._name(name))

    def names_json(self, path: str, key: str | None) -> bool:
        if self.only_in:
            return False
        return bool(self._path(path) or (key and not self.is_anchored and self._name(key)))

    def is_inside(self, path: str) -> bool:
        """Whether what it names lies inside the JSON value at this path."""
        parent = self.parent
        return parent is not None and (parent.names_json(path, None) or parent.is_inside(path))


class IgnoreRules:
    """Each rule remembers the fields that it has met, recorded or new."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._rules = [_Rule(name) for name in names]

    def __bool__(self) -> bool:
        return bool(self._rules)

    def ignores(self, mark: str, name: str) -> bool:
        """Whether a query field, a form field or a header is ignored."""
        rules = [rule for rule in self._rules if rule.names_field(mark, name)]
        return _note_met(rules, mark + name)

    def strip(self, value: dict[str, Any]) -> dict[str, Any]:
        """A JSON object without its ignored fields."""
        stripped: dict[str, Any] = self._strip(value, "") if self._rules else value
        return stripped

    def add_met(self, other: "IgnoreRules") -> None:
        """Count the fields that the same rules have met elsewhere."""
        for rule, same in zip(self._rules, other._rules, strict=False):
            rule.names_met |= same.names_met

    def describe(self) -> Iterator[str]:
        """A note on each rule: what it kept from being compared, or that it met nothing."""
        for rule in self._rules:
            flag = f"--ignore {shlex.quote(rule.text)}"
            names = list(rule.names_met)
            if len(names) > _MAX_NAMES_SHOWN:
                names[_MAX_NAMES_SHOWN:] = ["and more"]
            if names:
                yield f"Ignored, as {flag} says: {', '.join(names)}."
            else:
                yield f"{flag} matched nothing in any request. Is it spelt as the field is?"

    def _strip(self, value: Any, path: str) -> Any:
        if isinstance(value, dict):
            fields = {}
            for key, item in value.items():
                item_path = f"{path}{_KEY}{key}"
                if not self._ignores_json(item_path, key):
                    item = self._strip(item, item_path)
                    if item not in ({}, [], None) or not self._is_emptied(item_path):
                        fields[key] = item
            return fields
        if isinstance(value, list):
            # The others keep their positions, and the last ones may be absent.
            items: list[Any] = []
            length = 0
            for position, item in enumerate(value):
                item_path = f"{path}{_ITEM}{position}]"
                if self._ignores_json(item_path, None):
                    items.append(None)
                else:
                    items.append(self._strip(item, item_path))
                    length = len(items)
            return items[:length]
        return value

    def _ignores_json(self, path: str, key: str | None) -> bool:
        rules = [rule for rule in self._rules if rule.names_json(path, key)]
        return bool(rules) and _note_met(rules, path[1:].replace(_KEY, ".").replace(_ITEM, "["))

    def _is_emptied(self, path: str) -> bool:
        return any(rule.is_inside(path) for rule in self._rules)


def _note_met(rules: list[_Rule], name: str) -> bool:
    for rule in rules:
        if len(rule.names_met) <= _MAX_NAMES_SHOWN:
            rule.names_met[name] = None
    return bool(rules)
