"""The one HTTP client: urllib3, with the user's TLS trust store and proxy."""

import os
from functools import cache
from http.client import IncompleteRead
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3
from urllib3 import exceptions

from stillframe._core.evidence.base.hosts import find_users_proxy
from stillframe._core.evidence.base.tls import upstream_context

_MAX_CONNECTIONS = 256


def client(url: str, *, use_proxy: bool = True) -> urllib3.PoolManager:
    """The connection pool for a URL. It neither retries nor follows redirects unless asked to."""
    parts = urlsplit(url)
    is_tls = parts.scheme == "https"
    proxy = None
    if use_proxy:
        port = parts.port or (443 if is_tls else 80)
        proxy = find_users_proxy(parts.hostname or "", port, parts.scheme)
    return _pool(upstream_context() if is_tls else None, proxy, os.getpid())


@cache
def _pool(ssl_context: object, proxy: str | None, process: int) -> urllib3.PoolManager:
    """A forked worker must not share its parent's sockets, so `process` is part of the key."""
    options: dict[str, Any] = {"maxsize": _MAX_CONNECTIONS, "retries": False}
    if ssl_context:
        options["ssl_context"] = ssl_context
    if not proxy:
        return urllib3.PoolManager(**options)
    parsed = urllib3.util.parse_url(proxy)
    headers = urllib3.make_headers(proxy_basic_auth=parsed.auth and unquote(parsed.auth))
    return urllib3.ProxyManager(parsed._replace(auth=None).url, proxy_headers=headers, **options)


def describe_error(error: BaseException) -> str:
    """The underlying cause. urllib3's own messages can quote the URL, query and all."""
    failed_to_connect = isinstance(
        error, exceptions.ConnectTimeoutError | exceptions.ProxyError | exceptions.SSLError
    )
    while isinstance(error, exceptions.HTTPError):
        cause = error.__cause__ or error.__context__
        if cause is None:
            break
        error = cause
    if isinstance(error, IncompleteRead):
        return "the reply was cut short"
    return f"<urlopen error {error}>" if failed_to_connect else str(error)
