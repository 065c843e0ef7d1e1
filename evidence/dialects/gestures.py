"""Joining effects that a person would count as one: a word typed key by key, a double click."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from evidence.events import Effect, Event

KEYSTROKE = "keystroke"
"""The action of one typed character. It leaves here as `type`."""
_REPEATED_CLICKS = {(None, "double"), ("double", "triple")}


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
    return replace(
        effect,
        entries=parts[0].entries[:1] + effect.entries[-1:],
        seconds=sum(part.seconds or 0 for part in parts),
    )
