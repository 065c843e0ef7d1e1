"""One connection that the gateway has taken: its first bytes tell TLS, HTTP and all else apart."""

import asyncio
import re
import socket
import ssl
from collections.abc import Awaitable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Protocol, TypeVar

from stillframe._core.evidence.base.hosts import format_address
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.capture import own_servers, tls
from stillframe._core.recorder.capture.messages import Connect
from stillframe._core.recorder.capture.routes import Route
from stillframe._core.recorder.taps.held import HeldConnection
from stillframe._core.recorder.taps.outbound import find_proxy, open_socket
from stillframe._core.recorder.taps.upstream import Connector, LiveUpstream
from stillframe._core.recorder.taps.wire.peer import Deliver

T = TypeVar("T")

_REQUEST_LINE = re.compile(rb"(?!CONNECT )[A-Za-z_-]+ \S+ HTTP/1\.[01]\r?\n")
_REQUEST_LINE_START = re.compile(rb"[A-Za-z_-]+( \S*( [HTP/1.0]*\r?)?)?")
# How long a silent agent is waited for, before the server is given the chance to speak first.
_SILENCE_SECONDS = 0.5
# Either side may begin: the client with its preface, or the server with a SETTINGS frame.
_HTTP2_START = re.compile(rb"PRI \* HTTP/2\.0|\0\0.\x04\0{5}", re.DOTALL)
_BODY_SECONDS = 10
_CONTENT_LENGTH = re.compile(rb"(?im)^content-length: *(\d{1,12})")
_MULTIPROCESSING_GREETING = b"#CHALLENGE#"
ONLY_HTTP2 = "uses HTTP/2 alone"


class ConnectionOwner(Protocol):
    """What a connection needs of the gateway."""

    def is_live(self, tap: str | None) -> bool:
        """Whether the service may be reached: it has a live tap, or is left without one."""

    def find_tls_contexts(
        self, route: Route, host: str
    ) -> tuple[ssl.SSLContext, ssl.SSLContext] | None:
        """The contexts towards the agent and the service. None if its TLS cannot be opened."""

    def distrust(self, route: Route, host: str) -> tuple[ssl.SSLContext, ssl.SSLContext]:
        """The contexts for a service whose certificate is bad: ours is then bad too."""

    def was_untrusted(self, route: Route) -> bool:
        """In a replay, whether the service's certificate was bad."""

    def open_tap(self, name: str, url: str, connect_live: Connector) -> asyncio.Protocol:
        """The protocol that serves the agent's side."""

    def choose_own_tap(self, visit: own_servers.Visit, request: bytes) -> str | None:
        """For a request to one of the agent's own servers. None passes it on."""

    def note_unrecorded(self, route: Route, tap: str | None, reason: str) -> None: ...


