"""HTTP/1.1, towards the agent and towards the service. Headers pass in their order and case."""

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
    header,
    without,
)
from stillframe._core.recorder.wire.codec import Codec, Garbled
from stillframe._core.recorder.wire.websocket import WebSocket


def _head(first_line: str, headers: Headers) -> bytes:
    lines = [first_line, *[f"{name}: {value}" for name, value in headers], "", ""]
    return "\r\n".join(lines).encode("latin-1", errors="replace")


def has_body(request: Request, reply: Reply) -> bool:
    return request.method != "HEAD" and reply.status not in (SWITCHING_PROTOCOLS, 204, 304)


class _Http(Codec):
    """The methods named `on_…` are called by httptools."""

    _parser: HttpRequestParser | HttpResponseParser

    def __init__(self, side: Side) -> None:
        super().__init__(side)
        self.on_message_begin()

    def on_message_begin(self) -> None:
        self._line = b""
        self._headers: list[tuple[str, str]] = []
        self._size = 0

    def on_url(self, part: bytes) -> None:
        self._line += part

    on_status = on_url

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.append((name.decode("latin-1"), value.decode("latin-1")))

    def _parse(self, data: bytes) -> bytes | None:
        """Returns the rest of the data if it belongs to another protocol."""
        try:
            self._parser.feed_data(data)
        except HttpParserUpgrade as upgrade:
            return data[upgrade.args[0] :]
        except HttpParserError as error:
            raise Garbled(error) from None
        if self._size > self.most:
            raise BODY.refusal("A body")
        return None


class AgentHttp(_Http):
    _parser: HttpRequestParser

    def __init__(self) -> None:
        super().__init__("agent")
        self._parser = HttpRequestParser(self)
        self._body: list[bytes] = []
        self._asked: list[tuple[Request, bool]] = []
        self._chunked = self._closes = False

    def receive(self, data: bytes) -> None:
        if (rest := self._parse(data)) is None:
            return
        request, _ = self._asked[-1]
        if header(request.headers, "upgrade").lower() != "websocket":
            # Decline an offer of HTTP/2, and read the request again, now with its body.
            del self._asked[-1], self.entries[-1]
            plain = without(request.headers, "upgrade", "http2-settings")
            self._parser = HttpRequestParser(self)
            self.receive(_head(f"{request.method} {request.target} HTTP/1.1", plain) + rest)

    def on_headers_complete(self) -> None:
        if header(tuple(self._headers), "expect").lower() == "100-continue":
            self.output.append(b"HTTP/1.1 100 Continue\r\n\r\n")

    def on_body(self, part: bytes) -> None:
        self._size += len(part)
        self._body.append(part)

    def on_message_complete(self) -> None:
        if self._size > self.most:
            return
        request = Request(
            method=self._parser.get_method().decode(),
            target=self._line.decode("latin-1"),
            headers=tuple(self._headers),
            body=b"".join(self._body),
        )
        self._body.clear()
        self._asked.append((request, self._parser.should_keep_alive()))
        self.entries.append(request)

    def send(self, entry: Traffic) -> None:
        if isinstance(entry, Reply):
            self._reply(entry, *self._asked.pop(0))
        elif isinstance(entry, Chunk) and self._chunked and entry.body:
            self.output += b"%x\r\n" % len(entry.body), entry.body, b"\r\n"
        elif isinstance(entry, Chunk):
            self.output.append(entry.body)
        elif isinstance(entry, End):
            if self._chunked and not entry.error:
                self.output.append(b"0\r\n\r\n")
            self.finished = self._closes or bool(entry.error)

    def _reply(self, reply: Reply, request: Request, keep_alive: bool) -> None:
        headers = reply.headers
        if reply.status == SWITCHING_PROTOCOLS:
            # A recorded reply answers another key.
            accept = accept_key(header(request.headers, "sec-websocket-key"))
            headers = (*without(headers, "sec-websocket-accept"), ("Sec-WebSocket-Accept", accept))
            self.successor = WebSocket("agent"), b""
        follows = has_body(request, reply)
        self._chunked = follows and "chunked" in header(headers, "transfer-encoding").lower()
        self._closes = (
            not keep_alive
            or "close" in header(headers, "connection").lower()
            or (follows and not self._chunked and not header(headers, "content-length"))
        )
        self.output.append(_head(f"HTTP/1.1 {reply.status} {reply.reason}", headers))


class ServiceHttp(_Http):
    _parser: HttpResponseParser

    def __init__(self) -> None:
        super().__init__("service")
        self._request: Request | None = None
        self._replied = self._ends_by_closing = False

    def send(self, entry: Traffic) -> None:
        if not isinstance(entry, Request):
            self.finished = True
            return
        self._request, self._replied = entry, False
        self._parser = HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(
            lenient_headers=True, lenient_optional_cr_before_lf=True
        )
        # The body is whole by now. Compressed frames would cost time and gain nothing on loopback.
        headers = without(entry.headers, "expect", "transfer-encoding", "sec-websocket-extensions")
        if header(entry.headers, "transfer-encoding"):
            headers += (("Content-Length", str(len(entry.body))),)
        self.output += _head(f"{entry.method} {entry.target} HTTP/1.1", headers), entry.body

    def receive(self, data: bytes) -> None:
        if self._request is None:
            self.finished = True
        elif (rest := self._parse(data)) is not None:
            self.successor = WebSocket("service"), rest

    def on_headers_complete(self) -> None:
        status, headers = self._parser.get_status_code(), tuple(self._headers)
        if self._request is None or (status < 200 and status != SWITCHING_PROTOCOLS):
            return
        reply = Reply(status=status, reason=self._line.decode("latin-1"), headers=headers)
        self.entries.append(reply)
        self._replied = status != SWITCHING_PROTOCOLS
        chunked = "chunked" in header(headers, "transfer-encoding").lower()
        self._ends_by_closing = not chunked and not header(headers, "content-length")
        if not has_body(self._request, reply):  # The parser cannot know that HEAD was asked.
            self.on_message_complete()

    def on_body(self, part: bytes) -> None:
        self._size += len(part)
        if self._replied and self._size <= self.most:
            self.held.append(part)
        if self._ends_by_closing:
            self.release()

    def release(self) -> None:
        if self.held:
            self.entries.append(Chunk(body=b"".join(self.held)))
        super().release()

    def on_chunk_complete(self) -> None:
        self.release()

    def on_message_complete(self) -> None:
        if self._replied and self._size <= self.most:
            self.release()
            self.entries.append(End())
            self._request, self._replied = None, False
            self.finished = not self._parser.should_keep_alive()

    def lose(self, error: Exception | None) -> None:
        self.release()
        if self._replied and self._ends_by_closing and error is None:
            self.on_message_complete()
        elif self._request:
            super().lose(error)
        self.finished = True
