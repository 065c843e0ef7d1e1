"""Reads the body of a request or reply as text, as one JSON object, or as a stream of them."""

import re
from collections.abc import Iterator
from typing import Any

from stillframe._core.evidence.base import aws_event_stream, json_array, jsontext, sse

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
    """The JSON of each piece: of server-sent events, JSON Lines, an array or AWS's event stream.

    Servers mislabel their streams, so the body decides and not its Content-Type.
    """
    if aws_event_stream.is_event_stream(body):
        return _split_aws_events(body)
    if json_array.is_array_of_objects(body):
        return map(decode_body, json_array.split_objects(body))
    text = decode_body(body)
    if _SSE_START.match(text):
        return _split_server_sent_events(text)
    return filter(str.strip, sse.LINE_END.split(text.removeprefix("\ufeff")))


def _split_aws_events(body: bytes) -> Iterator[str]:
    """Each payload under the type of its event, as AWS's own clients give it."""
    messages, _ = aws_event_stream.parse(body)
    for headers, payload in messages:
        if event_type := headers.get(":event-type"):
            yield f"{{{jsontext.dumps(event_type)}: {decode_body(payload) or '{}'}}}"
        else:
            name = headers.get(":exception-type") or headers.get(":error-code")
            message = headers.get(":error-message") or parse_json_object(payload)
            yield jsontext.dumps(
                {"error": f"{name}: {error_text(message or decode_body(payload))}"}
            )


def _split_server_sent_events(text: str) -> Iterator[str]:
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
