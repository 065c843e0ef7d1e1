"""Finds what was typed into password fields."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from stillframe._core.evidence.datamodel.events import Effect
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.seal.values import JsonObject


class TypedPassword(NamedTuple):
    element: JsonObject
    value: str
    entries: list[int]
    """The indexes of the entries that typed it. Only the first and the last are sure to be here."""


def find_in_effects(effects: Iterable[JsonObject]) -> list[TypedPassword]:
    passwords: list[TypedPassword] = []
    for effect in effects:
        element = effect["element"] or {}
        value = (effect["value"] or "").rstrip("\r\n")
        is_typed = effect["action"] == "type" or (effect["action"] == "press" and len(value) == 1)
        if not (element.get("secret") and is_typed and value.strip()):
            continue
        entries = list(effect["entries"])
        # An agent that looks between two keys types a password as many effects.
        if len(value) == 1 and passwords and passwords[-1].element == element:
            so_far = passwords.pop()
            value = so_far.value + value
            entries = so_far.entries[:1] + entries
        passwords.append(TypedPassword(element, value, entries))
    return passwords


def find_in_run(run: Run) -> Iterator[str]:
    effects = (msgspec.to_builtins(event) for event in run.events() if isinstance(event, Effect))
    return (password.value for password in find_in_effects(effects))
