"""Effects as a person would count them: a word typed key by key is one, as is a double click."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Effect, Element, Event

KEYSTROKE = "keystroke"
"""The action of one typed character. `merge_gestures` turns a series of them into one `type`."""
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
        and (event.action, event.tap, event.element, event.error)
        == (last.action, last.tap, last.element, last.error)
        and (event.action == KEYSTROKE or (last.value, event.value) in _REPEATED_CLICKS)
    )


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
