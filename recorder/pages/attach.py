"""Attaching our DevTools client to each Chromium that the agent uses, before the agent does."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from urllib.parse import urlsplit

from websockets.asyncio.client import ClientConnection
from websockets.asyncio.client import connect as connect_websocket
from websockets.exceptions import WebSocketException

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.hosts import is_loopback
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.base.tls import upstream_context
from stillframe._core.evidence.datamodel.entries import End, Message, Request, Traffic
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.capture.launches import LAUNCHED_BROWSER_TAP, find_browser_owner
from stillframe._core.recorder.pages.devtools import DevToolsClient, DevToolsError, Json
from stillframe._core.recorder.pages.driver import DriverUpstream
from stillframe._core.recorder.provenance import fetch_json
from stillframe._core.recorder.taps.upstream import Connector, Upstream
from stillframe._core.recorder.taps.wire.peer import Deliver

BrowserSetup = Callable[[Tap, DevToolsClient], Awaitable[None]]

_ATTACH_TIMEOUT_SECONDS = 20
_DEVTOOLS_PATH = re.compile(r"/json(/(version|list|new))?/?(\?|$)|/devtools/")
# A proxied tap may be any host, and one that is no browser must not be asked for its version.
_PROXIED_DEVTOOLS_PATH = re.compile(r"^/json/(version|list|new)/?(\?|$)|^/devtools/(browser|page)")
_LEADING_ID = re.compile(rb'\{"id":(\d+)')
_TRAILING_SESSION = re.compile(rb'"sessionId":"(\w+)"\}$')


class BrowserAttacher:
    """Runs `set_up` on each browser behind a tap, and holds the agent's traffic until it is done.

    Its `connect` method is a session's middleware. `flags` are for a browser that a driver starts.
    """

    def __init__(self, set_up: BrowserSetup, flags: Sequence[str] = ()) -> None:
        self.attached_taps: set[str] = set()
        self.driver_taps: set[str] = set()
        """Those that lead to a WebDriver server, which has started a browser."""
        self.failures: dict[str, str] = {}
        """By tap name, why its browser was never attached to."""
        self._set_up = set_up
        self._flags = flags
        self._attach_tasks: dict[str, asyncio.Task[None]] = {}
        self._socket_tasks: set[asyncio.Task[None]] = set()

    def connect(self, connect: Connector, tap: Tap, deliver: Deliver) -> Upstream:
        if not tap.url and (tap.name == LAUNCHED_BROWSER_TAP or find_browser_owner(tap.name)):
            pipe = _SharedPipe(connect, tap, deliver)
            task = asyncio.create_task(self._attach(tap, pipe.open_client))
            # The request that opens the pipe must pass, or our own commands could not.
            return _GatedUpstream(
                pipe.upstream, lambda entry: None if isinstance(entry, Request) else task
            )
        attach = partial(self._attach_to_driven, tap)
        upstream = DriverUpstream(partial(connect, tap), deliver, attach, self._flags)
        return _GatedUpstream(upstream, partial(self._attach_if_devtools, tap))

    async def _attach_to_driven(self, driver: Tap, port: int | None) -> None:
        if port is None:
            self.failures[driver.name] = "its browser has no Chromium DevTools port"
        elif not is_loopback(urlsplit(driver.url).hostname or ""):
            self.failures[driver.name] = "its browser is on another machine"
        else:
            self.driver_taps.add(driver.name)
            await self.attach(Tap(name=driver.name, url=f"http://127.0.0.1:{port}"))

    async def attach(self, tap: Tap) -> None:
        """Attach to a browser that no agent's traffic leads to. A failure goes into `failures`."""
        await self._attach(tap, partial(self._open_websocket_client, tap, "/json/version"))

    def _attach_if_devtools(self, tap: Tap, entry: Traffic) -> asyncio.Task[None] | None:
        """For a DevTools request, the task that attaches to the tap's browser."""
        path = _PROXIED_DEVTOOLS_PATH if tap.proxied else _DEVTOOLS_PATH
        if not isinstance(entry, Request) or not path.search(entry.target):
            return None
        if tap.name not in self._attach_tasks:
            open_client = partial(self._open_websocket_client, tap, entry.target)
            self._attach_tasks[tap.name] = asyncio.create_task(self._attach(tap, open_client))
        return self._attach_tasks[tap.name]

    async def _attach(self, tap: Tap, open_client: Callable[[], Awaitable[DevToolsClient]]) -> None:
        try:
            async with asyncio.timeout(_ATTACH_TIMEOUT_SECONDS):
                await self._set_up(tap, await open_client())
        except (OSError, ValueError, WebSocketException, DevToolsError) as error:
            # The agent may be waiting for its browser to start, so its next request tries again.
            self._attach_tasks.pop(tap.name, None)
            if tap.name not in self.attached_taps:
                self.failures[tap.name] = str(error) or "it did not answer"
        else:
            self.attached_taps.add(tap.name)
            self.failures.pop(tap.name, None)

    async def _open_websocket_client(self, tap: Tap, agent_target: str) -> DevToolsClient:
        url = urlsplit(tap.url)
        is_tls = url.scheme in ("https", "wss")
        target = await _find_browser_target(tap, agent_target)
        socket = await connect_websocket(
            f"{'wss' if is_tls else 'ws'}://{url.netloc}{target}",
            ssl=upstream_context() if is_tls else None,
            proxy=None,
            compression=None,
            max_size=None,
            ping_interval=None,
        )
        outbox: asyncio.Queue[bytes] = asyncio.Queue()
        client = DevToolsClient(outbox.put_nowait)
        self._socket_tasks.add(asyncio.create_task(self._pump(tap, socket, client, outbox)))
        return client

    async def _pump(
        self,
        tap: Tap,
        socket: ClientConnection,
        client: DevToolsClient,
        outbox: asyncio.Queue[bytes],
    ) -> None:
        """Carry messages between a client and its WebSocket, until that closes."""

        async def write() -> None:
            while True:
                await socket.send(await outbox.get(), text=True)

        async def read() -> None:
            while True:
                client.receive(jsontext.loads(await socket.recv(decode=False)))

        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(write())
                tasks.create_task(read())
        except* (WebSocketException, ValueError):
            logger.debug("The DevTools connection of %s ended", tap.name, exc_info=True)
        finally:
            socket.transport.abort()  # The browser then resumes what it had paused for us.
            client.connection_lost()
            self._attach_tasks.pop(tap.name, None)


