"""What a replay sends: recorded entries with this run's ids and values, and errors for misses."""

import re
from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO
from itertools import islice, takewhile
from typing import Any, NamedTuple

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
from stillframe._core.replay.match.mirrored import MirroredId
from stillframe._core.replay.match.request_key import NO_ID, RequestKey
from stillframe._core.replay.match.rpc_ids import RpcIds
from stillframe._core.replay.match.volatile import Bindings

_MISS_MESSAGE = "stillframe: this request is not in the recording"
_WEBSOCKET_INTERNAL_ERROR = 1011
_DELTA_EVENT = re.compile(rb'\{"type": ?"response\.[a-z_.]+\.delta".*')


class Rewrites(NamedTuple):
    """What this run has in place of the recorded ids and values."""

    bindings: Bindings
    rpc_id: Any = NO_ID
    """The id of the request that is being answered."""
    rpc_ids: RpcIds | None = None
    mirrored: Sequence[MirroredId] = ()


def rewrite_entry(entry: Traffic, rewrites: Rewrites) -> Traffic:
    """Rewrite one message of a socket, or one chunk of an event stream."""
    if isinstance(entry, Chunk):
        body = _rewrite_events(rewrites.bindings.to_current(entry.body), rewrites)
    elif isinstance(entry, Message) and not entry.binary:
        body = _rewrite_rpc(rewrites.bindings.to_current(entry.body), rewrites)
    else:
        return entry
    return replace(entry, body=body)


def is_delta(entry: Traffic) -> bool:
    """Whether it is a piece of a text that the Responses API streams over a socket."""
    return isinstance(entry, Message) and bool(_DELTA_EVENT.fullmatch(entry.body))


def rewrite_deltas(entries: Iterable[Traffic], bindings: Bindings) -> list[bytes]:
    """The bodies of the deltas with which these begin. A value can lie across several."""
    lines = b"\n".join(entry.body for entry in takewhile(is_delta, entries))
    return bindings.replace_split_values(lines).split(b"\n")


def rewrite_http_reply(
    entries: Sequence[Traffic], request: Request, rewrites: Rewrites
) -> Sequence[Traffic]:
    """Rewrite a whole HTTP reply. Unless its text changes, its bytes and chunks are as recorded."""
    reply, *rest = entries
    if not isinstance(reply, Reply):
        return entries
    if is_interim(reply) and rest:
        return [reply, *rewrite_http_reply(rest, request, rewrites)]
    bindings = rewrites.bindings
    headers = tuple(
        (name, bindings.to_current(value.encode()).decode()) for name, value in reply.headers
    )
    for mirrored in rewrites.mirrored:
        headers = tuple((name, mirrored.in_header(name, value)) for name, value in headers)
    reply = replace(reply, headers=headers)
    ends = [entry for entry in rest if isinstance(entry, End)]
    if not has_body(request, reply):
        return [reply, *ends]

    stored = b"".join(entry.body for entry in rest if isinstance(entry, Chunk))
    decoded = decompress(stored, headers)
    body = bindings.stream_to_current(decoded)
    for mirrored in rewrites.mirrored:
        body = mirrored.in_body(body)
    is_stream = "event-stream" in header_value(headers, "content-type")
    body = _rewrite_events(body, rewrites) if is_stream else _rewrite_rpc(body, rewrites)

    length = header_value(headers, "content-length")
    # Masking a credential in a compressed body changes its length.
    is_length_stale = length not in ("", str(len(stored))) and stored != decoded
    broke_off = any(end.error for end in ends)
    if body == decoded and (broke_off or not is_length_stale):
        return [reply, *rest]
    if not length and stored == decoded and body.count(b"\n") == stored.count(b"\n"):
        return [reply, *_with_lines_of(body, rest)]
    reply = replace(reply, headers=without_headers(headers, "content-encoding"))
    return [with_content_length(reply, body) if length else reply, Chunk(body=body), *ends]


def _with_lines_of(body: bytes, entries: Sequence[Traffic]) -> Iterator[Traffic]:
    """Each chunk gets the lines that it ended when recorded, so that each event keeps its turn."""
    lines = BytesIO(body)
    last_chunk = next((entry for entry in reversed(entries) if isinstance(entry, Chunk)), None)
    for entry in entries:
        if entry is last_chunk:
            yield replace(entry, body=lines.read())
        elif isinstance(entry, Chunk):
            yield replace(entry, body=b"".join(islice(lines, entry.body.count(b"\n"))))
        else:
            yield entry


def _rewrite_events(stream: bytes, rewrites: Rewrites) -> bytes:
    def rewrite(data: bytes) -> bytes:
        if rewrites.rpc_ids and rewrites.rpc_id is NO_ID:  # The request came on another call.
            rpc_id = rewrites.rpc_ids.find_response_id(data)
            return _rewrite_rpc(data, rewrites._replace(rpc_id=rpc_id))
        return _rewrite_rpc(data, rewrites)

    has_ids = rewrites.rpc_ids or rewrites.rpc_id is not NO_ID
    return sse.replace_data(stream, rewrite) if has_ids else stream


def _rewrite_rpc(body: bytes, rewrites: Rewrites) -> bytes:
    if rewrites.rpc_ids:
        body = rewrites.rpc_ids.progress_to_current(body)
    return body if rewrites.rpc_id is NO_ID else _replace_rpc_id(body, rewrites.rpc_id)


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
