"""HTTP/1.1, as a server to the agent and as a client to the service.

Headers pass in their order and case. docs/relay.md lists what does not pass as it came.
"""

import re
from typing import NamedTuple

from httptools import (
    HttpParserError,
    HttpParserUpgrade,
    HttpRequestParser,
    HttpResponseParser,
)
from msgspec.structs import replace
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
from stillframe._core.recorder.taps.wire import trailers
from stillframe._core.recorder.taps.wire.codec import Codec, TunnelCodec, WireError
from stillframe._core.recorder.taps.wire.signals import Backpressure, UploadPiece
from stillframe._core.recorder.taps.wire.websocket import WebSocketCodec

STREAMED_UPLOAD = ("Stillframe-Body", "not recorded")
"""The header of a Request whose body is over the limit, and follows it as UploadPieces."""

_CONTINUE = 100
# The tap has said to continue. Compressed frames cost time and gain nothing on loopback.
_NOT_SENT_ON = frozenset({"expect", "sec-websocket-extensions", "stillframe-body"})
_REQUEST_LINE = re.compile(rb"[\r\n]*([\w!#$%&'*+.^`|~-]+) ([^\0- ]+)(?= HTTP/1\.[01]\r?\n)")
_START_OF_REQUEST_LINE = re.compile(rb"[\r\n]*(?:[\w!#$%&'*+.^`|~-]+(?: [^\n]*)?)?")
_MAX_REQUEST_LINE = 1 << 16


def is_interim(reply: Reply) -> bool:
    """Whether it is a 1xx reply, which another follows."""
    return reply.status < 200 and reply.status != SWITCHING_PROTOCOLS


def has_body(request: Request, reply: Reply) -> bool:
    is_empty = request.method == "HEAD" or reply.status < 200 or reply.status in (204, 304)
    return not is_empty and not _leaves_http(request, reply)


def _leaves_http(request: Request, reply: Reply) -> bool:
    is_tunnel = request.method == "CONNECT" and 200 <= reply.status < 300
    return is_tunnel or reply.status == SWITCHING_PROTOCOLS


def _is_websocket(request: Request) -> bool:
    return header_value(request.headers, "upgrade").lower() == "websocket"


def _next_codec(request: Request, side: Side) -> Codec:
    return WebSocketCodec(side) if _is_websocket(request) else TunnelCodec(side)


def _format_chunk(data: bytes) -> tuple[bytes, ...]:
    return (b"%x\r\n" % len(data), data, b"\r\n") if data else ()


def _format_last_chunk(trailer_lines: bytes) -> bytes:
    return b"0\r\n%b\r\n" % trailer_lines


def _by_name(headers: Headers) -> dict[str, str]:
    """The values by lower-case name, with repeated ones joined. One pass serves every look-up."""
    values: dict[str, str] = {}
    for name, value in headers:
        key = name.lower()
        values[key] = f"{values[key]}, {value}" if key in values else value
    return values


def _is_chunked(values: dict[str, str]) -> bool:
    return "chunked" in values.get("transfer-encoding", "").lower()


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
        self._fields: list[tuple[str, str]] = []
        """The headers. Once those are taken, the trailers."""

    def on_url(self, part: bytes) -> None:
        self._target_or_reason += part

    on_status = on_url

    def on_header(self, name: bytes, value: bytes) -> None:
        self._fields.append((name.decode("latin-1"), value.decode("latin-1")))

    def _take_fields(self) -> Headers:
        fields = tuple(self._fields)
        self._fields.clear()
        return fields

    def _parse(self, data: bytes) -> bytes | None:
        """Feed the parser. After an upgrade, returns the bytes that belong to the next protocol."""
        try:
            self._parser.feed_data(data)
        except HttpParserUpgrade as upgrade:
            return data[upgrade.args[0] :]
        except HttpParserError as error:
            raise WireError(error) from None
        return None


class _UnansweredRequest(NamedTuple):
    request: Request
    keep_alive: bool
    is_http_1_0: bool
    offers_upgrade: bool