class CapturedConnection:
    def __init__(self, route: Route, agent_socket: socket.socket, owner: ConnectionOwner) -> None:
        self._route = route
        self._destination = route.destination
        self._agent_socket = agent_socket
        self._owner = owner
        self._upstream_socket = route.upstream
        self._cleanup = ExitStack()

    async def serve(self, first_data: bytes = b"") -> None:
        """Return once a tap has the connection, or it has ended. `first_data` was read already."""
        with self._cleanup:
            self._cleanup.enter_context(self._agent_socket)
            self._cleanup.callback(self._close_upstream_socket)
            first_bytes = first_data or await self._peek_first_bytes()
            if tls.is_client_hello(first_bytes):
                await self._serve_tls(first_bytes)
            else:
                await self._serve_plain(first_data)

    async def _peek_first_bytes(self) -> bytes:
        """What the agent says first. Empty if it hangs up, or if the service speaks first."""

        async def wait_for_service() -> None:
            if self._upstream_socket is None:
                await asyncio.sleep(_SILENCE_SECONDS)
                if not self._owner.is_live(self._route.tap):
                    await asyncio.Future()
                host = self._destination.ip or self._destination.host
                if find_proxy(host, self._destination.port, is_tls=True):
                    with (
                        suppress(OSError),
                        await open_socket(host, self._destination.port) as probe,
                    ):
                        await _peek(probe)
                        return
                    await asyncio.Future()
            try:
                await _peek(await asyncio.shield(self._open_upstream_socket(is_tls=False)))
            except OSError:  # The tap reports that, with the agent's first request.
                await asyncio.Future()

        await _first_of(_peek(self._agent_socket), wait_for_service())
        with suppress(OSError):
            return self._agent_socket.recv(1 << 14, socket.MSG_PEEK)
        return b""

    async def _serve_plain(self, first_data: bytes) -> None:
        tap = self._route.tap
        agent = await self._accept(first_data)
        upstream = self._hold_upstream() if self._upstream_socket else None
        url = f"http://{format_address(self._destination.host, self._destination.port)}"
        if self._route.visit and upstream and not tap:
            await self._serve_visit(self._route.visit, agent, upstream, url)
        else:
            await self._serve_cleartext(agent, upstream, tap, url, None)

    async def _serve_visit(
        self,
        visit: own_servers.Visit,
        agent: HeldConnection,
        upstream: asyncio.Future[HeldConnection],
        url: str,
    ) -> None:
        """Pass on request after request, until one is for a tap, which keeps the connection."""
        service = await upstream
        if not (await _is_http(agent, upstream) and agent.data):
            if agent.data or (service.data and _MULTIPROCESSING_GREETING not in service.data):
                self._owner.note_unrecorded(self._route, None, "does not speak HTTP")
            await _splice(agent, service)
            return
        ended: list[object] = []
        from_service = _Forwarder(agent.transport, ended)
        is_unused = True
        while True:
            if own_servers.needs_body(agent.data):
                await _wait_for_body(agent)
            if tap := self._owner.choose_own_tap(visit, agent.data):
                break
            if is_unused:
                service.hand_to(from_service)
                is_unused = False
            from_agent = _RequestForwarder(service.transport, ended)
            agent.hand_to(from_agent)
            await from_agent.closed.wait()
            if not from_agent.next_request:
                await from_service.closed.wait()
                return
            agent = from_agent.next_request
        if not (is_unused and self._owner.is_live(tap)):
            service.transport.set_protocol(asyncio.Protocol())
            service.transport.close()
        connect = _connect_live(None if service.transport.is_closing() else upstream, None)
        agent.hand_to(self._owner.open_tap(tap, url, connect))
        self._cleanup.pop_all()

    async def _serve_tls(self, client_hello: bytes) -> None:
        tap = self._route.tls_tap
        host = tls.read_server_name(client_hello) or self._destination.host
        contexts = self._owner.find_tls_contexts(self._route, host) if tap else None
        is_http2 = tls.demands_http2(client_hello)
        if is_http2 or not contexts:
            reason = ONLY_HTTP2 if is_http2 else "has TLS that cannot be opened"
            self._owner.note_unrecorded(self._route, tap, reason)
            if self._owner.is_live(tap):
                self._open_upstream_socket(is_tls=True)
                await _splice(await self._accept(), await self._hold_upstream())
            return
        upstream = None
        is_untrusted = self._owner.was_untrusted(self._route)
        if self._upstream_socket or self._may_tunnel(tap):
            self._open_upstream_socket(is_tls=True)
            upstream = self._hold_upstream(contexts[1], host)
            await asyncio.wait([upstream])
            if isinstance(upstream.exception(), ssl.SSLCertVerificationError):
                is_untrusted = True
                upstream = self._upstream_socket = None
        if is_untrusted:
            contexts = self._owner.distrust(self._route, host)
        agent_context, service_context = contexts
        try:
            agent = await self._accept(context=agent_context)
        except ssl.SSLError:
            if not is_untrusted:
                reason = "was reached by a client that refused our certificate"
                self._owner.note_unrecorded(self._route, tap, reason)
            return
        url = f"https://{format_address(host, self._destination.port)}".removesuffix(":443")
        await self._serve_cleartext(agent, upstream, tap, url, service_context)

    def _may_tunnel(self, tap: str | None) -> bool:
        proxy = find_proxy(self._destination.host, self._destination.port, is_tls=True)
        return bool(proxy) and self._owner.is_live(tap)

    async def _serve_cleartext(
        self,
        agent: HeldConnection,
        upstream: asyncio.Future[HeldConnection] | None,
        tap: str | None,
        url: str,
        service_context: ssl.SSLContext | None,
    ) -> None:
        if tap and await _is_http(agent, upstream):
            connect = _connect_live(upstream, service_context)
            agent.hand_to(self._owner.open_tap(tap, url, connect))
            if agent.data:
                self._cleanup.pop_all()
            return
        reason = ONLY_HTTP2 if _is_http2(agent, upstream) else "does not speak HTTP"
        self._owner.note_unrecorded(self._route, tap, reason)
        if self._owner.is_live(tap):
            # A proxy is for web traffic, so all else goes straight.
            self._open_upstream_socket(is_tls=False, use_proxy=not tap and _looks_like_http(agent))
            await _splice(agent, await (upstream or self._hold_upstream()))

    def _open_upstream_socket(
        self, *, is_tls: bool, use_proxy: bool = True
    ) -> asyncio.Future[socket.socket]:
        if self._upstream_socket is None:
            destination = self._destination
            proxy = find_proxy(destination.host, destination.port, is_tls=is_tls)
            self._upstream_socket = asyncio.ensure_future(
                _open_destination(destination, proxy if use_proxy else None)
            )
        return self._upstream_socket

    def _close_upstream_socket(self) -> None:
        if self._upstream_socket and (sock := _cancel_or_take(self._upstream_socket)):
            sock.close()

    async def _accept(
        self, first_data: bytes = b"", context: ssl.SSLContext | None = None
    ) -> HeldConnection:
        transport, held = await asyncio.get_running_loop().connect_accepted_socket(
            partial(HeldConnection, first_data), self._agent_socket, ssl=context
        )
        self._cleanup.callback(transport.abort)
        return held

    def _hold_upstream(
        self, context: ssl.SSLContext | None = None, host: str | None = None
    ) -> asyncio.Future[HeldConnection]:
        async def hold(opening: Awaitable[socket.socket]) -> HeldConnection:
            _, held = await asyncio.get_running_loop().create_connection(
                HeldConnection, sock=await opening, ssl=context, server_hostname=host
            )
            return held

        def close() -> None:
            if held := _cancel_or_take(task):
                held.transport.abort()

        assert self._upstream_socket
        task = asyncio.ensure_future(hold(self._upstream_socket))
        self._cleanup.callback(close)
        return task


