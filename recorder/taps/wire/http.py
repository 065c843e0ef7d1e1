"""HTTP/1.1, as a server to the agent and as a client to the service.

Headers pass in their order and case. docs/relay.md says what becomes of trailers and 1xx replies.
"""

from typing import NamedTuple

from httptools import (
    HttpParserError,
    HttpParserUpgrade,
    HttpRequestParser,
    HttpResponseParser,
)
from websockets.utils import accept_key

from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.datamodel.entries import (
    SWITCHING_PROTOCOLS,
    Chunk,
    End,
    Headers,
    Reply,
    Request,
    Side,
    Traffic,
    header_value,
    without_headers,
)
from stillframe._core.recorder.taps.wire.codec import Codec, WireError
from stillframe._core.recorder.taps.wire.websocket import WebSocketCodec


def has_body(request: Request, reply: Reply) -> bool:
    return request.method != "HEAD" and reply.status not in (SWITCHING_PROTOCOLS, 204, 304)


def _is_chunked(headers: Headers) -> bool:
    return "chunked" in header_value(headers, "transfer-encoding").lower()


def _format_head(start_line: str, headers: Headers) -> bytes:
    lines = [start_line, *[f"{name}: {value}" for name, value in headers], "", ""]
    return "\r\n".join(lines).encode("latin-1", errors="replace")


class _HttpCodec(Codec):
    """What both directions share. The methods named `on_…` are called by httptools."""

    _parser: HttpRequestParser | HttpResponseParser

    def __init__(self, side: Side) -> None:
        super().__init__(side)
        self.on_message_begin()

    def on_message_begin(self) -> None:
        self._target_or_reason = b""
        self._headers: list[tuple[str, str]] = []
        self._body_size = 0

    def on_url(self, part: bytes) -> None:
        self._target_or_reason += part

    on_status = on_url

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.append((name.decode("latin-1"), value.decode("latin-1")))

    def _parse(self, data: bytes) -> bytes | None:
        """Feed the parser. After an upgrade, returns the bytes that belong to the next protocol."""
        try:
            self._parser.feed_data(data)
        except HttpParserUpgrade as upgrade:
            return data[upgrade.args[0] :]
        except HttpParserError as error:
            raise WireError(error) from None
        if self._body_size > self._max_body:
            raise BODY.refusal("A body")
        return None


class _UnansweredRequest(NamedTuple):
    request: Request
    keep_alive: bool


class AgentHttp(_HttpCodec):
    """The server side: parses the agent's requests, each whole, and writes replies."""

    _parser: HttpRequestParser

    def __init__(self) -> None:
        super().__init__("agent")
        self._parser = HttpRequestParser(self)
        self._body_parts: list[bytes] = []
        self._unanswered: list[_UnansweredRequest] = []
        self._reply_is_chunked = False
        self._close_after_reply = False

    def receive(self, data: bytes) -> None:
        rest = self._parse(data)
        if rest is None:
            return
        request = self._unanswered[-1].request
        if header_value(request.headers, "upgrade").lower() != "websocket":
            # Decline an offer of HTTP/2, and parse the request again, now with its body.
            del self._unanswered[-1], self.entries[-1]
            headers = without_headers(request.headers, "upgrade", "http2-settings")
            head = _format_head(f"{request.method} {request.target} HTTP/1.1", headers)
            self._parser = HttpRequestParser(self)
            self.receive(head + rest)

    def on_headers_complete(self) -> None:
        if header_value(tuple(self._headers), "expect").lower() == "100-continue":
            self.output.append(b"HTTP/1.1 100 Continue\r\n\r\n")

    def on_body(self, part: bytes) -> None:
        self._body_size += len(part)
        self._body_parts.append(part)

    def on_message_complete(self) -> None:
        if self._body_size > self._max_body:
            return
        request = Request(
            method=self._parser.get_method().decode(),
            target=self._target_or_reason.decode("latin-1"),
            headers=tuple(self._headers),
            body=b"".join(self._body_parts),
        )
        self._body_parts.clear()
        self._unanswered.append(_UnansweredRequest(request, self._parser.should_keep_alive()))
        self.entries.append(request)

    def send(self, entry: Traffic) -> None:
        if isinstance(entry, Reply):
            self._send_head(entry)
        elif isinstance(entry, Chunk) and self._reply_is_chunked and entry.body:
            self.output += b"%x\r\n" % len(entry.body), entry.body, b"\r\n"
        elif isinstance(entry, Chunk):
            self.output.append(entry.body)
        elif isinstance(entry, End):
            if self._reply_is_chunked and not entry.error:
                self.output.append(b"0\r\n\r\n")
            self.finished = self._close_after_reply or bool(entry.error)

    def _send_head(self, reply: Reply) -> None:
        request, keep_alive = self._unanswered.pop(0)
        headers = reply.headers
        if reply.status == SWITCHING_PROTOCOLS:
            # A recorded reply accepts the key of another handshake.
            accept = accept_key(header_value(request.headers, "sec-websocket-key"))
            headers = (
                *without_headers(headers, "sec-websocket-accept"),
                ("Sec-WebSocket-Accept", accept),
            )
            self.upgrade = WebSocketCodec("agent"), b""
        body_follows = has_body(request, reply)
        self._reply_is_chunked = body_follows and _is_chunked(headers)
        body_ends_at_close = (
            body_follows
            and not self._reply_is_chunked
            and not header_value(headers, "content-length")
        )
        self._close_after_reply = (
            not keep_alive
            or "close" in header_value(headers, "connection").lower()
            or body_ends_at_close
        )
        self.output.append(_format_head(f"HTTP/1.1 {reply.status} {reply.reason}", headers))


