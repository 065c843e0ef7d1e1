"""HAR 1.2. Each run is a page, and sockets keep their messages as Chromium writes them."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from itertools import chain
from urllib.parse import parse_qsl, urlsplit

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.entries import PAGES, PIPE, Headers, Message, header
from stillframe._core.evidence.dialects.calls import Call, OpenCalls
from stillframe._core.evidence.dialects.payloads import Json
from stillframe._core.evidence.exporters.strict import dumps, timestamp
from stillframe._core.evidence.run import Run


def write(runs: Sequence[Run]) -> Iterator[str]:
    entries = (entry for run in runs for entry in _entries(run))
    if not (first := next(entries, None)):
        raise BadInput("There is no HTTP traffic here to put in a HAR. Export it --as jsonl.")
    creator = {"name": "stillframe", "version": version("stillframe")}
    pages = [
        {
            "id": run.header.label,
            "title": run.header.label,
            "startedDateTime": timestamp(run.header.started or 0),
            "pageTimings": {},
        }
        for run in runs
    ]
    yield f'{{"log":{{"version":"1.2","creator":{dumps(creator)},"pages":{dumps(pages)},"entries":['
    for index, entry in enumerate(chain([first], entries)):
        yield f"{',' if index else ''}\n{dumps(entry)}"
    yield "\n]}}\n"


def _entries(run: Run) -> Iterator[Json]:
    calls = OpenCalls()
    messages: dict[int, list[Message]] = {}
    for index, entry in enumerate(run.entries()):
        if (call := calls.add(index, entry)) and call.request.method != PIPE:
            if isinstance(entry, Message):
                messages.setdefault(call.first, []).append(entry)
            elif call.end:
                yield _entry(run, call, messages.pop(call.first, []))
    for call in calls:
        if call.request.method != PIPE:
            yield _entry(run, call, messages.pop(call.first, []))


def _entry(run: Run, call: Call, messages: list[Message]) -> Json:
    started = run.header.started or 0
    waited = (call.reply.time if call.reply else call.ended) - call.request.time
    entry = {
        "pageref": run.header.label,
        "startedDateTime": timestamp(started + call.request.time),
        "time": call.seconds * 1000,
        "request": _request(run, call),
        "response": _response(call),
        "cache": {},
        "timings": {"send": 0, "wait": waited * 1000, "receive": (call.seconds - waited) * 1000},
    }
    if call.is_socket:
        entry["_resourceType"] = "websocket"
        entry["_webSocketMessages"] = [_message(message, started) for message in messages]
    return entry


def _request(run: Run, call: Call) -> Json:
    request = call.request
    service = urlsplit(next((tap.url for tap in run.header.taps if tap.name == request.tap), ""))
    scheme = ("ws" if call.is_socket else "http") + "s" * service.scheme.endswith(("ps", "ss"))
    query = parse_qsl(request.target.partition("?")[2], keep_blank_values=True)
    origin = f"{scheme}://{service.netloc.rpartition('@')[2] or 'localhost'}"
    described = _side(request.headers, len(request.body)) | {
        "method": request.method,
        "url": request.target if request.tap == PAGES else origin + request.target,
        "queryString": _pairs(tuple(query)),
    }
    if request.body:
        # HAR has no field for the encoding of a request's body, and a field of ours begins with _.
        described["postData"] = _content(call.request_body, request.headers, "_encoding")
    return described


def _response(call: Call) -> Json:
    reply = call.reply
    headers = reply.headers if reply else ()
    return _side(headers, sum(len(chunk.body) for chunk in call.chunks)) | {
        "status": call.status or 0,
        "statusText": reply.reason if reply else "",
        "content": {"size": len(call.body)} | _content(call.body, headers, "encoding"),
        "redirectURL": header(headers, "location"),
        **({"_error": call.broken} if call.broken else {}),
    }


def _side(headers: Headers, size: int) -> Json:
    return {
        "httpVersion": "HTTP/1.1",
        "cookies": [],
        "headers": _pairs(headers),
        "headersSize": -1,
        "bodySize": size,
    }


def _pairs(pairs: Headers) -> list[Json]:
    return [{"name": name, "value": value} for name, value in pairs]


def _content(body: bytes, headers: Headers, encoding_key: str) -> Json:
    kind = {"mimeType": header(headers, "content-type")}
    try:
        return kind | {"text": body.decode()}
    except UnicodeDecodeError:
        return kind | {"text": b64encode(body).decode(), encoding_key: "base64"}


def _message(message: Message, started: float) -> Json:
    data = b64encode(message.body) if message.binary else message.body
    return {
        "type": "send" if message.by == "agent" else "receive",
        "time": started + message.time,
        "opcode": 2 if message.binary else 1,
        "data": data.decode(errors="replace"),
    }
