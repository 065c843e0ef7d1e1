"""Imports HTTP Archives (HAR), as browsers, Playwright and proxies write them."""

from base64 import b64decode
from collections.abc import Callable, Iterator
from functools import partial
from urllib.parse import urlencode

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.entries import Message
from stillframe._core.evidence.dialects.payloads import Json
from stillframe._core.evidence.importers.importer import Importer
from stillframe._core.evidence.importers.input_file import InputFile
from stillframe._core.evidence.importers.parsers.attached import read_attached
from stillframe._core.evidence.importers.parsers.traffic import (
    BINARY_OPCODE,
    HttpExchange,
    HttpMessage,
    add_traffic_run,
    to_bytes,
)
from stillframe._core.evidence.importers.parsers.values import parse_time
from stillframe._core.evidence.importers.run_builder import RunCollector
from stillframe._core.evidence.importers.zip_archive import ZipArchive

_ReadBody = Callable[[str], bytes | None]
_ATTACHED = "stillframe attached body"


def recognises(file: InputFile) -> bool:
    if file.archive:
        return bool(_zipped_hars(file.archive))
    log = file.first_record.get("log")
    return isinstance(log, dict) and "entries" in log


def read(file: InputFile, runs: RunCollector) -> None:
    for place, har, read_body in _list_hars(file):
        entries = har["log"]["entries"]
        if missing := _attach_bodies(entries, read_body):
            bodies = count(len(missing), "attached body is", "attached bodies are")
            file.warn(f"{bodies} not with the HAR, and read as empty. The first is {missing[0]}.")
        exchanges = [
            _parse_entry(entry, f"{place}/log/entries/{index}")
            for index, entry in enumerate(entries)
        ]
        add_traffic_run(runs, sorted(exchanges, key=lambda exchange: exchange.began or 0))
        omitted = sum(map(_omits_body, entries))
        if omitted and runs.builders:
            runs.builders[-1].lacks.append(count(omitted, "reply's body", "replies' bodies"))


IMPORTER = Importer("HAR", recognises, read, order=40)


def _zipped_hars(archive: ZipArchive) -> list[str]:
    return [name for name in archive.names if name.endswith(".har") and "/" not in name]


def _list_hars(file: InputFile) -> Iterator[tuple[str, Json, _ReadBody]]:
    """Each HAR with its place, and the function that reads a body which is attached to it."""
    if archive := file.archive:
        names = set(archive.names)
        for member in _zipped_hars(archive):
            har = jsontext.loads(file.decode(archive.read(member)).removeprefix("\ufeff"))
            yield f"{member} ", har, lambda name: archive.read(name) if name in names else None
    else:
        for record in file.json_records():
            yield record.place, record.fields, partial(read_attached, file.path.parent)


def _attach_bodies(entries: list[Json], read_body: _ReadBody) -> list[str]:
    """Put in the bodies that Playwright keeps in files. Returns the names of the missing ones."""
    missing = []
    for entry in entries:
        reply = entry.get("response") or {}
        for content in entry["request"].get("postData"), reply.get("content"):
            if content and content.get("_file"):
                content[_ATTACHED] = read_body(content["_file"])
                if content[_ATTACHED] is None:
                    missing.append(content["_file"])
    return missing


def _omits_body(entry: Json) -> bool:
    content = (entry.get("response") or {}).get("content") or {}
    return (content.get("size") or 0) > 0 and not (content.get("text") or content.get(_ATTACHED))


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
    body = content.get(_ATTACHED) or (b64decode(text) if is_base64 else to_bytes(text))
    return HttpMessage(headers, body, is_decoded=True)


def _parse_socket_message(message: Json) -> Message:
    is_binary = message.get("opcode") == BINARY_OPCODE
    return Message(
        by="agent" if message["type"] == "send" else "service",
        time=parse_time(message["time"]) or 0.0,
        binary=is_binary,
        body=b64decode(message["data"]) if is_binary else to_bytes(message["data"]),
    )
