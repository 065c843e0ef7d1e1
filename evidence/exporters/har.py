"""Exports HAR 1.2. Each run is a page, and WebSocket messages are as Chromium writes them."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from urllib.parse import parse_qsl, urlsplit

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.entries import PAGES, PIPE, Headers, Message, header_value
from stillframe._core.evidence.dialects.calls import Call, OpenCalls
from stillframe._core.evidence.dialects.payloads import Json
from stillframe._core.evidence.exporters.strict_json import dumps, iso_time
from stillframe._core.evidence.run import Run


def export_har(runs: Sequence[Run]) -> Iterator[str]:
    entries = (entry for run in runs for entry in _har_entries(run))
    first = next(entries, None)
    if not first:
        raise BadInput("There is no HTTP traffic here to put in a HAR. Export it --as jsonl.")
    creator = {"name": "stillframe", "version": version("stillframe")}
    pages = [
        {
            "id": run.header.label,
            "title": run.header.label,
            "startedDateTime": iso_time(run.header.started or 0),
            "pageTimings": {},
        }
        for run in runs
    ]
    yield f'{{"log":{{"version":"1.2","creator":{dumps(creator)},"pages":{dumps(pages)},"entries":['
    yield f"\n{dumps(first)}"
    for entry in entries:
        yield f",\n{dumps(entry)}"
    yield "\n]}}\n"


def _har_entries(run: Run) -> Iterator[Json]:
    calls = OpenCalls()
    messages: dict[int, list[Message]] = {}
    for index, entry in enumerate(run.entries()):
        call = calls.add(index, entry)
        if call and call.request.method != PIPE:
            if isinstance(entry, Message):
                messages.setdefault(call.first_entry, []).append(entry)
            elif call.end:
                yield _to_entry(run, call, messages.pop(call.first_entry, []))
    for call in calls:  # Those that never ended.
        if call.request.method != PIPE:
            yield _to_entry(run, call, messages.pop(call.first_entry, []))


def _to_entry(run: Run, call: Call, messages: list[Message]) -> Json:
    started = run.header.started or 0
    waited = (call.reply.time if call.reply else call.end_time) - call.request.time
    entry = {
        "pageref": run.header.label,
        "startedDateTime": iso_time(started + call.request.time),
        "time": call.seconds * 1000,
        "request": _to_request(run, call),
        "response": _to_response(call),
        "cache": {},
        "timings": {"send": 0, "wait": waited * 1000, "receive": (call.seconds - waited) * 1000},
    }
    if call.is_socket:
        entry["_resourceType"] = "websocket"
        entry["_webSocketMessages"] = [_to_message(message, started) for message in messages]
    return entry


def _to_request(run: Run, call: Call) -> Json:
    request = call.request
    service = urlsplit(next((tap.url for tap in run.taps() if tap.name == request.tap), ""))
    scheme = "ws" if call.is_socket else "http"
    if service.scheme in ("https", "wss"):
        scheme += "s"
    query = parse_qsl(request.target.partition("?")[2], keep_blank_values=True)
    origin = f"{scheme}://{service.netloc.rpartition('@')[2] or 'localhost'}"
    fields = _common_fields(request.headers, len(request.body)) | {
        "method": request.method,
        "url": request.target if request.tap == PAGES else origin + request.target,
        "queryString": _to_pairs(tuple(query)),
    }
    if request.body:
        # HAR has no field for the encoding of a request's body, and a field of ours begins with _.
        fields["postData"] = _to_content(call.request_body, request.headers, "_encoding")
    return fields


def _to_response(call: Call) -> Json:
    reply = call.reply
    headers = reply.headers if reply else ()
    fields = _common_fields(headers, sum(len(chunk.body) for chunk in call.chunks)) | {
        "status": call.status or 0,
        "statusText": reply.reason if reply else "",
        "content": {"size": len(call.body)} | _to_content(call.body, headers, "encoding"),
        "redirectURL": header_value(headers, "location"),
    }
    if call.error:
        fields["_error"] = call.error
    return fields


def _common_fields(headers: Headers, size: int) -> Json:
    """The fields that a request and a response both have."""
    return {
        "httpVersion": "HTTP/1.1",
        "cookies": [],
        "headers": _to_pairs(headers),
        "headersSize": -1,
        "bodySize": size,
    }


def _to_pairs(pairs: Headers) -> list[Json]:
    return [{"name": name, "value": value} for name, value in pairs]


def _to_content(body: bytes, headers: Headers, encoding_key: str) -> Json:
    content = {"mimeType": header_value(headers, "content-type")}
    try:
        return content | {"text": body.decode()}
    except UnicodeDecodeError:
        return content | {"text": b64encode(body).decode(), encoding_key: "base64"}


def _to_message(message: Message, started: float) -> Json:
    data = b64encode(message.body) if message.binary else message.body
    return {
        "type": "send" if message.by == "agent" else "receive",
        "time": started + message.time,
        "opcode": 2 if message.binary else 1,
        "data": data.decode(errors="replace"),
    }
