"""The only changes that a tap makes to a reply: addresses that would lead the agent past it."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.entries import (
    Chunk,
    End,
    Reply,
    Request,
    Traffic,
    header,
    without,
)
from stillframe._core.evidence.run import Tap

_DEVTOOLS_PATH = re.compile(r"/json(/version|/list|/new)?/?(\?|$)")
_SOCKET = re.compile(rb'(?<="webSocketDebuggerUrl":)(\s*")wss?://[^/?"]+')
_FRONTEND = re.compile(rb'(?<=[?&])wss?=[^/"&]+(?=/devtools/)')


def lists_sockets(request: Request, reply: Reply) -> bool:
    kind = header(reply.headers, "content-type")
    return bool(_DEVTOOLS_PATH.search(request.target)) and not re.search("stream|ndjson", kind)


def with_own_sockets(entries: Sequence[Traffic], tap: Tap) -> Sequence[Traffic]:
    """A whole DevTools reply, with its WebSocket addresses pointing at the tap."""
    reply, *chunks, end = entries
    assert isinstance(reply, Reply) and isinstance(end, End)
    body = b"".join(chunk.body for chunk in chunks)
    if end.error or tap.proxied or not _SOCKET.search(body):
        return entries
    address = tap.address.encode()
    body = _FRONTEND.sub(b"ws=" + address, _SOCKET.sub(rb"\1ws://" + address, body))
    return [sized(reply, body), Chunk(body=body), end]


def sized(reply: Reply, body: bytes) -> Reply:
    """The reply for another body."""
    headers = without(reply.headers, "content-length", "transfer-encoding")
    return replace(reply, headers=(*headers, ("Content-Length", str(len(body)))))


def with_own_location(reply: Reply, tap: Tap) -> Reply:
    """A redirect within the service stays within the tap."""
    if tap.proxied or not 300 <= reply.status < 400:
        return reply
    url = urlsplit(tap.url)
    origin = re.escape(f"{url.scheme}://{url.netloc.rpartition('@')[2]}")
    own = re.sub(f"^{origin}(?=[/?]|$)", f"http://{tap.address}", header(reply.headers, "location"))
    headers = ((k, own if k.lower() == "location" else v) for k, v in reply.headers)
    return replace(reply, headers=tuple(headers))
