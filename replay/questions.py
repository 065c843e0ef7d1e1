"""What a request means, apart from how it was spelled."""

import json
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, urlsplit

import msgspec

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.content_encoding import decompress
from stillframe._core.evidence.base.limits import TooLarge
from stillframe._core.evidence.datamodel.entries import Message, Request, header
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.live import own_hosts

NO_ID = msgspec.UNSET


class Question(NamedTuple):
    label: str
    """For people: `POST /v1/chat/completions`, or `Page.navigate`."""
    text: bytes
    """A head, a blank line and a body. Requests that mean the same have the same text."""
    id: Any = NO_ID
    """The JSON-RPC, CDP or BiDi id. It is the client's to choose, and no part of the text."""
    session: Any = None


def _number(text: str) -> float | int:
    number = float(text)
    return int(number) if number.is_integer() else number


_decode = msgspec.json.Decoder(float_hook=_number).decode
_encode = msgspec.json.Encoder(order="sorted").encode


def _canonical(body: bytes, marker: str) -> tuple[bytes, dict[str, Any]]:
    """The body, and its fields if it is a remote call: one with an id, a method and `marker`."""
    try:
        value, is_plain = _decode(body), True
    except (ValueError, RecursionError):
        value, is_plain = jsontext.try_loads(body) if body else None, False
        if value is None:
            return body, {}
    call = {}
    if isinstance(value, dict) and value.keys() >= {"id", "method", marker}:
        call, value = value, {key: item for key, item in value.items() if key != "id"}
    if is_plain:
        return _encode(value), call
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode(), call


def of_message(message: bytes) -> Question:
    body, call = _canonical(message, "method")
    label = str(call.get("method", "a message"))
    return Question(label, b"\n\n" + body, call.get("id", NO_ID), call.get("sessionId"))


def of_request(request: Request, tap: Tap | None) -> Question:
    path, _, query = request.target.partition("?")
    label = f"{request.method} {path}"
    pairs = parse_qsl(query, keep_blank_values=True, encoding="latin-1") if query else []
    lines = [f"?{_quoted(k)}={_quoted(v)}" for k, v in sorted(pairs, key=lambda pair: pair[0])]
    try:
        plain = decompress(request.body, request.headers)
    except TooLarge:
        plain = request.body
    body, call = _canonical(plain, "jsonrpc")
    head = "\n".join([label, *lines, *_strangers(request, tap)]).encode(errors="surrogatepass")
    return Question(label, head + b"\n\n" + body, call.get("id", NO_ID))


def _quoted(text: str) -> str:
    return quote(text, safe=" /:,+?=&@()", errors="surrogatepass")


def _strangers(request: Request, tap: Tap | None) -> list[str]:
    """A foreign Host or Origin is part of the question, so no web page can read a recording."""
    if tap is None or tap.proxied:
        return []
    names = ("host", "origin") if header(request.headers, "upgrade") else ("host",)
    given = {name: header(request.headers, name).rpartition("//")[2] for name in names}
    own = ("", *own_hosts(tap), urlsplit(tap.url).netloc)
    return [f"{name}={value}" for name, value in given.items() if value not in own]


class _Envelope(msgspec.Struct):
    id: Any = NO_ID
    method: Any = None
    session: Any = msgspec.field(default=None, name="sessionId")


_open_envelope = msgspec.json.Decoder(_Envelope).decode


def answered_id(message: Message) -> tuple[Any, Any]:
    """The id and session of the request that a service's message answers, or NO_ID."""
    try:
        envelope = _open_envelope(message.body)
    except (ValueError, RecursionError):
        value = jsontext.try_loads(message.body)
        envelope = msgspec.convert(value, _Envelope) if isinstance(value, dict) else _Envelope()
    return NO_ID if envelope.method else envelope.id, envelope.session
