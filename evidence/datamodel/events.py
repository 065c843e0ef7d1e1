"""Events: what entries mean. What a source does not say is None, never zero."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import UNSET, Struct, UnsetType

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.entries import Stated
from stillframe._core.evidence.datamodel.pictures import says_covered

STILL = "stillframe"
"""The `how` of a still: a snapshot that the recorder took, and the agent never saw."""

CheckedBy = Literal["agent", "output", "harness", "judge", "person", "script", "unknown"]
"""Whose verdict a check is. `output` is a pattern that was sought in what the agent printed,
`judge` is a model, and `unknown` is a log that does not say."""


class Box(NamedTuple):
    """A rectangle in a tab's viewport, in CSS pixels from its top left corner."""

    x: int
    y: int
    width: int
    height: int


class Element(Struct, frozen=True, kw_only=True):
    """An element of a page, such as a link or a text field."""

    id: str = ""
    """The browser's or the tool's own handle. It can change from one snapshot to the next."""
    role: str = ""
    name: str = ""
    url: str | None = None
    secret: bool = False
    """True for a field that takes a password, a one-time code, or a card's number or code."""
    box: Box | None = None
    """Where it was, if the recorder looked at the page itself."""

    def __str__(self) -> str:
        return f'{self.role} "{self.name}"'.lstrip() if self.name else self.role or self.id


class Image(Struct, frozen=True, kw_only=True):
    url: str
    """A `data:` URL where the source holds the picture itself."""
    at: int | None = None
    """In a prompt, how many characters of the turn's text come before it."""
    detail: str | None = None

    @property
    def is_covered(self) -> bool:
        """Whether it is from a bundle whose publisher covered a part of it."""
        return says_covered(self.url)


class ToolCall(Struct, frozen=True, kw_only=True):
    id: str = ""
    name: str
    arguments: Any = None
    """Parsed where they are JSON, and otherwise the text as sent."""


class Tool(Struct, frozen=True, kw_only=True):
    name: str
    description: str = ""
    parameters: Any = None
    extra: dict[str, Any] | None = None
    """The other fields of its definition, as the API names them."""


