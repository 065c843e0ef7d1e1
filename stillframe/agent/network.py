"""URL checks, and JSON over HTTP.

This calls urllib3 directly, because stillframe's own wrapper of it is not public. Error messages
hold no address, since a tap's address changes with each run.
"""

import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.exceptions import HTTPError, LocationParseError

from stillframe.agent.errors import AgentError, BadUsage

Json = dict[str, Any]
USER_AGENT = "stillframe-agent"
_FOLLOW_REDIRECTS = urllib3.Retry(total=None, connect=False, read=False, other=0, redirect=10)


class PathNotFound(AgentError):
    """The server answered 404."""


def require_url(url: str, option: str, *schemes: str) -> None:
    """Raise BadUsage, naming the command-line `option`, unless the URL has one of the schemes."""
    try:
        parts = urlsplit(url)
        has_host = bool(parts.hostname) or parts.scheme == "file"
        is_usable = parts.scheme in schemes and parts.port != 0 and has_host
    except ValueError:
        is_usable = False
    if not is_usable:
        prefixes = " or ".join(f"{scheme}://" for scheme in schemes)
        raise BadUsage(f"{option} is {url!r}. Give a URL that starts with {prefixes}.")


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in ("127.0.0.1", "::1", "localhost")


def fetch_json(
    base_url: str,
    path: str,
    *,
    option: str,
    timeout: float,
    body: Json | None = None,
    headers: Mapping[str, str] = {},
) -> Any:
    """GET `path` under `base_url`, or POST `body` there. `option` is the flag that gave the URL."""

    def message(problem: str) -> str:
        return f"The {option.lstrip('-')} {problem}. Check {option} and its server."

    parts = urlsplit(base_url)
    url = parts._replace(path=parts.path.rstrip("/") + path, fragment="").geturl()
    try:
        response = _send(url, body, headers, timeout)
    except (HTTPError, OSError, ValueError) as error:
        raise AgentError(message(f"did not answer: {describe_error(error)}")) from None
    if not 200 <= response.status < 300:
        detail = " ".join(response.data[:300].decode(errors="replace").split()) or response.reason
        error_type = PathNotFound if response.status == 404 else AgentError
        raise error_type(message(f"answered {response.status}: {detail}"))
    try:
        return json.loads(response.data)
    except ValueError:
        raise AgentError(message("did not answer in JSON")) from None


def describe_error(error: BaseException) -> str:
    """The cause of a network error, with no address and no errno, which differs between systems."""
    if isinstance(error, LocationParseError):  # Its message would show a proxy's password.
        return "its address, or the proxy's, is not a valid URL"
    while isinstance(error, HTTPError) and (cause := error.__cause__ or error.__context__):
        error = cause
    return " ".join(str(getattr(error, "strerror", None) or error).split())


def _send(
    url: str, body: Json | None, extra_headers: Mapping[str, str], timeout: float
) -> urllib3.BaseHTTPResponse:
    headers = {**extra_headers, "User-Agent": USER_AGENT, "Connection": "close"}
    with _open_pool(url) as pool:
        if body is None:
            return pool.request(
                "GET", url, headers=headers, timeout=timeout, retries=_FOLLOW_REDIRECTS
            )
        headers["Content-Type"] = "application/json"
        data = json.dumps(body).encode()
        # A POST may carry an API key, which must not follow a redirect.
        return pool.request("POST", url, body=data, headers=headers, timeout=timeout, retries=False)


def _open_pool(url: str) -> urllib3.PoolManager:
    """Connections through the user's proxy, if one applies to this URL."""
    parts = urlsplit(url)
    proxy = None if is_loopback(url) else getproxies().get(parts.scheme)
    if not proxy or proxy_bypass(parts.netloc):
        return urllib3.PoolManager()
    proxy_url = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    login = urllib3.make_headers(proxy_basic_auth=proxy_url.auth and unquote(proxy_url.auth))
    return urllib3.ProxyManager(proxy_url.url, proxy_headers=login)
