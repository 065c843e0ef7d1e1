"""Effects as a person would count them: a word typed key by key is one, as is a double click."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Effect, Element, Event

KEYSTROKE = "keystroke"
"""The action of one typed character. It leaves here as `type`."""
DRAG_PIXELS = 5
"""A button that is released further than this from where it was pressed has dragged."""
_REPEATED_CLICKS = {(None, "double"), ("double", "triple")}


def click(element: Element | None, button: str = "left", count: int = 1) -> Effect:
    value = button if button in ("right", "middle") else {2: "double", 3: "triple"}.get(count)
    return Effect(action="click", element=element, value=value)


def dialog(accepted: bool, text: str | None) -> Effect:
    return Effect(action="accept" if accepted else "dismiss", value=text or None)


def merged(events: Iterable[Event]) -> Iterator[Event]:
    held: list[Effect] = []
    for event in events:
        if held and not _continues(held[-1], event):
            yield _joined(held)
            held.clear()
        if isinstance(event, Effect) and event.action in (KEYSTROKE, "click"):
            held.append(event)
        else:
            yield event
    if held:
        yield _joined(held)


def _continues(last: Effect, event: Event) -> bool:
    return (
        isinstance(event, Effect)
        and (event.action, event.tap, event.element, event.error)
        == (last.action, last.tap, last.element, last.error)
        and (event.action == KEYSTROKE or (last.value, event.value) in _REPEATED_CLICKS)
    )


def _joined(parts: list[Effect]) -> Effect:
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
