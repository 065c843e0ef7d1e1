"""The upstream side of a relay: the live service, or a backend that answers in its place.

See docs/relay.md.
"""

import asyncio
from base64 import b64encode
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Protocol
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace

from stillframe._core.evidence.base.tls import upstream_context
from stillframe._core.evidence.datamodel.entries import Request, Traffic, header_value
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.taps.config import host_and_port, own_hosts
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

    def serves(self, tap_name: str) -> bool:
        """Whether this tap is answered here, and not by its live service."""

    def connect(self, tap: Tap, deliver: Deliver) -> Upstream: ...


class LiveUpstream:
    """Connects to the service at the first request, and again if the service has closed since."""

    def __init__(self, tap: Tap, deliver: Deliver) -> None:
        self._url = urlsplit(tap.url)
        self._takes_port_from_request = tap.proxied and not self._url.port
        self._header_rewrites = _header_rewrites(tap)
        self._deliver = deliver
        self._peer: Peer | None = None
        self._connect_task: asyncio.Task[None] | None = None

    def send(self, entries: Sequence[Traffic]) -> None:
        first = entries[0]
        if isinstance(first, Request):
            entries = [self._address_to_service(first)]
            if self._peer is None or self._peer.codec.finished:
                self._peer = Peer(ServiceHttp(), self._deliver)
                self._connect_task = asyncio.create_task(self._connect(self._peer, first))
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
        if self._url.username and not header_value(request.headers, "authorization"):
            login = unquote(f"{self._url.username}:{self._url.password or ''}")
            headers.append(("Authorization", f"Basic {b64encode(login.encode()).decode()}"))
        return replace(request, headers=tuple(headers))

    async def _connect(self, peer: Peer, request: Request) -> None:
        is_tls = self._url.scheme in ("https", "wss")
        authority = self._url
        if self._takes_port_from_request:
            authority = urlsplit(f"//{header_value(request.headers, 'host')}")
        try:
            await asyncio.get_running_loop().create_connection(
                lambda: peer,
                self._url.hostname or "",
                authority.port or (443 if is_tls else 80),
                ssl=upstream_context() if is_tls else None,
            )
        except (OSError, ValueError) as error:
            reason = "connection refused" if isinstance(error, ConnectionRefusedError) else error
            peer.connection_lost(OSError(f"{UNREACHABLE_PREFIX}{reason}"))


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
