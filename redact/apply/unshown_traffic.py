"""Chooses the traffic that no step shows and that a replay does not need, to hide it.

A replay needs what the agent sent, and what it went on to use. So the agent's own messages stay,
and so do the answers to its scripts and tools, on which it may branch. What a browser reports in
bulk or unasked keeps its shape, its ids and its keywords. Any other text in it stays only if the
agent passed it on or a step shows it. docs/publish.md has the table.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from stillframe._core.evidence.datamodel.entries import PAGES
from stillframe._core.evidence.datamodel.inspections import (
    INSPECTION_TOPIC,
    SECRET_FIELDS_TOPIC,
    STILL_TOPIC,
)
from stillframe._core.evidence.seal.values import JsonObject
from stillframe._core.redact.apply.field_rules import JsonPath
from stillframe._core.redact.apply.redactor import Covers, TextCover
from stillframe._core.redact.apply.secret_search import Secret
from stillframe._core.redact.apply.vocabulary import Vocabulary

UNSHOWN = Secret("DERIVED", "unshown traffic")

_OWN_TOPICS = (
    *(INSPECTION_TOPIC, STILL_TOPIC),
    *("pages", "page-storage", "page-visit", "filled", "explored"),
)
_BROWSER_METHOD = re.compile(r"\w+\.\w+")
_BULK_COMMAND = re.compile(
    r"(?:DOM|DOMSnapshot|CSS|Target|Storage|storage|DOMStorage|IndexedDB)\."
    r"|Network\.get\w*Cookies|Page\.get(?:NavigationHistory|ResourceTree|Cookies)"
)
# The agent may be waiting for one of these, or is asked to decide on it.
_AWAITED_EVENT = re.compile(
    r"(?:Page|Browser|Fetch|Inspector|Tracing|browsingContext|script)\."
    r"|Runtime\.(?:bindingCalled|executionContext)|Target\.receivedMessageFromTarget"
)
_SCRIPT_COMMAND = re.compile(r"(?:Runtime|script)\.")
_PROTOCOL_KEY = re.compile(
    r".*(?:Id|Ids|Type|[vV]ersion)|id|type|subtype|method|protocol|context|parent|navigation|realm"
    r"|request|handle|guid|nodeName|localName|className|errorText|error|statusText"
)
_CONTENT_KEYS = frozenset(
    [
        "value",
        "text",
        "title",
        "description",
        "nodeValue",
        "characterData",
        "postData",
        "payloadData",
        "message",
        "data",
        "body",
        "bytes",
        "key",
        "newValue",
        "oldValue",
        "entries",
    ]
)
_KEYWORD = re.compile(r"[A-Za-z][A-Za-z-]{0,47}")
_TRIVIAL = re.compile(r"(?s).?|\W*|[\d.?]{2,3}|true|false|REDACTED")
_PROTOCOL_HEADER = re.compile(
    r"(?i)content-(?:type|encoding|disposition)|connection|upgrade|keep-alive|trailer|location|date"
    r"|server|vary|cache-control|accept.*|host|sec-websocket-.*|mcp-.*|retry-after.*|x-should-retry"
    r"|www-authenticate|access-control-.*|(?:set-)?cookie|authorization|etag|digest|:.*"
    r"|last-modified|range|sec-fetch-.*"
)
# They say how an element looks and behaves, and an agent works out from them what it can click.
_LAYOUT_ATTRIBUTE = re.compile(
    r"class|style|id|type|role|name|for|rel|lang|dir|tabindex|contenteditable|autocomplete|target"
    r"|width|height|inputmode|d|viewBox|data-(?:test.*|cy|qa|role|action|toggle|state|icon)"
    r"|aria-(?!label$|valuetext|placeholder).*|bid"
)
_SETS_ATTRIBUTE = re.compile(rb"setAttribute\(\\?.([a-z]+[_-][\w-]+)")
_URL = re.compile(r"(?P<scheme>[a-z-]+://)(?P<host>[^/?#]*/?)(?P<path>[^?#]*)")
_BROWSER_PAGE = re.compile(r"(?:about:|(?:chrome|edge|brave|chrome-error)://)[\w./-]*")
_PLAIN_PATH = re.compile(r"(?:(?:[a-z][a-zA-Z_.-]{0,23}|v\d)(?:/|$))*")
_NODE_TEXT_COLUMNS = ("textValue", "inputValue", "currentSourceURL", "originURL")

_Found = Iterator[tuple[JsonPath, TextCover]]


class UnshownTraffic:
    """For one run. It is told of the run while that is scanned, and then asked of each entry."""

    def __init__(self, *, is_imported: bool) -> None:
        self.vocabulary = Vocabulary()
        self.other_sessions: set[str] = set()
        """The CDP sessions on tabs that the agent never used."""
        self.is_imported = is_imported
        self._page_calls: set[int] = set()
        self._own_attributes: set[str] = set()
        """Those with which the agent's scripts mark elements."""
        self._methods: dict[int, str] = {}
        """By the index of a browser's message, its method or that of the command it answers."""

    def add_entry(self, entry: JsonObject, body: bytes) -> None:
        if entry.get("by") == "agent":
            self._own_attributes.update(name.decode() for name in _SETS_ATTRIBUTE.findall(body))
        if entry["type"] == "request" and entry.get("tap") == PAGES:
            self._page_calls.add(entry.get("call", 0))

    def add_method(self, index: int, method: str) -> None:
        if _BROWSER_METHOD.fullmatch(method):
            self._methods[index] = method

    def find_covers(self, index: int, entry: JsonObject) -> Covers:
        kind = entry["type"]
        is_ours = kind == "facts" and entry["topic"] in _OWN_TOPICS
        if is_ours or entry.get("call") in self._page_calls:
            keys = "target", "headers", "json", "text", "bytes", "frames"
            return {(key,): UNSHOWN for key in keys if entry.get(key)}
        if entry.get("topic") == SECRET_FIELDS_TOPIC:  # A report needs its viewport.
            return {("json", "fields"): UNSHOWN} if entry["json"].get("fields") else {}
        # A replay compares the headers that a recorded agent chose, and no imported ones.
        if kind == "reply" or (kind == "request" and self.is_imported):
            return {
                ("headers", position, 1): TextCover(UNSHOWN, value)
                for position, (name, value) in enumerate(entry.get("headers", ()))
                if not (_PROTOCOL_HEADER.fullmatch(name) or self._is_shown(value))
            }
        if index in self._methods and type(entry.get("json")) is dict:
            return dict(self._find_in_message(self._methods[index], entry["json"]))
        return {}

    def _is_shown(self, text: str) -> bool:
        return bool(_TRIVIAL.fullmatch(text)) or self.vocabulary.has(text)

    def _is_layout(self, attribute: str) -> bool:
        return attribute in self._own_attributes or bool(_LAYOUT_ATTRIBUTE.fullmatch(attribute))

    def _find_in_message(self, method: str, message: JsonObject) -> _Found:
        key = "params" if "method" in message else "result"
        is_event = key == "params"
        if str(message.get("sessionId")) in self.other_sessions:
            if not (_SCRIPT_COMMAND.match(method) and not is_event):
                # The prompts may have the words of its address, which are then no less private.
                walk = _Walk(
                    lambda it: "://" not in it and self._is_shown(it),
                    self._is_layout,
                    shows_hosts=False,
                )
                yield from walk.find(message.get(key), ("json", key))
        elif message.get("method") == "Target.receivedMessageFromTarget":
            return
        elif not _AWAITED_EVENT.match(method) if is_event else _BULK_COMMAND.match(method):
            # A list of targets has the frames and workers of other tabs too.
            walk = _Walk(
                self._is_shown, self._is_layout, shows_hosts=not method.startswith("Target.")
            )
            yield from walk.find(message.get(key), ("json", key))


