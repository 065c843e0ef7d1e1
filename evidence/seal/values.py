"""A body as the logical value that is sealed, and back.

`from_body` must never change: a seal names the stored bodies, and works their values out again.
"""

import json
import re
from base64 import b64decode, b64encode
from itertools import accumulate
from typing import Any

import msgspec

Json = dict[str, Any]

BODY_KEYS = ("json", "indent", "after", "text", "bytes", "frames")
BINARY = "data:application/octet-stream;base64,"
_DEEPEST = 200
_CONTROLS = re.compile(b"[\0-\x06\x0e-\x1a\x1c-\x1f]")
_INDENT = re.compile(rb"[\[{]\n( {1,8})\S")
_SPACED = re.compile(rb'\[?\{"[^"]*": ')
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_STEPS = {**dict.fromkeys(b"[{", 1), **dict.fromkeys(b"]}", -1)}


def depth(data: bytes) -> int:
    """How deep JSON nests, without parsing it."""
    bare = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE)
    brackets = b"".join(bare.replace(b'""', b"").split(b'"')[::2])
    return max(accumulate(map(_STEPS.__getitem__, brackets)), default=0)


def parse(data: bytes) -> Any:
    """For JSON whose depth is known to be safe. Raises ValueError."""
    try:
        return msgspec.json.decode(data)
    except ValueError:  # The fast parser refuses NaN and halves of an emoji.
        return json.loads(data.decode())


def from_body(body: bytes) -> Json:
    if not body:
        return {}
    if body.startswith((b"{", b"[")) and depth(body) <= _DEEPEST:
        bare = body.rstrip(b"\0\r\n")
        try:
            return {"json": parse(bare)} | _layout(bare, body[len(bare) :])
        except ValueError:
            pass
    if is_binary(body):
        return {"bytes": BINARY + b64encode(body).decode()}
    return {"text": body.decode(errors="surrogateescape")}


def is_binary(body: bytes) -> bool:
    if body.isascii() or body.decode(errors="ignore").encode() == body:
        return b"\0" in body[:-1]
    return bool(_CONTROLS.search(body))


def _layout(bare: bytes, after: bytes) -> Json:
    layout: Json = {"after": after.decode()} if after else {}
    if indented := _INDENT.match(bare):
        return {"indent": len(indented[1])} | layout
    return ({"indent": 0} if _SPACED.match(bare) else {}) | layout


def to_body(record: Json) -> bytes:
    if "json" in record:
        indent = record.get("indent")
        if indent in range(9):
            text = json.dumps(record["json"], indent=indent or None)
        else:
            text = json.dumps(record["json"], ensure_ascii=False, separators=(",", ":"))
        return (text + str(record.get("after", ""))).encode(errors="backslashreplace")
    if "frames" in record:
        frames = record["frames"]
        return frames.encode() if type(frames) is str else b"".join(map(_frame, frames))
    if record.get("bytes", "").startswith(BINARY):
        return b64decode(record["bytes"].removeprefix(BINARY))
    return str(record.get("bytes") or record.get("text", "")).encode(errors="surrogateescape")


def _frame(frame: Json) -> bytes:
    data = to_body(frame)
    if "fields" not in frame:
        return data + b"\n"
    lines = [field.encode(errors="surrogateescape") for field in frame["fields"]]
    if "json" in frame or "text" in frame:
        lines += [b"data: " + line for line in data.split(b"\n")]
    return b"\n".join(lines) + b"\n\n"
