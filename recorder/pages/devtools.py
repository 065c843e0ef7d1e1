"""A DevTools (CDP) client. It owns no socket, so it works on a WebSocket and on a shared pipe."""

import asyncio
import itertools
from base64 import b64decode
from collections.abc import Awaitable, Callable
from typing import Any

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.datamodel.entries import PAGES, Request
from stillframe._core.recorder.pages.credentials import keep_headers

Json = dict[str, Any]
EventHandler = Callable[[Json], Awaitable[None]]

# Far above the ids of an agent that shares the pipe, and within the 32 bits that Chromium takes.
# All clients draw from these, since several may share one connection.
_COMMAND_IDS = itertools.count(1 << 30)


class DevToolsError(Exception):
    """The browser refused a command. Mostly the tab or the request has gone meanwhile."""


class DevToolsClient:
    """`send` writes a message to the browser. Give the browser's messages to `receive`."""

    def __init__(self, send: Callable[[bytes], object]) -> None:
        self._send = send
        self._default_session: str | None = None
        self._handlers: dict[str, EventHandler] = {}
        self._pending: dict[int, asyncio.Future[Json]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def on(self, event: str, handler: EventHandler) -> None:
        """Run a handler in a new task for each such event. It gets the parameters and `session`."""
        self._handlers[event] = handler

    async def open_browser_session(self) -> None:
        """Send further commands in a session of our own, apart from another client of the pipe."""
        attached = await self.call("Target.attachToBrowserTarget")
        self._default_session = attached["sessionId"]

    def call(
        self, method: str, session: str | None = None, /, **params: Any
    ) -> asyncio.Future[Json]:
        """Send a command at once. The result need not be awaited."""
        command_id = next(_COMMAND_IDS)
        command = {"id": command_id, "method": method, "params": params}
        session = session or self._default_session
        if session:
            command["sessionId"] = session
        result = self._pending[command_id] = asyncio.get_running_loop().create_future()
        result.add_done_callback(_retrieve_exception)
        self._send(jsontext.dumps(command).encode())
        return result

    @property
    def is_waiting(self) -> bool:
        return bool(self._pending)

    def is_pending(self, command_id: int) -> bool:
        return command_id in self._pending

    def receive(self, message: Json) -> None:
        if handler := self._handlers.get(message.get("method", "")):
            params = message["params"] | {"session": message.get("sessionId")}
            task = asyncio.create_task(_run_handler(handler, params))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            return
        result = self._pending.pop(message.get("id", 0), None)
        if result is None or result.done():
            return
        if "error" in message:
            # CDP gives the text inside the error, and BiDi beside it.
            error = message["error"] if isinstance(message["error"], dict) else message
            result.set_exception(DevToolsError(error.get("message")))
        else:
            result.set_result(message.get("result", {}))

    def connection_lost(self) -> None:
        for command_id in list(self._pending):
            self.receive({"id": command_id, "error": {"message": "the browser has gone"}})


def _retrieve_exception(result: asyncio.Future[Json]) -> None:
    """Keep asyncio from printing the error of a command whose result nobody awaits."""
    if not result.cancelled():
        result.exception()


async def _run_handler(handler: EventHandler, params: Json) -> None:
    try:
        await handler(params)
    except DevToolsError:
        logger.debug("The browser refused a command", exc_info=True)


def to_page_request(paused: Json) -> Request:
    """The request of a Fetch.requestPaused event, with its secrets still in it.

    Once there is a reply, only the headers that give the request its meaning are kept.
    """
    request = paused["request"]
    headers = {name.lower(): value for name, value in request["headers"].items()}
    if "responseStatusCode" in paused or "responseErrorReason" in paused:
        fields = tuple((it["name"], it["value"]) for it in paused.get("responseHeaders", ()))
        headers = dict(keep_headers(tuple(headers.items()), fields))
    if paused["resourceType"] in ("Ping", "CSPViolationReport"):
        headers["sec-fetch-mode"] = "no-cors"  # The network stack adds it later.
    parts = (b64decode(part.get("bytes", "")) for part in request.get("postDataEntries", ()))
    return Request(
        tap=PAGES,
        method=request["method"],
        target=request["url"],
        headers=tuple(headers.items()),
        body=b"".join(parts),
    )
