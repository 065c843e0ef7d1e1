"""Splits a streamed reply into the frames that are sealed, and joins a model's deltas.

A model streams a secret a few characters at a time. Only once the deltas are joined is it one
text that can be found and hidden.

The frames are copied into the seal, so a kind of stream that is added here changes no earlier
root. They must not depend on what is installed, which is why this module does not ask the model
dialects: it has its own lists of the paths that are a model's, and of the fields that are deltas.
The stream of an API that is not listed here is sealed frame by frame, unjoined.
"""

import re
from dataclasses import dataclass
from typing import Any

from stillframe._core.evidence.base import aws_event_stream, json_array, sse
from stillframe._core.evidence.seal.values import JsonObject, body_to_value

_SSE_START = re.compile(rb"(\xef\xbb\xbf)?\s*(data|event|id|retry)?:")
_JSON_LINE_BREAK = re.compile(rb"}\r?\n{")
_MODEL_PATH = re.compile(
    r"(/completions?|/messages|/responses|/api/(chat|generate)|:streamGenerateContent"
    r"|/converse-stream)$"
)
DELTA_FIELDS = frozenset(
    [
        "content",
        "text",
        "response",
        "refusal",
        "reasoning",
        "reasoning_content",
        "thinking",
        "arguments",
        "partial_json",
        "delta",
        "transcript",
        "stringValue",
    ]
)
_PER_TOKEN_FIELDS = frozenset({"logprobs", "tokens", "token_ids", "completion_probabilities"})
# These say which text of the reply a delta continues.
_IDENTITY_FIELDS = (
    "type",
    "index",
    "item_id",
    "output_index",
    "content_index",
    "summary_index",
    "thought",
    "jsonPath",
    "contentBlockIndex",
)
# These differ from one frame to the next, and say nothing that the last frame does not.
_VOLATILE_FIELDS = frozenset(
    {"created", "created_at", "sequence_number", "obfuscation", "tokens_predicted"}
)


def is_sse(body: bytes) -> bool:
    """Whether a body begins as server-sent events do."""
    return bool(_SSE_START.match(body))


def parse_frames(body: bytes, path: str) -> list[JsonObject] | None:
    """A frame for each event or JSON line. None if the body is not a stream of text."""
    if path.endswith(":streamGenerateContent") and json_array.is_array_of_objects(body):
        return _array_frames(body)
    if path.endswith("/converse-stream") and aws_event_stream.is_event_stream(body):
        # A last message that was cut off is left out: no client has read it, and as bytes it
        # could hold a piece of a secret that nothing would find.
        frames = list(map(_aws_frame, aws_event_stream.parse(body)[0]))
    elif is_sse(body):
        frames = [_event_frame(event) for event in sse.parse(body.decode(errors="surrogateescape"))]
    elif body.startswith(b"{") and _JSON_LINE_BREAK.search(body):
        frames = [_data_frame(line) for line in body.splitlines() if line.strip()]
        if not all("json" in frame for frame in frames[:-1]):
            return None
    else:
        return None
    if any("bytes" in frame for frame in frames):
        return None
    return _join_deltas(frames) if _MODEL_PATH.search(path) else frames


def _data_frame(data: bytes) -> JsonObject:
    frame = body_to_value(data) or {"text": ""}
    return {"json": frame["json"]} if "json" in frame else frame


def _array_frames(body: bytes) -> list[JsonObject] | None:
    """A streamed JSON array is one frame. A last item that was cut off is another, as text."""
    items = list(map(_data_frame, json_array.split_objects(body)))
    cut_off = [] if "json" in items[-1] else [items.pop()]
    if not all("json" in item for item in items):
        return None
    return [{"json": [item["json"] for item in _join_deltas(items)]}, *cut_off]


def _aws_frame(message: aws_event_stream.EventMessage) -> JsonObject:
    frame = _data_frame(message.payload)
    if type(frame.get("json")) is dict:
        frame["json"].pop("p", None)  # Padding, whose length may tell that of the delta.
    return {"headers": message.headers} | frame


