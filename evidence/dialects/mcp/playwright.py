"""The tools of Playwright MCP."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Effect, Element, Event, Snapshot
from stillframe._core.evidence.dialects.browsers import accessibility, markup, scripts
from stillframe._core.evidence.dialects.browsers.page import Page
from stillframe._core.evidence.dialects.gestures import click, dialog
from stillframe._core.evidence.dialects.mcp.use import Use, first_text
from stillframe._core.evidence.dialects.payloads import Json

_SNAPSHOTS = {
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
_EFFECTS = {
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
"""Each tool's action, and the argument that is its value."""
_OTHER_EFFECTS = {
    "click",
    "drag",
    "evaluate",
    "fill_form",
    "handle_dialog",
    "tabs",
    "wait_for",
    "mouse_click_xy",
    "mouse_drag_xy",
    "mouse_wheel",
    "navigate_back",
    "navigate_forward",
}
_TOOLS = frozenset(f"browser_{name}" for name in (*_SNAPSHOTS, *_EFFECTS, *_OTHER_EFFECTS))
_FIELD_ACTIONS = {"combobox": "select", "checkbox": "click", "radio": "click"}

_PAGE = re.compile(r"^- Page URL: (.*)(?:\n- Page Title: (.*))?", re.MULTILINE)
_TREE = re.compile(r"^```yaml\n(.*?)\n```$", re.MULTILINE | re.DOTALL)
_RESULT = re.compile(r"^### Result\n(.*?)(?=\n### |\Z)", re.MULTILINE | re.DOTALL)
_BY_ROLE = re.compile(r"getByRole\('(\w+)', \{ name: '((?:[^'\\]|\\.)*)'")


def has(tool: str) -> bool:
    return tool in _TOOLS


def read(page: Page, use: Use) -> Iterator[Event]:
    """An action's result may carry a snapshot of the page after it."""
    name = use.tool.removeprefix("browser_")
    if name == "evaluate":
        yield from _evaluate(page, use)
    elif name not in _SNAPSHOTS:
        yield from _effects(page, name, use)
    if place := _PAGE.search(use.text):
        page.move(place[1])
        page.title = place[2]
    tree = _TREE.search(use.text)
    if tree or name in _SNAPSHOTS or (name == "tabs" and use.argument("action") == "list"):
        snapshot = accessibility.from_yaml(tree[1] if tree else "" if use.error else _result(use))
        yield page.saw(replace(snapshot, how=use.tool, image=use.image), surely=True)


def _result(use: Use) -> str:
    return found[1].rstrip() if (found := _RESULT.search(use.text)) else use.text


def _effects(page: Page, name: str, use: Use) -> Iterator[Effect]:
    given = use.arguments
    element = _element(page, given, use.text)
    if name in _EFFECTS:
        action, argument = _EFFECTS[name]
        yield Effect(action=action, element=element, value=use.argument(argument))
        if given.get("submit"):
            yield Effect(action="press", element=element, value="Enter")
    elif name in ("click", "mouse_click_xy"):
        count = 2 if given.get("doubleClick") else given.get("clickCount", 1)
        yield click(element, given.get("button", "left"), count)
    elif name == "fill_form":
        for field in given["fields"]:
            action = _FIELD_ACTIONS.get(field.get("type"), "type")
            yield Effect(
                action=action, element=_element(page, field), value=first_text(field, "value")
            )
    elif effect := _other_effect(page, name, use):
        yield effect


def _other_effect(page: Page, name: str, use: Use) -> Effect | None:
    given = use.arguments
    match name:
        case "navigate_back" | "navigate_forward":
            return Effect(action="navigate", value=name.removeprefix("navigate_"))
        case "handle_dialog":
            return dialog(given["accept"], given.get("promptText"))
        case "mouse_wheel":
            return Effect(
                action="scroll", value=f"{given.get('deltaX', 0)},{given.get('deltaY', 0)}"
            )
        case "drag" | "mouse_drag_xy":
            start, end = (_element(page, _side(given, side)) for side in ("start", "end"))
            return Effect(action="drag", element=start, value=str(end) if end else None)
        case "tabs" if given["action"] != "list":
            action = {"new": "open", "select": "switch", "close": "close"}[given["action"]]
            return Effect(action=action, value=use.argument("url", "index"))
    return None


def _side(given: Json, side: str) -> Json:
    return {key.removeprefix(side).lower(): it for key, it in given.items() if key.startswith(side)}


def _element(page: Page, given: Json, code: str = "") -> Element | None:
    """Named by a snapshot, or else by the code that the server ran, or else by the caller."""
    if not (target := first_text(given, "target", "ref")):
        return None
    if page.knows(target):
        return page.element(target)
    if located := _BY_ROLE.findall(code):
        role, name = located[-1]
        return markup.accessible(target, role, re.sub(r"\\(.)", r"\1", name))
    name = first_text(given, "element", "name") or ""
    return replace(markup.selected(f"{target} {name}"), id=target, name=name)


def _evaluate(page: Page, use: Use) -> Iterator[Event]:
    """No script here is plumbing: one that does not plainly act was run for its result."""
    source, node = use.arguments["function"], use.argument("target", "ref")
    value = jsontext.try_loads(_result(use))
    events = list(scripts.read(page, scripts.Script(use.tool, source, [], node, value, use.error)))
    yield from events or [page.saw(Snapshot(how=use.tool, text=_result(use)))]