class _Walk:
    """Goes through one message of CDP or BiDi."""

    def __init__(
        self,
        is_shown: Callable[[str], bool],
        is_layout: Callable[[str], bool],
        *,
        shows_hosts: bool,
    ) -> None:
        self._is_shown = is_shown
        self._is_layout = is_layout
        self._shows_hosts = shows_hosts
        self._found: list[tuple[JsonPath, TextCover]] = []

    def find(self, value: Any, path: JsonPath) -> _Found:
        self._visit(value, path, "")
        return iter(self._found)

    def _visit(self, value: Any, path: JsonPath, key: str) -> None:
        if type(value) is str:
            is_keyword = key not in _CONTENT_KEYS and _KEYWORD.fullmatch(value)
            if not (is_keyword or _PROTOCOL_KEY.fullmatch(key)):
                self._judge(value, path)
        elif type(value) is dict:
            self._visit_object(value, path, key)
        elif type(value) is list and value and type(value[0]) not in (int, float):
            if key == "attributes" and all(type(item) is str for item in value):
                for position in range(1, len(value), 2):
                    if not self._is_layout(value[position - 1]):
                        self._judge(value[position], (*path, position))
                return
            for position, item in enumerate(value):
                self._visit(item, (*path, position), key)

    def _visit_object(self, value: JsonObject, path: JsonPath, key: str) -> None:
        if "strings" in value and "documents" in value:
            with suppress(LookupError, TypeError):
                for position in sorted(_find_content_strings(value, self._is_layout)):
                    self._judge(value["strings"][position], (*path, "strings", position))
                return
        is_headers = key.lower().endswith("headers")
        if is_headers and _is_page_header_needed(str(value.get("name"))):
            return
        for name, item in value.items():
            if not (is_headers and _is_page_header_needed(name)):
                self._visit(item, (*path, name), "value" if is_headers and name != "name" else name)

    def _judge(self, text: str, path: JsonPath) -> None:
        if self._is_shown(text) or _BROWSER_PAGE.fullmatch(text):
            return
        start = 0
        # An agent may parse a URL, or wait for a request to a path such as /api/cart.
        if url := _URL.match(text):
            start = url.end("host" if self._is_shown(url["host"]) else "scheme")
            if self._shows_hosts and (plain := _PLAIN_PATH.match(url["path"])):
                start = url.start("path") + plain.end()
                start += text.startswith(("?", "#"), start)
        if start < len(text):
            self._found.append((path, TextCover(UNSHOWN, text, start)))


def _is_page_header_needed(name: str) -> bool:
    """An agent tells a download from a page by these."""
    return name.lower() in ("content-type", "content-disposition")


def _find_content_strings(snapshot: JsonObject, is_layout: Callable[[str], bool]) -> set[int]:
    """In a DOMSnapshot's one table of strings, the indexes of texts and of attributes' values."""
    content, layout = set[int](), {-1}
    for document in snapshot["documents"]:
        nodes = document["nodes"]
        content.update(nodes.get("nodeValue", ()), document["layout"].get("text", ()))
        content.update(document.get(key, -1) for key in ("title", "documentURL", "baseURL"))
        for column in _NODE_TEXT_COLUMNS:
            content.update(nodes.get(column, {}).get("value", ()))
        for pairs in nodes.get("attributes", ()):
            for name, value in zip(pairs[::2], pairs[1::2], strict=True):
                layout.add(name)
                (layout if is_layout(snapshot["strings"][name]) else content).add(value)
        layout.update(nodes["nodeName"], *document["layout"].get("styles", ()))
    return content - layout