def _event_frame(event: sse.ServerSentEvent) -> JsonObject:
    # Format 1 differs from the SSE standard here: a line `data` with no colon is not data.
    frame: JsonObject = {"fields": [line for line in event.lines if not line.startswith("data:")]}
    data = [line[5:].removeprefix(" ") for line in event.lines if line.startswith("data:")]
    if data:
        frame |= _data_frame("\n".join(data).encode(errors="surrogateescape"))
    return frame


def _join_deltas(frames: list[JsonObject]) -> list[JsonObject]:
    """Join the deltas. Of a row of equal frames that this leaves empty, keep only the first."""
    joiner = _DeltaJoiner()
    kept: list[JsonObject] = []
    previous_remainder = None
    for frame in frames:
        is_emptied = joiner.add(frame.get("json"))
        remainder = _without_volatile_fields(frame["json"]) if is_emptied else None
        if remainder is None or remainder != previous_remainder:
            kept.append(frame)
        previous_remainder = remainder
    joiner.finish()
    return kept


def _without_volatile_fields(data: Any) -> Any:
    if type(data) is not dict:
        return data
    return {key: value for key, value in data.items() if key not in _VOLATILE_FIELDS}


@dataclass(slots=True)
class _Deltas:
    """The deltas of one text or list, and the field of the first, where they will be joined."""

    parent: JsonObject
    key: str
    pieces: list[Any]


class _DeltaJoiner:
    """Moves each delta to the first frame that had one at the same path."""

    def __init__(self) -> None:
        self._by_path: dict[tuple[Any, ...], _Deltas] = {}
        self._all: list[_Deltas] = []
        self._moves = 0

    def add(self, data: Any) -> bool:
        """Take the deltas out of a frame. True if it had some, and all went to earlier frames."""
        moves_before = self._moves
        texts_before = len(self._all)
        self._collect(data, (), per_token=False)
        return self._moves > moves_before and len(self._all) == texts_before

    def finish(self) -> None:
        """Write the joined deltas into their first frames."""
        for deltas in self._all:
            if type(deltas.pieces[0]) is str:
                deltas.parent[deltas.key] = "".join(deltas.pieces)
            else:
                deltas.parent[deltas.key] = [item for piece in deltas.pieces for item in piece]

    def _collect(self, value: Any, path: tuple[Any, ...], per_token: bool) -> None:
        if type(value) is list:
            for item in value:
                self._collect(item, path, per_token)
        if type(value) is not dict:
            return
        # OpenAI gives a tool call's `type` with its first delta only.
        names = _IDENTITY_FIELDS[1:] if value.get("type") == "function" else _IDENTITY_FIELDS
        path += tuple(repr(value[name]) for name in names if value.get(name))
        if value.get("name"):  # Some servers give all tool calls one index. A name begins the next.
            self._by_path.pop((*path, "arguments", str), None)
            self._end_texts_under((*path, "partialArgs"))
        for key, item in value.items():
            is_per_token = per_token or key in _PER_TOKEN_FIELDS
            is_tool_input = key == "input" and path[-1:] == ("toolUse",)
            is_text_delta = type(item) is str and (key in DELTA_FIELDS or is_tool_input)
            if item and (is_text_delta or (type(item) is list and is_per_token)):
                self._move(value, key, (*path, key, type(item)))
            else:
                self._collect(item, (*path, key), is_per_token)

    def _end_texts_under(self, prefix: tuple[Any, ...]) -> None:
        for path in [path for path in self._by_path if path[: len(prefix)] == prefix]:
            del self._by_path[path]

    def _move(self, parent: JsonObject, key: str, path: tuple[Any, ...]) -> None:
        delta = parent[key]
        if path in self._by_path:
            self._by_path[path].pieces.append(delta)
            parent[key] = delta[:0]
            self._moves += 1
        else:
            self._by_path[path] = _Deltas(parent, key, [delta])
            self._all.append(self._by_path[path])
