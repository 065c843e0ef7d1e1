"""Takes the text out of public records, says where each came from, and leaves out the plumbing."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

from stillframe._core.evidence.seal.make_proof import RedactedPart
from stillframe._core.evidence.seal.roots import ENTRY_KIND
from stillframe._core.evidence.seal.values import JsonObject
from stillframe._core.redact.apply.coincidences import PAGE_DATA_KEYS, is_protocol_number
from stillframe._core.redact.apply.field_rules import STRUCTURAL_FIELDS
from stillframe._core.redact.review.phrases import LAYOUT_ATTRIBUTE


class Origin(Enum):
    TYPED = auto()
    PAGE = auto()
    CHAT = auto()
    """Prompts, answers, notes and output, which mix what pages said with the agent's own words."""
    TRAFFIC = auto()
    FIXED = auto()
    """What is mostly the library's own: system prompts, tools, scripts, headers and settings."""
    PROTOCOL = auto()
    """Ids, keywords and a library's long scripts. They are not listed, wherever they turn up."""


class SourceText(NamedTuple):
    origin: Origin
    label: str
    """Its key, or the name of the field that it was typed into."""
    text: str


_ID_KEY = re.compile(
    r"(?:.*[a-z]I|.*[_-]i|i)ds?|guid|handle|context|realm|navigation|answers|signature|nonce|seed"
    r"|thoughtSignature|encrypted_content|system_fingerprint|git_commit|.*sha256|sec-websocket-.*"
)
_SCRIPT_KEYS = frozenset(["expression", "functionDeclaration", "source", "script"])
_FIXED_KEYS = frozenset(["tools", "schema", "settings", "response_format", "provenance", "headers"])
_FORMAT_KEYS = frozenset([*STRUCTURAL_FIELDS, "tap", "how", "dialect", "model", "method", "action"])
_KEYWORD_KEY = re.compile(
    r"role|(?:sub)?type|className|stacktrace|element-6066-.*|(?:object|frame|target|loader)Id"
)
_SOFTWARE_KEY = re.compile(
    r"(?i)method|place|object|user-?agent|server|platform|cpu|.*version|revision|reason"
    r"|.*DebuggerUrl"
)
_CONTENT_KEY = re.compile(
    r"value|text|title|description|url|nodeValue|characterData|postData|payloadData|body|data"
    r"|message|strings|attributes|newValue|suggestedFilename"
)
_MARKUP = re.compile(r"[#A-Za-z_-]+|rgba?\(.*\)|[\d.]+px|0\.\d+|[a-z-]+: ?[^;]*;.*", re.DOTALL)
_PROTOCOL_MARKS = frozenset(
    ["method", "result", "error", "model", "candidates", "type", "Browser", "sessionId"]
)
_RECORDER_TOPICS = ("provenance", "clock", "capture", "telemetry", "launched", "tap")
_MAX_OWN_LENGTH = 4000
_DATA_KEYS = PAGE_DATA_KEYS | {"record"}
_MIN_TELLING_NUMBER = 1000


class _Scope(NamedTuple):
    origin: Origin
    is_message: bool = False
    """In a browser's message, only some keys hold what a page said."""
    is_data: bool = False
    """In a page's or a tool's own JSON every key does, and its ids matter too."""
    is_header: bool = False


def read_record(kind: str, record: JsonObject) -> Iterator[SourceText]:
    if kind == "effect" and record.get("action") in ("type", "select") and record.get("value"):
        element = record.get("element")
        label = element.get("name") if isinstance(element, dict) else ""
        yield SourceText(Origin.TYPED, str(label or ""), str(record["value"]))
    body = record.get("json")
    keys = set(body) if type(body) is dict else set()
    is_message = "jsonrpc" not in keys and (
        keys >= {"id", "result"} or keys >= {"method", "params"}
    )
    is_error = keys >= {"id", "error"} and "jsonrpc" not in keys
    origin = Origin.FIXED if is_error else _find_origin(kind, record)
    # The ids in the JSON of an API that is no model and no browser are the user's.
    is_data = origin is Origin.TRAFFIC and bool(keys) and keys.isdisjoint(_PROTOCOL_MARKS)
    scope = _Scope(origin, is_message)
    for key, value in record.items():
        if key not in _FORMAT_KEYS:
            yield from _read_value(value, key, scope._replace(is_data=is_data and key == "json"))


