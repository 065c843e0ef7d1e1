"""Joins the sockets and streams of frozen pages to the recorded ones. See stream_bridge.js."""

import asyncio
import itertools
from base64 import b64decode, b64encode
from collections import deque
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.entries import (
    PAGES,
    Chunk,
    End,
    Message,
    Request,
    header_value,
)
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.recorder.pages.devtools import Json
from stillframe._core.recorder.pages.targets import Context, PageTargets, ScriptPart
from stillframe._core.replay.live.archive import Miss, PageArchive
from stillframe._core.replay.live.page_index import RecordedCall
from stillframe._core.replay.live.site_state import Track
from stillframe._core.replay.live.streams import FrozenStream, open_stream

SCRIPT = ScriptPart(Path(__file__).with_name("stream_bridge.js"))

_HEADER = "x-stillframe-stream"
# A recorded pause may be the time that the first model took to think.
_MAX_PAUSE_SECONDS = 1.0


class Channel:
    """One socket or stream of a page.

    Entries that become due together keep their pauses, so that a page sees each step of a progress.
    """

    def __init__(self) -> None:
        self.stream: FrozenStream | None = None
        self.sending = asyncio.Lock()
        self._page: tuple[Context, int] | None = None
        self._queue: deque[Message | Chunk | End] = deque()
        self._overdue = 0
        """How many at the front of the queue belong to an earlier turn, and so wait no longer."""
        self._is_new_turn = True
        self._timer: asyncio.Handle | None = None

    def due_body(self) -> bytes:
        return b"".join(entry.body for entry in self._queue)

    def has_ended(self) -> bool:
        return bool(self._queue) and isinstance(self._queue[-1], End)

    def connect(self, context: Context, number: int) -> None:
        self._page = context, number
        self._play()

    def deliver(self, entry: Message | Chunk | End) -> None:
        if self._is_new_turn:
            self._is_new_turn = False
            self._overdue = len(self._queue)
            asyncio.get_running_loop().call_soon(self._end_turn)
        self._queue.append(entry)

    def tell(self, **event: object) -> None:
        if self._page:
            self._page[0].tell("stream", {"id": self._page[1], **event})

    def close(self) -> None:
        self._page = None
        if self.stream:
            self.stream.close()

    def _end_turn(self) -> None:
        self._is_new_turn = True
        self._play()

    def _play(self) -> None:
        if self._timer:
            self._timer.cancel()
        if not self._page or not self._queue:
            return
        entry = self._queue.popleft()
        if isinstance(entry, End):
            self.tell(type="end")
        else:
            is_binary = isinstance(entry, Message) and entry.binary
            self.tell(type="data", binary=is_binary, body=b64encode(entry.body).decode())
        if self._queue:
            pause = 0 if self._overdue else self._queue[0].time - entry.time
            self._overdue = max(0, self._overdue - 1)
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(min(pause, _MAX_PAUSE_SECONDS), self._play)


class StreamBridge:
    def __init__(self, archive: PageArchive) -> None:
        self._archive = archive
        self._channels: dict[tuple[Context, int], Channel] = {}
        self._offered: dict[str, tuple[Channel, str]] = {}
        """By the value of our header, streams that no script has taken, and their names as gaps."""
        self._numbers = itertools.count(1)
        self._tasks: set[asyncio.Task[None]] = set()

    def listen(self, targets: PageTargets) -> None:
        targets.report_handlers |= {
            "open": self._on_open,
            "send": self._on_send,
            "close": self._on_close,
        }
        targets.on_context_gone = self._on_context_gone

    def begin_reply(self, track: Track, recorded: RecordedCall) -> Call:
        """A streamed reply as far as it is due, with a header by which our script takes it over."""
        channel = Channel()
        channel.stream = FrozenStream(self._archive, track, recorded, channel.deliver)
        channel.stream.start()
        name, number = f"The rest of {recorded.request.target}", str(next(self._numbers))
        self._offered[number] = channel, name
        if not channel.has_ended():
            reason = f"{name} was not served, since only fetch and EventSource can stream."
            self._archive.gaps.lack(name, reason)
        assert recorded.reply
        ours = (_HEADER, number), ("Access-Control-Expose-Headers", _HEADER)
        reply = replace(recorded.reply, headers=(*recorded.reply.headers, *ours))
        return Call(recorded.request, 0, 0, 0.0, reply, [Chunk(body=channel.due_body())])

    def _on_open(self, context: Context, report: Json) -> None:
        if offered := self._offered.pop(str(report.get("stream")), None):
            channel, name = offered
            self._archive.gaps.missing.pop(name, None)
        else:
            channel = Channel()
            self._spawn(self._open_socket(channel, str(report.get("url"))))
        self._channels[context, report["id"]] = channel
        channel.connect(context, report["id"])

    async def _open_socket(self, channel: Channel, url: str) -> None:
        request = Request(tap=PAGES, method="GET", target=url)
        stream = await open_stream(self._archive, request, channel.deliver)
        if isinstance(stream, Miss):
            self._archive.note_miss(stream, kind="WebSocket")
        if isinstance(stream, Miss) or not stream.reply:
            channel.tell(type="error")
            return
        channel.stream = stream
        protocol = header_value(stream.reply.headers, "sec-websocket-protocol")
        channel.tell(type="open", protocol=protocol)
        stream.start()

    def _on_send(self, context: Context, report: Json) -> None:
        if channel := self._channels.get((context, report["id"])):
            self._spawn(self._send(channel, report["body"], is_binary=report["binary"]))

    async def _send(self, channel: Channel, text: str, *, is_binary: bool) -> None:
        body = b64decode(text) if is_binary else text.encode(errors="replace")
        async with channel.sending:
            if channel.stream:
                await channel.stream.send(Message(by="agent", binary=is_binary, body=body))

    def _on_close(self, context: Context, report: Json) -> None:
        if channel := self._channels.pop((context, report["id"]), None):
            channel.close()

    def _on_context_gone(self, session: str, context_id: int | None) -> None:
        for context, number in list(self._channels):
            if context.session == session and context_id in (None, context.id):
                self._channels.pop((context, number)).close()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
