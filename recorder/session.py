"""A session: serves the taps of one execution of an agent, on an event loop in its own thread.

Recording, replay and live replay all use it, and differ in the backend. See docs/relay.md.
"""

import asyncio
import threading
from collections.abc import Coroutine
from contextlib import ExitStack
from functools import partial
from typing import Any, Self

from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.capture.launches import find_browser_owner
from stillframe._core.recorder.environment import BACKLOG, AgentEnvironment
from stillframe._core.recorder.gateway import Gateway
from stillframe._core.recorder.inside._stillframe_marks import SESSION_THREAD
from stillframe._core.recorder.log import EntryLog
from stillframe._core.recorder.taps.control import create_control_peer
from stillframe._core.recorder.taps.pipes import serve_pipes
from stillframe._core.recorder.taps.relay import Relay
from stillframe._core.recorder.taps.upstream import (
    Connector,
    LiveUpstream,
    Middleware,
    ReplayBackend,
)
from stillframe._core.recorder.taps.wire.codec import Codec
from stillframe._core.recorder.taps.wire.http import AgentHttp

_DRAIN_MILLISECONDS = 20


class Session:
    """Each tap leads to its live service, unless `backend` serves it."""

    def __init__(
        self,
        environment: AgentEnvironment,
        log: EntryLog,
        backend: ReplayBackend | None = None,
        middleware: Middleware | None = None,
    ) -> None:
        self.gateway = Gateway(environment, log, backend, self._accept)
        self._environment = environment
        self._log = log
        self._backend = backend
        self._middleware = middleware
        self._relays: set[Relay] = set()
        self._servers: list[asyncio.Server] = []
        self._tasks: list[asyncio.Task[None]] = []  # The loop itself holds tasks only weakly.
        self._loop = asyncio.new_event_loop()
        with ExitStack() as stack:
            stack.callback(self._loop.close)
            thread = threading.Thread(
                target=self._loop.run_forever, name=SESSION_THREAD, daemon=True
            )
            thread.start()
            stack.callback(thread.join)
            stack.callback(self._loop.call_soon_threadsafe, self._loop.stop)
            stack.callback(self.close_taps)
            self._run_on_loop(self._start())
            self._cleanup = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def close_taps(self) -> None:
        """Stop listening, and end every call. Nothing crosses a tap after this."""
        self._run_on_loop(self._stop())

    def _run_on_loop(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _start(self) -> None:
        environment = self._environment
        serve = partial(self._loop.create_server, backlog=BACKLOG)
        for tap, listener in environment.listeners:
            self._servers.append(await serve(partial(self._accept, tap), sock=listener))
        accept_control = partial(create_control_peer, environment.control_path, self._log)
        self._servers.append(await serve(accept_control, sock=environment.control_socket))
        self.gateway.start()
        pipes = serve_pipes(environment.pipe_socket, self._backend, self._create_relay)
        self._tasks.append(asyncio.create_task(pipes))
        if self._backend:
            self._tasks.append(asyncio.create_task(self._backend.run()))

    def _accept(self, tap: Tap, connect: Connector = LiveUpstream) -> asyncio.Protocol:
        if self._backend and self._backend.serves(tap.name):
            connect = self._backend.connect
        return self._create_relay(tap, AgentHttp(), connect).agent

    def _create_relay(self, tap: Tap, codec: Codec, connect: Connector) -> Relay:
        if self._middleware:
            connect = partial(self._middleware, connect)
        # What an MCP server says to its browser is no part of the run.
        log = self._log.without_sinks() if find_browser_owner(tap.name) else self._log
        relay = Relay(tap, codec, connect, log, on_closed=self._relays.discard)
        self._relays.add(relay)
        return relay

    async def _stop(self) -> None:
        # What the agent sent as it ended may not have been read yet.
        for _ in range(_DRAIN_MILLISECONDS):
            await asyncio.sleep(0.001)
            if not self._relays:
                break
        for server in self._servers:
            server.close()
        for relay in list(self._relays):
            relay.agent.abort()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        # The sleep lets the aborted connections log their ends, even if there is no task.
        await asyncio.gather(*tasks, asyncio.sleep(0.001), return_exceptions=True)
