"""Reads MCP: takes messages out of HTTP calls, and hands each tool call to its server's module."""

import re
from collections.abc import Iterable, Iterator

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.jsonrpc import Envelope, parse_envelope
from stillframe._core.evidence.base.tool_kinds import ToolKinds
from stillframe._core.evidence.datamodel.entries import header_value
from stillframe._core.evidence.datamodel.events import Effect, Event, Note, Snapshot
from stillframe._core.evidence.dialects.browser_dialect import BrowserReader
from stillframe._core.evidence.dialects.browsers.mcp.e2llm import (
    CAPTURE_TOOL,
    E2LLM_TOOLS,
    read_e2llm_tool,
)
from stillframe._core.evidence.dialects.browsers.mcp.playwright import (
    PLAYWRIGHT_TOOLS,
    read_playwright_tool,
)
from stillframe._core.evidence.dialects.browsers.mcp.tool_call import McpToolCall
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.evidence.dialects.errors import UnreadableTraffic
from stillframe._core.evidence.dialects.exchanges import Exchange, ExchangeTracker
from stillframe._core.evidence.dialects.page.state import PageState
from stillframe._core.evidence.dialects.payloads import (
    decode_body,
    error_text,
    parse_json_object,
    split_stream,
)

_METHOD = re.compile(
    r"initialize|ping|(completion|elicitation|logging|notifications|prompts|resources|roots"
    r"|sampling|server|subscriptions|tasks|tools)/.+"
)
_HEADERS = ("mcp-session-id", "mcp-protocol-version")


class McpReader(BrowserReader):
    def __init__(self, tools: ToolKinds) -> None:
        super().__init__(tools)
        self._page = PageState()
        self._may_be_e2llm = True

    def speaks(self, command: Envelope) -> bool:
        return bool(command.jsonrpc and _METHOD.fullmatch(command.method))

    def wants(self, method: str) -> bool:
        return method in ("tools/call", "tools/list")

    def read_call(self, call: Call) -> list[Exchange] | None:
        if call.method != "POST":
            # A client listens for notifications with GET, and ends its session with DELETE.
            return (
                [] if any(header_value(call.request.headers, name) for name in _HEADERS) else None
            )
        if b'"jsonrpc"' not in call.request_body:
            return None
        requests = list(_parse_messages([decode_body(call.request_body)]))
        if not all(self.speaks(request) for request in requests if request.method):
            return None
        tracker = ExchangeTracker(call.path, self.speaks, self.wants)
        for request in requests:
            tracker.add(request, "agent", call.first_entry, call.request.time)
        answered = list(_pair_replies(tracker, call)) if call.status == 200 else []
        unanswered = tracker.fail_unanswered()
        if call.status == 202 and unanswered:
            return None  # The reply comes by another call, as on the older HTTP+SSE transport.
        if call.status not in (200, 202) and not unanswered:
            return None  # Housekeeping that failed, which may be why the run went wrong.
        for exchange in unanswered:
            exchange.last_entry = call.last_entry
            exchange.time = call.end_time
            exchange.seconds = call.seconds
            exchange.error = _transport_error(call) or exchange.error
        return answered + unanswered

    def read_exchange(self, exchange: Exchange) -> Iterable[Event]:
        if exchange.method == "tools/list":
            self._track_tool_list(exchange)
            return []
        call = McpToolCall.from_exchange(exchange)
        exchange.error = call.error
        kind = self.tools.classify(call.tool)
        if kind == "snapshot":
            return [Snapshot(how=call.tool, text="" if call.error else call.text, image=call.image)]
        if kind == "effect":
            return [Effect(action=call.tool, value=jsontext.dumps(call.arguments))]
        if call.tool in PLAYWRIGHT_TOOLS:
            return read_playwright_tool(self._page, call)
        if call.tool in E2LLM_TOOLS and self._may_be_e2llm:
            return read_e2llm_tool(self._page, call)
        text = f"Tool {call.tool} {jsontext.dumps(call.arguments)}\n{call.error or call.text}"
        return [Note(by="raw", text=text.strip())]

    def _track_tool_list(self, exchange: Exchange) -> None:
        """A whole list of tools, as opposed to one page of it, shows whether this is E2LLM."""
        result = exchange.result
        if "tools" in result and not result.get("nextCursor") and not exchange.params.get("cursor"):
            self._may_be_e2llm = any(tool["name"] == CAPTURE_TOOL for tool in result["tools"])


def _pair_replies(tracker: ExchangeTracker, call: Call) -> Iterator[Exchange]:
    """Add the messages of a reply, which is JSON or an event stream, and yield what they answer."""
    text = decode_body(call.body)
    documents = [text] if text.lstrip().startswith(("{", "[")) else split_stream(call.body)
    for message in _parse_messages(documents, is_truncated=bool(call.error)):
        if exchange := tracker.add(message, "service", call.last_entry, call.end_time):
            yield exchange


def _parse_messages(documents: Iterable[str], is_truncated: bool = False) -> Iterator[Envelope]:
    """Each JSON document is one message, or a batch of them."""
    for document in documents:
        is_batch = document.lstrip().startswith("[")
        try:
            texts = map(jsontext.dumps, jsontext.loads(document)) if is_batch else [document]
            for text in texts:
                yield parse_envelope(text.encode(errors="surrogateescape"))
        except ValueError:
            if not is_truncated:
                raise UnreadableTraffic("not a JSON-RPC message") from None
        except RecursionError:
            raise UnreadableTraffic("a message nests too deep") from None


def _transport_error(call: Call) -> str:
    if call.status in (None, 200):
        return call.error
    return (
        f"HTTP {call.status}: {error_text(parse_json_object(call.body) or decode_body(call.body))}"
    )
