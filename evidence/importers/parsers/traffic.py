"""Turns HTTP exchanges that other tools recorded into the entries that a tap would have stored."""

import heapq
import math
import re
import string
from collections.abc import Iterable, Iterator
from itertools import count
from urllib.parse import quote, urlsplit

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.datamodel.content_encoding import decompress
from stillframe._core.evidence.datamodel.entries import (
    SWITCHING_PROTOCOLS,
    Chunk,
    End,
    Entry,
    Facts,
    Headers,
    Message,
    Reply,
    Request,
    header_value,
    without_headers,
)
from stillframe._core.evidence.dialects.models.base.registry import model_dialects
from stillframe._core.evidence.importers.run_builder import RunCollector
from stillframe._core.evidence.run import Tap

_SCHEMES = {"http": "http", "https": "https", "ws": "http", "wss": "https"}

BINARY_OPCODE = 2
"""The opcode of a binary WebSocket message."""


class HttpMessage(Struct, frozen=True):
    """The headers and body of a request or a response."""

    headers: Iterable[tuple[str, str]] = ()
    body: bytes = b""
    is_decoded: bool = False
    """True where the tool has undone the Content-Encoding that the headers still name."""


class HttpExchange(Struct, frozen=True, kw_only=True):
    """A request with its response, and with its messages if it opened a WebSocket."""

    place: str
    method: str
    url: str
    request: HttpMessage
    status: int = 0
    reason: str = ""
    response: HttpMessage = HttpMessage()
    began: float | None = None
    ended: float | None = None
    error: str = ""
    messages: tuple[Message, ...] = ()
    """With their times on the same clock as `began`."""
    close_code: int | None = None


def add_traffic_run(runs: RunCollector, exchanges: Iterable[HttpExchange]) -> None:
    """Add one run of exchanges, which must come in the order in which they began."""
    run = runs.begin()
    taps = _TapsByOrigin()
    places: list[str] = []
    # Exchanges overlap, so their entries wait in a heap until no earlier entry can come.
    queue: list[tuple[float, int, Entry]] = []
    tie_breakers = count()

    def write_until(time: float) -> None:
        while queue and queue[0][0] <= time:
            _, _, entry = heapq.heappop(queue)
            run.entries.append(runs.scrub(entry))

    for exchange in exchanges:
        run.latest_place = exchange.place
        if urlsplit(exchange.url).scheme not in _SCHEMES:
            run.lacks.append("the calls that went to no server, such as data: addresses")
            continue
        places.append(exchange.place)
        time = run.elapsed(exchange.began) or 0.0
        write_until(time)
        for timestamp, entry in _to_entries(exchange, taps.name_for(exchange.url)):
            time = max(time, run.elapsed(timestamp) or 0.0)
            timed = replace(entry, call=len(places), time=time)
            # The file's values must have the types that readers of the store rely on.
            msgspec.convert(msgspec.to_builtins(timed, builtin_types=(bytes,)), Entry)
            heapq.heappush(queue, (time, next(tie_breakers), timed))
    write_until(math.inf)
    run.entries.append(Facts.of("places", places))
    run.taps = tuple(taps.by_origin.values())
    if not places:
        runs.builders.remove(run)


def to_bytes(text: str) -> bytes:
    """UTF-8 that keeps lone surrogates, which JSON can hold."""
    return text.encode(errors="surrogatepass")


class _TapsByOrigin:
    """One tap for each origin, made when the origin is first seen."""

    def __init__(self) -> None:
        self.by_origin: dict[str, Tap] = {}

    def name_for(self, address: str) -> str:
        url = urlsplit(address)
        host = url.netloc.rpartition("@")[2].lower()
        origin = f"{_SCHEMES[url.scheme]}://{host}"
        if origin not in self.by_origin:
            self.by_origin[origin] = self._new(origin, host, url.path)
        return self.by_origin[origin].name

    def _new(self, origin: str, host: str, path: str) -> Tap:
        taken = {tap.name for tap in self.by_origin.values()}
        if found := model_dialects(plugins=False).find_base_path(path):
            variable, base_path = found
            if variable not in taken:
                return Tap(name=variable, url=origin + base_path)
        if origin.startswith("https:"):
            return Tap(name=host, url=origin, proxied=True)
        name = "URL_" + re.sub(r"\W", "_", host, flags=re.ASCII).upper()
        return Tap(name=name if name not in taken else f"{name}_{len(taken)}", url=origin)


def _to_entries(
    exchange: HttpExchange, tap: str
) -> Iterator[tuple[float | None, Request | Reply | Chunk | Message | End]]:
    """Each entry with its timestamp. None means the time of the entry before it."""
    url = urlsplit(exchange.url)
    target = (url.path or "/") + (f"?{url.query}" if url.query else "")
    request = Request(
        tap=tap,
        method=exchange.method.upper(),
        target=quote(target, safe=string.punctuation, errors="surrogatepass"),
        headers=_to_headers(exchange.request),
        body=exchange.request.body,
    )
    yield None, request
    if exchange.status:
        is_socket = exchange.status == SWITCHING_PROTOCOLS
        has_body = not is_socket and request.method != "HEAD" and exchange.status not in (204, 304)
        headers = _to_headers(exchange.response, needs_length=has_body and not exchange.error)
        reply = Reply(status=exchange.status, reason=_to_latin_1(exchange.reason), headers=headers)
        yield (None if is_socket else exchange.ended), reply
        if exchange.response.body and has_body:
            yield None, Chunk(body=exchange.response.body)
    yield from ((message.time, message) for message in exchange.messages)
    error = exchange.error or ("" if exchange.status else "no reply was recorded")
    yield exchange.ended, End(code=exchange.close_code, error=_to_latin_1(error))


def _to_headers(message: HttpMessage, needs_length: bool = False) -> Headers:
    """Headers that describe the body as it is here, on an HTTP/1.1 connection."""
    headers = tuple(
        (_to_latin_1(name), _to_latin_1(line))
        for name, value in message.headers
        if not name.startswith(":")
        for line in value.splitlines() or [""]  # Browsers join repeated headers with newlines.
    )
    body = message.body
    is_encoded = header_value(headers, "content-encoding") and not message.is_decoded
    if not is_encoded or (body and decompress(body, headers) == body):
        headers = without_headers(headers, "content-encoding")
    if needs_length or body:
        headers = without_headers(headers, "content-length", "transfer-encoding")
        headers += (("Content-Length", str(len(body))),)
    return headers


def _to_latin_1(text: str) -> str:
    """Text that can be sent in an HTTP head, where each character stands for one byte."""
    return text if max(text, default="") <= "\xff" else to_bytes(text).decode("latin-1")
