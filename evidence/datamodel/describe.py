"""An event or an entry in words: on one line, or in full."""

from collections.abc import Iterator

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.text import count, one_line
from stillframe._core.evidence.datamodel.entries import (
    Damaged,
    End,
    Entry,
    Exit,
    Facts,
    Message,
    Output,
    Reply,
    Request,
)
from stillframe._core.evidence.datamodel.events import (
    Check,
    Effect,
    Event,
    Note,
    Prompt,
    Response,
    Snapshot,
    ToolCall,
)

CHECKED_BY = {
    "agent": "the agent's own word",
    "output": "sought in its output",
    "script": "by a script",
}


def _joined(*parts: object, by: str = " ") -> str:
    return by.join(str(part) for part in parts if part)


def _call(call: ToolCall) -> str:
    return f"{call.name}({jsontext.dumps(call.arguments)})"


def answer(response: Response) -> str:
    return _joined(response.text, *map(_call, response.tool_calls), by="\n")


def headline(event: Event) -> str:
    """What happened, in about a line."""
    failure = getattr(event, "error", None)
    error = failure and f"(error: {one_line(failure)})"
    match event:
        case Snapshot():
            seen = (
                count(len(event.elements), "element")
                if event.elements
                else one_line(event.text, 60)
            )
            place = _joined(event.title and f'"{one_line(event.title)}"', event.url) or event.how
            return _joined(_joined(place, seen, event.image and "a screenshot", by=", "), error)
        case Prompt():
            last = event.messages[-1].text if event.messages else ""
            return f"{one_line(last)} ({count(len(event.messages), 'message')})"
        case Response():
            has_tokens = event.input_tokens is not None and event.output_tokens is not None
            cost = _joined(
                has_tokens and f"{event.input_tokens} + {event.output_tokens} tokens",
                event.seconds and f"{event.seconds:.2f} s",
                by=", ",
            )
            return _joined(one_line(answer(event), 200), cost and f"({cost})", error)
        case Effect():
            return _joined(event.action, event.element, one_line(event.value or ""), error)
        case Check():
            return f"{event.name}: {'passed' if event.ok else 'failed'} ({CHECKED_BY[event.by]})"
        case Note():
            return _joined(event.by != "agent" and f"{event.by}:", one_line(event.text, 240))


def full_text(event: Event) -> str:
    """All the text that an event holds."""
    return "\n".join(part for part in _parts(event) if part)


def _parts(event: Event) -> Iterator[str | None]:
    match event:
        case Snapshot():
            yield from (event.title, event.url, event.text or "\n".join(map(str, event.elements)))
        case Prompt():
            for turn in event.messages:
                pictures = turn.images and f"[{count(len(turn.images), 'image')}]"
                yield _joined(f"[{turn.role}]", turn.text, pictures, *map(_call, turn.tool_calls))
            yield from (f"[tool] {tool.name}: {tool.description}" for tool in event.tools)
        case Response():
            yield from (event.reasoning and f"[reasoning] {event.reasoning}", answer(event))
        case Effect():
            yield _joined(event.action, event.element, event.value)
        case Check():
            yield headline(event)
        case Note():
            data = event.data
            yield from (event.text, data if isinstance(data, str | None) else jsontext.dumps(data))
    yield getattr(event, "error", None)


def entry_line(entry: Entry) -> str:
    """An entry without its body."""
    kind = type(entry).__name__.lower()
    match entry:
        case Request():
            return f"{kind} {entry.call} to {entry.tap}: {entry.method} {entry.target}"
        case Reply():
            return f"{kind} {entry.call}: {entry.status} {entry.reason}"
        case Message():
            return f"{kind} {entry.call} from the {entry.by}"
        case End():
            return _joined(
                f"{kind} {entry.call} by the {entry.by}", entry.code, entry.error, by=": "
            )
        case Output():
            return entry.stream
        case Facts():
            return entry.topic
        case Exit():
            return _joined(
                entry.ending, entry.code is not None and f"with {entry.code}", entry.error
            )
        case Damaged():
            return f"{kind}: {entry.error}"
    return _joined(kind, getattr(entry, "call", None))
