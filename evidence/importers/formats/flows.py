"""mitmproxy's flow files: one typed netstring a flow, as written since mitmproxy 7."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.datamodel.entries import Message
from stillframe._core.evidence.dialects.payloads import Json
from stillframe._core.evidence.importers.draft import Drafts
from stillframe._core.evidence.importers.formats.traffic import Side, WholeCall, add_calls
from stillframe._core.evidence.importers.records import Input

_LENGTH = re.compile(rb"(\d{1,12}):")
_OLDEST = 12
_BINARY = 2
_SCALARS: dict[bytes, Callable[[bytes], Any]] = {
    b",": bytes,
    b";": bytes.decode,
    b"#": int,
    b"^": float,
    b"!": lambda data: data == b"true",
    b"~": lambda _: None,
}


def recognises(file: Input) -> bool:
    return bool(re.match(rb"\d{3,12}:\d{1,2}:[a-z_]+[;,]\d+:", file.head))


def read(file: Input, drafts: Drafts) -> None:
    # Flows are written as they end. Only their offsets are held while they are put in order.
    starts = sorted(_starts(file))
    add_calls(drafts, (_call(_flow(file, offset)[0], f"flow {n}") for _, n, offset in starts))


def _starts(file: Input) -> Iterator[tuple[float, int, int]]:
    offset, number, size = 0, 1, file.stream.seek(0, 2)
    while offset < size:
        flow, end = _flow(file, offset)
        if not flow:
            file.warn(f"The last flow, {number}, is torn. The flows before it were read.")
        elif not isinstance(version := flow.get("version"), int) or version < _OLDEST:
            problem = "it is from before mitmproxy 7. Convert it: mitmdump -nr OLD -w NEW"
            raise file.refusal("", problem)
        elif flow["type"] == "http":
            yield flow["request"]["timestamp_start"], number, offset
        else:
            file.warn("Flows that are not HTTP or WebSocket were left out.")
        offset, number = end, number + 1


def _flow(file: Input, offset: int) -> tuple[Json, int]:
    """The flow at an offset, which is empty if it is cut short, and where it ends."""
    file.stream.seek(offset)
    start = file.stream.read(13)
    if start.isdigit():
        return {}, offset + len(start)
    if not (length := _LENGTH.match(start)):
        raise ValueError(f"no flow begins at byte {offset}")
    if (size := length.end() + int(length[1]) + 1) > BODY.value:
        raise BODY.refusal(f"The flow at byte {offset} of {file.path}")
    file.stream.seek(offset)
    data = file.stream.read(size)
    return next(_values(memoryview(data))) if len(data) == size else {}, offset + size


def _values(data: memoryview) -> Iterator[Any]:
    start = 0
    while start < len(data):
        if not (length := _LENGTH.match(data, start)):
            raise ValueError("a value has no length")
        start = length.end() + int(length[1]) + 1
        inside, kind = data[length.end() : start - 1], bytes(data[start - 1 : start])
        if kind == b"]":
            yield list(_values(inside))
        elif kind == b"}":
            items = _values(inside)
            yield dict(zip(items, items, strict=True))
        else:
            yield _SCALARS[kind](bytes(inside))


def _call(flow: Json, place: str) -> WholeCall:
    request, response, socket = flow["request"], flow["response"] or {}, flow.get("websocket") or {}
    scheme, host, port = _text(request["scheme"]), _text(request["host"]), request["port"]
    sent = _side(request)
    # In transparent mode `host` is an address, and only the headers have the name.
    named = [_text(request.get("authority")), *(v for k, v in sent.headers if k.lower() == "host")]
    if re.fullmatch(r"[\d.]+|.*:.*", host):
        name = re.sub(r":\d+$", "", next(filter(None, named), ""))
        host = name or host
    host = f"[{host}]" if ":" in host and not host.startswith("[") else host
    authority = host if (scheme, port) in (("http", 80), ("https", 443)) else f"{host}:{port}"
    return WholeCall(
        place=place,
        method=_text(request["method"]),
        url=f"{scheme}://{authority}{_text(request['path'])}",
        sent=sent,
        status=response.get("status_code", 0),
        reason=_text(response.get("reason")),
        received=_side(response),
        began=request["timestamp_start"],
        ended=(socket or response).get("timestamp_end"),
        error=(flow.get("error") or {}).get("msg", ""),
        messages=tuple(_message(*message[:4]) for message in socket.get("messages", ())),
        close_code=socket.get("close_code"),
    )


def _side(part: Json) -> Side:
    headers = [(_text(name), _text(value)) for name, value in part.get("headers", ())]
    return Side(headers, part.get("content") or b"")


def _message(opcode: int, from_client: bool, content: bytes | str, time: float) -> Message:
    return Message(
        by="agent" if from_client else "service",
        time=time,
        binary=opcode == _BINARY,
        body=content.encode() if isinstance(content, str) else content,
    )


def _text(value: bytes | str | None) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else value or ""