def _connect_live(
    opened: asyncio.Future[HeldConnection] | None, context: ssl.SSLContext | None
) -> Connector:
    """The first upstream is the agent's, and gets the open connection. A page probe may follow."""
    unused = [opened]

    def connect(tap: Tap, deliver: Deliver) -> LiveUpstream:
        return LiveUpstream(tap, deliver, opened=unused.pop() if unused else None, tls=context)

    return connect


def _cancel_or_take(future: asyncio.Future[T]) -> T | None:
    """Cancel a future that is pending. Returns its result, if it has one already."""
    if future.cancel() or future.cancelled() or future.exception():
        return None
    return future.result()


async def _open_destination(destination: Connect, proxy: str | None) -> socket.socket:
    host = destination.host if proxy else destination.ip or destination.host
    return await open_socket(host, destination.port, proxy)


def _looks_like_http(agent: HeldConnection) -> bool:
    return bool(_REQUEST_LINE.match(agent.data))


def _is_http2(agent: HeldConnection, upstream: asyncio.Future[HeldConnection] | None) -> bool:
    first_data = agent.data
    if not first_data and upstream and upstream.done() and not upstream.exception():
        first_data = upstream.result().data
    return bool(_HTTP2_START.match(first_data))


async def _is_http(agent: HeldConnection, upstream: Awaitable[HeldConnection] | None) -> bool:
    """Wait for either side to speak. A connection on which neither does counts as HTTP."""

    async def wait_for_service() -> None:
        try:
            service = await asyncio.shield(upstream or asyncio.Future[HeldConnection]())
        except OSError:  # The tap reports that, with the agent's first request.
            await asyncio.Future()
        await service.wait_for_more_than(0)
        greetings.append(service.data)

    greetings: list[bytes] = []
    if not agent.data:
        await _first_of(agent.wait_for_more_than(0), wait_for_service())
    if not agent.data:
        return not any(greetings)
    with suppress(TimeoutError):
        async with asyncio.timeout(_SILENCE_SECONDS):
            while _REQUEST_LINE_START.fullmatch(agent.data) and not agent.has_ended:
                await agent.wait_for_more_than(len(agent.data))
    return _looks_like_http(agent)


