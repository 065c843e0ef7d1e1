"""The recorder's own connections to services, through the user's proxy where one applies."""

import asyncio
import socket
from base64 import b64encode
from ipaddress import ip_address
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

OWN_PROXY_USER = "stillframe"


def is_loopback(host: str) -> bool:
    try:
        address = ip_address(host.removeprefix("::ffff:"))
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def format_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def find_proxy(host: str, port: int, *, is_tls: bool) -> str | None:
    """The URL of the user's proxy for a service. Loopback never goes through one."""
    if is_loopback(host):
        return None
    proxies = getproxies()
    url = proxies.get("https" if is_tls else "http") or proxies.get("all")
    if not url or proxy_bypass(format_address(host, port)):
        return None
    url = url if "://" in url else f"http://{url}"
    # Around a block of code, our own proxy is in this process's environment.
    return None if urlsplit(url).username == OWN_PROXY_USER else url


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
    scheme = parts.scheme.replace("socks5h", "socks5").replace("socks4a", "socks4")
    netloc = parts.netloc if parts.port else f"{parts.netloc}:{80 if scheme == 'http' else 1080}"
    try:
        sock: socket.socket = await Proxy.from_url(f"{scheme}://{netloc}").connect(host, port)
    except (ProxyError, ValueError) as error:
        raise OSError(f"the proxy at {parts.hostname} failed: {error}") from error
    return sock
