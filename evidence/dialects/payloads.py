"""Reads the body of a request or reply as text, as one JSON object, or as a stream of them."""

import re
from collections.abc import Iterator
from typing import Any

from stillframe._core.evidence.base import jsontext, sse

Json = dict[str, Any]

_SSE_START = re.compile(r"\ufeff?\s*(data|event|id|retry|error)?:")


def decode_body(body: bytes) -> str:
    """Decode UTF-8. Invalid bytes become lone surrogates, so that they can be encoded again."""
    return body.decode(errors="surrogateescape")


def parse_json_object(body: bytes) -> Json | None:
    """The JSON object that a body holds, or None if it holds anything else."""
    value = jsontext.try_loads(decode_body(body).removeprefix("\ufeff"))
    return value if isinstance(value, dict) else None


def text_or_json(value: Any) -> str:
    """A string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else jsontext.dumps(value)


def split_stream(body: bytes) -> Iterator[str]:
    """The data of each server-sent event, or each line of JSON Lines.

    Servers mislabel their streams, so the body decides and not its Content-Type.
    """
    text = decode_body(body)
    if not _SSE_START.match(text):
        yield from filter(str.strip, sse.LINE_END.split(text.removeprefix("\ufeff")))
        return
    for event in sse.parse(text):
        # Older llama.cpp builds report a failure in a field of their own.
        for error in event.values("error"):
            yield f'{{"error": {error}}}'
        data = event.values("data")
        if any(data):
            yield "\n".join(data)


def error_text(error: Any) -> str:
    """The message in an error, however the service wrapped it."""
    while isinstance(error, dict) and (inner := error.get("message") or error.get("error")):
        error = inner
    return text_or_json(error)
