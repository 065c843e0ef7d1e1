"""Fitting a recorded answer to the request that came this time."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.content_encoding import decompress
from stillframe._core.evidence.datamodel.entries import (
    Chunk,
    End,
    Message,
    Reply,
    Request,
    Traffic,
    header,
    without,
)
from stillframe._core.recorder.addresses import sized
from stillframe._core.recorder.wire.http import has_body
from stillframe._core.replay.questions import NO_ID, Question
from stillframe._core.replay.volatile import Bindings

_MISSED = "stillframe: this request is not in the recording"


def with_id(body: bytes, new_id: Any) -> bytes:
    """A JSON-RPC, CDP or BiDi answer under another id. Any other message stays as it is."""
    written = jsontext.dumps(new_id).encode()
    if body.startswith(b'{"id":%b,' % written):
        return body
    value = jsontext.try_loads(body)
    if not isinstance(value, dict) or "method" in value or value.get("id", new_id) == new_id:
        return body
    return jsontext.dumps(value | {"id": new_id}).encode()


def fitted_entry(entry: Traffic, new_id: Any, bindings: Bindings) -> Traffic:
    if not isinstance(entry, Message | Chunk) or (isinstance(entry, Message) and entry.binary):
        return entry
    body = bindings.as_now(entry.body)
    return replace(entry, body=body if new_id is NO_ID else with_id(body, new_id))


def fitted_reply(
    entries: Sequence[Traffic], request: Request, new_id: Any, bindings: Bindings
) -> Sequence[Traffic]:
    """A whole HTTP reply. Unless its text has to change, its bytes and chunks are as recorded."""
    reply, *rest = entries
    if not isinstance(reply, Reply):
        return entries
    headers = [(k, bindings.as_now(v.encode()).decode()) for k, v in reply.headers]
    reply = replace(reply, headers=tuple(headers))
    ends = [entry for entry in rest if isinstance(entry, End)]
    if not has_body(request, reply):
        return [reply, *ends]
    stored = b"".join(entry.body for entry in rest)
    recorded = decompress(stored, reply.headers)
    body = bindings.as_now(recorded)
    if new_id is not NO_ID and "event-stream" in header(reply.headers, "content-type"):
        body = re.sub(rb"(?m)^(data: ?)([^\r\n]+)", lambda m: m[1] + with_id(m[2], new_id), body)
    elif new_id is not NO_ID:
        body = with_id(body, new_id)
    is_sized = header(reply.headers, "content-length")
    # Masking a credential in a compressed body changes its length.
    is_resized = is_sized not in ("", str(len(stored))) and stored != recorded
    if body == recorded and (not is_resized or any(end.error for end in ends)):
        return [reply, *rest]
    reply = replace(reply, headers=without(reply.headers, "content-encoding"))
    return [sized(reply, body) if is_sized else reply, Chunk(body=body), *ends]


def http_refusal() -> list[Traffic]:
    # A status that no client retries, and an error in the shape that model clients print.
    body = jsontext.dumps({"error": {"type": "stillframe_miss", "message": _MISSED}}).encode()
    reply = Reply(
        status=400, reason="Not Recorded", headers=(("Content-Type", "application/json"),)
    )
    return [sized(reply, body), Chunk(body=body), End()]


def socket_refusal(question: Question) -> Traffic:
    if question.id is NO_ID:
        return End(code=1011, body=_MISSED.encode())
    answer: dict[str, Any] = {"id": question.id, "error": {"code": -32000, "message": _MISSED}}
    if b'"jsonrpc":' in question.text:
        answer["jsonrpc"] = "2.0"
    elif question.label[:1].islower() and "." in question.label:  # BiDi's modules, not CDP's.
        answer |= {"type": "error", "error": "unknown error", "message": _MISSED}
    elif question.session:
        answer["sessionId"] = question.session
    return Message(by="service", body=jsontext.dumps(answer).encode())
