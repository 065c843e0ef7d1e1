"""Effects as a person would count them: a word typed key by key is one, as is a double click."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Effect, Element, Event
from stillframe._core.evidence.dialects.payloads import text_or_json

KEYSTROKE = "keystroke"
"""The action of one typed character. `merge_gestures` turns a series of them into one `type`."""
SETS_FIELD = "sets field"
"""The action of a framework's script that only sets a field. `merge_gestures` makes it a `script`,
or a part of the typing for which it has emptied the field."""
DRAG_THRESHOLD_PIXELS = 5
"""A button that is released further than this from where it was pressed has dragged."""
_CLICK_COUNT_NAMES = {2: "double", 3: "triple"}
_REPEATED_CLICKS = {(None, "double"), ("double", "triple")}


def click_effect(element: Element | None, button: str = "left", count: int = 1) -> Effect:
    value = button if button in ("right", "middle") else _CLICK_COUNT_NAMES.get(count)
    return Effect(action="click", element=element, value=value)


def dialog_effect(accepted: bool, text: str | None) -> Effect:
    return Effect(action="accept" if accepted else "dismiss", value=text or None)


def merge_gestures(events: Iterable[Event]) -> Iterator[Event]:
    return _merge_preparations(_merge_repeats(events))


def _merge_preparations(events: Iterable[Event]) -> Iterator[Event]:
    """Merge a script that makes a field ready with the typing that follows it."""
    script: Effect | None = None
    for event in events:
        if script and isinstance(event, Effect) and _prepares(script, event):
            yield _merge([script, event])
            script = None
            continue
        if script:
            yield replace(script, action="script")
        script = event if isinstance(event, Effect) and event.action == SETS_FIELD else None
        if not script:
            yield event
    if script:
        yield replace(script, action="script")


def _prepares(script: Effect, typing: Effect) -> bool:
    """A script that was given another text than the one typed has set a value of its own."""
    if typing.action not in ("type", "press") or script.error or not script.element:
        return False
    if (script.tap, _without_box(script.element)) != (typing.tap, _without_box(typing.element)):
        return False
    call = script.value or ""
    same_text = f")({text_or_json([typing.value])[1:-1]})"
    return not call.endswith('")') or call.endswith((')("")', same_text))


def _merge_repeats(events: Iterable[Event]) -> Iterator[Event]:
    """Merge consecutive keystrokes, and repeated clicks, on one element. Other events pass."""
    gesture: list[Effect] = []
    for event in events:
        if gesture and not _continues_gesture(gesture[-1], event):
            yield _merge(gesture)
            gesture.clear()
        if isinstance(event, Effect) and event.action in (KEYSTROKE, "click"):
            gesture.append(event)
        else:
            yield event
    if gesture:
        yield _merge(gesture)


def _continues_gesture(last: Effect, event: Event) -> bool:
    return (
        isinstance(event, Effect)
        and (event.action, event.tap, _without_box(event.element), event.error)
        == (last.action, last.tap, _without_box(last.element), last.error)
        and (event.action == KEYSTROKE or (last.value, event.value) in _REPEATED_CLICKS)
    )


def _without_box(element: Element | None) -> Element | None:
    """A field can grow or scroll into view as it is typed into, and is still the same one."""
    return element and replace(element, box=None)


def _merge(parts: list[Effect]) -> Effect:
    effect = parts[-1]
    if effect.action == KEYSTROKE:
        effect = replace(effect, action="type", value="".join(part.value or "" for part in parts))
    if len(parts) == 1:
        return effect
    seconds = [part.seconds for part in parts if part.seconds is not None]
    return replace(
        effect,
        entries=parts[0].entries[:1] + effect.entries[-1:],
        seconds=sum(seconds) if seconds else None,
    )
