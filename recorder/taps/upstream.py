"""The upstream side of a relay: the live service, or a backend that answers in its place.

See docs/relay.md.
"""

import asyncio
from collections.abc import Callable, Sequence
from functools import lru_cache
from ssl import SSLContext
from typing import Protocol
from urllib.parse import urlsplit

from msgspec.structs import replace

from stillframe._core.evidence.base.hosts import format_address
from stillframe._core.evidence.base.tls import upstream_context
from stillframe._core.evidence.datamodel.entries import Request, Traffic, header_value
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.taps.config import host_and_port, own_hosts
from stillframe._core.recorder.taps.held import HeldConnection
from stillframe._core.recorder.taps.outbound import basic_authorization, find_proxy, open_socket
from stillframe._core.recorder.taps.wire.http import ServiceHttp
from stillframe._core.recorder.taps.wire.peer import Deliver, Peer

UNREACHABLE_PREFIX = "the service could not be reached: "


class Upstream(Protocol):
    """The service's end of one of the agent's connections. It carries one call at a time."""

    def send(self, entries: Sequence[Traffic]) -> None:
        """Take entries from the agent."""

    def set_paused(self, paused: bool) -> None:
        """Stop or resume delivering, because the agent reads slower than the service writes."""

    def close(self) -> None:
        """The agent's connection is gone."""


Connector = Callable[[Tap, Deliver], Upstream]
"""Opens an upstream for a tap. The upstream passes the service's entries to `Deliver`."""

Middleware = Callable[[Connector, Tap, Deliver], Upstream]
"""Opens an upstream with the given connector, and puts something of its own in front of it."""


class ReplayBackend(Protocol):
    """Answers in place of some services, or of all."""

    async def run(self) -> None:
        """Do its own work on the session's loop, until this is cancelled."""

    def serves(self, tap_name: str) -> bool:
        """Whether this tap is answered here, and not by its live service."""

    def connect(self, tap: Tap, deliver: Deliver) -> Upstream: ...

    def is_exhausted(self, tap_name: str) -> bool:
        """Whether all of this tap's recorded requests have come, and have been answered."""

    def has_quit(self, tap_name: str) -> bool:
        """Whether it is exhausted, and one of those requests told the program to quit."""

    def find_target(self, tap_name: str, prefix: str) -> str | None:
        """The path of a request still to come on this tap, which begins with the prefix."""


class LiveUpstream:
    """Connects to the service at the first request, and again if the service has closed since.

    `opened` is a connection to use first, which the gateway began. `tls` replaces our trust store.
    """

    def __init__(
        self,
        tap: Tap,
        deliver: Deliver,
        *,
        opened: asyncio.Future[HeldConnection] | None = None,
        tls: SSLContext | None = None,
    ) -> None:
        url = urlsplit(tap.url)
        self._is_tls = url.scheme in ("https", "wss")
        self._host = url.hostname or ""
        self._port = url.port or (443 if self._is_tls else 80)
        self._proxy = find_proxy(self._host, self._port, is_tls=self._is_tls)
        self._authorization = basic_authorization(tap.url)
        self._header_rewrites = _header_rewrites(tap)
        self._deliver = deliver
        self._opened = opened
        self._tls = tls
        self._peer: Peer | None = None
        self._connect_task: asyncio.Task[None] | None = None

    def send(self, entries: Sequence[Traffic]) -> None:
        first = entries[0]
        if isinstance(first, Request):
            request = self._address_to_service(first)
            forwarding_proxy = self._find_forwarding_proxy(request)
            if forwarding_proxy:
                request = self._address_to_proxy(request, forwarding_proxy)
            entries = [request]
            if self._peer is None or self._peer.codec.finished:
                self._peer = Peer(ServiceHttp(), self._deliver)
                connect = self._connect(self._peer, forwarding_proxy)
                self._connect_task = asyncio.create_task(connect)
        if self._peer:
            self._peer.send(entries)

    def set_paused(self, paused: bool) -> None:
        if self._peer:
            self._peer.set_paused(paused)

    def close(self) -> None:
        if self._peer:
            self._peer.close()

    def _address_to_service(self, request: Request) -> Request:
        headers = [
            (name, self._header_rewrites.get((name.lower(), value), value))
            for name, value in request.headers
        ]
        if self._authorization and not header_value(request.headers, "authorization"):
            headers.append(("Authorization", self._authorization))
        return replace(request, headers=tuple(headers))

    def _find_forwarding_proxy(self, request: Request) -> str | None:
        """An HTTP proxy takes plain requests itself. Many refuse a tunnel to any port but 443."""
        if not self._proxy or self._is_tls or header_value(request.headers, "upgrade"):
            return None
        return self._proxy if self._proxy.startswith("http://") else None

    def _address_to_proxy(self, request: Request, proxy: str) -> Request:
        origin = f"http://{format_address(self._host, self._port)}".removesuffix(":80")
        headers = request.headers
        if authorization := basic_authorization(proxy):
            headers += (("Proxy-Authorization", authorization),)
        return replace(request, target=origin + request.target, headers=headers)

    async def _connect(self, peer: Peer, forwarding_proxy: str | None) -> None:
        opened, self._opened = self._opened, None
        try:
            held = await opened if opened else None
            if held and not held.has_ended:
                held.hand_to(peer)
            else:
                await self._open_connection(peer, forwarding_proxy)
        except (OSError, ValueError) as error:
            reason = "connection refused" if isinstance(error, ConnectionRefusedError) else error
            peer.connection_lost(OSError(f"{UNREACHABLE_PREFIX}{reason}"))

    async def _open_connection(self, peer: Peer, forwarding_proxy: str | None) -> None:
        if forwarding_proxy:
            proxy = urlsplit(forwarding_proxy)
            sock = await open_socket(proxy.hostname or "", proxy.port or 80)
        else:
            sock = await open_socket(self._host, self._port, self._proxy)
        await asyncio.get_running_loop().create_connection(
            lambda: peer,
            sock=sock,
            ssl=(self._tls or upstream_context()) if self._is_tls else None,
            server_hostname=self._host if self._is_tls else None,
        )


@lru_cache(256)
def _header_rewrites(tap: Tap) -> dict[tuple[str, str], str]:
    """The new value for each (name, value) of a Host or Origin header that names the tap.

    Other values pass unchanged, so that a browser still refuses a foreign Host or Origin.
    """
    if tap.proxied:
        return {}
    host = host_and_port(tap.url)
    scheme = urlsplit(tap.url).scheme.replace("ws", "http")
    rewrites = {}
    for own_host in own_hosts(tap):
        rewrites["host", own_host] = host
        rewrites["origin", f"http://{own_host}"] = f"{scheme}://{host}"
    return rewrites
