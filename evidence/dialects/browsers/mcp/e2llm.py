"""Reads the tools of E2LLM, a hosted MCP server for browsers."""

from collections.abc import Iterator

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Effect, Element, Event, Snapshot
from stillframe._core.evidence.dialects.browsers.mcp.sifr import (
    find_sifr_elements,
    parse_sifr,
    snapshot_from_sifr,
)
from stillframe._core.evidence.dialects.browsers.mcp.tool_call import McpToolCall, first_text
from stillframe._core.evidence.dialects.page.markup import element_from_selector
from stillframe._core.evidence.dialects.page.state import PageState
from stillframe._core.evidence.dialects.payloads import Json, error_text

CAPTURE_TOOL = "sifr_capture"
"""The one tool that identifies E2LLM. The others have names that any server might use."""
_SNAPSHOT_TOOLS = (CAPTURE_TOOL, "query", "inspect", "read_page", "explore", "list_tabs")
E2LLM_TOOLS = (*_SNAPSHOT_TOOLS, "act", "batch_act", "close_tab")


def read_e2llm_tool(page: PageState, call: McpToolCall) -> Iterator[Event]:
    value = parse_sifr(call.text) if call.data is None else call.data
    result = value if isinstance(value, dict) else {}
    error = error_text(result["error"]) if result.get("error") else None
    if call.tool == "list_tabs" or (call.error and call.tool in _SNAPSHOT_TOOLS):
        yield Snapshot(how=call.tool, text="" if call.error else call.text)
    elif call.tool in _SNAPSHOT_TOOLS:
        snapshot = snapshot_from_sifr(call.text, value)
        if call.tool == CAPTURE_TOOL:  # Each capture gives out its ids afresh.
            page.start_document(snapshot.url)
        snapshot = replace(snapshot, how=call.tool, image=call.image, error=error)
        yield page.add_snapshot(snapshot, authoritative=True)
    elif call.tool == "close_tab":
        yield Effect(action="close", error=error)
    else:
        for action in _list_actions(call):
            yield replace(_to_effect(page, action), error=error)
        page.update_url(result.get("newUrl"))
        page.add_elements(find_sifr_elements(result.get("diff")), authoritative=True)


def _list_actions(call: McpToolCall) -> list[Json]:
    if call.tool == "batch_act":
        return next(value for value in call.arguments.values() if isinstance(value, list))
    return [call.arguments]


def _to_effect(page: PageState, fields: Json) -> Effect:
    action = fields["action"]
    target = first_text(fields, "target")
    if action in ("navigate", "open") and not page.has_element(target or ""):
        return Effect(action=action, value=target or first_text(fields, "url", "value"))
    return Effect(
        action="type" if action == "paste" else action,
        element=_find_element(page, target) if target else None,
        value=first_text(fields, "value"),
    )


def _find_element(page: PageState, target: str) -> Element | None:
    """A target is the id of a captured node, or else a selector."""
    return page.element(target) if page.has_element(target) else element_from_selector(target)
