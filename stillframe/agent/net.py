"""Addresses, and JSON over HTTP. Messages hold no address, since a tap's changes with each run."""

import json
import urllib.request
from collections.abc import Mapping
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit

from stillframe.agent.errors import AgentError, BadUsage

Json = dict[str, Any]
USER_AGENT = "stillframe-agent"


class NotFound(AgentError):
    """The server is there, and has no such path."""


def require_url(url: str, option: str, *schemes: str) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in schemes and parts.port != 0
        usable = usable and bool(parts.hostname or parts.scheme == "file")
    except ValueError:
        usable = False
    if not usable:
        starts = " or ".join(f"{scheme}://" for scheme in schemes)
        raise BadUsage(f"{option} is {url!r}. Give a URL that starts with {starts}.")


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in ("127.0.0.1", "::1", "localhost")


def fetch_json(
    option: str,
    base: str,
    path: str,
    seconds: float,
    body: Any = None,
    headers: Mapping[str, str] = {},
) -> Any:
    """GET `path` under `base`, or POST `body` there. `option` is the flag that gave `base`."""
    parts = urlsplit(base)
    url = parts._replace(path=parts.path.rstrip("/") + path, fragment="").geturl()
    request = urllib.request.Request(url, headers={"User-Agent": USER_AGENT})
    if body is not None:
        request.data = json.dumps(body).encode()
        request.add_header("Content-Type", "application/json")
    for name, value in headers.items():  # A key must not follow a redirect.
        request.add_unredirected_header(name, value)
    kind = AgentError
    proxies = urllib.request.ProxyHandler({} if is_loopback(url) else None)
    try:
        try:
            with urllib.request.build_opener(proxies).open(request, timeout=seconds) as response:
                return json.load(response)
        except HTTPError as error:
            with error:
                said = " ".join(error.read(300).decode(errors="replace").split())
            kind = NotFound if error.code == 404 else kind
            problem = f"answered {error.code}: {said or error.reason}"
    except (json.JSONDecodeError, UnicodeDecodeError):
        problem = "did not answer in JSON"
    except (OSError, HTTPException, ValueError) as error:
        problem = f"did not answer: {cause(error)}"
    raise kind(f"The {option.lstrip('-')} {problem}. Check {option} and its server.")


def cause(error: Exception) -> str:
    """The reason for a network error, without its number, which differs between systems."""
    reason = getattr(error, "reason", None) if isinstance(error, OSError) else None
    return " ".join(str(getattr(reason or error, "strerror", None) or reason or error).split())