def _find_origin(kind: str, record: JsonObject) -> Origin:
    if kind == "snapshot":
        return Origin.PAGE
    if kind == ENTRY_KIND and record.get("type") != "output":
        # What the agent sends is its library's work, or else it is in a step too.
        is_sent = record.get("by") == "agent" or record.get("type") == "request"
        is_ours = record.get("topic") in _RECORDER_TOPICS
        return Origin.FIXED if is_ours or (is_sent and _is_understood(record)) else Origin.TRAFFIC
    if record.get("action") == "script" or record.get("by") in ("raw", "stillframe"):
        return Origin.FIXED
    return Origin.CHAT


def _is_understood(entry: JsonObject) -> bool:
    """Whether it is a browser's command or a prompt. A request to any other API is data."""
    body = entry.get("json")
    return type(body) is dict and not body.keys().isdisjoint(("method", "model", "contents"))


def _read_value(value: Any, key: str, scope: _Scope) -> Iterator[SourceText]:
    if type(value) is RedactedPart:  # A part that comes again is a `Part`, and is passed over.
        value = value.public
    if not scope.is_data and (key in _FIXED_KEYS or key in _SCRIPT_KEYS):
        scope = scope._replace(origin=Origin.FIXED, is_header=key == "headers")
    if isinstance(value, str):
        yield SourceText(_find_text_origin(value, key, scope), key, value)
    elif type(value) is int:
        if scope.is_data and value >= _MIN_TELLING_NUMBER and not is_protocol_number([key], value):
            yield SourceText(scope.origin, key, str(value))
    elif type(value) is list:
        yield from _read_list(value, key, scope)
    elif type(value) is dict:
        yield from _read_object(value, scope._replace(is_data=scope.is_data or key in _DATA_KEYS))


def _find_text_origin(text: str, key: str, scope: _Scope) -> Origin:
    is_plumbing = not scope.is_data and (_ID_KEY.fullmatch(key) or _SOFTWARE_KEY.fullmatch(key))
    if is_plumbing or _KEYWORD_KEY.fullmatch(key):
        return Origin.PROTOCOL
    if key in _SCRIPT_KEYS and len(text) > _MAX_OWN_LENGTH:
        return Origin.PROTOCOL
    if scope.is_message and not scope.is_data and not _CONTENT_KEY.fullmatch(key):
        # What the agent sends here are its library's settings, and names that it drew at random.
        is_sent = scope.origin is Origin.FIXED and not scope.is_header
        return Origin.PROTOCOL if is_sent else Origin.FIXED
    # This list mixes a page's texts with the names of its tags, attributes and styles.
    is_markup = key == "strings" and _MARKUP.fullmatch(text)
    return Origin.PROTOCOL if is_markup else scope.origin


def _read_list(items: list[Any], key: str, scope: _Scope) -> Iterator[SourceText]:
    if key == "attributes" and all(isinstance(item, str) for item in items):
        for name, text in zip(items[::2], items[1::2], strict=False):
            if not LAYOUT_ATTRIBUTE.fullmatch(name):
                yield SourceText(scope.origin, name, text)
        return
    for item in items if items and type(items[0]) not in (int, float) else ():
        if key == "headers" and type(item) is list and len(item) == 2:
            yield from _read_value(item[1], str(item[0]).lower(), scope)
        else:
            yield from _read_value(item, key, scope)


def _read_object(value: JsonObject, scope: _Scope) -> Iterator[SourceText]:
    # A short system prompt is the author's own, and may well say who the user is.
    if value.get("role") in ("system", "developer") and len(str(value)) > _MAX_OWN_LENGTH:
        scope = scope._replace(origin=Origin.FIXED)
    # Cookies and attributes are {"name": …, "value": …}, and Playwright writes {"k": …, "v": …}.
    name = value.get("name") or value.get("k")
    for key, item in value.items():
        if key in ("value", "v") and isinstance(name, str):
            yield from _read_value(item, name, scope._replace(is_data=True))
        else:
            yield from _read_value(item, key, scope)
        if scope.is_data and not key.isidentifier() and not _KEYWORD_KEY.fullmatch(key):
            yield SourceText(scope.origin, "", key)
