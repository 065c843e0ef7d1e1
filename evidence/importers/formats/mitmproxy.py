"""Imports mitmproxy's flow files, as written since mitmproxy 7: one tnetstring for each flow."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.datamodel.entries import Message
from stillframe._core.evidence.dialects.payloads import Json
from stillframe._core.evidence.importers.importer import Importer
from stillframe._core.evidence.importers.input_file import InputFile
from stillframe._core.evidence.importers.parsers.traffic import (
    BINARY_OPCODE,
    HttpExchange,
    HttpMessage,
    add_traffic_run,
)
from stillframe._core.evidence.importers.run_builder import RunCollector

# A tnetstring is LENGTH:PAYLOAD, and then one character that gives the payload's type.
_LENGTH = re.compile(rb"(\d{1,12}):")
_MAX_LENGTH_SIZE = 13
_SCALARS: dict[bytes, Callable[[bytes], Any]] = {
    b",": bytes,
    b";": bytes.decode,
    b"#": int,
    b"^": float,
    b"!": lambda data: data == b"true",
    b"~": lambda _: None,
}
_MIN_FLOW_VERSION = 12


def recognises(file: InputFile) -> bool:
    return bool(re.match(rb"\d{3,12}:\d{1,2}:[a-z_]+[;,]\d+:", file.head))


def read(file: InputFile, runs: RunCollector) -> None:
    # Flows are written as they end. Only their offsets are held while they are put in order.
    index = sorted(_index_flows(file))
    exchanges = (
        _parse_flow(_read_flow(file, offset)[0], f"flow {number}") for _, number, offset in index
    )
    add_traffic_run(runs, exchanges)


IMPORTER = Importer("mitmproxy flows", recognises, read, order=50)


def _index_flows(file: InputFile) -> Iterator[tuple[float, int, int]]:
    """The start time, number and offset of each HTTP flow."""
    size = file.stream.seek(0, 2)
    offset = number = 0
    while offset < size:
        number += 1
        flow, end = _read_flow(file, offset)
        if not flow:
            file.warn(f"The last flow, {number}, is torn. The flows before it were read.")
        elif not isinstance(flow.get("version"), int) or flow["version"] < _MIN_FLOW_VERSION:
            problem = "it is from before mitmproxy 7. Convert it: mitmdump -nr OLD -w NEW"
            raise file.error("", problem)
        elif flow["type"] == "http":
            yield flow["request"]["timestamp_start"], number, offset
        else:
            file.warn("Flows that are not HTTP or WebSocket were left out.")
        offset = end


def _read_flow(file: InputFile, offset: int) -> tuple[Json, int]:
    """The flow at an offset, which is empty if it is cut short, and the offset of its end."""
    file.stream.seek(offset)
    prefix = file.stream.read(_MAX_LENGTH_SIZE)
    if prefix.isdigit():
        return {}, offset + len(prefix)
    length = _LENGTH.match(prefix)
    if not length:
        raise ValueError(f"no flow begins at byte {offset}")
    size = length.end() + int(length[1]) + 1
    if size > BODY.value:
        raise BODY.refusal(f"The flow at byte {offset} of {file.path}")
    file.stream.seek(offset)
    data = file.stream.read(size)
    flow = next(_parse_tnetstrings(memoryview(data))) if len(data) == size else {}
    return flow, offset + size


def _parse_tnetstrings(data: memoryview) -> Iterator[Any]:
    offset = 0
    while offset < len(data):
        length = _LENGTH.match(data, offset)
        if not length:
            raise ValueError("a value has no length")
        end = length.end() + int(length[1])
        payload = data[length.end() : end]
        kind = bytes(data[end : end + 1])
        offset = end + 1
        if kind == b"]":
            yield list(_parse_tnetstrings(payload))
        elif kind == b"}":
            keys_and_values = _parse_tnetstrings(payload)
            yield dict(zip(keys_and_values, keys_and_values, strict=True))
        else:
            yield _SCALARS[kind](bytes(payload))


def _parse_flow(flow: Json, place: str) -> HttpExchange:
    request = flow["request"]
    response = flow["response"] or {}
    socket = flow.get("websocket") or {}
    url = _request_url(request)
    return HttpExchange(
        place=place,
        method=_to_str(request["method"]),
        url=url,
        request=_parse_message(request),
        status=response.get("status_code", 0),
        reason=_to_str(response.get("reason")),
        response=_parse_message(response),
        began=request["timestamp_start"],
        ended=(socket or response).get("timestamp_end"),
        error=(flow.get("error") or {}).get("msg", ""),
        messages=tuple(_parse_socket_message(*fields[:4]) for fields in socket.get("messages", ())),
        close_code=socket.get("close_code"),
    )


def _request_url(request: Json) -> str:
    scheme, host, port = _to_str(request["scheme"]), _to_str(request["host"]), request["port"]
    if re.fullmatch(r"[\d.]+|.*:.*", host):
        # In transparent mode `host` is an IP address, and only the headers have the name.
        names = [value for key, value in _parse_message(request).headers if key.lower() == "host"]
        name = _to_str(request.get("authority")) or next(filter(None, names), "")
        host = re.sub(r":\d+$", "", name) or host
    if ":" in host and not host.startswith("["):
        host = f"[{host}]"
    authority = host if (scheme, port) in (("http", 80), ("https", 443)) else f"{host}:{port}"
    return f"{scheme}://{authority}{_to_str(request['path'])}"


def _parse_message(message: Json) -> HttpMessage:
    headers = [(_to_str(name), _to_str(value)) for name, value in message.get("headers", ())]
    return HttpMessage(headers, message.get("content") or b"")


def _parse_socket_message(
    opcode: int, from_client: bool, content: bytes | str, time: float
) -> Message:
    return Message(
        by="agent" if from_client else "service",
        time=time,
        binary=opcode == BINARY_OPCODE,
        body=content.encode() if isinstance(content, str) else content,
    )


def _to_str(value: bytes | str | None) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else value or ""
