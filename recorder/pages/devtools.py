"""A DevTools client. It owns no socket, so it works on a WebSocket and on a shared pipe."""

import asyncio
import itertools
from base64 import b64decode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.entries import PAGES, Headers, Request, without
from stillframe._core.recorder.pages.credentials import masked

Json = dict[str, Any]
Handler = Callable[[Json], Awaitable[None]]

# Far above the ids of an agent that shares the pipe, and within the 32 bits that Chromium takes.
_FIRST_ID = 1 << 30


class Refused(Exception):
    """The browser would not do it. Mostly the tab or the request has gone meanwhile."""


class DevTools:
    def __init__(self, send: Callable[[bytes], object]) -> None:
        self.handlers: dict[str, Handler] = {}
        """By event. Each gets its parameters and `session`, in a task of its own."""
        self.root: str | None = None
        """On a shared pipe, the session that stands for the browser."""
        self.pending: dict[int, asyncio.Future[Json]] = {}
        self._send = send
        self._ids = itertools.count(_FIRST_ID)
        self._tasks: set[asyncio.Task[None]] = set()

    def call(
        self, method: str, session: str | None = None, /, **params: Any
    ) -> asyncio.Future[Json]:
        """Send a command at once. The answer need not be awaited."""
        command = {"id": (number := next(self._ids)), "method": method, "params": params}
        if session := session or self.root:
            command["sessionId"] = session
        answer = self.pending[number] = asyncio.get_running_loop().create_future()
        answer.add_done_callback(lambda done: done.cancelled() or done.exception())
        self._send(jsontext.dumps(command).encode())
        return answer

    def receive(self, message: Json) -> None:
        if handler := self.handlers.get(message.get("method", "")):
            params = message["params"] | {"session": message.get("sessionId")}
            task = asyncio.create_task(_handle(handler, params))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        elif (answer := self.pending.pop(message.get("id", 0), None)) and not answer.done():
            if "error" in message:
                answer.set_exception(Refused(message["error"].get("message")))
            else:
                answer.set_result(message.get("result", {}))

    def lose(self) -> None:
        for number in list(self.pending):
            self.receive({"id": number, "error": {"message": "the browser has gone"}})


async def _handle(handler: Handler, params: Json) -> None:
    with suppress(Refused):
        await handler(params)


def page_request(paused: Json) -> Request:
    """The request of a Fetch.requestPaused event, with only the headers that give it meaning."""
    request = paused["request"]
    headers = {name.lower(): value for name, value in request["headers"].items()}
    parts = (b64decode(part.get("bytes", "")) for part in request.get("postDataEntries", ()))
    return Request(
        tap=PAGES,
        method=request["method"],
        target=request["url"],
        headers=tuple((k, headers[k]) for k in ("content-type", "range") if k in headers),
        body=masked(b"".join(parts)),
    )


def body_of(got: Json) -> bytes:
    text: str = got["body"]
    return b64decode(text) if got["base64Encoded"] else text.encode(errors="replace")


def plain(headers: Headers) -> Headers:
    """A reply's headers, for its body as the browser hands it over: decoded and whole."""
    return without(headers, "content-encoding", "content-length", "transfer-encoding")
