"""The HTTP proxy for programs that have no hook, such as curl. Its password is the run's own."""

import asyncio
import re
import socket
from secrets import compare_digest
from typing import NamedTuple
from urllib.parse import urlsplit

from stillframe._core.recorder.capture.messages import Connect
from stillframe._core.recorder.capture.stray_browsers import find_browser

TUNNEL_OPENED = b"HTTP/1.1 200 Connection established\r\n\r\n"
UNREACHABLE = b"HTTP/1.1 502 Bad Gateway\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
_UNAUTHORIZED = (
    b"HTTP/1.1 407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm=run\r\n"
    b"Connection: close\r\nContent-Length: 0\r\n\r\n"
)
_MAX_HEAD_BYTES = 1 << 20


class ProxyRequest(NamedTuple):
    destination: Connect
    data: bytes
    """A plain HTTP request as its server expects it. Empty for a tunnel."""
    browser: str | None
    """The name of a browser that was let in without the password."""


async def read_proxy_request(sock: socket.socket, authorization: str) -> ProxyRequest | None:
    """None if the client hung up, or was turned away. Raises ValueError for no HTTP."""
    loop = asyncio.get_running_loop()
    data = b""
    while b"\r\n\r\n" not in data:
        more = await loop.sock_recv(sock, 1 << 16)
        if not more or len(data) > _MAX_HEAD_BYTES:
            return None
        data += more
    head, _, rest = data.partition(b"\r\n\r\n")
    request_line, *headers = head.split(b"\r\n")
    given = re.search(rb"(?im)^proxy-authorization: *([^\r]*)", head)
    browser = None
    if not given or not compare_digest(given[1], authorization.encode()):
        browser = await asyncio.to_thread(find_browser, sock.getpeername(), sock.getsockname())
        if not browser:
            await loop.sock_sendall(sock, _UNAUTHORIZED)
            return None

    method, target, version = request_line.decode("latin-1").split()
    url = urlsplit(f"//{target}" if method == "CONNECT" else target)
    destination = Connect(url.hostname or "", url.port or 80)
    if method == "CONNECT":
        return ProxyRequest(destination, b"", browser)
    path = target.partition(url.netloc)[2] or "/"
    headers = [line for line in headers if not line.lower().startswith(b"proxy-")]
    if not re.search(rb"(?im)^upgrade:", head):  # The next request may be for another host.
        headers = [line for line in headers if not line.lower().startswith(b"connection:")]
        headers.append(b"Connection: close")
    lines = [f"{method} {path} {version}".encode("latin-1"), *headers, b"", rest]
    return ProxyRequest(destination, b"\r\n".join(lines), browser)
