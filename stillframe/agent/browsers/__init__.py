"""Chromium over CDP and Firefox over WebDriver BiDi, behind one interface."""

from urllib.parse import urlsplit

from stillframe.agent.browsers.base import Browser
from stillframe.agent.browsers.chromium import Chromium
from stillframe.agent.browsers.connection import TIMEOUT_SECONDS
from stillframe.agent.browsers.firefox import Firefox
from stillframe.agent.errors import AgentError
from stillframe.agent.network import PathNotFound, fetch_json


def connect(url: str) -> Browser:
    """Connect to a browser that is already open. The URL tells which protocol it speaks."""
    parts = urlsplit(url)
    if parts.scheme.startswith("ws"):
        is_bidi = parts.path.rstrip("/") in ("", "/session")
        return Firefox(parts._replace(path="/session").geturl()) if is_bidi else Chromium(url)
    try:
        version = fetch_json(url, "/json/version", option="--browser", timeout=TIMEOUT_SECONDS)
    except PathNotFound:  # Firefox has no such page.
        scheme = parts.scheme.replace("http", "ws")
        return Firefox(parts._replace(scheme=scheme, path="/session").geturl())
    match version:
        case {"webSocketDebuggerUrl": str(address)}:
            return Chromium(address)
    raise AgentError("--browser is not a DevTools address: it names no WebSocket.")
