"""Request keys: a canonical form in which requests that mean the same are equal bytes."""

import json
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, urlsplit

import msgspec

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.limits import TooLarge
from stillframe._core.evidence.datamodel.content_encoding import decompress
from stillframe._core.evidence.datamodel.entries import Request, header_value
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.taps.config import own_hosts

NO_ID = msgspec.UNSET
"""The id of a message that has none. None will not do, since JSON-RPC allows a null id."""


class RequestKey(NamedTuple):
    label: str
    """For people: `POST /v1/chat/completions`, or `Page.navigate`."""
    text: bytes
    """What is compared: a head, a blank line and a body. A socket's message has an empty head."""
    rpc_id: Any = NO_ID
    """The JSON-RPC, CDP or BiDi id. It is the client's to choose, so it is not in the text."""
    session_id: Any = None
    """The CDP session, in which the id is unique."""


def http_key(request: Request, tap: Tap | None) -> RequestKey:
    """The key of an HTTP request: its method, path, sorted query and canonical body."""
    path, _, query = request.target.partition("?")
    label = f"{request.method} {path}"
    parameters = parse_qsl(query, keep_blank_values=True, encoding="latin-1") if query else []
    parameters.sort(key=lambda parameter: parameter[0])  # A repeated name keeps its order.
    query_lines = [f"?{_quote(name)}={_quote(value)}" for name, value in parameters]
    head = "\n".join([label, *query_lines, *_foreign_headers(request, tap)])
    try:
        body = decompress(request.body, request.headers)
    except TooLarge:
        body = request.body
    body, rpc = _canonicalise(body, rpc_marker="jsonrpc")
    text = head.encode(errors="surrogatepass") + b"\n\n" + body
    return RequestKey(label, text, rpc.get("id", NO_ID))


def message_key(message: bytes) -> RequestKey:
    """The key of a message that the agent sent on a WebSocket or a pipe."""
    body, rpc = _canonicalise(message, rpc_marker="method")
    label = str(rpc.get("method", "a message"))
    return RequestKey(label, b"\n\n" + body, rpc.get("id", NO_ID), rpc.get("sessionId"))


def _parse_float(text: str) -> float | int:
    number = float(text)
    return int(number) if number.is_integer() else number


# Not jsontext's decoder, because 1.0 and 1 must give the same key.
_decode_json = msgspec.json.Decoder(float_hook=_parse_float).decode
_encode_sorted = msgspec.json.Encoder(order="sorted").encode


def _canonicalise(body: bytes, rpc_marker: str) -> tuple[bytes, dict[str, Any]]:
    """A JSON body with sorted keys and no spaces, and its fields if it is an RPC request.

    An RPC request has an `id`, a `method` and the field `rpc_marker`. Its id is left out of the
    body. A body that is not JSON stays as it is.
    """
    try:
        value = _decode_json(body)
        encode = _encode_sorted
    except (ValueError, RecursionError):
        value = jsontext.try_loads(body) if body else None
        if value is None:
            return body, {}
        encode = _encode_sorted_lenient
    if isinstance(value, dict) and value.keys() >= {"id", "method", rpc_marker}:
        return encode({name: field for name, field in value.items() if name != "id"}), value
    return encode(value), {}


def _encode_sorted_lenient(value: Any, /) -> bytes:
    """For NaN and lone surrogates, which msgspec cannot write."""
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def _quote(text: str) -> str:
    return quote(text, safe=" /:,+?=&@()", errors="surrogatepass")


def _foreign_headers(request: Request, tap: Tap | None) -> list[str]:
    """A foreign Host or Origin is part of the key, so that no web page can read a recording."""
    if tap is None or tap.proxied:
        return []
    names = ("host", "origin") if header_value(request.headers, "upgrade") else ("host",)
    hosts = {name: header_value(request.headers, name).rpartition("//")[2] for name in names}
    expected = ("", *own_hosts(tap), urlsplit(tap.url).netloc)
    return [f"{name}={host}" for name, host in hosts.items() if host not in expected]


class _RpcEnvelope(msgspec.Struct):
    id: Any = NO_ID
    method: Any = None
    session_id: Any = msgspec.field(default=None, name="sessionId")


# This skips the result, which can be a snapshot of megabytes.
_decode_envelope = msgspec.json.Decoder(_RpcEnvelope).decode


def parse_response_id(message: bytes) -> tuple[Any, Any]:
    """The RPC id and session of a service's message. The id is NO_ID unless it is a response."""
    try:
        envelope = _decode_envelope(message)
    except (ValueError, RecursionError):
        value = jsontext.try_loads(message)
        if not isinstance(value, dict):
            return NO_ID, None
        envelope = msgspec.convert(value, _RpcEnvelope)
    rpc_id = NO_ID if envelope.method else envelope.id
    return rpc_id, envelope.session_id
