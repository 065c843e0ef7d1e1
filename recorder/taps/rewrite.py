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
    header_value,
    without_headers,
)
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.taps.config import host_and_port

_DISCOVERY_PATH = re.compile(r"/json(/version|/list|/new)?/?(\?|$)")
_DEBUGGER_URL = re.compile(rb'(?<="webSocketDebuggerUrl":)(\s*")wss?://[^/?"]+')
_FRONTEND_PARAMETER = re.compile(rb'(?<=[?&])wss?=[^/"&]+(?=/devtools/)')


def is_devtools_discovery(request: Request, reply: Reply) -> bool:
    """Whether this may be a reply of DevTools' /json endpoints, which list WebSocket URLs."""
    if not _DISCOVERY_PATH.search(request.target):
        return False
    return not re.search("stream|ndjson", header_value(reply.headers, "content-type"))


def point_websockets_at_tap(entries: Sequence[Traffic], tap: Tap) -> Sequence[Traffic]:
    """A whole discovery reply, with the tap's address in its WebSocket URLs."""
    reply, *chunks, end = entries
    assert isinstance(reply, Reply) and isinstance(end, End)
    body = b"".join(chunk.body for chunk in chunks)
    if end.error or tap.proxied or not _DEBUGGER_URL.search(body):
        return entries
    address = tap.address.encode()
    body = _DEBUGGER_URL.sub(rb"\1ws://" + address, body)
    body = _FRONTEND_PARAMETER.sub(b"ws=" + address, body)
    return [with_content_length(reply, body), Chunk(body=body), end]


def point_location_at_tap(reply: Reply, tap: Tap) -> Reply:
    """The reply, with the tap's address in a redirect that stays within the service."""
    if tap.proxied or not 300 <= reply.status < 400:
        return reply
    origin = re.escape(f"{urlsplit(tap.url).scheme}://{host_and_port(tap.url)}")
    location = header_value(reply.headers, "location")
    location = re.sub(f"^{origin}(?=[/?]|$)", f"http://{tap.address}", location)
    headers = tuple(
        (name, location if name.lower() == "location" else value) for name, value in reply.headers
    )
    return replace(reply, headers=headers)


def with_content_length(reply: Reply, body: bytes) -> Reply:
    """The reply, with the headers to send this body in one piece."""
    headers = without_headers(reply.headers, "content-length", "transfer-encoding")
    return replace(reply, headers=(*headers, ("Content-Length", str(len(body)))))