class Turn(Struct, frozen=True, kw_only=True):
    """One message of a prompt. Its role is system, user, assistant or tool."""

    role: str
    text: str = ""
    images: tuple[Image, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    answers: str | None = None
    """For a tool's result, the id of the call."""
    reasoning: str = ""
    extra: dict[str, Any] | None = None
    """Its other fields, as the API names them. Content of other types is under `parts`."""


class Source(Struct, frozen=True):
    """The location of an imported event in its source file."""

    place: str
    """Such as `line 12` or `/steps/3`."""
    record: Any = None
    """The whole row or line, where the file is a table or a log."""


class _Event(Struct, frozen=True, kw_only=True, tag_field="kind", tag=str.lower):
    step: int = 0
    time: float | None = None
    """Seconds since the run began."""
    seconds: float | None = None
    """How long the service took."""
    tap: str = ""
    entries: tuple[int, ...] = ()
    """Where it comes from: the indexes of its first and last entry."""
    source: Source | None = None
    hidden_fields: dict[str, str] | UnsetType = UNSET
    """In a bundle, the hole of each part that is hidden whole, by a path such as `messages[0]`.

    A hidden list reads as one item that is its hole, and a hidden number as None.
    """

    def hides(self, *names: str) -> bool:
        """Whether a bundle hides the whole of one of these fields."""
        return any(name in (self.hidden_fields or ()) for name in names)

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class Snapshot(_Event, frozen=True, kw_only=True):
    """The agent looked at a page. In a still, the recorder did."""

    how: str = ""
    """The method or tool that it used."""
    url: str | None = None
    title: str | None = None
    text: str = ""
    elements: tuple[Element, ...] = ()
    image: Image | None = None
    error: str | None = None

    @property
    def is_still(self) -> bool:
        return self.how == STILL


class Prompt(_Event, frozen=True, kw_only=True):
    """The agent asked a model."""

    dialect: str = ""
    model: str | None = None
    messages: tuple[Turn, ...] = ()
    tools: tuple[Tool, ...] = ()
    schema: Any = None
    """The JSON schema that the answer was held to. `{}` asks for any JSON."""
    settings: dict[str, Any] = {}
    """The request's other fields. Sampling settings have OpenAI chat's names in every dialect."""


class Response(_Event, frozen=True, kw_only=True):
    """The model's answer to the prompt of the same step, or the error that came instead."""

    model: str | None = None
    text: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    finish: str | None = None
    """The finish reason, as the API names it."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    tokens_per_second: float | None = None
    status: int | None = None
    error: str | None = None


class Effect(_Event, frozen=True, kw_only=True):
    """The agent did something to a page."""

    action: str
    """navigate, click, type, press, select, scroll, open, close, script, or a tool's own word."""
    element: Element | None = None
    value: str | None = None
    """The address, the text or the key."""
    error: str | None = None


class Check(_Event, frozen=True, kw_only=True):
    """A named part of a run's outcome."""

    name: str
    ok: bool
    by: CheckedBy


class Note(_Event, frozen=True, kw_only=True):
    """Anything else: the agent's remark, stillframe's, traffic of no known dialect, or damage."""

    text: str
    by: Literal["agent", "stillframe", "raw", "damage"] = "agent"
    data: Any = None


Event = Snapshot | Prompt | Response | Effect | Check | Note


_decode_event: Callable[[bytes], Event] = msgspec.json.Decoder(Event).decode
_MAX_FLAT_BRACKETS = 16


class Step(Struct, frozen=True):
    """One decision: the snapshots before it, a prompt, its response, the effects after it."""

    number: int
    events: tuple[Event, ...]

    @property
    def snapshots(self) -> list[Snapshot]:
        """Those that the agent took."""
        return [e for e in self.events if isinstance(e, Snapshot) and not e.is_still]

    @property
    def still(self) -> Snapshot | None:
        """The recorder's own picture of the page, from when the prompt was sent."""
        return next((e for e in self.events if isinstance(e, Snapshot) and e.is_still), None)

    @property
    def prompt(self) -> Prompt | None:
        return next((event for event in self.events if isinstance(event, Prompt)), None)

    @property
    def response(self) -> Response | None:
        """The last one, where the prompt failed and was sent again."""
        return next((e for e in reversed(self.events) if isinstance(e, Response)), None)

    @property
    def effects(self) -> list[Effect]:
        return [event for event in self.events if isinstance(event, Effect)]


def to_entry(event: Event) -> Stated:
    return Stated(time=event.time or 0.0, body=jsontext.dumps(event).encode())


def from_entry(entry: Stated) -> Event:
    # Most events are flat, strict JSON, which can be decoded in one go.
    if entry.body.count(b"{") + entry.body.count(b"[") < _MAX_FLAT_BRACKETS:
        try:
            return _decode_event(entry.body)
        except ValueError:
            pass
    event: Event = msgspec.convert(jsontext.loads(entry.body), Event)
    return event


def validate_event(event: Event) -> None:
    """Raise if a field has the wrong type, which a struct does not check when it is made."""
    fields = msgspec.to_builtins(event, builtin_types=(bytes, bytearray))
    converted = msgspec.convert(fields, type(event), builtin_types=(bytes, bytearray))
    # Converting turns a dict into a struct. In the event itself it must be one already.
    for name in event.__struct_fields__:
        given, expected = getattr(event, name), getattr(converted, name)
        if isinstance(expected, tuple) and expected:
            given, expected = next(iter(given)), expected[0]
        if isinstance(expected, Struct) and not isinstance(given, type(expected)):
            raise TypeError(f"{name} needs {type(expected).__name__}, not {type(given).__name__}")
