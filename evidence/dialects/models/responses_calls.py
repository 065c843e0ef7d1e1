"""Makes one plain call of each response that the Responses API delivers in some other way.

A background response comes in later polls or resumed streams, and a WebSocket carries many
responses. Either way the result is a POST whose reply is a stream, which the dialect can read.
"""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import unquote

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.bounded_dict import BoundedDict
from stillframe._core.evidence.base.limits import TooLarge
from stillframe._core.evidence.datamodel.entries import End, Message, Reply, Request
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.evidence.dialects.models.openai_responses import (
    FINAL_EVENTS,
    OPENAI_RESPONSES,
    UNFINISHED_STATUSES,
)
from stillframe._core.evidence.dialects.payloads import Json, parse_json_object, split_stream

_FOLLOW_UP_PATH = re.compile(r"/responses/(?P<id>[^/]+)(?P<cancel>/cancel)?$")
_MAX_FINISHED = 1000


class SocketUpdate(NamedTuple):
    """The call that a message has begun, or those that it has ended."""

    begun: Call | None = None
    ended: Sequence[Call] = ()


@dataclass
class _OpenResponse:
    """A response that was asked for, and the pieces of it that have come."""

    request: Request
    first_entry: int
    last_entry: int
    end_time: float
    id: str = ""
    pieces: list[Json] = field(default_factory=list)
    is_damaged: bool = False
    is_finished: bool = False

    def add(self, piece: Json) -> None:
        """Add an event of its stream, or the whole response as a poll gives it."""
        match piece:
            case {"response": {"id": str(id)}} | {"id": str(id), "status": _}:
                self.id = id
        if "type" in piece:
            self.is_finished |= piece["type"] in (*FINAL_EVENTS, "error")
        elif piece.get("status") in (None, *UNFINISHED_STATUSES):
            return
        else:  # All that was streamed is in it, so nothing that was lost matters.
            self.is_finished = True
            self.is_damaged = False
        self.pieces.append(piece)

    def extend_to(self, call: Call) -> None:
        self.last_entry = call.last_entry
        self.end_time = call.end_time
        self.is_damaged |= call.damaged

    def to_call(self, interruption: str = "") -> Call:
        # A resumed stream may repeat events that the tap had passed on and the agent had not read.
        unique = {
            str(piece.get("sequence_number", f"at {position}")): piece
            for position, piece in enumerate(self.pieces)
        }
        lines = "\n".join(map(jsontext.dumps, unique.values()))
        return Call(
            self.request,
            self.first_entry,
            self.last_entry,
            self.end_time,
            Reply(status=200, body=lines.encode()),
            end=End(error=interruption),
            damaged=self.is_damaged,
        )


class ResponsesCalls:
    """Follows the background responses and the Responses sockets of one run."""

    def __init__(self) -> None:
        self._background: dict[tuple[str, str], _OpenResponse] = {}
        """By the tap and the response's id."""
        self._lanes: dict[int, dict[str, deque[_OpenResponse]]] = {}
        """By the first entry of a socket, and by `stream_id`. A lane answers in order."""
        self._finished: BoundedDict[tuple[str, str], None] = BoundedDict(_MAX_FINISHED)

    def add_call(self, call: Call) -> list[Call]:
        """Take a call that is over, and give those to read now. Most calls are given back."""
        if call.first_entry in self._lanes:
            return [*self._close_socket(call), call]
        if call.status != 200:  # A poll that failed may be why the run went wrong, so it shows.
            return [call]
        try:
            if _begins_background_response(call):
                return self._begin_background(call)
            if key := _follow_up_key(call):
                return self._follow_up(key, call)
        except TooLarge:  # Whatever reads the call next says so.
            pass
        return [call]

    def add_message(self, index: int, message: Message, socket: Call) -> SocketUpdate | None:
        """Take a message of a socket. None if it is no part of a response."""
        if not socket.path.endswith(OPENAI_RESPONSES.path):
            return None
        event = parse_json_object(message.body) or {}
        kind = str(event.get("type"))
        lanes = self._lanes.setdefault(socket.first_entry, {})
        lane = lanes.setdefault(str(event.pop("stream_id", None)), deque())
        if message.by == "agent":
            if kind != "response.create":
                return None
            request = _as_post(event, message, socket)
            lane.append(_OpenResponse(request, index, index, message.time))
            return SocketUpdate(begun=Call(request, index, index, message.time))
        match event:
            case {"response": {"id": str(id)}} if (socket.request.tap, id) in self._finished:
                return SocketUpdate()  # `response.failed` may follow the error that has ended it.
        is_of_response = kind == "error" or kind.startswith("response.")
        if not lane or not is_of_response or kind.startswith("response.steer"):
            return None
        lane[0].extend_to(socket)
        lane[0].add(event)
        return SocketUpdate(ended=[self._finish(lane.popleft())] if lane[0].is_finished else [])

    def unfinished(self) -> list[Call]:
        """The background responses whose end the agent never fetched."""
        reason = "the recording does not hold the end of this background response"
        return [response.to_call(reason) for response in self._background.values()]

    def _begin_background(self, call: Call) -> list[Call]:
        response = _OpenResponse(call.request, call.first_entry, call.last_entry, call.end_time)
        _add_reply(response, call)
        key = call.request.tap, response.id
        if not response.id or key in self._background:  # No later call can be told to be about it.
            return [call]
        if response.is_finished:
            self._finished[key] = None
            return [call]
        self._background[key] = response
        return []

    def _follow_up(self, key: tuple[str, str], call: Call) -> list[Call]:
        response = self._background.get(key)
        if not response:
            return [] if key in self._finished else [call]
        _add_reply(response, call)
        return [self._finish(self._background.pop(key))] if response.is_finished else []

    def _close_socket(self, socket: Call) -> list[Call]:
        reason = socket.error or "the socket closed before the answer ended"
        lanes = self._lanes.pop(socket.first_entry).values()
        return [response.to_call(reason) for lane in lanes for response in lane]

    def _finish(self, response: _OpenResponse) -> Call:
        self._finished[response.request.tap, response.id] = None
        return response.to_call()


def _begins_background_response(call: Call) -> bool:
    if call.method != "POST" or not call.path.endswith(OPENAI_RESPONSES.path):
        return False
    # This spares parsing most prompts a second time. No piece holds a key of the body itself.
    if b'"background"' not in (b"".join(call.cut_body[::2]) or call.request_body):
        return False
    return bool((parse_json_object(call.request_body) or {}).get("background"))


def _follow_up_key(call: Call) -> tuple[str, str] | None:
    """The tap and the id of the response that a call polls, resumes or cancels."""
    match = _FOLLOW_UP_PATH.search(call.path)
    if match and call.method == ("POST" if match["cancel"] else "GET"):
        return call.request.tap, unquote(match["id"])
    return None


def _add_reply(response: _OpenResponse, call: Call) -> None:
    whole = parse_json_object(call.body)
    response.extend_to(call)
    for piece in [whole] if whole else map(jsontext.try_loads, split_stream(call.body)):
        if isinstance(piece, dict):
            response.add(piece)


def _as_post(create: Json, message: Message, socket: Call) -> Request:
    """The request that says over HTTP what a `response.create` says."""
    body = {key: value for key, value in create.items() if key != "type"}
    body.setdefault("input", [])
    return replace(
        socket.request,
        method="POST",
        time=message.time,
        headers=(),
        body=jsontext.dumps(body).encode(),
    )
