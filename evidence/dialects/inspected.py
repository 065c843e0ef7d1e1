"""Gives each effect the element that the recorder saw, whichever dialect has read the effect."""

import msgspec
from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.bounded_dict import BoundedDict
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.datamodel.entries import Entry, Facts, Message, Request
from stillframe._core.evidence.datamodel.events import STILL, Effect, Element, Event, Snapshot
from stillframe._core.evidence.datamodel.inspections import (
    INSPECTION_TOPIC,
    STILL_TOPIC,
    Inspection,
)
from stillframe._core.evidence.dialects.gestures import KEYSTROKE
from stillframe._core.evidence.dialects.page.markup import element_from_role

_MAX_COMMANDS = 512
_POINTER_ACTIONS = ("click", "drag")
_TYPING_ACTIONS = (KEYSTROKE, "type")
_ACTIONS_WITHOUT_ELEMENT = ("navigate", "open", "close", "accept", "dismiss")
_FIELD_ROLES = ("textbox", "searchbox", "combobox", "spinbutton")


class InspectedElements:
    """Give `add` each entry of a run in turn, and `apply` the events that the entry gave."""

    def __init__(self) -> None:
        self._indexes: BoundedDict[tuple[int, float], int] = BoundedDict(_MAX_COMMANDS)
        """The index of each recent command, by its call and its time."""
        self._seen: BoundedDict[int, tuple[Element | None, ...]] = BoundedDict(_MAX_COMMANDS)
        """By the index of a command."""
        self._is_typing_secret = False

    def add(self, index: int, entry: Entry) -> list[Event]:
        """Returns the snapshot of an entry that is a still."""
        if isinstance(entry, Request) or (isinstance(entry, Message) and entry.by == "agent"):
            self._indexes[entry.call, entry.time] = index
        if not isinstance(entry, Facts):
            return []
        try:
            if entry.topic == STILL_TOPIC:
                still = msgspec.convert(jsontext.loads(entry.body), Snapshot)
                return [replace(still, how=STILL, time=entry.time, entries=(index, index))]
            if entry.topic == INSPECTION_TOPIC:
                inspection = msgspec.convert(jsontext.loads(entry.body), Inspection)
                self._seen[self._indexes[inspection.call, inspection.time]] = inspection.elements
        except (ValueError, KeyError):  # It has holes, or its command is damaged.
            logger.debug("The facts in entry %d cannot be read", index, exc_info=True)
        return []

    def apply(self, events: list[Event]) -> list[Event]:
        """An effect takes what was seen for its first entry: a click's press, say."""
        commands: dict[int, _Gestures] = {}
        applied: list[Event] = []
        for event in events:
            if isinstance(event, Effect) and event.entries and event.entries[0] in self._seen:
                first = event.entries[0]
                if event.action not in _ACTIONS_WITHOUT_ELEMENT:
                    gestures = commands.setdefault(first, _Gestures(self._seen[first]))
                    applied.append(self._name(event, gestures.element_of(event)))
                    continue
            applied.append(event)
        return applied

    def _name(self, effect: Effect, seen: Element | None) -> Effect:
        read = effect.element or Element()
        is_typing = effect.action in _TYPING_ACTIONS
        if seen:
            is_same = seen.id == read.id
            # A password that the page shows in clear is still one, by the name of its field.
            is_named_secret = element_from_role(seen.id, seen.role, seen.name).secret
            # Without a role, the traffic only had a selector that mentions a password.
            was_seen_secret = is_same and read.secret and bool(read.role)
            seen = replace(
                seen,
                name=seen.name or (read.name if is_same else ""),
                secret=seen.secret or is_named_secret or was_seen_secret,
            )
        elif read.secret or (is_typing and self._is_typing_secret):
            seen = Element(secret=True)  # It has no name, but what is typed must not be published.
        self._is_typing_secret = bool(seen and seen.secret) and effect.action != "press"
        return replace(effect, element=seen)


class _Gestures:
    """Deals out the elements that were seen for one command to the effects that it had."""

    def __init__(self, elements: tuple[Element | None, ...]) -> None:
        self._remaining = iter(elements)
        self._has_begun = False
        self._focused: Element | None = None

    def element_of(self, effect: Effect) -> Element | None:
        if effect.action == "scroll" and not effect.element:
            return None
        if effect.action in _POINTER_ACTIONS:
            element = next(self._remaining, None)
            self._focused = element if element and element.role in _FIELD_ROLES else None
        else:
            if not self._has_begun:
                self._focused = next(self._remaining, None)
            element = self._focused
            if effect.action == "press" and (effect.value or "").endswith("Tab"):
                self._focused = None
        self._has_begun = True
        return element
