"""Converting a body to the JSON value that is sealed, and back.

A body becomes `json` (with its `indent` and the bytes `after` it), `text` or `bytes`. A streamed
reply becomes `frames`, a list of its events or JSON lines: see `streams`.

`body_to_value` must never change. A seal points at the stored bodies, and converts them again.
"""

import json
import re
from base64 import b64decode, b64encode
from contextlib import suppress
from itertools import accumulate
from typing import Any

from stillframe._core.evidence.base import aws_event_stream, jsontext

JsonObject = dict[str, Any]

BODY_KEYS = ("json", "indent", "after", "text", "bytes", "frames")
_DATA_URL_PREFIX = "data:application/octet-stream;base64,"
_MAX_JSON_DEPTH = 200
_CONTROL_BYTES = re.compile(b"[\0-\x06\x0e-\x1a\x1c-\x1f]")
_INDENTED_JSON = re.compile(rb"[\[{]\n( {1,8})\S")
_SPACED_JSON = re.compile(rb'\[?\{"[^"]*": ')
_ALL_BUT_QUOTES_AND_BRACKETS = bytes(set(range(256)) - set(b'"[]{}'))
_DEPTH_CHANGE = {**dict.fromkeys(b"[{", 1), **dict.fromkeys(b"]}", -1)}


def nesting_depth(data: bytes) -> int:
    """How deep JSON nests, without parsing it."""
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = unescaped.translate(None, _ALL_BUT_QUOTES_AND_BRACKETS).replace(b'""', b"")
    brackets_outside_strings = b"".join(structure.split(b'"')[::2])
    return max(accumulate(map(_DEPTH_CHANGE.__getitem__, brackets_outside_strings)), default=0)


def parse_utf8_json(data: bytes) -> Any:
    """Parse JSON whose depth is known to be safe. Raises ValueError.

    Given bytes, the loader would also accept a byte-order mark, UTF-16 and encoded surrogates.
    """
    return jsontext.parse(data.decode())


def body_to_value(body: bytes) -> JsonObject:
    if not body:
        return {}
    if body.startswith((b"{", b"[")) and nesting_depth(body) <= _MAX_JSON_DEPTH:
        document = body.rstrip(b"\0\r\n")
        with suppress(ValueError):
            return {"json": parse_utf8_json(document)} | describe_layout(
                document, body[len(document) :]
            )
    if is_binary(body):
        return {"bytes": _DATA_URL_PREFIX + b64encode(body).decode()}
    return {"text": body.decode(errors="surrogateescape")}


def is_binary(body: bytes) -> bool:
    is_utf8 = body.isascii() or body.decode(errors="ignore").encode() == body
    if is_utf8:
        return b"\0" in body[:-1]  # A last NUL ends a message on Chromium's pipe.
    return bool(_CONTROL_BYTES.search(body))


def describe_layout(document: bytes, after: bytes) -> JsonObject:
    """How a JSON body was formatted. An indent of 0 is one line with spaces between items."""
    layout: JsonObject = {}
    if indented := _INDENTED_JSON.match(document):
        layout["indent"] = len(indented[1])
    elif _SPACED_JSON.match(document):
        layout["indent"] = 0
    if after:
        layout["after"] = after.decode()
    return layout


def value_to_body(value: JsonObject) -> bytes:
    """A body that means the same as the recorded one. JSON may come out spelled differently."""
    if "json" in value:
        indent = value.get("indent")
        if indent in range(9):
            text = json.dumps(value["json"], indent=indent or None)
            if "\\u27e6" in text:  # A reader should see a hole, and not its escapes.
                text = json.dumps(value["json"], indent=indent or None, ensure_ascii=False)
        else:
            text = json.dumps(value["json"], ensure_ascii=False, separators=(",", ":"))
        return (text + str(value.get("after", ""))).encode(errors="backslashreplace")
    if "frames" in value:
        stream = value["frames"]
        if type(stream) is str:  # One hole hides all of it.
            return stream.encode()
        return b"".join(map(_encode_stream_item, stream))
    if value.get("bytes", "").startswith(_DATA_URL_PREFIX) and value["bytes"].isascii():
        return b64decode(value["bytes"].removeprefix(_DATA_URL_PREFIX))
    return str(value.get("bytes") or value.get("text", "")).encode(errors="surrogateescape")


def _encode_stream_item(item: JsonObject) -> bytes:
    """A server-sent event if it has `fields`, one of AWS's if `headers`, or else a JSON line."""
    data = value_to_body(item)
    if type(item.get("headers")) is dict:
        headers = {name: str(value) for name, value in item["headers"].items()}
        return aws_event_stream.encode(headers, data)
    if "fields" not in item:
        return data + b"\n"
    lines = [field.encode(errors="surrogateescape") for field in item["fields"]]
    if "json" in item or "text" in item:
        lines += [b"data: " + line for line in data.split(b"\n")]
    return b"\n".join(lines) + b"\n\n"
