"""Turns the tool calls in a coding agent's log into effects and snapshots."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.datamodel.events import (
    Effect,
    Event,
    Image,
    Note,
    Snapshot,
    ToolCall,
)
from stillframe._core.evidence.dialects.browsers.mcp.chrome_devtools import (
    DEVTOOLS_TOOLS,
    IDENTIFYING_TOOLS,
    DevToolsReader,
)
from stillframe._core.evidence.dialects.browsers.mcp.playwright import (
    PLAYWRIGHT_TOOLS,
    read_playwright_tool,
)
from stillframe._core.evidence.dialects.browsers.mcp.tool_call import McpToolCall
from stillframe._core.evidence.dialects.gestures import merge_gestures
from stillframe._core.evidence.dialects.page.state import PageState
from stillframe._core.evidence.importers.parsers.chat import to_text
from stillframe._core.evidence.importers.parsers.claude_in_chrome import (
    CHROME_SERVER,
    read_chrome_tool,
)

_MAX_ERROR_LENGTH = 300


class ToolResult(NamedTuple):
    text: str = ""
    images: tuple[Image, ...] = ()
    is_error: bool = False

    @property
    def error(self) -> str | None:
        """The start of a failed tool's text, which is kept whole as what the agent saw."""
        return (self.text.strip()[:_MAX_ERROR_LENGTH] or "it failed") if self.is_error else None


class LoggedTools:
    """Reads the calls of one run in order, since a click names an element of an earlier result.

    A tool of an MCP server is named `mcp__SERVER__TOOL`, or `SERVER__TOOL`.
    """

    def __init__(self) -> None:
        self._pages = defaultdict[str, PageState](PageState)
        self._devtools: dict[str, DevToolsReader] = {}

    def read(self, call: ToolCall, result: ToolResult) -> tuple[list[Event], list[Event]]:
        """What the call did, and all that its result showed the agent."""
        events = self._read_browser_tool(call, result)
        if events is None:
            # A shell command may drive a browser too, so its output stands in for a page.
            events = [Effect(action=call.name, value=to_text(call.arguments))]
            if result.text or result.images:
                image = next(iter(result.images), None)
                events.append(Snapshot(how=call.name, text=result.text, image=image))
        did: list[Event] = [
            replace(event, error=event.error or result.error)
            for event in events
            if isinstance(event, Effect)
        ]
        snapshots = [event for event in events if isinstance(event, Snapshot)]
        kept = [snapshot.image for snapshot in snapshots]
        snapshots += [
            Snapshot(how=call.name, image=image) for image in result.images if image not in kept
        ]
        saw: list[Event] = [
            snapshot if did else replace(snapshot, error=result.error) for snapshot in snapshots
        ]
        rest = result.text
        for snapshot in snapshots:
            rest = rest.replace(snapshot.text, "", 1)
        if rest.strip():
            saw.append(Note(text=rest.strip(), data={"role": "tool"}))
        return did, saw

    def _read_browser_tool(self, call: ToolCall, result: ToolResult) -> list[Event] | None:
        server, _, tool = call.name.removeprefix("mcp__").rpartition("__")
        image = next(iter(result.images), None)
        parsed = McpToolCall(tool, call.arguments or {}, result.text, None, image, result.error)
        if tool in IDENTIFYING_TOOLS or "devtools" in server.lower():
            self._devtools.setdefault(server, DevToolsReader())
        events: Iterable[Event]
        if CHROME_SERVER.search(server):
            events = read_chrome_tool(self._pages[server], parsed)
        elif tool in PLAYWRIGHT_TOOLS:
            events = read_playwright_tool(self._pages[server], parsed)
        elif tool in DEVTOOLS_TOOLS and server in self._devtools:
            events = self._devtools[server].read(parsed)
        else:
            return None
        try:
            return list(merge_gestures(events))
        except (LookupError, TypeError, AttributeError):
            # A model wrote the arguments, and they need not fit the tool.
            logger.debug("The arguments of %s have an unknown shape", call.name, exc_info=True)
            return None
