"""Rebuilds from a recording what a server kept between requests, so that each can stand alone.

That is the Responses API's chains, conversations and item references, and Gemini's cached content.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.limits import TooLarge
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.datamodel.entries import PAGES, End, Entry, Message
from stillframe._core.evidence.datamodel.events import Prompt
from stillframe._core.evidence.dialects.calls import Call, OpenCalls
from stillframe._core.evidence.dialects.models.base.edit import plain_key
from stillframe._core.evidence.dialects.models.openai_responses import (
    FINAL_EVENTS,
    OPENAI_RESPONSES,
    item_type,
)
from stillframe._core.evidence.dialects.models.responses_calls import ResponsesCalls
from stillframe._core.evidence.dialects.payloads import Json, parse_json_object, split_stream

_CONVERSATION_PATH = re.compile(r"/conversations(?:/(?P<id>[^/]+)/items(?:/[^/]+)?)?$")
_POINTERS = ("previous_response_id", "conversation", "cachedContent")
# A stored template, and the tokens of Ollama's earlier answers, are never in a recording as text.
_OPAQUE_POINTERS = {"openai-responses": "prompt", "ollama-generate": "context"}
_CACHED_FIELDS = ("systeminstruction", "tools", "toolconfig")


class _Turn(NamedTuple):
    """A call that added to a server's state. Its request is read again when it is needed."""

    first_entry: int
    last_entry: int
    output: list[Json] | None
    """None where the call changed the state in a way that is not followed."""


def uses_server_state(prompt: Prompt) -> bool:
    keys = (*_POINTERS, _OPAQUE_POINTERS.get(prompt.dialect, ""))
    return any(prompt.settings.get(key) for key in keys) or any(
        (turn.extra or {}).get("type") == "item_reference" for turn in prompt.messages
    )


class ServerState:
    """What the model servers of one run kept. `read_body` gives the request at an entry's index."""

    def __init__(self, entries: Iterable[Entry], read_body: Callable[[int], Json | None]) -> None:
        self._read_body = read_body
        self._responses: dict[str, list[_Turn]] = defaultdict(list)
        """By id. A server may use one again."""
        self._conversations: dict[str, list[_Turn]] = {}
        self._items: dict[str, list[tuple[int, Json]]] = defaultdict(list)
        """By id, each with the index of the entry that ended its call."""
        self._caches: dict[str, int] = {}
        for call in _finished_calls(entries):
            try:
                self._add(call)
            except (AttributeError, LookupError, TypeError, TooLarge):  # What needs it is lost.
                logger.debug("Entry %d adds nothing to the state", call.first_entry, exc_info=True)

    def self_contained(self, index: int, dialect: str) -> Json | None:
        """The request at this entry with the state in it. None if the recording lacks any."""
        try:
            body = self._body(index)
            if body.get(_OPAQUE_POINTERS.get(dialect, "")):
                return None
            if dialect != OPENAI_RESPONSES.name:
                return self._with_cached_content(body)
            items = [self._resolve(item, index) for item in self._history(index)]
        except (AttributeError, LookupError, TypeError):
            logger.debug("The state behind entry %d cannot be rebuilt", index, exc_info=True)
            return None
        return {key: value for key, value in body.items() if key not in _POINTERS} | {
            "input": items
        }

    def _add(self, call: Call) -> None:
        if call.path.endswith(OPENAI_RESPONSES.path) and call.method == "POST":
            response = _final_response(call.body)
            turn = _Turn(call.first_entry, call.last_entry, response["output"])
            self._responses[response["id"]].append(turn)
            self._add_items(response["output"], call)
            conversation = _conversation_id(parse_json_object(call.request_body) or {})
            self._conversations.get(conversation, []).append(turn)
        elif (match := _CONVERSATION_PATH.search(call.path)) and call.method != "GET":
            reply = parse_json_object(call.body) or {}
            turn = _Turn(call.first_entry, call.last_entry, [] if call.method == "POST" else None)
            if match["id"]:
                self._conversations.get(match["id"], []).append(turn)
                self._add_items(reply.get("data") or [], call)
            else:
                self._conversations[reply["id"]] = [turn]
        elif call.path.endswith("/cachedContents") and call.method == "POST":
            self._caches[(parse_json_object(call.body) or {})["name"]] = call.first_entry

    def _add_items(self, items: list[Json], call: Call) -> None:
        for item in items:
            if "id" in item:
                self._items[item["id"]].append((call.last_entry, item))

    def _body(self, index: int) -> Json:
        body = self._read_body(index)
        if body is None:
            raise LookupError(index)
        return body

    def _history(self, index: int) -> list[Json]:
        """The items that the model saw. `instructions` are not among them: they are never kept."""
        body = self._body(index)
        items = _own_items(body)
        while previous := body.get("previous_response_id"):
            turn = [turn for turn in self._responses[previous] if turn.first_entry < index][-1]
            index = turn.first_entry
            body = self._body(index)
            items = [*_own_items(body), *_output_items(turn), *items]
        earlier: list[Json] = []
        if conversation := _conversation_id(body):
            for turn in self._conversations[conversation]:
                if turn.last_entry < index:
                    earlier += _own_items(self._body(turn.first_entry)) + _output_items(turn)
        return earlier + items

    def _resolve(self, item: Json, index: int) -> Json:
        if item_type(item) != "item_reference":
            return item
        return _as_input([known for end, known in self._items[item["id"]] if end < index][-1])

    def _with_cached_content(self, body: Json) -> Json:
        key = next((key for key in body if plain_key(key) == "cachedcontent"), "")
        cache = self._body(self._caches[body.pop(key)])
        body["contents"] = _as_list(cache.get("contents")) + _as_list(body["contents"])
        return body | {key: cache[key] for key in cache if plain_key(key) in _CACHED_FIELDS}


