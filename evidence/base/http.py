"""The one HTTP client: urllib3, with the user's TLS trust store and proxy."""

import os
from functools import cache
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3

from stillframe._core.evidence.base.tls import upstream_context

_MAX_CONNECTIONS = 256


def client(url: str, *, use_proxy: bool = True) -> urllib3.PoolManager:
    """The connection pool for a URL. It neither retries nor follows redirects unless asked to."""
    parts = urlsplit(url)
    proxy = None
    if use_proxy and not proxy_bypass(parts.netloc.rpartition("@")[2]):
        proxy = getproxies().get(parts.scheme)
    return _pool(upstream_context() if parts.scheme == "https" else None, proxy, os.getpid())


@cache
def _pool(ssl_context: object, proxy: str | None, process: int) -> urllib3.PoolManager:
    """A forked worker must not share its parent's sockets, so `process` is part of the key."""
    options: dict[str, Any] = {"maxsize": _MAX_CONNECTIONS, "retries": False}
    if ssl_context:
        options["ssl_context"] = ssl_context
    if not proxy:
        return urllib3.PoolManager(**options)
    # As curl and urllib do, accept a bare HOST:PORT, and send the URL's user and password.
    parsed = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    headers = urllib3.make_headers(proxy_basic_auth=parsed.auth and unquote(parsed.auth))
    return urllib3.ProxyManager(parsed._replace(auth=None).url, proxy_headers=headers, **options)
