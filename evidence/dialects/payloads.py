"""Reading a body as text, as one JSON value, or as a stream of them."""

import re
from collections.abc import Iterator
from typing import Any

from stillframe._core.evidence.base import jsontext

Json = dict[str, Any]

# Not str.splitlines, which also breaks at characters that JSON strings may hold.
_LINE_END = re.compile("\r\n|\r|\n")
_SSE_START = re.compile(r"\s*(data|event|id|retry|error)?:")


def as_text(body: bytes) -> str:
    """Bytes that are not UTF-8 become lone surrogates, from which they can be had back."""
    return body.decode(errors="surrogateescape")


def as_object(body: bytes) -> Json | None:
    value = jsontext.try_loads(as_text(body).removeprefix("\ufeff"))
    return value if isinstance(value, dict) else None


def as_written(value: Any) -> str:
    """A text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else jsontext.dumps(value)


def payloads(body: bytes) -> Iterator[str]:
    """The data of each server-sent event, or each line of JSON Lines.

    Servers mislabel their streams, so the body decides and not its Content-Type.
    """
    text = as_text(body).removeprefix("\ufeff")
    lines = _LINE_END.split(text)
    return _event_data(lines) if _SSE_START.match(text) else filter(str.strip, lines)


def _event_data(lines: list[str]) -> Iterator[str]:
    data: list[str] = []
    for line in [*lines, ""]:
        field, _, value = line.partition(":")
        if field == "data":
            data.append(value.removeprefix(" "))
        elif field == "error":  # Older llama.cpp builds report a failure in a field of their own.
            yield f'{{"error":{value}}}'
        elif not line:
            if any(data):
                yield "\n".join(data)
            data.clear()


def error_text(error: Any) -> str:
    """The message in an error, however the service wrapped it."""
    while isinstance(error, dict) and (inner := error.get("message") or error.get("error")):
        error = inner
    return as_written(error)
