"""Reads the tools of Playwright MCP."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Effect, Element, Event, Snapshot
from stillframe._core.evidence.dialects.browsers.mcp.tool_call import McpToolCall, first_text
from stillframe._core.evidence.dialects.gestures import click_effect, dialog_effect
from stillframe._core.evidence.dialects.page.aria_snapshot import parse_aria_yaml
from stillframe._core.evidence.dialects.page.markup import element_from_role, element_from_selector
from stillframe._core.evidence.dialects.page.scripts import ScriptCall, read_script
from stillframe._core.evidence.dialects.page.state import PageState
from stillframe._core.evidence.dialects.payloads import Json

# The tables name each tool without its prefix, `browser_`.
_SNAPSHOT_TOOLS = {
    "snapshot",
    "take_screenshot",
    "find",
    "console_messages",
    "network_requests",
    "network_request",
    "verify_element_visible",
    "verify_list_visible",
    "verify_text_visible",
    "verify_value",
}
_SIMPLE_EFFECT_TOOLS = {
    "close": ("close", ""),
    "drop": ("drop", "paths"),
    "file_upload": ("upload", "paths"),
    "hover": ("hover", ""),
    "navigate": ("navigate", "url"),
    "press_key": ("press", "key"),
    "run_code": ("script", "code"),
    "run_code_unsafe": ("script", "code"),
    "select_option": ("select", "values"),
    "type": ("type", "text"),
}
"""Each tool's action, and the argument that is the effect's value."""
_OTHER_TOOLS = {
    "click",
    "drag",
    "emulate_media",
    "evaluate",
    "fill_form",
    "generate_locator",
    "handle_dialog",
    "resize",
    "tabs",
    "wait_for",
    "mouse_click_xy",
    "mouse_drag_xy",
    "mouse_move_xy",
    "mouse_wheel",
    "navigate_back",
    "navigate_forward",
}
PLAYWRIGHT_TOOLS = frozenset(
    f"browser_{name}" for name in (*_SNAPSHOT_TOOLS, *_SIMPLE_EFFECT_TOOLS, *_OTHER_TOOLS)
)
_FIELD_ACTIONS = {"combobox": "select", "checkbox": "click", "radio": "click"}
_TAB_ACTIONS = {"new": "open", "select": "switch", "close": "close"}

_PAGE_SECTION = re.compile(r"^- Page URL: (.*)(?:\n- Page Title: (.*))?", re.MULTILINE)
_YAML_BLOCK = re.compile(r"^```yaml\n(.*?)\n```$", re.MULTILINE | re.DOTALL)
_RESULT_SECTION = re.compile(r"^### Result\n(.*?)(?=\n### |\Z)", re.MULTILINE | re.DOTALL)
_GET_BY_ROLE = re.compile(r"getByRole\('(\w+)', \{ name: '((?:[^'\\]|\\.)*)'")


def read_playwright_tool(page: PageState, call: McpToolCall) -> Iterator[Event]:
    """A tool's effects, then its snapshot. An action's result may show the page after it."""
    name = call.tool.removeprefix("browser_")
    if name == "evaluate":
        yield from _read_evaluate(page, call)
    elif name not in _SNAPSHOT_TOOLS:
        yield from _read_effects(page, name, call)
    if section := _PAGE_SECTION.search(call.text):
        page.update_url(section[1])
        page.title = section[2]
    if block := _YAML_BLOCK.search(call.text):
        text = block[1]
    elif name in _SNAPSHOT_TOOLS or (name == "tabs" and call.arguments["action"] == "list"):
        text = "" if call.error else _result_text(call)
    else:
        return
    snapshot = replace(parse_aria_yaml(text), how=call.tool, image=call.image)
    yield page.add_snapshot(snapshot, authoritative=True)


def _result_text(call: McpToolCall) -> str:
    section = _RESULT_SECTION.search(call.text)
    return section[1].rstrip() if section else call.text


def _read_effects(page: PageState, name: str, call: McpToolCall) -> Iterator[Effect]:
    arguments = call.arguments
    element = _find_element(page, arguments, call.text)
    if name in _SIMPLE_EFFECT_TOOLS:
        action, value_key = _SIMPLE_EFFECT_TOOLS[name]
        yield Effect(action=action, element=element, value=first_text(arguments, value_key))
        if arguments.get("submit"):
            yield Effect(action="press", element=element, value="Enter")
    elif name in ("click", "mouse_click_xy"):
        count = 2 if arguments.get("doubleClick") else arguments.get("clickCount", 1)
        yield click_effect(element, arguments.get("button", "left"), count)
    elif name == "fill_form":
        for field in arguments["fields"]:
            yield Effect(
                action=_FIELD_ACTIONS.get(field.get("type"), "type"),
                element=_find_element(page, field),
                value=first_text(field, "value"),
            )
    elif effect := _find_other_effect(page, name, arguments):
        yield effect


def _find_other_effect(page: PageState, name: str, arguments: Json) -> Effect | None:
    match name:
        case "navigate_back" | "navigate_forward":
            return Effect(action="navigate", value=name.removeprefix("navigate_"))
        case "handle_dialog":
            return dialog_effect(arguments["accept"], arguments.get("promptText"))
        case "mouse_wheel":
            right, down = arguments.get("deltaX", 0), arguments.get("deltaY", 0)
            return Effect(action="scroll", value=f"{right},{down}")
        case "drag" | "mouse_drag_xy":
            start = _find_element(page, _select_by_prefix(arguments, "start"))
            end = _find_element(page, _select_by_prefix(arguments, "end"))
            return Effect(action="drag", element=start, value=str(end) if end else None)
        case "tabs" if arguments["action"] != "list":
            action = _TAB_ACTIONS[arguments["action"]]
            return Effect(action=action, value=first_text(arguments, "url", "index"))
    return None


def _select_by_prefix(arguments: Json, prefix: str) -> Json:
    """The arguments for one end of a drag, with `startRef` renamed to `ref`."""
    return {
        key.removeprefix(prefix).lower(): value
        for key, value in arguments.items()
        if key.startswith(prefix)
    }


def _find_element(page: PageState, arguments: Json, code: str = "") -> Element | None:
    """The target, as a snapshot names it, or else the code that the server ran, or the caller."""
    target = first_text(arguments, "target", "ref")
    if not target:
        return None
    if page.has_element(target):
        return page.element(target)
    if locators := _GET_BY_ROLE.findall(code):
        role, name = locators[-1]
        return element_from_role(target, role, re.sub(r"\\(.)", r"\1", name))
    name = first_text(arguments, "element", "name") or ""
    return replace(element_from_selector(f"{target} {name}"), id=target, name=name)


def _read_evaluate(page: PageState, call: McpToolCall) -> list[Event]:
    """The agent chose to run this script. If it does not plainly act, it was run for its result."""
    text = _result_text(call)
    script = ScriptCall(
        how=call.tool,
        source=call.arguments["function"],
        arguments=[],
        node=first_text(call.arguments, "target", "ref"),
        result=jsontext.try_loads(text),
        error=call.error,
    )
    events = list(read_script(page, script))
    return events or [page.add_snapshot(Snapshot(how=call.tool, text=text))]
