"""Hands each entry of a run to the dialect that knows it. What none can read becomes a raw note."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from json import JSONDecodeError
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from stillframe._core.evidence.base import tool_kinds
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.base.tool_kinds import NO_TOOLS, ToolKinds
from stillframe._core.evidence.datamodel.entries import (
    PAGES,
    Chunk,
    Damaged,
    End,
    Entry,
    Facts,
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
    validate_event,
)
from stillframe._core.evidence.datamodel.pieces import CutBody, CutEntry, PieceParser, join_entry
from stillframe._core.evidence.dialects.browser_dialect import (
    BrowserDialect,
    BrowserReader,
    load_browser_dialects,
)
from stillframe._core.evidence.dialects.calls import Call, OpenCalls
from stillframe._core.evidence.dialects.errors import UnreadableTraffic, report_exception
from stillframe._core.evidence.dialects.exchanges import Exchange, ExchangeTracker, parse_message
from stillframe._core.evidence.dialects.inspected import InspectedElements
from stillframe._core.evidence.dialects.models.base.dialect import ModelDialect
from stillframe._core.evidence.dialects.models.base.read import read_prompt, read_response
from stillframe._core.evidence.dialects.models.base.registry import model_dialects
from stillframe._core.evidence.dialects.models.responses_calls import ResponsesCalls
from stillframe._core.evidence.dialects.phone_home import is_phone_home
from stillframe._core.evidence.dialects.raw_notes import (
    note_for_call,
    note_for_exchange,
    note_for_message,
    note_for_stated,
)


class _ClaimedSocket(NamedTuple):
    """A socket whose protocol is known."""

    dialect: BrowserDialect
    tracker: ExchangeTracker


class EventReader:
    """Reads one run. See `read_events` for the arguments."""

    def __init__(self, tools: ToolKinds, plugins: bool) -> None:
        self._plugins = plugins
        self._dialects = load_browser_dialects(plugins=plugins)
        self._model_dialects = model_dialects(plugins=plugins)
        self._configured_tools = tools
        self._recorded_tools = NO_TOOLS
        self._readers: dict[tuple[str, str], BrowserReader] = {}
        """By the names of the tap and the dialect."""
        # These three hold calls that are still open, by the index of their request.
        self._sockets: dict[int, _ClaimedSocket] = {}
        self._model_calls: dict[int, ModelDialect] = {}
        self._prompt_failures: dict[int, str] = {}
        self._responses = ResponsesCalls()
        self._pieces = PieceParser()
        self._inspected = InspectedElements()

    def read(self, entries: Iterable[Entry | CutEntry]) -> Iterator[Event]:
        calls = OpenCalls()
        for index, item in enumerate(entries):
            entry, cut_body = item if isinstance(item, CutEntry) else (item, ())
            if cut_body and not isinstance(entry, Request):
                if event := self._read_cut_event(index, entry, cut_body):
                    yield event
                    continue
                entry = join_entry(item)
            call = calls.add(index, entry, cut_body)
            if call and call.request.tap == PAGES:
                continue
            yield from self._inspected.add(index, entry)
            if isinstance(entry, Message):
                yield from self._inspected.apply(self._read_message(index, entry, call))
            elif call and isinstance(entry, Request):
                yield from self._read_prompt(call)
            elif call and isinstance(entry, End):
                yield from self._read_calls(self._responses.add_call(call))
            elif call and isinstance(entry, Chunk) and call.resumes_stream:
                yield from self._read_resumed_stream(call)
            else:
                yield from self._read_other_entry(index, entry)
        for call in calls:
            if call.request.tap != PAGES:
                yield from self._read_calls(self._responses.add_call(call))
        yield from self._read_calls(self._responses.unfinished())
        yield from self._read_held(lambda reader: reader.unfinished())

    def _read_cut_event(self, index: int, entry: Entry, body: CutBody) -> Event | None:
        with suppress(ValueError, BadInput):  # It is then read whole, and becomes a raw note.
            if isinstance(entry, Stated) and (fields := self._pieces.parse(body)):
                event: Event = msgspec.convert(fields, Event)
                return replace(event, entries=(index,))
        return None

    def _read_calls(self, calls: Iterable[Call]) -> list[Event]:
        events = [event for call in calls for event in self._finish_call(call)]
        return list(self._inspected.apply(events))

    def _read_held(
        self, release: Callable[[BrowserReader], Iterable[Exchange]], only_tap: str | None = None
    ) -> Iterator[Event]:
        """Read the exchanges that readers had held back, and that `release` now gives."""
        dialects = {dialect.name: dialect for dialect in self._dialects}
        for (tap, name), reader in self._readers.items():
            try:
                exchanges = list(release(reader)) if only_tap in (None, tap) else []
            except Exception as error:
                if failure := self._report(name, error):
                    yield Note(by="raw", text=failure, tap=tap)
                continue
            for exchange in exchanges:
                yield from self._read_exchange(dialects[name], exchange, tap)

    def _read_resumed_stream(self, call: Call) -> Iterator[Event]:
        return self._read_held(lambda reader: reader.resumed(call.so_far()), call.request.tap)

    def _read_other_entry(self, index: int, entry: Entry) -> list[Event]:
        if isinstance(entry, Stated):
            return [_read_stated(index, entry)]
        if isinstance(entry, Damaged):
            return [Note(by="damage", text=entry.error, time=entry.time or None, entries=(index,))]
        if isinstance(entry, Facts) and entry.topic == tool_kinds.TOPIC:
            try:
                self._recorded_tools = tool_kinds.parse_tool_kinds(entry.body)
            except ValueError:  # The tools then show as raw notes, as if none were configured.
                logger.debug("The tool kinds in entry %d cannot be read", index, exc_info=True)
        return []

    def _finish_call(self, call: Call) -> list[Event]:
        prompt_failure = self._prompt_failures.pop(call.first_entry, "")
        if model := self._model_calls.pop(call.first_entry, None):
            return self._read_response(model, call)
        if socket := self._sockets.pop(call.first_entry, None):
            return [
                event
                for exchange in socket.tracker.fail_unanswered()
                for event in self._read_exchange(socket.dialect, exchange, call.request.tap)
            ]
        if call.is_socket or self._is_housekeeping(call):
            return []
        call.join_request()
        return self._read_browser_call(call, prompt_failure)

    def _is_housekeeping(self, call: Call) -> bool:
        """A model server's call that failed does not count: it may be why the run went wrong."""
        if is_phone_home(call.request):
            return True
        return call.status == 200 and self._model_dialects.is_housekeeping(call.path)

    def _read_prompt(self, call: Call) -> list[Event]:
        try:
            found = read_prompt(call, self._pieces, plugins=self._plugins)
            if not found:
                return []
            model, prompt = found
            validate_event(prompt)
        except JSONDecodeError:  # A body that is not JSON is no fault of a dialect's.
            return []
        except Exception as error:
            self._prompt_failures[call.first_entry] = self._report("model", error)
            return []
        self._model_calls[call.first_entry] = model
        return [prompt]

    def _read_response(self, model: ModelDialect, call: Call) -> list[Event]:
        try:
            event = read_response(model, call)
            validate_event(event)
        except Exception as error:
            failure = self._report(model.name, error)
            unreadable = Response(status=call.status, error="the reply could not be read")
            return [call.stamp(unreadable), note_for_call(call, failure)]
        return [event]

    def _read_browser_call(self, call: Call, failure: str) -> list[Event]:
        """Offer an HTTP call to each browser dialect, until one reads it."""
        for dialect in self._dialects:
            try:
                found = self._reader(dialect, call.request.tap).read_call(call)
                if found is None:
                    continue
                items = [
                    item if isinstance(item, Exchange) else _check_browser_event(item)
                    for item in found
                ]
            except Exception as error:
                reported = self._report(dialect.name, error)
                failure = failure or reported
                continue
            events = [item for item in items if not isinstance(item, Exchange)]
            events = _stamp(events, call, call.request.tap)
            for item in items:
                if isinstance(item, Exchange):
                    events += self._read_exchange(dialect, item, call.request.tap)
            return events
        return [note_for_call(call, failure)]

    def _read_message(self, index: int, message: Message, call: Call | None) -> list[Event]:
        if not call:
            return [note_for_message(index, message, None)]
        if (update := self._responses.add_message(index, message, call)) is not None:
            return (
                self._read_prompt(update.begun) if update.begun else self._read_calls(update.ended)
            )
        try:
            envelope = parse_message(message.body)
        except UnreadableTraffic:
            return [note_for_message(index, message, call)]
        socket = self._sockets.get(call.first_entry)
        failure = ""
        # The first message that a dialect knows decides which protocol a socket speaks.
        for dialect in (socket.dialect,) if socket else self._dialects:
            try:
                if not socket:
                    reader = self._reader(dialect, call.request.tap)
                    if not (envelope.method and reader.speaks(envelope)):
                        continue
                    tracker = ExchangeTracker(call.path, reader.speaks, reader.wants)
                    socket = self._sockets[call.first_entry] = _ClaimedSocket(dialect, tracker)
                exchange = socket.tracker.add(envelope, message.by, index, message.time)
            except Exception as error:
                failure = self._report(dialect.name, error)
                break
            return self._read_exchange(dialect, exchange, call.request.tap) if exchange else []
        return [note_for_message(index, message, call, failure)]

    def _read_exchange(self, dialect: BrowserDialect, exchange: Exchange, tap: str) -> list[Event]:
        try:
            found = self._reader(dialect, tap).read_exchange(exchange)
            events = [_check_browser_event(_with_error(event, exchange)) for event in found]
        except Exception as error:
            events = [note_for_exchange(exchange, self._report(dialect.name, error))]
        return _stamp(events, exchange, tap)

    def _reader(self, dialect: BrowserDialect, tap: str) -> BrowserReader:
        """The dialect's reader for this tap. It is made at first use."""
        key = tap, dialect.name
        if key not in self._readers:
            is_configured = self._configured_tools != NO_TOOLS
            tools = self._configured_tools if is_configured else self._recorded_tools
            self._readers[key] = dialect.reader(tools)
        return self._readers[key]

    def _report(self, dialect: str, error: Exception) -> str:
        return report_exception(dialect, error, with_message=self._plugins)


def _stamp(events: list[Event], source: Exchange | Call, tap: str) -> list[Event]:
    """Give events the time and entries of their source, and leave their step to be numbered.

    Only the first gets the duration, so that durations can be summed.
    """
    return [
        replace(
            event,
            step=0,
            time=source.time if isinstance(source, Exchange) else source.end_time,
            seconds=source.seconds if position == 0 else None,
            tap=tap,
            entries=(source.first_entry, source.last_entry),
        )
        for position, event in enumerate(events)
    ]


def _with_error(event: Event, exchange: Exchange) -> Event:
    if exchange.error and isinstance(event, Snapshot | Effect):
        return replace(event, error=exchange.error)
    return event


def _check_browser_event(event: object) -> Event:
    """Raises unless it is a valid snapshot, effect or note. A Check would change the outcome."""
    if not isinstance(event, Snapshot | Effect | Note):
        raise TypeError(f"expected a Snapshot, an Effect or a Note, got {type(event).__name__}")
    validate_event(event)
    return event


def _read_stated(index: int, entry: Stated) -> Event:
    try:
        return replace(from_entry(entry), entries=(index,))
    except (ValueError, BadInput):
        return note_for_stated(index, entry)
