"""A socket that carries CDP or BiDi commands, for several tabs at once."""

import itertools
import json
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from typing import Any

from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from stillframe.agent.errors import AgentError, Interrupted, Stale
from stillframe.agent.net import USER_AGENT, Json, cause, is_loopback

PATIENCE = 60
_BROKEN = "The connection to the browser broke."


class Connection:
    def __init__(self, url: str, on_event: Callable[[Json], None] = lambda event: None) -> None:
        self._closing = ExitStack()
        try:
            self._socket = self._closing.enter_context(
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
        self._ids = itertools.count(1)
        self._waiting: dict[int, Future[Json]] = {}
        self._is_broken = False
        threading.Thread(target=self._listen, args=[on_event], daemon=True).start()

    def call(self, method: str, params: Json, **envelope: Any) -> Json:
        try:
            reply = self.send(method, params, **envelope).result(PATIENCE)
        except TimeoutError:
            raise AgentError(f"The browser did not answer {method} in {PATIENCE} s.") from None
        match reply:
            case {"error": {"message": message}} | {"error": str(), "message": message}:
                raise Stale(f"The browser refused {method}: {message}")
        return dict(reply["result"])

    def send(self, method: str, params: Json, **envelope: Any) -> Future[Json]:
        id = next(self._ids)
        reply = self._waiting[id] = Future[Json]()
        try:
            self._socket.send(json.dumps({"id": id, "method": method, "params": params} | envelope))
        except (OSError, WebSocketException):
            raise Interrupted(_BROKEN) from None
        if self._is_broken:
            raise Interrupted(_BROKEN)
        return reply

    def close(self) -> None:
        self._closing.close()

    def _listen(self, on_event: Callable[[Json], None]) -> None:
        with suppress(OSError, WebSocketException, ValueError, Interrupted):
            for message in map(json.loads, self._socket):
                if reply := self._waiting.pop(message.get("id"), None):
                    reply.set_result(message)
                elif "method" in message:
                    on_event(message)
        self._is_broken = True
        while self._waiting:
            self._waiting.popitem()[1].set_exception(Interrupted(_BROKEN))
