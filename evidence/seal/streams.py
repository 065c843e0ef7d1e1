"""A stream as frames, with a model's deltas joined so that a split secret is one text again.

The result is frozen in the seal, so this may improve.
"""

import re
from collections.abc import Iterator
from typing import Any

from stillframe._core.evidence.seal.values import Json, from_body

_SSE = re.compile(rb"(\xef\xbb\xbf)?\s*(data|event|id|retry)?:")
_LINE_END = re.compile(rb"\r\n|\r|\n")
_MODEL = re.compile(
    r"(/completions?|/messages|/responses|/api/(chat|generate)|:streamGenerateContent)$"
)
_DELTAS = frozenset(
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
    ]
)
_PER_TOKEN = frozenset({"logprobs", "tokens", "token_ids", "completion_probabilities"})
_IDENTITY = (
    "type",
    "index",
    "item_id",
    "output_index",
    "content_index",
    "summary_index",
    "thought",
)
# These differ from one frame to the next, and say nothing that the last frame does not.
_NOISE = frozenset({"created", "created_at", "sequence_number", "obfuscation", "tokens_predicted"})


def is_sse(body: bytes) -> bool:
    return bool(_SSE.match(body))


def frames_of(body: bytes, path: str) -> list[Json] | None:
    """None if the body is no stream."""
    if is_sse(body):
        frames = list(_events(body.removeprefix(b"\xef\xbb\xbf")))
    elif body.startswith(b"{") and re.search(rb"}\r?\n{", body):
        frames = [_frame(line) for line in _LINE_END.split(body) if line.strip()]
        if not all("json" in frame for frame in frames[:-1]):
            return None
    else:
        return None
    if any("bytes" in frame for frame in frames):
        return None
    return _joined(frames) if _MODEL.search(path) else frames


def _frame(data: bytes) -> Json:
    frame = from_body(data) or {"text": ""}
    return {"json": frame["json"]} if "json" in frame else frame


def _events(body: bytes) -> Iterator[Json]:
    fields: list[str] = []
    data: list[bytes] = []
    for line in [*_LINE_END.split(body), b""]:
        if line.startswith(b"data:"):
            data.append(line[5:].removeprefix(b" "))
        elif line:
            fields.append(line.decode(errors="surrogateescape"))
        elif fields or data:
            yield {"fields": fields} | (_frame(b"\n".join(data)) if data else {})
            fields, data = [], []


def _joined(frames: list[Json]) -> list[Json]:
    channels = _Channels()
    kept: list[Json] = []
    last_emptied = None
    for frame in frames:
        channels.moved = channels.opened = False
        channels.gather(frame.get("json"), (), per_token=False)
        emptied = _without_noise(frame) if channels.moved and not channels.opened else None
        if emptied is None or emptied != last_emptied:
            kept.append(frame)
        last_emptied = emptied
    channels.close()
    return kept


def _without_noise(frame: Json) -> Any:
    data = frame["json"]
    return {k: v for k, v in data.items() if k not in _NOISE} if type(data) is dict else data


class _Channels:
    """Moves each delta to the first frame that had one in the same place."""

    def __init__(self) -> None:
        self._open: dict[tuple[Any, ...], tuple[Json, str, list[Any]]] = {}
        self._all: list[tuple[Json, str, list[Any]]] = []
        self.moved = self.opened = False

    def gather(self, value: Any, place: tuple[Any, ...], per_token: bool) -> None:
        if type(value) is list:
            for item in value:
                self.gather(item, place, per_token)
        if type(value) is not dict:
            return
        # OpenAI gives a tool call's `type` with its first delta only.
        names = _IDENTITY[1:] if value.get("type") == "function" else _IDENTITY
        place += tuple(repr(value[name]) for name in names if value.get(name))
        if value.get("name"):  # Some servers give all tool calls one index. A name begins the next.
            self._open.pop((*place, "arguments", str), None)
        for key, item in value.items():
            counted = per_token or key in _PER_TOKEN
            is_delta = (type(item) is str and key in _DELTAS) or (type(item) is list and counted)
            if item and is_delta:
                self._move(value, key, (*place, key, type(item)))
            else:
                self.gather(item, (*place, key), counted)

    def _move(self, holder: Json, key: str, place: tuple[Any, ...]) -> None:
        if place in self._open:
            self._open[place][2].append(holder[key])
            holder[key], self.moved = holder[key][:0], True
        else:
            self._open[place] = holder, key, [holder[key]]
            self._all.append(self._open[place])
            self.opened = True

    def close(self) -> None:
        for holder, key, pieces in self._all:
            is_text = type(pieces[0]) is str
            holder[key] = "".join(pieces) if is_text else [x for piece in pieces for x in piece]