async def _find_browser_target(tap: Tap, agent_target: str) -> str:
    """The path and query of the browser-wide WebSocket, given what the agent asked for."""
    if "/devtools/browser" in agent_target:
        return agent_target
    path = _DEVTOOLS_PATH.split(agent_target)[0] + "/json/version"
    if query := urlsplit(tap.url).query:
        path += f"?{query}"
    version = await asyncio.to_thread(fetch_json, tap.url, path)
    address: str | None = version.get("webSocketDebuggerUrl")
    if not address:
        raise DevToolsError("it gave no DevTools address at /json/version")
    return urlsplit(address)._replace(scheme="", netloc="").geturl()


class _GatedUpstream:
    """Holds an entry, and all that follow it, until the task that `gate` gives for it is done."""

    def __init__(
        self, upstream: Upstream, gate: Callable[[Traffic], asyncio.Task[None] | None]
    ) -> None:
        self._upstream = upstream
        self._gate = gate
        self._held: list[Traffic] = []

    def send(self, entries: Sequence[Traffic]) -> None:
        if not self._held:
            task = self._gate(entries[0])
            if task is None or task.done():
                self._upstream.send(entries)
                return
            task.add_done_callback(self._release)
        self._held += entries

    def set_paused(self, paused: bool) -> None:
        self._upstream.set_paused(paused)

    def close(self) -> None:
        self._held.clear()
        self._upstream.close()

    def _release(self, task: asyncio.Task[None]) -> None:
        held, self._held = self._held, []
        if not task.cancelled():
            for entry in held:
                self._upstream.send([entry])


class _SharedPipe:
    """Shares a browser's pipe, which takes one client, between the agent and us.

    We use DevTools sessions of our own, and keep their messages from the agent and the log.
    """

    def __init__(self, connect: Connector, tap: Tap, deliver: Deliver) -> None:
        self._deliver_to_agent = deliver
        self._own_sessions: set[bytes] = set()
        self._client = DevToolsClient(self._send)
        self.upstream = connect(tap, self._demultiplex)

    async def open_client(self) -> DevToolsClient:
        await self._client.open_browser_session()
        return self._client

    def _send(self, body: bytes) -> None:
        self.upstream.send([Message(by="agent", body=body)])

    def _demultiplex(self, entries: Sequence[Traffic]) -> None:
        for_agent = []
        for entry in entries:
            if isinstance(entry, Message) and self._is_ours(entry.body):
                self._receive(jsontext.loads(entry.body))
            else:
                for_agent.append(entry)
        if for_agent:
            self._deliver_to_agent(for_agent)
        if isinstance(entries[-1], End):
            self._client.connection_lost()

    def _is_ours(self, body: bytes) -> bool:
        """Decided from the two ends of the message, so that the agent's are never parsed."""
        command_id = _LEADING_ID.match(body)
        if command_id and self._client.is_pending(int(command_id[1])):
            return True
        if not self._own_sessions:  # The agent is still held, so the first session is ours.
            return body.startswith(b'{"method":"Target.attachedToTarget"')
        session = _TRAILING_SESSION.search(body[-64:])
        return session is not None and session[1] in self._own_sessions

    def _receive(self, message: Json) -> None:
        if message.get("method") == "Target.attachedToTarget":
            self._own_sessions.add(message["params"]["sessionId"].encode())
        self._client.receive(message)
