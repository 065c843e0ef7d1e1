"""JSON-RPC, and the protocols that share its shape (CDP, BiDi): envelopes, and pairing by id."""

from collections.abc import Hashable, Iterator
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Raw, Struct

from stillframe._core.evidence.base import jsontext

T = TypeVar("T")

SERVER_ERROR = -32000
_EMPTY_OBJECT = Raw(b"{}")


class Envelope(Struct, gc=False):
    """The outer fields of a message. Most messages give no event, so the payload stays unparsed."""

    id: int | str | None = None
    method: str = ""
    """Empty in a reply."""
    session: str = msgspec.field(default="", name="sessionId")
    jsonrpc: str = ""
    """The version, `2.0`. Empty in CDP and BiDi."""
    params: Raw = _EMPTY_OBJECT
    result: Raw = _EMPTY_OBJECT
    error: Any = None
    message: Any = None
    """The text of an error, where it stands beside `error` and not inside it."""


_decode_envelope = msgspec.json.Decoder(Envelope).decode


def parse_envelope(body: bytes) -> Envelope:
    """Parse a request, a reply or a notification.

    Raises ValueError for anything else, and RecursionError if it nests too deep.
    """
    try:
        envelope = _decode_envelope(body)
    except ValueError:
        # msgspec refuses NaN, lone surrogates, and the NUL that ends a message on a pipe.
        fields = parse_object(body.removesuffix(b"\0"))
        payload = {
            key: Raw(jsontext.dumps(fields.pop(key)).encode())
            for key in ("params", "result")
            if key in fields
        }
        envelope = msgspec.structs.replace(msgspec.convert(fields, Envelope), **payload)
    if not envelope.method and envelope.id is None:
        raise ValueError("neither a method nor an id")
    return envelope


def parse_object(body: bytes) -> dict[str, Any]:
    """Parse a JSON object, even with bytes that are not UTF-8 in it. Raises ValueError."""
    value = jsontext.try_loads(body)
    if not isinstance(value, dict):
        value = jsontext.try_loads(body.decode(errors="surrogateescape").removeprefix("\ufeff"))
    if not isinstance(value, dict):
        raise ValueError("not a JSON object")
    return value


class PendingRequests(Generic[T]):
    """A value for each request on one connection that has had no reply yet."""

    def __init__(self) -> None:
        # Some clients send id 1 every time, so requests with equal ids queue up.
        self._queues: dict[tuple[Hashable, Hashable], list[T]] = {}

    def add(self, id: Hashable, session: Hashable, value: T) -> None:
        self._queues.setdefault((id, session), []).append(value)

    def pop(self, id: Hashable, session: Hashable) -> T:
        """Remove the oldest request that a reply answers. Raises KeyError if there is none."""
        key = id, session
        if key not in self._queues and not session:
            # Chromium leaves the session out of its reply when that session is gone.
            key = next((other for other in self._queues if other[0] == id), key)
        queue = self._queues[key]
        if len(queue) == 1:
            del self._queues[key]
        return queue.pop(0)

    def __iter__(self) -> Iterator[T]:
        for queue in self._queues.values():
            yield from queue
