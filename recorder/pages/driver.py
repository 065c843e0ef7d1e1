"""Finding the Chromium that a WebDriver server starts for the agent."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.entries import (
    Chunk,
    End,
    Reply,
    Request,
    Traffic,
    without_headers,
)
from stillframe._core.recorder.taps.upstream import Upstream
from stillframe._core.recorder.taps.wire.peer import Deliver

_OPTIONS = "goog:chromeOptions"


class DriverUpstream:
    """Holds the reply to WebDriver's New Session until `attach` is done with the new browser.

    That gets the port of its DevTools, or None if it has none. `flags` are added to its command.
    """

    def __init__(
        self,
        connect: Callable[[Deliver], Upstream],
        deliver: Deliver,
        attach: Callable[[int | None], Awaitable[None]],
        flags: Sequence[str],
    ) -> None:
        self._deliver = deliver
        self._attach = attach
        self._flags = flags
        self._held: list[Traffic] | None = None
        self._task: asyncio.Task[None] | None = None
        self._upstream = connect(self._receive)

    def send(self, entries: Sequence[Traffic]) -> None:
        first = entries[0]
        if isinstance(first, Request) and _is_new_session(first):
            self._held = []
            entries = [_with_flags(first, self._flags) if self._flags else first, *entries[1:]]
        self._upstream.send(entries)

    def set_paused(self, paused: bool) -> None:
        self._upstream.set_paused(paused)

    def close(self) -> None:
        self._upstream.close()

    def _receive(self, entries: Sequence[Traffic]) -> None:
        if self._held is None:
            self._deliver(entries)
            return
        self._held += entries
        if isinstance(entries[-1], End):
            self._task = asyncio.create_task(self._attach_and_deliver(self._held))

    async def _attach_and_deliver(self, held: list[Traffic]) -> None:
        body = b"".join(entry.body for entry in held if isinstance(entry, Reply | Chunk))
        match jsontext.try_loads(body):
            case {"value": {"capabilities": dict(capabilities)}}:
                await self._attach(_find_port(capabilities))
        self._held = None
        self._deliver(held)


def _is_new_session(request: Request) -> bool:
    is_post = request.method == "POST"
    return is_post and request.target.endswith("/session") and b'"capabilities"' in request.body


def _find_port(capabilities: dict[str, object]) -> int | None:
    for name in _OPTIONS, "ms:edgeOptions":
        match capabilities.get(name):
            case {"debuggerAddress": str(address)} if address.rpartition(":")[2].isdecimal():
                return int(address.rpartition(":")[2])
    return None


def _with_flags(request: Request, flags: Sequence[str]) -> Request:
    try:
        fields = jsontext.loads(request.body)
        asked = fields["capabilities"]
        choices = [asked.setdefault("alwaysMatch", {}), *asked.get("firstMatch", ())]
        given = [it[name] for it in choices for name in (_OPTIONS, "ms:edgeOptions") if name in it]
        for options in given or [choices[0].setdefault(_OPTIONS, {})]:
            options["args"] = [*options.get("args", ()), *flags]
    except (ValueError, LookupError, TypeError, AttributeError):  # The driver will refuse it.
        return request
    body = jsontext.dumps(fields).encode()
    headers = without_headers(request.headers, "content-length", "transfer-encoding")
    return replace(request, body=body, headers=(*headers, ("Content-Length", str(len(body)))))