def _finished_calls(entries: Iterable[Entry]) -> Iterator[Call]:
    """The calls that succeeded, with each response of a socket or the background as one."""
    calls = OpenCalls()
    responses = ResponsesCalls()
    for index, entry in enumerate(entries):
        call = calls.add(index, entry)
        if not call or call.request.tap == PAGES:
            continue
        if isinstance(entry, Message) and (update := responses.add_message(index, entry, call)):
            yield from update.ended
        elif isinstance(entry, End):
            yield from (ended for ended in responses.add_call(call) if ended.status == 200)


def _final_response(body: bytes) -> Json:
    """The response object at the end of a reply, or `{}`."""
    whole = parse_json_object(body)
    items = []
    final: Json = {}
    for piece in [whole] if whole else map(jsontext.try_loads, split_stream(body)):
        match piece:
            case {"type": "response.output_item.done", "item": item}:
                items.append(item)
            case {"type": kind, "response": response} if kind in FINAL_EVENTS:
                final = response
            case {"output": _}:
                final = piece
    # Not every server repeats the output at the end of a stream.
    return final and final | {"output": final.get("output") or items}


def _conversation_id(body: Json) -> str:
    conversation = body.get("conversation") or ""
    return str(conversation["id"] if isinstance(conversation, dict) else conversation)


def _own_items(body: Json) -> list[Json]:
    items = body.get("input") or body.get("items") or []
    return [{"role": "user", "content": items}] if isinstance(items, str) else list(items)


def _output_items(turn: _Turn) -> list[Json]:
    if turn.output is None:
        raise LookupError("an item was deleted")
    return list(map(_as_input, turn.output))


def _as_input(item: Json) -> Json:
    """The API takes its own output as input, but for this field."""
    return {key: value for key, value in item.items() if key != "created_by"}


def _as_list(value: Any) -> list[Any]:
    return [value] if isinstance(value, dict) else list(value or ())
