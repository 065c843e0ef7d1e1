"""Formats events and entries as text: on one line, or in full."""

from collections.abc import Iterator, Sequence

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
    Image,
    Note,
    Prompt,
    Response,
    Snapshot,
    ToolCall,
    Turn,
)

CHECKED_BY = {
    "agent": "the agent's own word",
    "output": "sought in its output",
    "harness": "the harness's word",
    "judge": "by a model judge",
    "person": "by a person",
    "script": "by a script",
    "unknown": "the log does not say whose",
}
_MAX_HIDDEN = 5


def _join(*parts: object, separator: str = " ") -> str:
    """Join the parts that are not empty or None."""
    return separator.join(str(part) for part in parts if part)


def _format_call(call: ToolCall) -> str:
    return f"{call.name}({jsontext.dumps(call.arguments)})"


def answer_text(response: Response) -> str:
    """The text of a response, and then its tool calls."""
    return _join(response.text, *map(_format_call, response.tool_calls), separator="\n")


def headline(event: Event) -> str:
    """Summarise an event on about one line."""
    return _with_hidden(_headline(event), event)


def describe_hidden(event: Event, beside: str = "") -> str:
    """Name the parts of an event that a bundle hides whole, unless `beside` has their holes."""
    hidden = (event.hidden_fields or {}).items()
    parts = [f"{path} {hole}" for path, hole in hidden if hole not in beside]
    more = f" and {len(parts) - _MAX_HIDDEN:,} more" if len(parts) > _MAX_HIDDEN else ""
    return f"hidden: {', '.join(parts[:_MAX_HIDDEN])}{more}" if parts else ""


def _with_hidden(line: str, event: Event) -> str:
    hidden = event.hidden_fields and describe_hidden(event, line)
    return _join(line, hidden and f"({hidden})")


def _headline(event: Event) -> str:
    match event:
        case Snapshot():
            return _with_error(_snapshot_headline(event), event.error)
        case Prompt():
            return _prompt_headline(event)
        case Response():
            return response_headline(event, answer_text(event))
        case Effect():
            action = _join(event.action, event.element, one_line(event.value or ""))
            return _with_error(action, event.error)
        case Check():
            return f"{event.name}: {'passed' if event.ok else 'failed'} ({CHECKED_BY[event.by]})"
        case Note():
            author = "" if event.by == "agent" else f"{event.by}:"
            return _join(author, one_line(event.text, 240))


def _with_error(text: str, error: str | None) -> str:
    return _join(text, f"(error: {one_line(error)})") if error else text


def _snapshot_headline(snapshot: Snapshot) -> str:
    title = f'"{one_line(snapshot.title)}"' if snapshot.title else ""
    parts = [_join(title, snapshot.url) or snapshot.how]
    if snapshot.elements and not snapshot.hides("elements"):
        parts.append(count(len(snapshot.elements), "element"))
    else:
        parts.append(one_line(snapshot.text, 60))
    if snapshot.image:
        parts.append(
            "a screenshot, partly covered" if snapshot.image.is_covered else "a screenshot"
        )
    return _join(*parts, separator=", ")


def count_images(prompt: Prompt) -> int:
    return sum(len(turn.images) for turn in prompt.messages)


def describe_images(images: Sequence[Image]) -> str:
    covered = sum(image.is_covered for image in images)
    return _join(
        count(len(images), "image"), covered and f"{covered} partly covered", separator=", "
    )


def _prompt_headline(prompt: Prompt) -> str:
    last_text = prompt.messages[-1].text if prompt.messages else ""
    sizes = count(len(prompt.messages), "message")
    if prompt.hides("messages"):
        sizes = "the messages are hidden"
    if images := [image for turn in prompt.messages for image in turn.images]:
        sizes += f", {describe_images(images)}"
    return f"{one_line(last_text)} ({sizes})"


def response_headline(response: Response, answer: str) -> str:
    """A response's line, with `answer` standing for what it said."""
    costs = []
    if response.input_tokens is not None and response.output_tokens is not None:
        costs.append(f"{response.input_tokens} + {response.output_tokens} tokens")
    if response.seconds:
        costs.append(f"{response.seconds:.2f} s")
    text = _join(one_line(answer, 200), costs and f"({', '.join(costs)})")
    return _with_hidden(_with_error(text, response.error), response)


def full_text(event: Event) -> str:
    """All the text that an event holds."""
    text = "\n".join(part for part in _text_parts(event) if part)
    return _join(text, event.hidden_fields and describe_hidden(event, text), separator="\n")


def turn_text(turn: Turn) -> str:
    pictures = turn.images and f"[{describe_images(turn.images)}]"
    return _join(f"[{turn.role}]", turn.text, pictures, *map(_format_call, turn.tool_calls))


def _text_parts(event: Event) -> Iterator[str | None]:
    match event:
        case Snapshot():
            yield from (event.title, event.url, event.text or "\n".join(map(str, event.elements)))
        case Prompt():
            yield from map(turn_text, event.messages)
            yield from (f"[tool] {tool.name}: {tool.description}" for tool in event.tools)
        case Response():
            yield from (event.reasoning and f"[reasoning] {event.reasoning}", answer_text(event))
        case Effect():
            yield _join(event.action, event.element, event.value)
        case Check():
            yield _headline(event)
        case Note():
            data = event.data
            yield from (event.text, data if isinstance(data, str | None) else jsontext.dumps(data))
    yield getattr(event, "error", None)


def entry_line(entry: Entry) -> str:
    """Describe an entry on one line, without its body."""
    kind = type(entry).__name__.lower()
    match entry:
        case Request():
            return f"{kind} {entry.call} to {entry.tap}: {entry.method} {entry.target}"
        case Reply():
            return f"{kind} {entry.call}: {entry.status} {entry.reason}"
        case Message():
            return f"{kind} {entry.call} from the {entry.by}"
        case End():
            return _join(
                f"{kind} {entry.call} by the {entry.by}", entry.code, entry.error, separator=": "
            )
        case Output():
            return entry.stream
        case Facts():
            return entry.topic
        case Exit():
            return _join(entry.ending, entry.code is not None and f"with {entry.code}", entry.error)
        case Damaged():
            return f"{kind}: {entry.error}"
    return _join(kind, getattr(entry, "call", None))
