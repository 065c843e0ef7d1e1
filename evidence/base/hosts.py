"""Host names and addresses: which are this machine's, and which go through the user's proxy."""

from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.request import getproxies, proxy_bypass

_LOCALHOST = ("localhost", "::1", "::", "0.0.0.0", "::ffff:127.0.0.1")


def is_loopback(host: str) -> bool:
    try:
        address = ip_address(host.removeprefix("::ffff:"))
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def canonical_host(host: str) -> str:
    host = host.lower().rstrip(".")
    return "127.0.0.1" if host in _LOCALHOST else host


def format_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def find_users_proxy(host: str, port: int, *kinds: str) -> str | None:
    """The URL of the first proxy that is set, of kinds such as `https` and `all`."""
    proxies = getproxies()
    url = next(filter(None, map(proxies.get, kinds)), None)
    if not url or proxy_bypass(format_address(host, port)) or _is_in(host, proxies.get("no", "")):
        return None
    return url if "://" in url else f"http://{url}"  # As curl and urllib take a bare HOST:PORT.


def _is_in(host: str, no_proxy: str) -> bool:
    """Whether NO_PROXY has the host's network. curl, Go and requests read those, and urllib not."""
    for rule in no_proxy.split(","):
        with suppress(ValueError):
            if ip_address(host) in ip_network(rule.strip(), strict=False):
                return True
    return False
