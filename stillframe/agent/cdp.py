"""A DevTools connection: one call at a time, and events in the order that they came."""

import json
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from urllib.parse import urlsplit

from websockets.exceptions import WebSocketException
from websockets.sync.client import ClientConnection, connect

from stillframe.agent.errors import AgentError
from stillframe.agent.net import USER_AGENT, cause, fetch_json, is_loopback

Json = dict[str, Any]
PATIENCE = 30


class Connection:
    def __init__(self, socket: ClientConnection) -> None:
        self._socket = socket
        self._calls = 0
        self.events: deque[Json] = deque()

    def call(self, method: str, session: str | None = None, /, **params: Any) -> Json:
        self._calls += 1
        request = {"id": self._calls, "method": method, "params": params}
        with _in_touch():
            self._socket.send(json.dumps(request | ({"sessionId": session} if session else {})))
        for message in self._messages(PATIENCE):
            if "method" in message:
                self.events.append(message)
            elif message.get("id") == self._calls:
                if "error" in message:
                    raise AgentError(f"The browser refused {method}: {message['error']['message']}")
                return dict(message["result"])
        raise AgentError(f"The browser did not answer {method} in {PATIENCE} s.")

    def wait(self, wanted: Callable[[Json], bool], seconds: float) -> bool:
        """Drop events up to the wanted one, and say whether it came in time."""
        while self.events:
            if wanted(self.events.popleft()):
                return True
        return any(wanted(message) for message in self._messages(seconds) if "method" in message)

    def _messages(self, seconds: float) -> Iterator[Json]:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            with _in_touch():
                try:
                    message = json.loads(self._socket.recv(left))
                except TimeoutError:
                    return
            yield message


@contextmanager
def _in_touch() -> Iterator[None]:
    try:
        yield
    except (OSError, WebSocketException, ValueError) as error:
        raise AgentError("The connection to the browser broke. Is it still running?") from error


@contextmanager
def connected(url: str) -> Iterator[Connection]:
    """Connect to a browser's DevTools address, in its http:// or its ws:// form."""
    if urlsplit(url).scheme.startswith("http"):
        match fetch_json("--browser", url, "/json/version", PATIENCE):
            case {"webSocketDebuggerUrl": str(address)}:
                url = address
            case _:
                raise AgentError("--browser is not a DevTools address: it names no WebSocket.")
    with ExitStack() as stack:
        try:
            socket = stack.enter_context(
                connect(
                    url,
                    proxy=None if is_loopback(url) else True,
                    user_agent_header=USER_AGENT,
                    compression=None,
                    max_size=None,
                    max_queue=None,
                    ping_interval=None,  # Pings carry random bytes, at times that vary.
                    open_timeout=PATIENCE,
                    close_timeout=2,
                )
            )
        except (OSError, WebSocketException) as error:
            raise AgentError(
                f"The browser did not answer: {cause(error)}. Check --browser and its server."
            ) from error
        yield Connection(socket)