async def _wait_for_body(agent: HeldConnection) -> None:
    """Wait until a request is whole, unless the agent waits for leave to send the rest."""

    def is_whole() -> bool:
        head, has_head, body = agent.data.partition(b"\r\n\r\n")
        if b"chunked" in head.lower():
            return body.endswith(b"0\r\n\r\n")
        length = _CONTENT_LENGTH.search(head)
        is_due = length and len(body) < int(length[1]) and b"100-continue" not in head.lower()
        return bool(has_head) and not is_due

    with suppress(TimeoutError):
        async with asyncio.timeout(_BODY_SECONDS):
            while not (is_whole() or agent.has_ended):
                await agent.wait_for_more_than(len(agent.data))


async def _peek(sock: socket.socket) -> None:
    """Wait until a socket can be read."""
    loop = asyncio.get_running_loop()
    is_readable = asyncio.Event()
    loop.add_reader(sock, is_readable.set)
    try:
        await is_readable.wait()
    finally:
        loop.remove_reader(sock)


async def _first_of(*awaitables: Awaitable[None]) -> None:
    tasks = [asyncio.ensure_future(awaitable) for awaitable in awaitables]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


class _Forwarder(asyncio.Protocol):
    """Copies what one side sends to the other, at the pace of the slower."""

    def __init__(self, target: asyncio.Transport, ended: list[object]) -> None:
        self.closed = asyncio.Event()
        self._target = target
        self._ended = ended

    def data_received(self, data: bytes) -> None:
        if not self._target.is_closing():
            self._target.write(data)

    def eof_received(self) -> bool:
        self._ended.append(self)
        if len(self._ended) == 2 or self._target.is_closing() or not self._target.can_write_eof():
            return False
        with suppress(OSError):
            self._target.write_eof()
        return True

    def connection_lost(self, error: Exception | None) -> None:
        self._target.close()
        self.closed.set()

    def pause_writing(self) -> None:
        self._target.pause_reading()

    def resume_writing(self) -> None:
        self._target.resume_reading()


class _RequestForwarder(_Forwarder):
    """Copies one HTTP request, and holds back the next. A client sends that after the answer."""

    next_request: HeldConnection | None = None
    _has_begun = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._source = transport

    def data_received(self, data: bytes) -> None:
        if self._has_begun and _REQUEST_LINE.match(data):
            self.next_request = HeldConnection(data)
            self.next_request.connection_made(self._source)
            self._source.set_protocol(self.next_request)
            self.closed.set()
        else:
            self._has_begun = True
            super().data_received(data)


async def _splice(agent: HeldConnection, service: HeldConnection) -> None:
    ended: list[object] = []
    from_agent = _Forwarder(service.transport, ended)
    from_service = _Forwarder(agent.transport, ended)
    service.hand_to(from_service)
    agent.hand_to(from_agent)
    await from_agent.closed.wait()
    await from_service.closed.wait()