class ServiceHttp(_HttpCodec):
    """The client side: writes one request at a time, and parses its reply as it streams in."""

    _parser: HttpResponseParser

    def __init__(self) -> None:
        super().__init__("service")
        self._request: Request | None = None
        self._in_body = False
        self._body_ends_at_close = False

    def send(self, entry: Traffic) -> None:
        if not isinstance(entry, Request):  # The agent gave up on the call.
            self.finished = True
            return
        self._request = entry
        self._in_body = False
        self._parser = HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(
            lenient_headers=True, lenient_optional_cr_before_lf=True
        )
        # The body is whole by now. Compressed frames would cost time and gain nothing on loopback.
        headers = without_headers(
            entry.headers, "expect", "transfer-encoding", "sec-websocket-extensions"
        )
        if header_value(entry.headers, "transfer-encoding"):
            headers += (("Content-Length", str(len(entry.body))),)
        self.output += _format_head(f"{entry.method} {entry.target} HTTP/1.1", headers), entry.body

    def receive(self, data: bytes) -> None:
        if self._request is None:  # Nothing was asked, so the connection cannot be used again.
            self.finished = True
            return
        rest = self._parse(data)
        if rest is not None:
            self.upgrade = WebSocketCodec("service"), rest

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        is_interim = status < 200 and status != SWITCHING_PROTOCOLS
        if self._request is None or is_interim:
            return
        headers = tuple(self._headers)
        reason = self._target_or_reason.decode("latin-1")
        reply = Reply(status=status, reason=reason, headers=headers)
        self.entries.append(reply)
        self._in_body = status != SWITCHING_PROTOCOLS
        self._body_ends_at_close = not (
            _is_chunked(headers) or header_value(headers, "content-length")
        )
        if not has_body(self._request, reply):  # The parser cannot know that HEAD was asked.
            self.on_message_complete()

    def on_body(self, part: bytes) -> None:
        self._body_size += len(part)
        if self._in_body and self._body_size <= self._max_body:
            self.partial_chunk.append(part)
        if self._body_ends_at_close:
            self.flush_partial_chunk()

    def on_chunk_complete(self) -> None:
        self.flush_partial_chunk()

    def on_message_complete(self) -> None:
        if self._in_body and self._body_size <= self._max_body:
            self.flush_partial_chunk()
            self.entries.append(End())
            self._request = None
            self._in_body = False
            self.finished = not self._parser.should_keep_alive()

    def flush_partial_chunk(self) -> None:
        if self.partial_chunk:
            self.entries.append(Chunk(body=b"".join(self.partial_chunk)))
        super().flush_partial_chunk()

    def connection_lost(self, error: Exception | None) -> None:
        self.flush_partial_chunk()
        if self._in_body and self._body_ends_at_close and error is None:
            self.on_message_complete()
        elif self._request:
            super().connection_lost(error)
        self.finished = True
