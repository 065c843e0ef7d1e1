"""Capturing what reaches a page piece by piece: WebSocket messages, and replies that stream."""

import asyncio
import re
from base64 import b64decode
from collections import deque
from collections.abc import Callable, Iterable

from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.datamodel.entries import (
    PAGES,
    SWITCHING_PROTOCOLS,
    Chunk,
    End,
    Message,
    Reply,
    Request,
    Side,
    Traffic,
)
from stillframe._core.evidence.store.field_hashes import FieldHashes
from stillframe._core.recorder.log import EntryLog
from stillframe._core.recorder.pages.credentials import (
    find_message_secrets,
    mask_json_reply,
    mask_request_body,
)
from stillframe._core.recorder.pages.devtools import DevToolsClient, DevToolsError, Json

NOT_CAPTURED = "its body was not captured"
STREAM_TYPE = re.compile(r"event-stream|ndjson|jsonl|stream\+json|json-seq")
NETWORK_EVENTS = (
    "requestWillBeSent",
    "responseReceived",
    "dataReceived",
    "loadingFinished",
    "loadingFailed",
    "webSocketCreated",
    "webSocketHandshakeResponseReceived",
    "webSocketFrameSent",
    "webSocketFrameReceived",
    "webSocketFrameError",
    "webSocketClosed",
)

_TEXT_OPCODE, _BINARY_OPCODE = 1, 2
_READING_METHODS = ("GET", "HEAD", "OPTIONS")
# A tab that waits for this very reply, in a synchronous request, cannot answer us.
_TAB_SECONDS = 3


class StreamCapture:
    """It is given the Network events of all sessions. `mask` takes known secrets out of text.

    A server may push the result of a write before it answers the write. What is pushed is thus
    logged only after the writes that were under way, and so is served only to a run that made them.
    """

    def __init__(self, log: EntryLog, hashes: FieldHashes, mask: Callable[[bytes], bytes]) -> None:
        self._log = log
        self._hashes = hashes
        self._mask = mask
        self._open: dict[str, _OpenCall] = {}
        """By request id."""
        self._session_by_write: dict[str, str] = {}
        self._held: deque[tuple[set[str], int, Traffic]] = deque()
        """Each entry, with the writes that it waits for and the number of its call."""

    async def ask_for_body(
        self, browser: DevToolsClient, sessions: Iterable[str], request_id: str
    ) -> str | None:
        """Have the tab report a paused reply's body as it comes. Gives the session that will."""

        async def ask(session: str) -> str:
            await browser.call("Network.streamResourceContent", session, requestId=request_id)
            return session

        asked = [asyncio.ensure_future(ask(session)) for session in sessions]
        try:
            for answer in asyncio.as_completed(asked, timeout=_TAB_SECONDS):
                try:
                    return await answer
                except DevToolsError:  # The request is another session's.
                    continue
        except TimeoutError:
            return None
        finally:
            for task in asked:
                if not task.cancel():
                    task.exception()
        return None

    def follow(self, request_id: str, session: str, call: int) -> None:
        """Continue a call whose request and reply have been logged."""
        self._open[request_id] = _OpenCall(call, session)

    def observe(self, method: str, event: Json) -> None:
        request_id = event["requestId"]
        if method == "requestWillBeSent" and event["request"]["method"] not in _READING_METHODS:
            self._session_by_write[request_id] = event["session"]
        elif method in ("requestWillBeSent", "responseReceived", "loadingFailed"):
            self._session_by_write.pop(request_id, None)
            self._flush()
        if method == "webSocketCreated":
            call = self._open[request_id] = _OpenCall(self._log.new_call_number(), event["session"])
            target = self._mask(event["url"].encode(errors="replace")).decode()
            self._add(call, Request(tap=PAGES, method="GET", target=target))
        elif request_id in self._open:
            self._continue_call(request_id, method, event)

    def end_session(self, session: str | None = None) -> None:
        """The page has gone, or with no session the run is over."""
        for request_id, owner in list(self._session_by_write.items()):
            if session in (None, owner):
                del self._session_by_write[request_id]
        for request_id, call in list(self._open.items()):
            if session in (None, call.session):
                self._end(request_id, End(by="agent"))
        self._flush()

    def _continue_call(self, request_id: str, method: str, event: Json) -> None:
        call = self._open[request_id]
        if method == "webSocketHandshakeResponseReceived":
            fields = event["response"]["headers"].items()
            kept = tuple(field for field in fields if field[0].lower() == "sec-websocket-protocol")
            if event["response"]["status"] == SWITCHING_PROTOCOLS:
                self._add(call, Reply(status=SWITCHING_PROTOCOLS, headers=kept))
        elif method == "webSocketFrameSent":
            self._add_message(call, "agent", event["response"])
        elif method == "webSocketFrameReceived":
            self._add_message(call, "service", event["response"])
        elif method == "dataReceived" and event.get("data"):
            self._add(call, Chunk(body=self._mask(mask_json_reply(b64decode(event["data"])))))
        elif method == "webSocketFrameError":
            self._end(request_id, End(error="ConnectionFailed"))
        elif method == "loadingFinished":
            self._end(request_id, End())
        elif method in ("webSocketClosed", "loadingFailed"):
            # The browser does not say who closed a socket. A frozen one then stays open.
            self._end(request_id, End(by="agent"))
        if call.size > BODY.value and request_id in self._open:
            self._end(request_id, End(error=NOT_CAPTURED))

    def _add_message(self, call: "_OpenCall", by: Side, frame: Json) -> None:
        if frame["opcode"] == _BINARY_OPCODE:  # A mask would break the lengths that it holds.
            self._add(call, Message(by=by, binary=True, body=b64decode(frame["payloadData"])))
        elif frame["opcode"] == _TEXT_OPCODE:
            text = self._mask(frame["payloadData"].encode(errors="replace"))
            if by == "agent" and (fields := find_message_secrets(text, call.secrets_sent)):
                self._hashes.add(call.number, [field.text for field in fields])
                call.secrets_sent += 1
            mask = mask_request_body if by == "agent" else mask_json_reply
            self._add(call, Message(by=by, body=mask(text)))

    def _end(self, request_id: str, end: End) -> None:
        self._add(self._open.pop(request_id), end)

    def _add(self, call: "_OpenCall", entry: Traffic) -> None:
        call.size += len(entry.body)
        self._held.append((set(self._session_by_write), call.number, entry))
        self._flush()

    def _flush(self) -> None:
        while self._held and self._held[0][0].isdisjoint(self._session_by_write):
            _, number, entry = self._held.popleft()
            self._log.add([entry], call=number)


class _OpenCall:
    def __init__(self, number: int, session: str) -> None:
        self.number = number
        self.session = session
        self.size = 0
        self.secrets_sent = 0
