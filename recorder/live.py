"""A line to the live service."""

import asyncio
from base64 import b64encode
from collections.abc import Sequence
from functools import lru_cache
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace

from stillframe._core.evidence.base.tls import upstream_context
from stillframe._core.evidence.datamodel.entries import Request, Traffic, header
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.wire.http import ServiceHttp
from stillframe._core.recorder.wire.peer import Deliver, Peer

UNREACHABLE = "the service could not be reached: "


@lru_cache(256)
def _rewrites(tap: Tap) -> dict[tuple[str, str], str]:
    """Only the tap's own address changes, so a browser still refuses a foreign Host or Origin."""
    url = urlsplit(tap.url)
    host = url.netloc.rpartition("@")[2]
    origin = f"{url.scheme.replace('ws', 'http')}://{host}"
    own = [] if tap.proxied else own_hosts(tap)
    return {("host", name): host for name in own} | {
        ("origin", f"http://{name}"): origin for name in own
    }


def own_hosts(tap: Tap) -> tuple[str, str]:
    return tap.address, tap.address.replace("127.0.0.1", "localhost")


class LiveLine:
    """Connects when there is a request to send, and again if the service has hung up since."""

    def __init__(self, tap: Tap, deliver: Deliver) -> None:
        self._url = urlsplit(tap.url)
        self._any_port = tap.proxied and not self._url.port
        self._rewrites = _rewrites(tap)
        self._deliver = deliver
        self._peer: Peer | None = None
        self._connecting: asyncio.Task[None] | None = None

    def send(self, entries: Sequence[Traffic]) -> None:
        if isinstance(request := entries[0], Request):
            entries = [self._addressed(request)]
            if self._peer is None or self._peer.codec.finished:
                self._peer = Peer(ServiceHttp(), self._deliver)
                self._connecting = asyncio.create_task(self._connect(self._peer, request))
        if self._peer:
            self._peer.send(entries)

    def pause(self, paused: bool) -> None:
        if self._peer:
            self._peer.pause(paused)

    def close(self) -> None:
        if self._peer:
            self._peer.close()

    def _addressed(self, request: Request) -> Request:
        headers = [(k, self._rewrites.get((k.lower(), v), v)) for k, v in request.headers]
        if self._url.username and not header(request.headers, "authorization"):
            user = unquote(f"{self._url.username}:{self._url.password or ''}")
            headers.append(("Authorization", f"Basic {b64encode(user.encode()).decode()}"))
        return replace(request, headers=tuple(headers))

    async def _connect(self, peer: Peer, request: Request) -> None:
        secure = self._url.scheme in ("https", "wss")
        asked = urlsplit(f"//{header(request.headers, 'host')}") if self._any_port else self._url
        try:
            await asyncio.get_running_loop().create_connection(
                lambda: peer,
                self._url.hostname or "",
                asked.port or (443 if secure else 80),
                ssl=upstream_context() if secure else None,
            )
        except (OSError, ValueError) as error:
            refused = isinstance(error, ConnectionRefusedError)
            reason = "connection refused" if refused else error
            peer.connection_lost(OSError(f"{UNREACHABLE}{reason}"))
