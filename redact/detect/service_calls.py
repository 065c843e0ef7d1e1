"""Pairs what the agent asked of a browser or a tool with the answer, whatever the protocol."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.bounded_dict import BoundedDict
from stillframe._core.evidence.base.jsonrpc import parse_envelope
from stillframe._core.evidence.datamodel.entries import PAGES
from stillframe._core.evidence.dialects.nested_sessions import WRAPPER_METHODS, unwrap
from stillframe._core.evidence.seal.values import JsonObject

_MAX_OPEN_CALLS = 4096
# Anything longer is a prompt, or a library that is being installed in the page.
_MAX_PARAMS_BYTES = 1 << 16


class ServiceCall(NamedTuple):
    """A command with its result, or else an event that a service sent unasked."""

    method: str
    """Such as `Runtime.evaluate`, `tools/call` or `GET /session/1/title`."""
    params: bytes
    result: bytes = b""
    session: str = ""
    """The CDP session. Without one, it is the end of the socket's path, which names a target."""
    is_event: bool = False

    def parse_params(self) -> JsonObject:
        return _to_object(self.params)

    def parse_result(self) -> JsonObject:
        return _to_object(self.result)


class CallPairing:
    """Give it the entry records of one run, in order."""

    def __init__(self) -> None:
        self._requests: BoundedDict[int, tuple[str, ServiceCall]] = BoundedDict(_MAX_OPEN_CALLS)
        """By the number of a call: its tap, and its request."""
        self._socket_paths: dict[int, str] = {}
        self._commands: BoundedDict[object, ServiceCall] = BoundedDict(_MAX_OPEN_CALLS)

    def add(self, entry: JsonObject, body: bytes) -> Iterator[ServiceCall]:
        """The calls that this record ends."""
        number = entry.get("call", 0)
        if entry["type"] == "request" and entry.get("tap") != PAGES:
            method = f"{entry['method']} {entry['target']}"
            self._requests[number] = entry.get("tap", ""), ServiceCall(method, _if_short(body))
            if b'"jsonrpc"' in body[:_MAX_PARAMS_BYTES]:
                yield from self._add_message(entry.get("tap", ""), "", body, is_command=True)
        elif entry["type"] == "message":
            if number in self._requests:
                self._socket_paths[number] = self._requests.pop(number)[1].method
            if path := self._socket_paths.get(number):
                is_command = entry["by"] == "agent"
                yield from self._add_message(number, path.rpartition("/")[2], body, is_command)
        elif entry["type"] == "chunk" and number in self._requests:
            tap, request = self._requests[number]
            for frame in entry.get("frames", ()):
                if type(message := frame.get("json")) is dict and "jsonrpc" in message:
                    yield from self._add_message(tap, "", jsontext.dumps(message).encode(), False)
            if b'"jsonrpc"' in request.params:
                yield from self._add_message(tap, "", body, is_command=False)
            elif body:
                del self._requests[number]
                yield request._replace(result=body)
        elif entry["type"] == "end" and number in self._requests:  # It may have had no body.
            yield self._requests.pop(number)[1]

    def _add_message(
        self, channel: object, target: str, body: bytes, is_command: bool
    ) -> Iterator[ServiceCall]:
        with suppress(ValueError, RecursionError):  # It is in no protocol that we know.
            message = parse_envelope(body.rstrip(b"\0"))
            while message.method in WRAPPER_METHODS:
                message = unwrap(message).envelope
            key, session = (channel, message.session, message.id), message.session or target
            params = bytes(message.params)
            if is_command and message.method:
                self._commands[key] = ServiceCall(message.method, _if_short(params), b"", session)
            elif message.method:
                yield ServiceCall(message.method, params, b"", session, is_event=True)
            elif not is_command and (command := self._commands.pop(key, None)):
                yield command._replace(result=bytes(message.result))


def _if_short(params: bytes) -> bytes:
    return params if len(params) < _MAX_PARAMS_BYTES else b""


def _to_object(data: bytes) -> JsonObject:
    value = jsontext.try_loads(data)
    return value if type(value) is dict else {}


def collect(value: Any) -> tuple[list[str], list[JsonObject]]:
    """The strings and the objects in a JSON value. It is several times faster than a generator."""
    strings, objects, pending = [], [], [value]
    for item in pending:
        kind = type(item)
        if kind is str:
            strings.append(item)
        elif kind is dict:
            objects.append(item)
            pending += item.values()
        elif kind is list:
            pending += item
    return strings, objects
