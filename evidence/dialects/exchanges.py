"""Pairing commands with their replies, as CDP, BiDi and MCP all need."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import msgspec
from msgspec import Raw, Struct

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Event
from stillframe._core.evidence.dialects.payloads import Json, as_object, error_text

_NOTHING = Raw(b"{}")


class Envelope(Struct, gc=False):
    """The outside of a message. Most messages are housekeeping, so the inside stays unparsed."""

    id: int | str | None = None
    method: str = ""
    session: str = msgspec.field(default="", name="sessionId")
    jsonrpc: str = ""
    params: Raw = _NOTHING
    result: Raw = _NOTHING
    error: Any = None
    message: Any = None


_decode = msgspec.json.Decoder(Envelope).decode


def opened(body: bytes) -> Envelope:
    """Raises an error of some kind unless this is a command, a reply or a pushed message."""
    try:
        envelope = _decode(body)
    except (msgspec.DecodeError, UnicodeError):
        # The fast parser refuses NaN, lone surrogates, and the NUL that ends a message on a pipe.
        fields = _object(body.removesuffix(b"\0"))
        inside = {
            key: Raw(_exact(fields.pop(key))) for key in ("params", "result") if key in fields
        }
        envelope = msgspec.structs.replace(msgspec.convert(fields, Envelope), **inside)
    if not envelope.method and envelope.id is None:
        raise ValueError("neither a method nor an id")
    return envelope


def _exact(value: Any) -> bytes:
    return jsontext.dumps(value).encode()


def _object(body: bytes) -> Json:
    if (
        not isinstance(value := jsontext.try_loads(body), dict)
        and (value := as_object(body)) is None
    ):
        raise ValueError("not a JSON object")
    return value


@dataclass
class Exchange:
    """A command with its reply, or a message that the service pushed."""

    command: Envelope
    path: str
    first: int
    last: int
    time: float
    seconds: float | None = None
    reply: Envelope | None = None
    error: str | None = None

    @property
    def method(self) -> str:
        return self.command.method

    @cached_property
    def params(self) -> Json:
        return _object(bytes(self.command.params))

    @cached_property
    def result(self) -> Json:
        return _object(bytes(self.reply.result)) if self.reply and not self.error else {}

    def answer(self, reply: Envelope, index: int, time: float) -> None:
        self.reply, self.last, self.seconds, self.time = reply, index, time - self.time, time
        if reply.error:
            self.error = error_text(reply.message or reply.error)

    def continues(self, earlier: "Exchange") -> None:
        """Count an earlier exchange as part of this one, as a press is part of a click."""
        self.first, self.error = earlier.first, earlier.error or self.error
        self.seconds = (self.seconds or 0) + (earlier.seconds or 0)


class Dialect(Protocol):
    """One is made for each tap, since what one socket showed explains what another does."""

    @staticmethod
    def speaks(envelope: Envelope) -> bool:
        """Whether a message with a method belongs to this protocol."""

    def wants(self, method: str) -> bool:
        """False for housekeeping."""

    def read(self, exchange: Exchange) -> Iterable[Event]: ...


class Socket:
    """The commands on one socket that wait for a reply."""

    def __init__(self, dialect: Dialect, path: str) -> None:
        self.dialect = dialect
        self._path = path
        # Some clients send id 1 every time, so equal ids queue up.
        self._waiting: dict[tuple[str, int | str | None], list[Exchange | None]] = {}

    def add(self, envelope: Envelope, by: str, index: int, time: float) -> Exchange | None:
        """The exchange that this message completes, if the dialect wants it.

        Raises LookupError for a message of another protocol, or a reply to nothing.
        """
        key = envelope.session, envelope.id
        if envelope.method:
            if not self.dialect.speaks(envelope):
                raise LookupError(envelope.method)
            wanted = self.dialect.wants(envelope.method)
            exchange = Exchange(envelope, self._path, index, index, time) if wanted else None
            if by == "service" or envelope.id is None:
                return exchange
            self._waiting.setdefault(key, []).append(exchange)
        elif by == "service" and (exchange := self._take(key)):
            exchange.answer(envelope, index, time)
            return exchange
        return None

    def _take(self, key: tuple[str, int | str | None]) -> Exchange | None:
        if key not in self._waiting and not key[0]:
            # Chromium leaves the session out of its reply when that session is gone.
            key = next((other for other in self._waiting if other[1] == key[1]), key)
        queue = self._waiting[key]
        if len(queue) == 1:
            del self._waiting[key]
        return queue.pop(0)

    def unanswered(self) -> Iterator[Exchange]:
        waiting = [exchange for queue in self._waiting.values() for exchange in queue if exchange]
        for exchange in sorted(waiting, key=lambda exchange: exchange.first):
            exchange.error = "no reply was recorded"
            yield exchange
