"""HTTP Archives, as browsers, Playwright and proxies write them."""

from base64 import b64decode
from urllib.parse import urlencode

from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.entries import Message
from stillframe._core.evidence.dialects.payloads import Json
from stillframe._core.evidence.importers.draft import Drafts
from stillframe._core.evidence.importers.formats.traffic import Side, WholeCall, add_calls, as_bytes
from stillframe._core.evidence.importers.records import Input
from stillframe._core.evidence.importers.values import moment

_BINARY = 2


def recognises(file: Input) -> bool:
    return isinstance(log := file.first.get("log"), dict) and "entries" in log


def read(file: Input, drafts: Drafts) -> None:
    for record in file.json_records():
        entries = record.fields["log"]["entries"]
        calls = [_call(e, f"{record.place}/log/entries/{i}") for i, e in enumerate(entries)]
        add_calls(drafts, sorted(calls, key=lambda call: call.began or 0))
        contents = [(entry.get("response") or {}).get("content") or {} for entry in entries]
        absent = sum((c.get("size") or 0) > 0 and not c.get("text") for c in contents)
        if absent and drafts.all:
            drafts.all[-1].lacks.append(count(absent, "reply's body", "replies' bodies"))


def _call(entry: Json, place: str) -> WholeCall:
    request, response = entry["request"], entry.get("response") or {}
    began = moment(entry.get("startedDateTime"))
    return WholeCall(
        place=place,
        method=request["method"],
        url=request["url"],
        sent=_side(request, request.get("postData") or {}),
        status=max(response.get("status") or 0, 0),
        reason=response.get("statusText") or "",
        received=_side(response, response.get("content") or {}),
        began=began,
        ended=began and began + max(entry.get("time") or 0, 0) / 1000,
        error=response.get("_error") or response.get("_failureText") or "",
        messages=tuple(map(_message, entry.get("_webSocketMessages") or ())),
    )


def _side(part: Json, content: Json) -> Side:
    fields = [(field["name"], field.get("value", "")) for field in content.get("params") or ()]
    text = content.get("text") or urlencode(fields)
    is_base64 = "base64" in (content.get("encoding"), content.get("_encoding"))
    headers = [(header["name"], str(header["value"])) for header in part.get("headers") or ()]
    return Side(headers, b64decode(text) if is_base64 else as_bytes(text), is_plain=True)


def _message(message: Json) -> Message:
    binary = message.get("opcode") == _BINARY
    return Message(
        by="agent" if message["type"] == "send" else "service",
        time=moment(message["time"]) or 0.0,
        binary=binary,
        body=b64decode(message["data"]) if binary else as_bytes(message["data"]),
    )
