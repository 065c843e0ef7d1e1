"""Assembles a run's entries into whole HTTP calls."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.content_encoding import decompress
from stillframe._core.evidence.datamodel.entries import (
    PIPE,
    SWITCHING_PROTOCOLS,
    Chunk,
    Damaged,
    End,
    Entry,
    Message,
    Reply,
    Request,
    header_value,
)
from stillframe._core.evidence.datamodel.events import Event
from stillframe._core.evidence.datamodel.pieces import CutBody


@dataclass
class Call:
    """An HTTP request and its reply. A socket is a call too, but its messages are not kept."""

    request: Request
    first_entry: int
    """The index of the request among the run's entries."""
    last_entry: int
    end_time: float
    """The time of its last entry."""
    reply: Reply | None = None
    chunks: list[Chunk] = field(default_factory=list)
    end: End | None = None
    damaged: bool = False
    """An entry was lost while it was open, and may have been one of its own."""
    cut_body: CutBody = ()
    """The request's body, if that is not in `request` but in pieces."""

    @property
    def method(self) -> str:
        return self.request.method

    @property
    def path(self) -> str:
        """The request's path, without its query or a trailing slash."""
        return self.request.target.partition("?")[0].rstrip("/")

    @cached_property
    def request_body(self) -> bytes:
        """The request's body, decompressed. Raises TooLarge past the limit, as `body` does."""
        return decompress(b"".join(self.cut_body) or self.request.body, self.request.headers)

    @cached_property
    def body(self) -> bytes:
        """The reply's body, decompressed."""
        if not self.reply:
            return b""
        pieces = [self.reply.body, *(chunk.body for chunk in self.chunks)]
        return decompress(b"".join(pieces), self.reply.headers)

    @property
    def status(self) -> int | None:
        return self.reply.status if self.reply else None

    @property
    def is_socket(self) -> bool:
        return self.method == PIPE or self.status == SWITCHING_PROTOCOLS

    @cached_property
    def resumes_stream(self) -> bool:
        """Whether it asks for the rest of a stream of server-sent events."""
        return bool(header_value(self.request.headers, "last-event-id"))

    @property
    def seconds(self) -> float:
        return self.end_time - self.request.time

    @property
    def error(self) -> str:
        """Why the call broke off. Empty if it ended properly, whatever its status."""
        if not self.end:
            return "the recording does not hold the end of this call"
        if self.end.reset and not self.end.error:
            return "the connection was reset"
        return self.end.error

    def join_request(self) -> None:
        """Put a cut body back into `request`."""
        if self.cut_body:
            self.request = replace(self.request, body=b"".join(self.cut_body))
            self.cut_body = ()

    def so_far(self) -> "Call":
        """A copy of an open call, whose body can be read. `body` is cached, and so cannot grow."""
        return dataclasses.replace(self)

    def stamp(self, event: Event) -> Event:
        """A copy of the event with this call's time, duration, tap and entries."""
        return replace(
            event,
            time=self.end_time,
            seconds=self.seconds,
            tap=self.request.tap,
            entries=(self.first_entry, self.last_entry),
        )


class OpenCalls:
    """The calls that have begun and not ended. No other call is kept in memory."""

    def __init__(self) -> None:
        self._calls: dict[int | tuple[str, int], Call] = {}
        """By number. A call whose number is used again before it ends moves to a key of its own."""

    def add(self, index: int, entry: Entry, cut_body: CutBody = ()) -> Call | None:
        """Add an entry to its call, and return the call. None if it is not part of a known one."""
        if isinstance(entry, Damaged):
            for open_call in self:
                open_call.damaged = True
        if isinstance(entry, Request):
            if unended := self._calls.get(entry.call):
                self._calls["superseded", unended.first_entry] = unended
            self._calls[entry.call] = Call(entry, index, index, entry.time, cut_body=cut_body)
        elif not isinstance(entry, Message | Chunk | Reply | End):
            return None
        call = self._calls.get(entry.call)
        if call:
            call.last_entry = index
            call.end_time = entry.time
            if isinstance(entry, Chunk):
                call.chunks.append(entry)
            elif isinstance(entry, Reply):
                call.reply = entry
            elif isinstance(entry, End):
                call.end = entry
                del self._calls[entry.call]
        return call

    def __iter__(self) -> Iterator[Call]:
        return iter(self._calls.values())
