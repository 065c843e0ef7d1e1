"""Handing each entry to the dialect that knows it. Whatever one fails on becomes a raw note."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from evidence.dialects import housekeeping, models, raw
from evidence.dialects.browsers.cdp import Cdp
from evidence.dialects.calls import Call, OpenCalls
from evidence.dialects.exchanges import Dialect, Envelope, Exchange, Socket, opened
from evidence.dialects.payloads import as_text
from evidence.dialects.tools import ToolKinds
from evidence.entries import Damaged, End, Entry, Message, Request, Stated
from evidence.events import Event, Note, from_entry

E = TypeVar("E", bound=Event)


class Reader:
    def __init__(self, tools: ToolKinds) -> None:
        self._tools = tools
        self._dialects: dict[str, list[Dialect]] = {}
        self._sockets: dict[int, Socket] = {}
        self._asked: dict[int, models.Model] = {}

    def read(self, entries: Iterable[Entry]) -> Iterator[Event]:
        calls = OpenCalls()
        for index, entry in enumerate(entries):
            call = calls.add(index, entry)
            if isinstance(entry, Message):
                yield from self._message(index, entry, call)
            elif call and isinstance(entry, Request):
                yield from self._begin(call)
            elif call and isinstance(entry, End):
                yield from self._finish(call)
            elif isinstance(entry, Stated):
                yield _stated(index, entry)
            elif isinstance(entry, Damaged):
                yield Note(by="damage", text=entry.error, time=entry.time or None, entries=(index,))
        for call in calls:
            yield from self._finish(call)

    def _begin(self, call: Call) -> list[Event]:
        with suppress(Exception):
            if asked := models.asked(call):
                prompt = _checked(asked[1])
                self._asked[call.first] = asked[0]
                return [prompt]
        return []

    def _finish(self, call: Call) -> list[Event]:
        if model := self._asked.pop(call.first, None):
            try:
                return [_checked(models.response(model, call))]
            except Exception:
                return [models.unreadable(call), raw.call_note(call)]
        if socket := self._sockets.pop(call.first, None):
            return _read(socket.dialect, socket.unanswered(), call)
        if call.is_socket:
            return []
        with suppress(Exception):
            if housekeeping.is_housekeeping(call):
                return []
        return [raw.call_note(call)]

    def _message(self, index: int, message: Message, call: Call | None) -> list[Event]:
        try:
            envelope = opened(message.body)
        except Exception:
            return [raw.message_note(index, message, call)]
        if not call or not (socket := self._sockets.get(call.first) or self._open(call, envelope)):
            return [raw.message_note(index, message, call)]
        exchange = socket.add(envelope, message.by, index, message.time)
        return _read(socket.dialect, [exchange], call) if exchange else []

    def _open(self, call: Call, envelope: Envelope) -> Socket | None:
        for dialect in self._dialects_of(call.request.tap):
            if dialect.speaks(envelope):
                return self._sockets.setdefault(call.first, Socket(dialect, call.path))
        return None

    def _dialects_of(self, tap: str) -> list[Dialect]:
        if tap not in self._dialects:
            self._dialects[tap] = [Cdp()]
        return self._dialects[tap]


def _read(dialect: Dialect, exchanges: Iterable[Exchange], call: Call) -> list[Event]:
    events: list[Event] = []
    for exchange in exchanges:
        try:
            found = [_checked(event) for event in dialect.read(exchange)]
        except Exception:
            parts = [exchange.command.params, *([exchange.reply.result] if exchange.reply else [])]
            lines = [f"{exchange.method} could not be read", *(as_text(bytes(p)) for p in parts)]
            found = [Note(by="raw", text="\n".join(lines))]
        # Where one exchange gives several events, the first takes its time, so that sums are right.
        events += [
            replace(
                event,
                time=exchange.time,
                seconds=None if place else exchange.seconds,
                tap=call.request.tap,
                entries=(exchange.first, exchange.last),
            )
            for place, event in enumerate(found)
        ]
    return events


def _checked(event: E) -> E:
    """Dialects copy values from traffic unseen. Refuse a number where readers expect a text."""
    msgspec.convert(msgspec.to_builtins(event), type(event))
    return event


def _stated(index: int, entry: Stated) -> Event:
    try:
        return replace(from_entry(entry), entries=(index,))
    except Exception:
        text = f"A stated event could not be read\n{as_text(entry.body)}"
        return Note(by="raw", text=text, time=entry.time, entries=(index,))
