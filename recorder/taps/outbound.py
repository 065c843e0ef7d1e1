"""The recorder's own connections to services, through the user's proxy where one applies."""

import asyncio
import socket
from base64 import b64encode
from urllib.parse import unquote, urlsplit

from stillframe._core.evidence.base.hosts import find_users_proxy, is_loopback

OWN_PROXY_USER = "stillframe"
# Desktops write the first. The other two leave the lookup of names to the proxy.
_SOCKS_SCHEMES = {"socks": "socks5", "socks5h": "socks5", "socks4a": "socks4"}


def find_proxy(host: str, port: int, *, is_tls: bool) -> str | None:
    """The URL of the user's proxy for a service. Loopback never goes through one."""
    if is_loopback(host):
        return None
    url = find_users_proxy(host, port, "https" if is_tls else "http", "all")
    # Around a block of code, our own proxy is in this process's environment.
    return None if url and urlsplit(url).username == OWN_PROXY_USER else url


def basic_authorization(url: str) -> str | None:
    """The header value for the user name and password in a URL."""
    parts = urlsplit(url)
    if not parts.username:
        return None
    login = unquote(f"{parts.username}:{parts.password or ''}")
    return f"Basic {b64encode(login.encode()).decode()}"


async def open_socket(host: str, port: int, proxy: str | None = None) -> socket.socket:
    """Connect to a service, or with a proxy open a tunnel to it. Raises OSError."""
    if proxy:
        return await _open_tunnel(host, port, proxy)
    loop = asyncio.get_running_loop()
    try:
        addresses = socket.getaddrinfo(host, port, 0, socket.SOCK_STREAM, 0, socket.AI_NUMERICHOST)
    except socket.gaierror:
        addresses = await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    errors = []
    for family, kind, protocol, _, address in addresses:
        try:
            return await _connect(socket.socket(family, kind, protocol), address)
        except OSError as error:
            errors.append(error)
    raise next((error for error in errors if isinstance(error, ConnectionRefusedError)), errors[0])


async def _connect(sock: socket.socket, address: tuple[object, ...]) -> socket.socket:
    try:
        sock.setblocking(False)
        await asyncio.get_running_loop().sock_connect(sock, address)
    except BaseException:
        sock.close()
        raise
    return sock


async def _open_tunnel(host: str, port: int, proxy: str) -> socket.socket:
    from python_socks import ProxyError  # Most users have no proxy.
    from python_socks.async_.asyncio import Proxy

    parts = urlsplit(proxy)
    scheme = _SOCKS_SCHEMES.get(parts.scheme, parts.scheme)
    try:
        default_port = "" if parts.port else f":{80 if scheme == 'http' else 1080}"
        url = f"{scheme}://{parts.netloc}{default_port}"
        tunnel = Proxy.from_url(url, rdns=parts.scheme != "socks4")
        sock: socket.socket = await tunnel.connect(host, port)
    except (ProxyError, ValueError) as error:
        raise OSError(f"the proxy at {parts.hostname} failed: {error}") from error
    return sock
