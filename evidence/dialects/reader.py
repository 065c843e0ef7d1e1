"""Handing each entry to the dialect that knows it. Whatever one fails on becomes a raw note."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from stillframe._core.evidence.base.tool_kinds import ToolKinds
from stillframe._core.evidence.datamodel.entries import (
    PAGES,
    Damaged,
    End,
    Entry,
    Message,
    Request,
    Stated,
)
from stillframe._core.evidence.datamodel.events import (
    Effect,
    Event,
    Note,
    Response,
    Snapshot,
    from_entry,
)
from stillframe._core.evidence.dialects import housekeeping, mcp, models, raw
from stillframe._core.evidence.dialects.browsers.bidi import Bidi
from stillframe._core.evidence.dialects.browsers.cdp import Cdp, tab_effect
from stillframe._core.evidence.dialects.calls import Call, OpenCalls
from stillframe._core.evidence.dialects.exchanges import Dialect, Envelope, Exchange, Socket, opened
from stillframe._core.evidence.dialects.payloads import as_text


class _Dialects(NamedTuple):
    """Those of one tap."""

    cdp: Cdp
    bidi: Bidi
    mcp: mcp.Mcp


class Reader:
    def __init__(self, tools: ToolKinds) -> None:
        self._dialects: dict[str, _Dialects] = defaultdict(
            lambda: _Dialects(Cdp(), Bidi(), mcp.Mcp(tools))
        )
        self._sockets: dict[int, Socket] = {}
        self._asked: dict[int, models.Model] = {}

    def read(self, entries: Iterable[Entry]) -> Iterator[Event]:
        calls = OpenCalls()
        for index, entry in enumerate(entries):
            call = calls.add(index, entry)
            if call and call.request.tap == PAGES:
                continue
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
            yield from self._finish(call) if call.request.tap != PAGES else ()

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
                unreadable = Response(status=call.status, error="the reply could not be read")
                return [call.placed(unreadable), raw.call_note(call)]
        if socket := self._sockets.pop(call.first, None):
            return _read(socket.dialect, socket.unanswered(), call)
        if call.is_socket:
            return []
        with suppress(Exception):
            if (events := self._other_call(call)) is not None:
                return events
        return [raw.call_note(call)]

    def _other_call(self, call: Call) -> list[Event] | None:
        if housekeeping.is_housekeeping(call):
            return []
        if effect := tab_effect(call):
            return [call.placed(effect)]
        dialect = self._dialects[call.request.tap].mcp
        exchanges = mcp.exchanges(dialect, call)
        return None if exchanges is None else _read(dialect, exchanges, call)

    def _message(self, index: int, message: Message, call: Call | None) -> list[Event]:
        if not call:
            return [raw.message_note(index, message, None)]
        try:
            envelope = opened(message.body)
            socket = self._sockets.get(call.first) or self._open(call, envelope)
            exchange = socket.add(envelope, message.by, index, message.time)
        except Exception:
            return [raw.message_note(index, message, call)]
        return _read(socket.dialect, [exchange], call) if exchange else []

    def _open(self, call: Call, envelope: Envelope) -> Socket:
        """The first message that a dialect knows decides what a socket speaks."""
        for dialect in self._dialects[call.request.tap]:
            if dialect.speaks(envelope):
                return self._sockets.setdefault(call.first, Socket(dialect, call.path))
        raise LookupError(envelope.method)


def _read(dialect: Dialect, exchanges: Iterable[Exchange], call: Call) -> list[Event]:
    events: list[Event] = []
    for exchange in exchanges:
        try:
            found = [_checked(_failed(event, exchange)) for event in dialect.read(exchange)]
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


def _failed(event: Event, exchange: Exchange) -> Event:
    if exchange.error and isinstance(event, Snapshot | Effect):
        return replace(event, error=exchange.error)
    return event


def _checked(event: Event) -> Event:
    """Dialects copy values from traffic unseen. Refuse a number where readers expect a text."""
    msgspec.convert(msgspec.to_builtins(event), type(event))
    return event


def _stated(index: int, entry: Stated) -> Event:
    try:
        return replace(from_entry(entry), entries=(index,))
    except Exception:
        text = f"A stated event could not be read\n{as_text(entry.body)}"
        return Note(by="raw", text=text, time=entry.time, entries=(index,))
