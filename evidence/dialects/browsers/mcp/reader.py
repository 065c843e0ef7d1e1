"""Reads MCP: hands each tool call to its server's module."""

import re
from collections.abc import Iterable

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.jsonrpc import Envelope
from stillframe._core.evidence.base.tool_kinds import ToolKinds
from stillframe._core.evidence.datamodel.events import Effect, Event, Note, Snapshot
from stillframe._core.evidence.dialects.browser_dialect import BrowserReader
from stillframe._core.evidence.dialects.browsers.mcp.chrome_devtools import (
    DEVTOOLS_TOOLS,
    IDENTIFYING_TOOLS,
    DevToolsReader,
)
from stillframe._core.evidence.dialects.browsers.mcp.e2llm import (
    CAPTURE_TOOL,
    E2LLM_TOOLS,
    read_e2llm_tool,
)
from stillframe._core.evidence.dialects.browsers.mcp.input_rounds import InputRounds
from stillframe._core.evidence.dialects.browsers.mcp.playwright import (
    PLAYWRIGHT_TOOLS,
    read_playwright_tool,
)
from stillframe._core.evidence.dialects.browsers.mcp.tool_call import McpToolCall
from stillframe._core.evidence.dialects.browsers.mcp.transport import HttpTransport
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.evidence.dialects.exchanges import Exchange
from stillframe._core.evidence.dialects.page.state import PageState

_METHOD = re.compile(
    r"initialize|ping|(completion|elicitation|logging|notifications|prompts|resources|roots"
    r"|sampling|server|subscriptions|tasks|tools)/.+"
)


class McpReader(BrowserReader):
    def __init__(self, tools: ToolKinds) -> None:
        super().__init__(tools)
        self._transport = HttpTransport(self.speaks, self.wants)
        self._rounds = InputRounds()
        self._page = PageState()
        self._devtools = DevToolsReader()
        self._may_be_e2llm = True
        self._is_devtools = False

    def speaks(self, command: Envelope) -> bool:
        return bool(command.jsonrpc and _METHOD.fullmatch(command.method))

    def wants(self, method: str) -> bool:
        return method in ("tools/call", "tools/list")

    def read_call(self, call: Call) -> list[Exchange] | None:
        return self._transport.read_call(call)

    def resumed(self, call: Call) -> list[Exchange]:
        # A large result comes in many pieces, and only the last ends a line.
        return self._transport.read_resumed(call) if call.chunks[-1].body.endswith(b"\n") else []

    def unfinished(self) -> list[Exchange]:
        return self._transport.unanswered() + self._rounds.fail_waiting()

    def read_exchange(self, exchange: Exchange) -> Iterable[Event]:
        if exchange.method == "tools/list":
            self._track_tool_list(exchange)
            return []
        if not self._rounds.add(exchange):
            return []
        call = McpToolCall.from_exchange(exchange)
        exchange.error = call.error
        self._is_devtools |= call.tool in IDENTIFYING_TOOLS
        kind = self.tools.classify(call.tool)
        if kind == "snapshot":
            return [Snapshot(how=call.tool, text="" if call.error else call.text, image=call.image)]
        if kind == "effect":
            return [Effect(action=call.tool, value=jsontext.dumps(call.arguments))]
        if call.tool in PLAYWRIGHT_TOOLS:
            return read_playwright_tool(self._page, call)
        if call.tool in DEVTOOLS_TOOLS and self._is_devtools:
            return self._devtools.read(call)
        if call.tool in E2LLM_TOOLS and self._may_be_e2llm:
            return read_e2llm_tool(self._page, call)
        text = f"Tool {call.tool} {jsontext.dumps(call.arguments)}\n{call.error or call.text}"
        return [Note(by="raw", text=text.strip())]

    def _track_tool_list(self, exchange: Exchange) -> None:
        """Tools identify a server. Only a whole list, and not one page of it, rules one out."""
        result = exchange.result
        names = {tool["name"] for tool in result.get("tools", ())}
        self._is_devtools |= names >= IDENTIFYING_TOOLS
        if "tools" in result and not result.get("nextCursor") and not exchange.params.get("cursor"):
            self._may_be_e2llm = CAPTURE_TOOL in names
