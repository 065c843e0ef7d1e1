"""A session: the taps of one execution, served from a thread of their own."""

import asyncio
import os
import secrets
import socket
import tempfile
import threading
from collections.abc import Callable, Coroutine, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from ssl import SSLContext
from typing import Any, Self, TypeVar

from msgspec.structs import replace

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder import proxy
from stillframe._core.recorder.control import control_peer
from stillframe._core.recorder.hooks import Hooks
from stillframe._core.recorder.lines import Connect, StandIn
from stillframe._core.recorder.live import LiveLine
from stillframe._core.recorder.log import Log
from stillframe._core.recorder.pipes import serve_pipes
from stillframe._core.recorder.relay import Relay
from stillframe._core.recorder.taps import agent_url
from stillframe._core.recorder.wire.codec import Codec
from stillframe._core.recorder.wire.http import AgentHttp

T = TypeVar("T")
_LOOPBACK = "127.0.0.1"


class Session:
    """Each tap leads to its live service, unless the stand-in serves it."""

    def __init__(self, taps: Sequence[Tap], stand_in: StandIn | None = None) -> None:
        self.taps = list(taps)
        self._variables: dict[str, str] = {}
        self.tunnelled: list[str] = []
        """Hosts that the agent asked the proxy for, and that are not tapped."""
        self.wrappers: list[Callable[[Connect], Connect]] = []
        """Each may put something of its own between a tap and what stands behind it."""
        self.alarms: SimpleQueue[int | None] = SimpleQueue()
        self._stand_in = stand_in
        self._relays: set[Relay] = set()
        self._servers: list[asyncio.Server] = []
        self._addresses: list[str] = []

    @property
    def urls(self) -> dict[str, str]:
        return {tap.name: agent_url(tap) for tap in self.taps if not tap.proxied}

    def environment(self) -> dict[str, str]:
        """The agent's."""
        return os.environ | self._variables | self.hooks.variables()

    def __enter__(self) -> Self:
        _ = BODY.value  # A bad setting is refused now, and not at the first connection.
        with ExitStack() as stack:
            temporary = tempfile.TemporaryDirectory(
                prefix="stillframe-", ignore_cleanup_errors=True
            )
            self.folder = Path(stack.enter_context(temporary))
            self.hooks = stack.enter_context(closing(Hooks(self.folder)))
            self._pipes = stack.enter_context(socket.socket(socket.AF_UNIX))
            self.log = Log(self.alarms)
            self.loop = asyncio.new_event_loop()
            stack.callback(self.loop.close)
            thread = threading.Thread(target=self.loop.run_forever, daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(self.loop.call_soon_threadsafe, self.loop.stop)
            stack.callback(self.hang_up)
            self._wait_for(self._start())
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def hang_up(self) -> None:
        """Stop listening, and end every call. Nothing crosses a tap after this."""
        self._wait_for(self._stop())

    def _wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self.loop).result()

    async def _start(self) -> None:
        authority = proxy.Authority() if any(tap.proxied for tap in self.taps) else None
        for index, tap in enumerate(self.taps):
            context = authority.context(tap) if authority and tap.proxied else None
            address = await self._listen(partial(self._accept, index), context)
            self.taps[index] = replace(tap, address=address)
        path = f"/{secrets.token_hex(16)}"
        control = await self._listen(partial(control_peer, path, self.log))
        self._variables = self.urls | {"STILLFRAME_URL": f"http://{control}{path}"}
        if os.environ.get("HTTP_PROXY") or os.environ.get("http_proxy"):
            direct = os.environ.get("NO_PROXY") or os.environ.get("no_proxy") or _LOOPBACK
            self._variables |= dict.fromkeys(("NO_PROXY", "no_proxy"), f"{direct},{_LOOPBACK}")
        proxied = [tap for tap in self.taps if tap.proxied]
        if authority:
            tunnels = proxy.Tunnels(proxied, self._may_tunnel)
            address = await self._listen(
                lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader(), tunnels)
            )
            self._variables |= proxy.proxy_variables(address, proxied)
            self._variables |= authority.write_bundle(self.folder / "trusted.pem")
        self.hooks.describe_taps(self._addresses, proxied)
        try:
            self._pipes.bind(str(self.folder / "pipes"))
        except OSError as error:
            raise BadInput(
                f"Cannot make a socket in {self.folder.parent}: {error}. Set TMPDIR to a local "
                "folder with a short path."
            ) from None
        self._pipes.listen()
        self._pipes.setblocking(False)
        self._piping = asyncio.create_task(serve_pipes(self._pipes, self._stand_in, self._relay))

    async def _listen(
        self, accept: Callable[[], asyncio.Protocol], context: SSLContext | None = None
    ) -> str:
        server = await self.loop.create_server(accept, _LOOPBACK, 0, ssl=context, backlog=1024)
        self._servers.append(server)
        self._addresses.append(f"{_LOOPBACK}:{server.sockets[0].getsockname()[1]}")
        return self._addresses[-1]

    def _accept(self, index: int) -> asyncio.Protocol:
        tap, stand_in = self.taps[index], self._stand_in
        connect: Connect = stand_in.connect if stand_in and stand_in.serves(tap.name) else LiveLine
        return self._relay(tap, AgentHttp(), connect).agent

    def _relay(self, tap: Tap, codec: Codec, connect: Connect) -> Relay:
        def forget() -> None:
            self._relays.discard(relay)
            relay.drop()

        for wrap in self.wrappers:
            connect = wrap(connect)
        relay = Relay(tap, codec, connect, self.log)
        relay.agent.on_lost = forget
        self._relays.add(relay)
        return relay

    def _may_tunnel(self, host: str) -> bool:
        self.tunnelled.append(host)
        return self._stand_in is None

    async def _stop(self) -> None:
        # What the agent sent as it ended may not have been read yet.
        for _ in range(20):
            await asyncio.sleep(0.001)
            if not self._relays:
                break
        for server in self._servers:
            server.close()
        for relay in list(self._relays):
            relay.agent.abort()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, asyncio.sleep(0.001), return_exceptions=True)
