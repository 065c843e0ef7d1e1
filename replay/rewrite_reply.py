"""What a replay sends: recorded entries with this run's ids and values, and errors for misses."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext, sse
from stillframe._core.evidence.datamodel.content_encoding import decompress
from stillframe._core.evidence.datamodel.entries import (
    Chunk,
    End,
    Message,
    Reply,
    Request,
    Traffic,
    header_value,
    without_headers,
)
from stillframe._core.evidence.dialects.browser_dialect import build_error_reply
from stillframe._core.recorder.taps.rewrite import with_content_length
from stillframe._core.recorder.taps.wire.http import has_body, is_interim
from stillframe._core.replay.match.request_key import NO_ID, RequestKey
from stillframe._core.replay.match.volatile import Bindings

_MISS_MESSAGE = "stillframe: this request is not in the recording"
_WEBSOCKET_INTERNAL_ERROR = 1011


def rewrite_entry(entry: Traffic, rpc_id: Any, bindings: Bindings) -> Traffic:
    """Rewrite one message of a socket, or one chunk of an event stream."""
    is_text = isinstance(entry, Chunk) or (isinstance(entry, Message) and not entry.binary)
    if not is_text:
        return entry
    body = bindings.to_current(entry.body)
    return replace(entry, body=body if rpc_id is NO_ID else _replace_rpc_id(body, rpc_id))


def rewrite_http_reply(
    entries: Sequence[Traffic], request: Request, rpc_id: Any, bindings: Bindings
) -> Sequence[Traffic]:
    """Rewrite a whole HTTP reply. Unless its text changes, its bytes and chunks are as recorded."""
    reply, *rest = entries
    if not isinstance(reply, Reply):
        return entries
    if is_interim(reply) and rest:
        return [reply, *rewrite_http_reply(rest, request, rpc_id, bindings)]
    headers = tuple(
        (name, bindings.to_current(value.encode()).decode()) for name, value in reply.headers
    )
    reply = replace(reply, headers=headers)
    ends = [entry for entry in rest if isinstance(entry, End)]
    if not has_body(request, reply):
        return [reply, *ends]

    stored = b"".join(entry.body for entry in rest if isinstance(entry, Chunk))
    decoded = decompress(stored, headers)
    body = bindings.stream_to_current(decoded)
    if rpc_id is not NO_ID and "event-stream" in header_value(headers, "content-type"):
        body = sse.replace_data(body, lambda data: _replace_rpc_id(data, rpc_id))
    elif rpc_id is not NO_ID:
        body = _replace_rpc_id(body, rpc_id)

    length = header_value(headers, "content-length")
    # Masking a credential in a compressed body changes its length.
    is_length_stale = length not in ("", str(len(stored))) and stored != decoded
    broke_off = any(end.error for end in ends)
    if body == decoded and (broke_off or not is_length_stale):
        return [reply, *rest]
    reply = replace(reply, headers=without_headers(headers, "content-encoding"))
    return [with_content_length(reply, body) if length else reply, Chunk(body=body), *ends]


def _replace_rpc_id(body: bytes, rpc_id: Any) -> bytes:
    """A JSON-RPC, CDP or BiDi response under another id. Any other message stays as it is."""
    if body.startswith(b'{"id":%b,' % jsontext.dumps(rpc_id).encode()):
        return body
    value = jsontext.try_loads(body)
    if not isinstance(value, dict) or "method" in value or value.get("id", rpc_id) == rpc_id:
        return body
    return jsontext.dumps(value | {"id": rpc_id}).encode()


def http_miss_reply() -> list[Traffic]:
    """A status that no client retries, and an error in the shape that model clients print."""
    error = {"type": "stillframe_miss", "message": _MISS_MESSAGE}
    body = jsontext.dumps({"error": error}).encode()
    headers = (("Content-Type", "application/json"),)
    reply = Reply(status=400, reason="Not Recorded", headers=headers)
    return [with_content_length(reply, body), Chunk(body=body), End()]


def empty_reply(request: Request) -> list[Traffic]:
    """For a request that does not matter: nothing is found, and whatever is sent is accepted."""
    is_get = request.method == "GET"
    reply = Reply(status=404, reason="Not Found") if is_get else Reply(status=200, reason="OK")
    return [with_content_length(reply, b"{}"), Chunk(body=b"{}"), End()]


def socket_miss_reply(key: RequestKey) -> Traffic:
    """An error response, or the end of the socket if the message has no id to answer."""
    if key.rpc_id is NO_ID:
        return End(code=_WEBSOCKET_INTERNAL_ERROR, body=_MISS_MESSAGE.encode())
    is_jsonrpc = b'"jsonrpc":' in key.text
    reply = build_error_reply(
        key.rpc_id, key.label, key.session_id, _MISS_MESSAGE, is_jsonrpc=is_jsonrpc
    )
    return Message(by="service", body=jsontext.dumps(reply).encode())
