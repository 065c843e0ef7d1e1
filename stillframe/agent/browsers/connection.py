"""A WebSocket that carries CDP or BiDi commands, for several tabs at once."""

import itertools
import json
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from typing import Any

from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from stillframe.agent.errors import AgentError, CommandInterrupted, StalePage
from stillframe.agent.network import USER_AGENT, Json, describe_error, is_loopback

TIMEOUT_SECONDS = 60
_BROKEN_MESSAGE = "The connection to the browser broke."


class BrowserConnection:
    """Pairs commands with their replies by id. A thread reads the socket, and calls `on_event`."""

    def __init__(self, url: str, on_event: Callable[[Json], None] | None = None) -> None:
        self._on_event = on_event
        self._exit_stack = ExitStack()
        try:
            self._socket = self._exit_stack.enter_context(
                connect(
                    url,
                    proxy=None if is_loopback(url) else True,
                    user_agent_header=USER_AGENT,
                    compression=None,
                    max_size=None,
                    max_queue=None,
                    ping_interval=None,  # Pings carry random bytes, at times that vary.
                    open_timeout=TIMEOUT_SECONDS,
                    close_timeout=2,
                )
            )
        except (OSError, WebSocketException) as error:
            # A TLS error has a short `reason` beside its long message.
            cause = getattr(error, "reason", None) if isinstance(error, OSError) else None
            raise AgentError(
                f"The browser did not answer: {cause or describe_error(error)}. "
                "Check --browser and its server."
            ) from error
        self._ids = itertools.count(1)
        self._pending: dict[int, Future[Json]] = {}
        self._is_broken = False
        threading.Thread(target=self._read_messages, daemon=True).start()

    def call(self, method: str, params: Json, **envelope: Any) -> Json:
        """Send a command, and wait for its result. `envelope` is for CDP's `sessionId`."""
        try:
            reply = self.send(method, params, **envelope).result(TIMEOUT_SECONDS)
        except TimeoutError:
            raise AgentError(
                f"The browser did not answer {method} in {TIMEOUT_SECONDS} s."
            ) from None
        match reply:
            case {"error": {"message": message}} | {"error": str(), "message": message}:
                raise StalePage(f"The browser refused {method}: {message}")
        return dict(reply["result"])

    def send(self, method: str, params: Json, **envelope: Any) -> Future[Json]:
        command = {"id": next(self._ids), "method": method, "params": params, **envelope}
        reply = self._pending[command["id"]] = Future[Json]()
        try:
            self._socket.send(json.dumps(command))
        except (OSError, WebSocketException):
            raise CommandInterrupted(_BROKEN_MESSAGE) from None
        if self._is_broken:
            raise CommandInterrupted(_BROKEN_MESSAGE)
        return reply

    def close(self) -> None:
        self._exit_stack.close()

    def _read_messages(self) -> None:
        # However the socket ends, each caller that waits is told below.
        with suppress(OSError, WebSocketException, ValueError, CommandInterrupted):
            for message in map(json.loads, self._socket):
                if reply := self._pending.pop(message.get("id"), None):
                    reply.set_result(message)
                elif "method" in message and self._on_event:
                    self._on_event(message)
        self._is_broken = True
        while self._pending:
            _, reply = self._pending.popitem()
            reply.set_exception(CommandInterrupted(_BROKEN_MESSAGE))
