"""What was typed into password fields."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from stillframe._core.evidence.datamodel.events import Effect
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.seal.values import Json


class Password(NamedTuple):
    element: Json
    value: str
    entries: list[int]


def passwords_in(effects: Iterable[Json]) -> list[Password]:
    found: list[Password] = []
    for effect in effects:
        element, value = effect["element"] or {}, (effect["value"] or "").rstrip("\r\n")
        is_typed = effect["action"] == "type" or (effect["action"] == "press" and len(value) == 1)
        if element.get("secret") and is_typed and value.strip():
            entries = list(effect["entries"])
            # An agent that looks between two keys types a password as many effects.
            if len(value) == 1 and found and found[-1].element == element:
                _, start, before = found.pop()
                value, entries = start + value, before[:1] + entries
            found.append(Password(element, value, entries))
    return found


def typed_in(run: Run) -> Iterator[str]:
    effects = (msgspec.to_builtins(event) for event in run.events() if isinstance(event, Effect))
    return (password.value for password in passwords_in(effects))
