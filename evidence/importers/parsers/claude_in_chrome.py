"""Reads the tools of Claude in Chrome, which reach a log and never a tap."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Effect, Element, Event, Snapshot
from stillframe._core.evidence.dialects.browsers.mcp.tool_call import McpToolCall, first_text
from stillframe._core.evidence.dialects.gestures import click_effect
from stillframe._core.evidence.dialects.page.markup import element_from_role
from stillframe._core.evidence.dialects.page.state import PageState
from stillframe._core.evidence.dialects.payloads import Json

CHROME_SERVER = re.compile(r"(?i)claude.(in.chrome|browser)")

_LOOKS = (
    *("read_page", "get_page_text", "find", "read_console_messages", "read_network_requests"),
    *("tabs_context_mcp", "screenshot", "zoom"),
)
# For each tool, or action of the tool `computer`: the effect, and the argument that is its value.
_EFFECTS = {
    "navigate": ("navigate", "url"),
    "form_input": ("type", "value"),
    "javascript_tool": ("script", "text"),
    "tabs_create_mcp": ("open", ""),
    "tabs_close_mcp": ("close", "tabId"),
    "type": ("type", "text"),
    "key": ("press", "text"),
    "scroll": ("scroll", "scroll_direction"),
    "scroll_to": ("scroll", ""),
    "left_click_drag": ("drag", "coordinate"),
}
_CLICKS = {
    "left_click": ("left", 1),
    "right_click": ("right", 1),
    "double_click": ("left", 2),
    "triple_click": ("left", 3),
}
_NODE = re.compile(r'^(?:\[read_page\])?[ -]*(\w+)(?: "(.*)")? \[(ref_\d+)\](.*)', re.MULTILINE)
_FOUND = re.compile(r'^- (ref_\d+): (\w+) "(.*?)"', re.MULTILINE)
_LINK = re.compile(r' href="([^"]*)"')
_ACTIVE_TAB = re.compile(r"^- Executed on tabId: (\S+)$", re.MULTILINE)
_TAB = re.compile(r'^ +• tabId (\S+): "(.*)" \("?(\S*?)"?\)', re.MULTILINE)


def read_chrome_tool(page: PageState, call: McpToolCall) -> Iterator[Event]:
    """A tool's effects, then what it showed. A batch has one result for all its actions."""
    steps = [(call.tool, call.arguments)]
    if call.tool == "browser_batch":
        steps = [(step["name"], step.get("input") or {}) for step in call.arguments["actions"]]
    names = [arguments["action"] if tool == "computer" else tool for tool, arguments in steps]
    for name, (_, arguments) in zip(names, steps, strict=True):
        if name not in _LOOKS and name != "wait":
            yield _parse_effect(page, name, arguments)
    active = _ACTIVE_TAB.findall(call.text)[-1:]
    if tabs := [tab for tab in _TAB.findall(call.text) if tab[0] in active]:
        _, title, url = tabs[-1]
        page.update_url(url)
        page.title = title
    looks = [name for name in names if name in (*_LOOKS, "javascript_tool")]
    if (looks or call.image) and not call.error:
        elements = tuple(_parse_elements(call.text))
        how = (looks or names)[-1]
        yield page.add_snapshot(
            Snapshot(how=how, text=call.text, elements=elements, image=call.image)
        )


def _parse_effect(page: PageState, name: str, arguments: Json) -> Effect:
    element = page.element(first_text(arguments, "ref"))
    if name in _CLICKS:
        point = first_text(arguments, "coordinate")
        page.focused = element or (Element(id=point) if point else None)
        return click_effect(page.focused, *_CLICKS[name])
    action, value_key = _EFFECTS.get(name, (name, ""))
    if name in ("type", "key"):
        element = page.focused
    value = first_text(arguments, value_key)
    if name == "key" and "tab" in str(value).lower():
        page.focused = None
    return Effect(action=action, element=element, value=value)


def _parse_elements(text: str) -> Iterator[Element]:
    """Parse lines such as `link "Shop" [ref_2] href="/shop"`, and those that `find` gives."""
    for role, name, ref, attributes in _NODE.findall(text):
        link = _LINK.search(attributes)
        element = element_from_role(ref, role, name, url=link[1] if link else None)
        yield replace(element, secret=True) if ' type="password"' in attributes else element
    yield from (element_from_role(*found) for found in _FOUND.findall(text))