class AgentHttp(_HttpCodec):
    """The server side: parses the agent's requests, each whole if it can, and writes replies."""

    _parser: HttpRequestParser

    def __init__(self) -> None:
        super().__init__("agent")
        self._start_parser()
        self._request_line: tuple[bytes, bytes] | None = None
        """The method and the target, if the parser was given others in their place."""
        self._head: _UnansweredRequest | None = None
        """The request whose body is being read."""
        self._body_parts: list[bytes] = []
        self._body_size = 0
        self._is_streaming = False
        self._unparsed = b""
        self._may_upgrade = False
        """Whether what follows the last request has to wait until its protocol is known."""
        self._unanswered: list[_UnansweredRequest] = []
        self._is_replying = False
        self._reply_is_chunked = False
        self._close_after_reply = False

    def _start_parser(self) -> None:
        self._parser = HttpRequestParser(self)
        self._parser.set_dangerous_leniencies(lenient_optional_cr_before_lf=True)
        self._is_between_requests = True

    def owes_reply(self) -> bool:
        return self._is_between_requests and (self._is_replying or bool(self._unanswered))

    def receive(self, data: bytes) -> None:
        if self._may_upgrade:
            self._unparsed += data
            return
        if self._is_between_requests:
            data = self._take_request_line(data)
        rest = self._parse(data)
        if rest is not None:
            self._read_upgrade_body(rest)
        if self._body_size > self._max_body and not self._is_streaming:
            raise BODY.refusal("The body of a pipelined request")

    def _take_request_line(self, data: bytes) -> bytes:
        """Give the parser a plain line: it refuses unknown methods, and UTF-8 in a target."""
        data, self._unparsed = self._unparsed + data, b""
        if line := _REQUEST_LINE.match(data):
            self._request_line = line[1], line[2]
            plain = b"CONNECT host:1" if line[1] == b"CONNECT" else b"POST /"
            return plain + data[line.end() :]
        if len(data) < _MAX_REQUEST_LINE and _START_OF_REQUEST_LINE.fullmatch(data):
            self._unparsed = data
            return b""
        return data

    def _read_upgrade_body(self, rest: bytes) -> None:
        """The parser stops at the head of an offer to upgrade. Have it read the body too."""
        assert self._head
        headers = self._head.request.headers
        framing = tuple(
            (name, value)
            for name, value in headers
            if name.lower() in ("content-length", "transfer-encoding")
        )
        self._start_parser()
        self.receive(_format_head("POST / HTTP/1.1", framing))
        self.receive(rest)

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._is_between_requests = False

    def on_headers_complete(self) -> None:
        headers = self._take_fields()
        line, self._request_line = self._request_line, None
        if self._head:  # See `_read_upgrade_body`.
            return
        method, target = line or (self._parser.get_method(), self._target_or_reason)
        offers_upgrade = self._parser.should_upgrade()
        if offers_upgrade and "h2c" in header_value(headers, "upgrade").lower():
            headers = without_headers(headers, "upgrade", "http2-settings")
            offers_upgrade = False
        request = Request(method=method.decode(), target=target.decode("latin-1"), headers=headers)
        is_http_1_0 = self._parser.get_http_version() == "1.0"
        keep_alive = self._parser.should_keep_alive()
        self._head = _UnansweredRequest(request, keep_alive, is_http_1_0, offers_upgrade)
        if header_value(headers, "expect").lower() == "100-continue" and not is_http_1_0:
            self.output.append(b"HTTP/1.1 100 Continue\r\n\r\n")

    def on_body(self, part: bytes) -> None:
        self._body_size += len(part)
        self._body_parts.append(part)
        if self._body_size <= self._max_body:
            return
        if not (self._is_streaming or self._unanswered or self._is_replying):
            self._is_streaming = True
            self._deliver_request(b"", (STREAMED_UPLOAD,))
        if self._is_streaming:
            self.entries += [UploadPiece(body=piece) for piece in self._body_parts]
            self._body_parts.clear()

    def on_message_complete(self) -> None:
        if self._parser.should_upgrade():
            return
        fields = self._take_fields()
        if self._is_streaming:
            self.entries.append(UploadPiece(is_last=True, trailers=fields))
        elif self._body_size > self._max_body:
            return
        else:
            self._deliver_request(
                b"".join(self._body_parts), fields and trailers.as_headers(fields)
            )
            self._may_upgrade = self._unanswered[-1].offers_upgrade
        self._body_parts.clear()
        self._body_size = 0
        self._head = None
        self._is_streaming = False
        self._is_between_requests = True

    def _deliver_request(self, body: bytes, more_headers: Headers) -> None:
        assert self._head
        request = self._head.request
        self._unanswered.append(self._head)
        self.entries.append(replace(request, body=body, headers=request.headers + more_headers))

    def send(self, entry: Traffic) -> None:
        if isinstance(entry, Chunk):
            self.output += _format_chunk(entry.body) if self._reply_is_chunked else (entry.body,)
        elif isinstance(entry, Reply) and not is_interim(entry):
            self._send_head(entry)
        elif isinstance(entry, Reply) and not self._unanswered[0].is_http_1_0:
            self.output.append(_format_reply(entry, entry.headers))
        elif isinstance(entry, End):
            self._send_end(entry)

    def _send_head(self, reply: Reply) -> None:
        request, keep_alive, is_http_1_0, _ = self._unanswered.pop(0)
        headers = reply.headers
        if _leaves_http(request, reply):
            self.upgrade = _next_codec(request, "agent"), self._unparsed
        if self.upgrade and _is_websocket(request):
            # A recorded reply accepts the key of another handshake.
            accept = accept_key(header_value(request.headers, "sec-websocket-key"))
            headers = (
                *without_headers(headers, "sec-websocket-accept"),
                ("Sec-WebSocket-Accept", accept),
            )
        values = _by_name(headers)
        connection = values.get("connection", "").lower()
        if is_http_1_0:
            headers = without_headers(headers, "transfer-encoding")
            keep_alive = keep_alive and "keep-alive" in connection
        body_follows = has_body(request, reply)
        self._is_replying = True
        self._reply_is_chunked = body_follows and _is_chunked(values) and not is_http_1_0
        body_ends_at_close = (
            body_follows and not self._reply_is_chunked and "content-length" not in values
        )
        self._close_after_reply = not keep_alive or "close" in connection or body_ends_at_close
        self.output.append(_format_reply(reply, headers))

    def _send_end(self, end: End) -> None:
        if self._reply_is_chunked and not end.error:
            self.output.append(_format_last_chunk(end.body))
        self._is_replying = False
        self.finished = self._close_after_reply or bool(end.error)
        if self._may_upgrade and not self._unanswered and not self.finished:  # It was declined.
            self.upgrade = AgentHttp(), self._unparsed


