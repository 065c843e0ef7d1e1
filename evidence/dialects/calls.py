"""Putting entries together into whole HTTP calls."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from stillframe._core.evidence.base.content_encoding import decompress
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
)
from stillframe._core.evidence.datamodel.events import Event


@dataclass
class Call:
    """A request and what came back. A socket is a call too, but its messages are not kept."""

    request: Request
    first: int
    """The index of the request among the run's entries."""
    last: int
    ended: float
    """The time of its last entry."""
    reply: Reply | None = None
    chunks: list[Chunk] = field(default_factory=list)
    end: End | None = None
    damaged: bool = False
    """An entry was lost while it was open, and may have been one of its own."""

    @cached_property
    def request_body(self) -> bytes:
        """Without its Content-Encoding. Raises TooLarge past the limit, as `body` does."""
        return decompress(self.request.body, self.request.headers)

    @cached_property
    def body(self) -> bytes:
        """The reply's body without its Content-Encoding."""
        if not self.reply:
            return b""
        pieces = [self.reply.body, *(chunk.body for chunk in self.chunks)]
        return decompress(b"".join(pieces), self.reply.headers)

    @property
    def path(self) -> str:
        return self.request.target.partition("?")[0].rstrip("/")

    @property
    def status(self) -> int | None:
        return self.reply.status if self.reply else None

    @property
    def is_socket(self) -> bool:
        return self.request.method == PIPE or self.status == SWITCHING_PROTOCOLS

    @property
    def seconds(self) -> float:
        return self.ended - self.request.time

    @property
    def broken(self) -> str:
        """Why the call did not end properly. Empty if it did."""
        if not self.end:
            return "the recording does not hold the end of this call"
        return self.end.error or ("the connection was reset" if self.end.reset else "")

    def placed(self, event: Event) -> Event:
        """The event, as one that this whole call stands for."""
        where = self.first, self.last
        return replace(
            event, time=self.ended, seconds=self.seconds, tap=self.request.tap, entries=where
        )


class OpenCalls:
    """The calls that have begun and not ended. Memory holds nothing else."""

    def __init__(self) -> None:
        self._calls: dict[int, Call] = {}

    def add(self, index: int, entry: Entry) -> Call | None:
        """The call that this entry belongs to. None if it has none, or the request was lost."""
        if isinstance(entry, Damaged):
            for each in self:
                each.damaged = True
        if isinstance(entry, Request):
            if unended := self._calls.get(entry.call):  # Its number is being used again.
                self._calls[~unended.first] = unended
            self._calls[entry.call] = Call(entry, index, index, entry.time)
        elif not isinstance(entry, Message | Chunk | Reply | End):
            return None
        if call := self._calls.get(entry.call):
            call.last, call.ended = index, entry.time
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
