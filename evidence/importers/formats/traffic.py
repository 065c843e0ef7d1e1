"""Whole HTTP calls from other tools, as the entries that a tap would have stored."""

import heapq
import re
import string
from collections.abc import Iterable, Iterator
from itertools import count
from urllib.parse import quote, urlsplit

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.base.content_encoding import decompress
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
    header,
    without,
)
from stillframe._core.evidence.importers.draft import Drafts
from stillframe._core.evidence.run import Tap

# How a call's path ends, and the variable in which that API's clients expect what comes before.
_VARIABLES = {
    r"/(chat/completions|responses)$": "OPENAI_BASE_URL",
    r"/v1/messages$": "ANTHROPIC_BASE_URL",
    r"/api/(chat|generate)$": "OLLAMA_HOST",
}
_SCHEMES = {"http": "http", "https": "https", "ws": "http", "wss": "https"}


class Side(Struct, frozen=True):
    """The headers and body of a request or a reply."""

    headers: Iterable[tuple[str, str]] = ()
    body: bytes = b""
    is_plain: bool = False
    """True where the tool has undone the Content-Encoding that the headers still name."""


class WholeCall(Struct, frozen=True, kw_only=True):
    place: str
    method: str
    url: str
    sent: Side
    status: int = 0
    reason: str = ""
    received: Side = Side()
    began: float | None = None
    ended: float | None = None
    error: str = ""
    messages: tuple[Message, ...] = ()
    """With their times on the same clock as `began`."""
    close_code: int | None = None


def add_calls(drafts: Drafts, calls: Iterable[WholeCall]) -> None:
    """Make one run of calls that come in the order in which they began."""
    draft, taps, order = drafts.begin(), _Taps(), count()
    places: list[str] = []
    due: list[tuple[float, int, Entry]] = []

    def write(until: float) -> None:
        while due and due[0][0] <= until:
            draft.track.append(drafts.scrub(heapq.heappop(due)[2]))

    for call in calls:
        draft.latest = call.place
        if urlsplit(call.url).scheme not in _SCHEMES:
            draft.lacks.append("the calls that went to no server, such as data: addresses")
            continue
        places.append(call.place)
        time = draft.at(call.began) or 0.0
        write(time)
        for moment, entry in _entries(call, taps.name(call)):
            time = max(time, draft.at(moment) or 0.0)
            placed = replace(entry, call=len(places), time=time)
            # The file's values must have the types that readers of the store rely on.
            msgspec.convert(msgspec.to_builtins(placed, builtin_types=(bytes,)), Entry)
            heapq.heappush(due, (time, next(order), placed))
    write(float("inf"))
    draft.track.append(Facts.of("places", places))
    draft.taps = tuple(taps.by_origin.values())
    if not places:
        drafts.all.remove(draft)


class _Taps:
    def __init__(self) -> None:
        self.by_origin: dict[str, Tap] = {}

    def name(self, call: WholeCall) -> str:
        """The name of the tap for a call's host."""
        url = urlsplit(call.url)
        host = url.netloc.rpartition("@")[2].lower()
        origin = f"{_SCHEMES[url.scheme]}://{host}"
        if origin not in self.by_origin:
            self.by_origin[origin] = self._new(origin, host, url.path)
        return self.by_origin[origin].name

    def _new(self, origin: str, host: str, path: str) -> Tap:
        taken = {tap.name for tap in self.by_origin.values()}
        for ending, variable in _VARIABLES.items():
            if variable not in taken and (found := re.search(ending, path)):
                return Tap(name=variable, url=origin + path[: found.start()])
        if origin.startswith("https:"):
            return Tap(name=host, url=origin, proxied=True)
        name = "URL_" + re.sub(r"\W", "_", host, flags=re.ASCII).upper()
        return Tap(name=name if name not in taken else f"{name}_{len(taken)}", url=origin)


def _entries(
    call: WholeCall, tap: str
) -> Iterator[tuple[float | None, Request | Reply | Chunk | Message | End]]:
    url = urlsplit(call.url)
    target = (url.path or "/") + (f"?{url.query}" if url.query else "")
    target = quote(target, safe=string.punctuation, errors="surrogatepass")
    method, body = call.method.upper(), call.sent.body
    yield (
        None,
        Request(tap=tap, method=method, target=target, headers=_headers(call.sent), body=body),
    )
    if call.status:
        is_socket = call.status == SWITCHING_PROTOCOLS
        has_body = not is_socket and method != "HEAD" and call.status not in (204, 304)
        headers = _headers(call.received, sized=has_body and not call.error)
        reply = Reply(status=call.status, reason=_latin(call.reason), headers=headers)
        yield (None if is_socket else call.ended), reply
        if call.received.body and has_body:
            yield None, Chunk(body=call.received.body)
    yield from ((message.time, message) for message in call.messages)
    error = call.error or ("" if call.status else "no reply was recorded")
    yield call.ended, End(code=call.close_code, error=_latin(error))


def _headers(side: Side, sized: bool = False) -> Headers:
    """Headers that describe the body as it is here, on an HTTP/1.1 connection."""
    headers = tuple(
        (_latin(name), _latin(line))
        for name, value in side.headers
        if not name.startswith(":")
        for line in value.splitlines() or [""]  # Browsers join repeated headers with newlines.
    )
    is_encoded = header(headers, "content-encoding") and not side.is_plain
    if not is_encoded or (side.body and decompress(side.body, headers) == side.body):
        headers = without(headers, "content-encoding")
    if sized or side.body:
        headers = without(headers, "content-length", "transfer-encoding")
        headers += (("Content-Length", str(len(side.body))),)
    return headers


def _latin(text: str) -> str:
    return text if max(text, default="") <= "\xff" else as_bytes(text).decode("latin-1")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
