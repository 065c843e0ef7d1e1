"""Rewriting the addresses in a reply that would lead the agent past a named tap."""

import re
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from msgspec.structs import replace

from stillframe._core.evidence.base.hosts import canonical_host
from stillframe._core.evidence.base.limits import TooLarge
from stillframe._core.evidence.datamodel.content_encoding import decompress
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
_SOCKET_URL = re.compile(
    rb'(?P<key>"(?:webSocketDebuggerUrl|webSocketUrl|se:cdp)"\s*:\s*")'
    rb'(?P<scheme>wss?):(?:\\?/){2}(?P<host>[^\\/?"]+)'
)
_FRONTEND_PARAMETER = re.compile(rb'(?<=[?&])(?P<scheme>wss?)=(?P<host>[^/"&]+)(?=/devtools/)')
_ANY_INTERFACE = ("0.0.0.0", "::")


def may_name_sockets(request: Request, reply: Reply, tap: Tap) -> bool:
    """Whether this may be a reply of DevTools' /json endpoints, or a new WebDriver session."""
    if tap.proxied:
        return False
    is_new_session = request.method == "POST" and request.target.endswith("/session")
    if not (is_new_session or _DISCOVERY_PATH.search(request.target)):
        return False
    return not re.search("stream|ndjson", header_value(reply.headers, "content-type"))


def point_websockets_at_tap(entries: Sequence[Traffic], tap: Tap) -> Sequence[Traffic]:
    """A whole reply, with the tap's address in the URLs of its own service's WebSockets."""
    reply, *chunks, end = entries
    assert isinstance(reply, Reply) and isinstance(end, End)
    original = b"".join(chunk.body for chunk in chunks)
    with suppress(TooLarge):
        original = decompress(original, reply.headers)
    address = tap.address.encode()

    def rewrite_url(url: re.Match[bytes]) -> bytes:
        return url["key"] + b"ws://" + address if _names_service(url, tap) else url[0]

    def rewrite_parameter(url: re.Match[bytes]) -> bytes:
        return b"ws=" + address if _names_service(url, tap) else url[0]

    body = _FRONTEND_PARAMETER.sub(rewrite_parameter, _SOCKET_URL.sub(rewrite_url, original))
    if end.error or body == original:
        return entries
    reply = replace(reply, headers=without_headers(reply.headers, "content-encoding"))
    return [with_content_length(reply, body), Chunk(body=body), end]


def _names_service(url: re.Match[bytes], tap: Tap) -> bool:
    """Whether a socket has the host and the port to which the tap leads."""
    service = urlsplit(tap.url)
    service_port = 443 if service.scheme in ("https", "wss") else 80
    try:
        socket = urlsplit("//" + url["host"].decode("latin-1"))
        # A service behind a TLS proxy often says ws://, with no port, for its own sockets.
        port = socket.port or (443 if url["scheme"] == b"wss" else service_port)
    except ValueError:
        return False
    hosts = {canonical_host(url.hostname or "") for url in (socket, service)}
    is_same_host = len(hosts) == 1 or socket.hostname in _ANY_INTERFACE
    return is_same_host and port == (service.port or service_port)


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
