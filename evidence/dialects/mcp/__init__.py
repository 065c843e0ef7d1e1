"""The Model Context Protocol, over a pipe or over streamable HTTP."""

import re
from collections.abc import Iterable, Iterator

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.tool_kinds import ToolKinds
from stillframe._core.evidence.datamodel.entries import header
from stillframe._core.evidence.datamodel.events import Effect, Event, Note, Snapshot
from stillframe._core.evidence.dialects.browsers.page import Page
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.evidence.dialects.exchanges import Envelope, Exchange, Socket, opened
from stillframe._core.evidence.dialects.mcp import e2llm, playwright
from stillframe._core.evidence.dialects.mcp.use import Use
from stillframe._core.evidence.dialects.payloads import as_object, as_text, error_text, payloads

_METHOD = re.compile(
    r"initialize|ping|(completion|elicitation|logging|notifications|prompts|resources|roots"
    r"|sampling|server|subscriptions|tasks|tools)/.+"
)


class Mcp:
    def __init__(self, kinds: ToolKinds) -> None:
        self._kinds = kinds
        self._page = Page()
        self._may_be_e2llm = True

    @staticmethod
    def speaks(envelope: Envelope) -> bool:
        return bool(envelope.jsonrpc and _METHOD.fullmatch(envelope.method))

    def wants(self, method: str) -> bool:
        return method in ("tools/call", "tools/list")

    def read(self, exchange: Exchange) -> Iterable[Event]:
        if exchange.method == "tools/list":
            self._listed(exchange)
            return []
        use = Use.of(exchange)
        exchange.error = use.error
        kind = self._kinds.kind(use.tool)
        arguments = jsontext.dumps(use.arguments)
        if kind == "snapshot":
            return [Snapshot(how=use.tool, text="" if use.error else use.text, image=use.image)]
        if kind == "effect":
            return [Effect(action=use.tool, value=arguments)]
        if playwright.has(use.tool):
            return playwright.read(self._page, use)
        if e2llm.has(use.tool) and self._may_be_e2llm:
            return e2llm.read(self._page, use)
        return [
            Note(by="raw", text=f"Tool {use.tool} {arguments}\n{use.error or use.text}".strip())
        ]

    def _listed(self, exchange: Exchange) -> None:
        result = exchange.result
        if "tools" in result and not result.get("nextCursor") and not exchange.params.get("cursor"):
            self._may_be_e2llm = any(tool["name"] == e2llm.OWN_TOOL for tool in result["tools"])


def exchanges(dialect: Mcp, call: Call) -> list[Exchange] | None:
    """What an HTTP call carried, or None if it is not MCP's."""
    if call.request.method != "POST":
        # A client listens for notifications with GET, and ends its session with DELETE.
        marks = (
            header(call.request.headers, it) for it in ("mcp-session-id", "mcp-protocol-version")
        )
        return [] if any(marks) else None
    if b'"jsonrpc"' not in call.request_body:
        return None
    asked = list(_envelopes([as_text(call.request_body)]))
    if not all(dialect.speaks(envelope) for envelope in asked if envelope.method):
        return None
    socket = Socket(dialect, call.path)
    for envelope in asked:
        socket.add(envelope, "agent", call.first, call.request.time)
    found = list(_answered(socket, call)) if call.status == 200 else []
    lost = list(socket.unanswered())
    if (call.status == 202 and lost) or (call.status not in (200, 202) and not lost):
        return None  # A reply that comes by another call, or housekeeping that failed.
    for exchange in lost:
        exchange.last, exchange.time, exchange.seconds = call.last, call.ended, call.seconds
        exchange.error = _failure(call) or exchange.error
    return found + lost


def _answered(socket: Socket, call: Call) -> Iterator[Exchange]:
    text = as_text(call.body)
    pieces = [text] if text.lstrip().startswith(("{", "[")) else payloads(call.body)
    for envelope in _envelopes(pieces, cut=bool(call.broken)):
        if exchange := socket.add(envelope, "service", call.last, call.ended):
            yield exchange


def _envelopes(pieces: Iterable[str], cut: bool = False) -> Iterator[Envelope]:
    """Each piece is one message, or a batch of them."""
    for piece in pieces:
        is_batch = piece.lstrip().startswith("[")
        try:
            for text in map(jsontext.dumps, jsontext.loads(piece)) if is_batch else [piece]:
                yield opened(text.encode(errors="surrogateescape"))
        except ValueError:
            if not cut:
                raise


def _failure(call: Call) -> str:
    if call.status in (None, 200):
        return call.broken
    return f"HTTP {call.status}: {error_text(as_object(call.body) or as_text(call.body))}"
