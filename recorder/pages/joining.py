"""Joining each Chromium that the agent uses, before the agent's first word reaches it."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from urllib.parse import urlsplit

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.tls import upstream_context
from stillframe._core.evidence.datamodel.entries import End, Message, Request, Traffic
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.lines import Connect, Line
from stillframe._core.recorder.pages.devtools import DevTools, Refused
from stillframe._core.recorder.provenance import ask
from stillframe._core.recorder.wire.peer import Deliver

LAUNCHED = "chromium"
"""The name of the tap on a browser that the agent launches over a pipe."""
Visit = Callable[[Tap, DevTools], Awaitable[None]]

_PATIENCE = 20
_DEVTOOLS_PATH = re.compile(r"/json(/(version|list|new))?/?(\?|$)|/devtools/")
_ID, _SESSION = re.compile(rb'\{"id":(\d+)'), re.compile(rb'"sessionId":"(\w+)"\}$')


class Joining:
    """Wraps a session's lines. `visit` sets a browser up, and the agent waits until it has."""

    def __init__(self, visit: Visit) -> None:
        self.joined: set[str] = set()
        self.failures: dict[str, str] = {}
        """Why the browser of a tap was never joined."""
        self._visit = visit
        self._attempts: dict[str, asyncio.Task[None]] = {}
        self._readers: set[asyncio.Task[None]] = set()

    def __call__(self, inner: Connect) -> Connect:
        def joined(tap: Tap, deliver: Deliver) -> Line:
            if tap.name == LAUNCHED and not tap.url:
                pipe = _SharedPipe(partial(inner, tap), deliver)
                attempt = asyncio.create_task(self._join(tap, pipe.open))
                return _Held(pipe.line, lambda entry: attempt if _is_talk(entry) else None)
            return _Held(inner(tap, deliver), partial(self._attempt_for, tap))

        return joined

    def _attempt_for(self, tap: Tap, entry: Traffic) -> asyncio.Task[None] | None:
        if not (isinstance(entry, Request) and _DEVTOOLS_PATH.search(entry.target)) or tap.proxied:
            return None
        if tap.name not in self._attempts:
            opening = partial(self._open_socket, tap, entry.target)
            self._attempts[tap.name] = asyncio.create_task(self._join(tap, opening))
        return self._attempts[tap.name]

    async def _join(self, tap: Tap, opening: Callable[[], Awaitable[DevTools]]) -> None:
        try:
            async with asyncio.timeout(_PATIENCE):
                await self._visit(tap, await opening())
        except (OSError, ValueError, WebSocketException, Refused) as error:
            # The agent may be waiting for its browser to start, so its next request tries again.
            self._attempts.pop(tap.name, None)
            if tap.name not in self.joined:
                self.failures[tap.name] = str(error) or "it did not answer"
        else:
            self.joined.add(tap.name)
            self.failures.pop(tap.name, None)

    async def _open_socket(self, tap: Tap, target: str) -> DevTools:
        url = urlsplit(tap.url)
        if "/devtools/browser" not in target:
            prefix = _DEVTOOLS_PATH.split(target)[0]
            query = f"?{url.query}" if url.query else ""
            version = await asyncio.to_thread(ask, tap.url, f"{prefix}/json/version{query}")
            if not (address := version.get("webSocketDebuggerUrl")):
                raise Refused("it gave no DevTools address at /json/version")
            target = urlsplit(address)._replace(scheme="", netloc="").geturl()
        secure = url.scheme in ("https", "wss")
        socket = await connect(
            f"{'wss' if secure else 'ws'}://{url.netloc}{target}",
            ssl=upstream_context() if secure else None,
            proxy=None,
            compression=None,
            max_size=None,
            ping_interval=None,
        )
        outbox: asyncio.Queue[bytes] = asyncio.Queue()
        browser = DevTools(outbox.put_nowait)
        self._readers.add(asyncio.create_task(self._carry(tap, socket, browser, outbox)))
        return browser

    async def _carry(
        self, tap: Tap, socket: ClientConnection, browser: DevTools, outbox: asyncio.Queue[bytes]
    ) -> None:
        async def write() -> None:
            while True:
                await socket.send(await outbox.get(), text=True)

        async def read() -> None:
            while True:
                browser.receive(jsontext.loads(await socket.recv(decode=False)))

        try:
            async with asyncio.TaskGroup() as both:
                both.create_task(write())
                both.create_task(read())
        except* (WebSocketException, ValueError):
            pass
        finally:
            socket.transport.abort()  # The browser then lets go of what it had paused for us.
            browser.lose()
            self._attempts.pop(tap.name, None)


def _is_talk(entry: Traffic) -> bool:
    return not isinstance(entry, Request)


class _Held:
    """A line on which the agent's entries wait, in order, for a task that one of them needs."""

    def __init__(self, line: Line, needs: Callable[[Traffic], asyncio.Task[None] | None]) -> None:
        self._line, self._needs = line, needs
        self._held: list[Traffic] = []

    def send(self, entries: Sequence[Traffic]) -> None:
        if not self._held:
            if not (task := self._needs(entries[0])) or task.done():
                self._line.send(entries)
                return
            task.add_done_callback(self._release)
        self._held += entries

    def pause(self, paused: bool) -> None:
        self._line.pause(paused)

    def close(self) -> None:
        self._held.clear()
        self._line.close()

    def _release(self, task: asyncio.Task[None]) -> None:
        held, self._held = self._held, []
        for entry in () if task.cancelled() else held:
            self._line.send([entry])


class _SharedPipe:
    """A pipe takes one client. We speak in sessions of our own, which the agent never hears."""

    def __init__(self, connect: Callable[[Deliver], Line], deliver: Deliver) -> None:
        self._deliver = deliver
        self._sessions: set[bytes] = set()
        self._browser = DevTools(lambda body: self.line.send([Message(by="agent", body=body)]))
        self.line = connect(self._sort)

    async def open(self) -> DevTools:
        attached = await self._browser.call("Target.attachToBrowserTarget")
        self._browser.root = attached["sessionId"]
        return self._browser

    def _sort(self, entries: Sequence[Traffic]) -> None:
        if others := [e for e in entries if not (isinstance(e, Message) and self._took(e.body))]:
            self._deliver(others)
        if isinstance(entries[-1], End):
            self._browser.lose()

    def _took(self, body: bytes) -> bool:
        number, session = _ID.match(body), _SESSION.search(body[-64:])
        is_ours = (
            (number and int(number[1]) in self._browser.pending)
            or (session and session[1] in self._sessions)
            or (not self._sessions and body.startswith(b'{"method":"Target.attachedToTarget"'))
        )
        if is_ours:
            message = jsontext.loads(body)
            if message.get("method") == "Target.attachedToTarget":
                self._sessions.add(message["params"]["sessionId"].encode())
            self._browser.receive(message)
        return bool(is_ours)
