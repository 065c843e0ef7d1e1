"""Streamable HTTP: takes MCP's messages out of HTTP calls, and pairs them."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from stillframe._core.evidence.base import jsontext, sse
from stillframe._core.evidence.base.jsonrpc import Envelope, parse_envelope
from stillframe._core.evidence.datamodel.entries import header_value
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.evidence.dialects.errors import UnreadableTraffic
from stillframe._core.evidence.dialects.exchanges import Exchange, ExchangeTracker
from stillframe._core.evidence.dialects.payloads import (
    decode_body,
    error_text,
    parse_json_object,
    split_stream,
)

_HEADERS = ("mcp-session-id", "mcp-protocol-version")
# A client tries this first, and falls back to `initialize` if the server is too old to know it.
_VERSION_PROBE = "server/discover"


class _CutStream(NamedTuple):
    """A stream that ended before its requests were answered, and that the client may resume."""

    session: str
    event_ids: set[str]
    requests: list[Exchange]


class HttpTransport:
    """Reads the HTTP calls to one server. `speaks` and `wants` are as for a socket."""

    def __init__(self, speaks: Callable[[Envelope], bool], wants: Callable[[str], bool]) -> None:
        self._speaks = speaks
        self._wants = wants
        self._cut_streams: list[_CutStream] = []

    def read_call(self, call: Call) -> list[Exchange] | None:
        """The wanted exchanges that a call completes. None if it is not MCP, or needs a note."""
        if call.method == "POST":
            return self._read_post(call)
        if answered := self.read_resumed(call):
            return answered
        # A client listens for notifications with GET, and ends its session with DELETE.
        return [] if any(header_value(call.request.headers, name) for name in _HEADERS) else None

    def read_resumed(self, call: Call) -> list[Exchange]:
        """The requests of a cut stream that this call answers."""
        stream = self._find_resumed_stream(call)
        return self._read_resumption(stream, call) if stream else []

    def unanswered(self) -> list[Exchange]:
        """The requests on streams that were cut and never gave their replies."""
        return [exchange for stream in self._cut_streams for exchange in stream.requests]

    def _read_post(self, call: Call) -> list[Exchange] | None:
        if b'"jsonrpc"' not in call.request_body:
            return None
        requests = list(_parse_messages([decode_body(call.request_body)]))
        if not all(self._speaks(request) for request in requests if request.method):
            return None
        if call.status in (400, 404, 405) and [r.method for r in requests] == [_VERSION_PROBE]:
            return []
        tracker = ExchangeTracker(call.path, self._speaks, self._wants)
        for request in requests:
            tracker.add(request, "agent", call.first_entry, call.request.time)
        messages = _parse_reply(call) if call.status == 200 else []
        paired = (tracker.add(m, "service", call.last_entry, call.end_time) for m in messages)
        answered = list(filter(None, paired))
        unanswered = tracker.fail_unanswered()
        if call.status == 202 and unanswered:
            return None  # The reply comes by another call, as on the older HTTP+SSE transport.
        if call.status not in (200, 202) and not unanswered:
            return None  # Housekeeping that failed, which may be why the run went wrong.
        for exchange in unanswered:
            exchange.last_entry = call.last_entry
            exchange.time = call.end_time
            exchange.seconds = call.seconds
            exchange.error = _transport_error(call) or exchange.error
        if unanswered and (event_ids := _list_event_ids(call)):
            self._cut_streams.append(_CutStream(_session_of(call), event_ids, unanswered))
            return answered
        return answered + unanswered

    def _find_resumed_stream(self, call: Call) -> _CutStream | None:
        last_id = header_value(call.request.headers, "last-event-id")
        for stream in self._cut_streams:
            if last_id in stream.event_ids and stream.session == _session_of(call):
                return stream
        return None

    def _read_resumption(self, stream: _CutStream, call: Call) -> list[Exchange]:
        """A resumed stream may be cut and resumed again."""
        stream.event_ids.update(_list_event_ids(call))
        messages = _parse_reply(call) if call.status == 200 else []
        replies = {message.id: message for message in messages if not message.method}
        answered = [exchange for exchange in stream.requests if exchange.command.id in replies]
        for exchange in answered:
            stream.requests.remove(exchange)
            exchange.time -= exchange.seconds or 0  # Back to when it was sent.
            exchange.error = None
            exchange.add_reply(replies[exchange.command.id], call.last_entry, call.end_time)
        if not stream.requests:
            self._cut_streams.remove(stream)
        return answered


def _session_of(call: Call) -> str:
    return header_value(call.request.headers, "mcp-session-id")


def _list_event_ids(call: Call) -> set[str]:
    events = sse.parse(decode_body(call.body)) if call.status == 200 else ()
    return {id for event in events for id in event.values("id") if id}


def _parse_reply(call: Call) -> Iterator[Envelope]:
    """The messages of a reply, which is JSON or an event stream."""
    text = decode_body(call.body)
    documents = [text] if text.lstrip().startswith(("{", "[")) else split_stream(call.body)
    return _parse_messages(documents, is_truncated=bool(call.error))


def _parse_messages(documents: Iterable[str], is_truncated: bool = False) -> Iterator[Envelope]:
    """Each JSON document is one message, or a batch of them."""
    for document in documents:
        is_batch = document.lstrip().startswith("[")
        try:
            texts = map(jsontext.dumps, jsontext.loads(document)) if is_batch else [document]
            for text in texts:
                yield parse_envelope(text.encode(errors="surrogateescape"))
        except ValueError:
            if not is_truncated:
                raise UnreadableTraffic("not a JSON-RPC message") from None
        except RecursionError:
            raise UnreadableTraffic("a message nests too deep") from None


def _transport_error(call: Call) -> str:
    if call.status in (None, 200):
        return call.error
    return (
        f"HTTP {call.status}: {error_text(parse_json_object(call.body) or decode_body(call.body))}"
    )