def _format_reply(reply: Reply, headers: Headers) -> bytes:
    return _format_head(f"HTTP/1.1 {reply.status} {reply.reason}", headers)


class ServiceHttp(_HttpCodec):
    """The client side: writes one request at a time, and parses its reply as it streams in."""

    _parser: HttpResponseParser

    def __init__(self) -> None:
        super().__init__("service")
        self._request: Request | None = None
        self._is_streaming = False
        self._upload_is_chunked = False
        self._is_behind = False
        self._in_body = False
        self._body_ends_at_close = False

    def send(self, entry: Traffic) -> None:
        if isinstance(entry, Request):
            self._send_request(entry)
        elif isinstance(entry, UploadPiece):
            self._send_upload_piece(entry)
        else:  # The agent gave up on the call.
            self.finished = True

    def _send_request(self, request: Request) -> None:
        self._request = request
        self._in_body = False
        self._parser = HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(
            lenient_headers=True, lenient_chunked_length=True, lenient_optional_cr_before_lf=True
        )
        headers = request.headers
        values = _by_name(headers)
        self._is_streaming = STREAMED_UPLOAD in headers
        self._upload_is_chunked = _is_chunked(values)
        if not _NOT_SENT_ON.isdisjoint(values):
            headers = without_headers(headers, *_NOT_SENT_ON)
        headers, fields = trailers.split_off(headers) if self._upload_is_chunked else (headers, ())
        body: tuple[bytes, ...] = (request.body,)
        if self._upload_is_chunked and fields:
            body = *_format_chunk(request.body), _format_last_chunk(trailers.as_body(fields))
        elif self._upload_is_chunked and not self._is_streaming:
            headers = without_headers(headers, "transfer-encoding")
            headers += (("Content-Length", str(len(request.body))),)
        self.output += _format_head(f"{request.method} {request.target} HTTP/1.1", headers), *body

    def _send_upload_piece(self, piece: UploadPiece) -> None:
        self._is_streaming = not piece.is_last
        if not self._upload_is_chunked:
            self.output.append(piece.body)
        elif piece.is_last:
            self.output.append(_format_last_chunk(trailers.as_body(piece.trailers)))
        else:
            self.output += _format_chunk(piece.body)

    def writing_paused(self, paused: bool) -> None:
        self._is_behind = paused
        if self._request and STREAMED_UPLOAD in self._request.headers:
            self.entries.append(Backpressure(paused=paused))

    def receive(self, data: bytes) -> None:
        request = self._request
        if request is None:  # Nothing was asked, so the connection cannot be used again.
            self.finished = True
            return
        if request.method == "CONNECT" and not self._in_body:
            # The parser would take what follows the head for a body.
            head, blank_line, data = data.partition(b"\r\n\r\n")
            self._parse(head + blank_line)
            rest = data if self.upgrade else self._parse(data)
        else:
            rest = self._parse(data)
        if self.upgrade:
            self.upgrade = self.upgrade[0], rest or b""

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        headers = self._take_fields()
        if self._request is None or status == _CONTINUE:
            return
        reason = self._target_or_reason.decode("latin-1")
        reply = Reply(status=status, reason=reason, headers=headers)
        self.entries.append(reply)
        if _leaves_http(self._request, reply):
            self.upgrade = _next_codec(self._request, "service"), b""
        elif not is_interim(reply):
            self._in_body = True
            values = _by_name(headers)
            self._body_ends_at_close = not (_is_chunked(values) or "content-length" in values)
            if not has_body(self._request, reply):  # The parser cannot know that HEAD was asked.
                self.on_message_complete()

    def on_body(self, part: bytes) -> None:
        if self._in_body:
            self.partial_chunk.append(part)
        if self._body_ends_at_close:
            self.flush_partial_chunk()

    def on_chunk_complete(self) -> None:
        self.flush_partial_chunk()

    def on_message_complete(self) -> None:
        if self._in_body:
            self.flush_partial_chunk()
            self.entries.append(
                End(body=trailers.as_body(self._take_fields())) if self._fields else End()
            )
            self._request = None
            self._in_body = False
            # After an early reply, the service may never read the rest of the upload.
            is_early = self._is_streaming or self._is_behind
            self.finished = is_early or not self._parser.should_keep_alive()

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
