"""Whether two decisions do the same thing to the same element."""

import re
from typing import Any

from stillframe._core.evidence.decisions.decision import Action, Decision, is_composed
from stillframe._core.evidence.decisions.scene import Scene, folded

_AMOUNT = re.compile(r"[$£€¥₹] ?\d+(?:[.,]\d+)*")
_DATA = ("json", "call")


def agree(new: Decision, recorded: Decision, scene: Scene) -> bool:
    """`scene` is the recorded one's. Free text agrees only with the same words."""
    if new.error or recorded.error:
        return False
    if not recorded.actions:
        return not new.actions and folded(new.text) == folded(recorded.text)
    return (
        is_readable(new, recorded)
        and len(new.actions) == len(recorded.actions)
        and all(
            same_action(a, b, scene) for a, b in zip(new.actions, recorded.actions, strict=True)
        )
    )


def is_readable(new: Decision, recorded: Decision) -> bool:
    """An agent that was answered in JSON can do nothing with code or a bare word."""
    return bool(new.actions) and (new.form in _DATA or recorded.form not in _DATA)


def same_action(new: Action, recorded: Action, scene: Scene) -> bool:
    return (
        same_verb(new, recorded)
        and same_element(new, recorded)
        and not changed(new, recorded, scene)
    )


def same_verb(new: Action, recorded: Action) -> bool:
    return new.verb == recorded.verb or not recorded.verb


def same_element(new: Action, recorded: Action) -> bool:
    if not (new.found and recorded.found):
        return (new.target or "").strip() == (recorded.target or "").strip()
    one, other = new.found.element, recorded.found.element
    same_role = one.role == other.role or not (one.role and other.role)
    same_link = bool(one.url) and one.url == other.url and not str(one.url).endswith("#")
    return (
        one.name == other.name and same_role and (new.found.nth == recorded.found.nth or same_link)
    )


def changed(new: Action, recorded: Action, scene: Scene) -> list[str]:
    """The keys whose values differ."""
    keys = recorded.values | new.values
    return [k for k in keys if not _same(new.values.get(k), recorded.values.get(k), scene)]


def _same(new: Any, recorded: Any, scene: Scene) -> bool:
    if isinstance(new, str) and is_composed(recorded, scene):
        # The wording is free, but not the amounts that it reports from the page.
        amounts = {amount for amount in _AMOUNT.findall(recorded) if amount in scene.text}
        return amounts <= set(_AMOUNT.findall(new))
    return bool(_plain(new) == _plain(recorded))


def _plain(value: Any, depth: int = 32) -> Any:
    """Without what is only spelling: 2, 2.0 and "2" are one value."""
    if isinstance(value, dict) and depth:
        return {key: _plain(item, depth - 1) for key, item in value.items() if item is not None}
    if isinstance(value, list) and depth:
        return [_plain(item, depth - 1) for item in value]
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool):
        return str(value).lower()
    return " ".join(str(value).split()) if isinstance(value, str | int | float) else value
