"""Imports HTTP Archives (HAR), as browsers, Playwright and proxies write them."""

from base64 import b64decode
from urllib.parse import urlencode

from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.entries import Message
from stillframe._core.evidence.dialects.payloads import Json
from stillframe._core.evidence.importers.importer import Importer
from stillframe._core.evidence.importers.input_file import InputFile
from stillframe._core.evidence.importers.parsers.traffic import (
    BINARY_OPCODE,
    HttpExchange,
    HttpMessage,
    add_traffic_run,
    to_bytes,
)
from stillframe._core.evidence.importers.parsers.values import parse_time
from stillframe._core.evidence.importers.run_builder import RunCollector


def recognises(file: InputFile) -> bool:
    log = file.first_record.get("log")
    return isinstance(log, dict) and "entries" in log


def read(file: InputFile, runs: RunCollector) -> None:
    for record in file.json_records():
        entries = record.fields["log"]["entries"]
        exchanges = [
            _parse_entry(entry, f"{record.place}/log/entries/{index}")
            for index, entry in enumerate(entries)
        ]
        add_traffic_run(runs, sorted(exchanges, key=lambda exchange: exchange.began or 0))
        omitted = sum(map(_omits_body, entries))
        if omitted and runs.builders:
            runs.builders[-1].lacks.append(count(omitted, "reply's body", "replies' bodies"))


IMPORTER = Importer("HAR", recognises, read, order=40)


def _omits_body(entry: Json) -> bool:
    content = (entry.get("response") or {}).get("content") or {}
    return (content.get("size") or 0) > 0 and not content.get("text")


def _parse_entry(entry: Json, place: str) -> HttpExchange:
    request = entry["request"]
    response = entry.get("response") or {}
    began = parse_time(entry.get("startedDateTime"))
    return HttpExchange(
        place=place,
        method=request["method"],
        url=request["url"],
        request=_parse_message(request, request.get("postData") or {}),
        status=max(response.get("status") or 0, 0),
        reason=response.get("statusText") or "",
        response=_parse_message(response, response.get("content") or {}),
        began=began,
        ended=began and began + max(entry.get("time") or 0, 0) / 1000,
        error=response.get("_error") or response.get("_failureText") or "",
        messages=tuple(map(_parse_socket_message, entry.get("_webSocketMessages") or ())),
    )


def _parse_message(message: Json, content: Json) -> HttpMessage:
    form = [(field["name"], field.get("value", "")) for field in content.get("params") or ()]
    text = content.get("text") or urlencode(form)
    is_base64 = "base64" in (content.get("encoding"), content.get("_encoding"))
    headers = [(header["name"], str(header["value"])) for header in message.get("headers") or ()]
    return HttpMessage(headers, b64decode(text) if is_base64 else to_bytes(text), is_decoded=True)


def _parse_socket_message(message: Json) -> Message:
    is_binary = message.get("opcode") == BINARY_OPCODE
    return Message(
        by="agent" if message["type"] == "send" else "service",
        time=parse_time(message["time"]) or 0.0,
        binary=is_binary,
        body=b64decode(message["data"]) if is_binary else to_bytes(message["data"]),
    )
