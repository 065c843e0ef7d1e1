"""Reads the tools of chrome-devtools-mcp."""

import re
from collections.abc import Iterator
from itertools import pairwise

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.bounded_dict import BoundedDict
from stillframe._core.evidence.datamodel.events import Effect, Element, Event, Snapshot
from stillframe._core.evidence.dialects.browsers.mcp.tool_call import McpToolCall, first_text
from stillframe._core.evidence.dialects.gestures import click_effect, dialog_effect
from stillframe._core.evidence.dialects.page.markup import element_from_role
from stillframe._core.evidence.dialects.page.scripts import ScriptCall, read_script
from stillframe._core.evidence.dialects.page.state import PageState

IDENTIFYING_TOOLS = frozenset(["take_snapshot", "navigate_page", "new_page", "list_pages"])
"""The others have names that any browser's server might use, such as `click`."""
_SNAPSHOT_TOOLS = {
    "get_console_message",
    "get_css_styles",
    "get_network_request",
    "lighthouse_audit",
    "list_console_messages",
    "list_network_requests",
    "list_pages",
    "performance_analyze_insight",
    "performance_stop_trace",
    "take_screenshot",
    "take_snapshot",
}
_SIMPLE_EFFECT_TOOLS = {
    "close_page": ("close", ("pageId", "pageIdx")),
    "hover": ("hover", ()),
    "new_page": ("open", ("url",)),
    "select_page": ("switch", ("pageId", "pageIdx")),
    "upload_file": ("upload", ("filePaths", "filePath")),
}
"""Each tool's action, and the names that versions have had for the argument that is its value."""
_OTHER_TOOLS = {
    "click",
    "click_at",
    "drag",
    "emulate",
    "evaluate_script",
    "fill",
    "fill_form",
    "handle_dialog",
    "navigate_page",
    "press_key",
    "resize_page",
    "type_text",
    "wait_for",
}
DEVTOOLS_TOOLS = frozenset([*_SNAPSHOT_TOOLS, *_SIMPLE_EFFECT_TOOLS, *_OTHER_TOOLS])
_TOGGLE_ROLES = ("checkbox", "radio", "switch")
_TEXT_ROLES = ("", "StaticText", "InlineTextBox", "LineBreak", "ignored", "RootWebArea")
_MAX_PAGES = 128

_TREE_HEADING = "## Latest page snapshot\n"
# Quotes in a name are not escaped, so it ends at the one that only attributes follow.
_NODE = re.compile(
    r"""^[ ]*uid=(?P<uid>\S+)(?:[ ](?P<role>[\w-]+))?
        (?:[ ]"(?P<name>.*?)"(?=(?:[ ][a-zA-Z]+)*+(?:="|[ ]\[selected|$)))?(?P<attributes>.*)""",
    re.MULTILINE | re.VERBOSE,
)
_ATTRIBUTE = re.compile(r' (url|value)="([^"]*)"')
_NAVIGATED = re.compile(
    r"^(?:Page navigated|Successfully navigated (?:back|forward)) to (\S+)\.$", re.MULTILINE
)
_NAVIGATION_FAILED = re.compile(r"^Unable to (?:navigate|reload).*", re.MULTILINE)
_FORM_INTERRUPTED = re.compile(r"Filling out the element with uid (\S+) opened a dialog")
_JSON_BLOCK = re.compile(r"^```json\n(.*?)\n```$", re.MULTILINE | re.DOTALL)


class _Page(PageState):
    def start_document(self, url: str | None, loader_id: str | None = None) -> None:
        super().start_document(url, loader_id)
        self.drop_downs: set[str] = set()
        """The comboboxes that list options. The others are text fields."""


class DevToolsReader:
    """Reads the tool calls to one server."""

    def __init__(self) -> None:
        self._pages: BoundedDict[str | None, _Page] = BoundedDict(_MAX_PAGES)
        """By `pageId`. Older versions take none, and act on the selected page."""

    def read(self, call: McpToolCall) -> Iterator[Event]:
        """A tool's effects, then its snapshot. An action's result may show the page after it."""
        page_id = first_text(call.arguments, "pageId")
        page = self._pages[page_id] = self._pages.get(page_id) or _Page()
        if call.tool in ("close_page", "new_page", "select_page"):
            self._pages.pop(None, None)
        report, heading, tree = call.text.partition(_TREE_HEADING)
        if call.tool == "evaluate_script":
            yield from _read_evaluate(page, call)
        else:
            yield from _read_effects(page, call, report)
        if navigated := _NAVIGATED.search(report):
            page.update_url(navigated[1])
        if heading and not call.error:
            yield _read_tree(page, call.tool, tree.rstrip())
        elif call.tool == "list_pages":
            yield Snapshot(how=call.tool, text="" if call.error else call.text)
        elif call.tool in _SNAPSHOT_TOOLS:
            text = "" if call.error or call.image else call.text
            yield page.add_snapshot(Snapshot(how=call.tool, text=text, image=call.image))


def _read_tree(page: _Page, how: str, text: str) -> Snapshot:
    """Parse lines such as `uid=1_3 link "Travel" url="http://shop/travel"`."""
    nodes = [_to_element(node) for node in _NODE.finditer(text)]
    root = nodes[0] if nodes and nodes[0].role == "RootWebArea" else Element()
    elements = tuple(node for node in nodes if node.role not in _TEXT_ROLES)
    snapshot = Snapshot(
        how=how, url=root.url, title=root.name or None, text=text, elements=elements
    )
    snapshot = page.add_snapshot(snapshot)
    page.add_elements(nodes, authoritative=True)
    for node, following in pairwise(nodes):
        if node.role == "combobox" and following.role in ("option", "MenuListPopup"):
            page.drop_downs.add(node.id)
    return snapshot


def _to_element(node: re.Match[str]) -> Element:
    attributes = dict(_ATTRIBUTE.findall(node["attributes"]))
    return element_from_role(
        node["uid"],
        node["role"] or "",
        (node["name"] or "").strip(),
        attributes.get("value", ""),
        attributes.get("url"),
    )


def _read_effects(page: _Page, call: McpToolCall, report: str) -> Iterator[Effect]:
    arguments = call.arguments
    element = page.element(first_text(arguments, "uid"))
    match call.tool:
        case "click" | "click_at":
            page.focused = element
            yield click_effect(element, count=2 if arguments.get("dblClick") else 1)
        case "drag":
            start = page.element(first_text(arguments, "from_uid"))
            end = page.element(first_text(arguments, "to_uid"))
            yield Effect(action="drag", element=start, value=str(end) if end else None)
        case "fill":
            yield _fill(page, element, first_text(arguments, "value"))
        case "fill_form":
            yield from _read_form(page, call, report)
        case "handle_dialog":
            accepted = arguments.get("action") == "accept"
            yield dialog_effect(accepted, first_text(arguments, "promptText"))
        case "navigate_page":
            yield _read_navigation(page, call, report)
        case "press_key":
            yield _press(page, first_text(arguments, "key"))
        case "type_text":
            yield Effect(action="type", element=page.focused, value=first_text(arguments, "text"))
            if key := first_text(arguments, "submitKey"):
                yield _press(page, key)
        case tool if tool in _SIMPLE_EFFECT_TOOLS:
            action, value_keys = _SIMPLE_EFFECT_TOOLS[tool]
            yield Effect(action=action, element=element, value=first_text(arguments, *value_keys))


def _read_form(page: _Page, call: McpToolCall, report: str) -> Iterator[Effect]:
    fields = call.arguments.get("elements")
    if not isinstance(fields, list) or not all(isinstance(field, dict) for field in fields):
        # A model wrote these arguments, and the server has refused them.
        yield Effect(action="type", value=first_text(call.arguments, "elements"))
        return
    interrupted = _FORM_INTERRUPTED.match(report)
    for field in fields:
        uid = first_text(field, "uid")
        yield _fill(page, page.element(uid), first_text(field, "value"))
        if interrupted and interrupted[1] == uid:
            return


def _fill(page: _Page, element: Element | None, value: str | None) -> Effect:
    """The server chooses an option, toggles or types, according to the element."""
    action = "type"
    if element and element.id in page.drop_downs:
        action = "select"
    elif element and element.role in _TOGGLE_ROLES:
        action = "click"
    page.focused = element
    return Effect(action=action, element=element, value=value)


def _press(page: _Page, key: str | None) -> Effect:
    effect = Effect(action="press", element=page.focused, value=key)
    if key and key.endswith("Tab"):
        page.focused = None
    return effect


def _read_navigation(page: _Page, call: McpToolCall, report: str) -> Effect:
    kind = first_text(call.arguments, "type") or "url"
    destinations = {"url": first_text(call.arguments, "url"), "reload": page.url}
    failure = _NAVIGATION_FAILED.search(report)  # The server does not call this an error.
    page.start_document(None)
    error = failure[0] if failure else None
    return Effect(action="navigate", value=destinations.get(kind, kind), error=error)


def _read_evaluate(page: _Page, call: McpToolCall) -> list[Event]:
    """The agent chose to run this script. If it does not plainly act, it was run for its result."""
    source = first_text(call.arguments, "function")
    if source is None:  # It is in a file, so there is no telling what it does.
        return [Effect(action="script", value=first_text(call.arguments, "sourcePath"))]
    block = _JSON_BLOCK.search(call.text)
    text = block[1] if block else ""
    first_argument = next(iter(call.arguments.get("args") or ()), None)
    if isinstance(first_argument, dict):  # As older versions take it.
        first_argument = first_argument.get("uid")
    script = ScriptCall(
        how=call.tool,
        source=source,
        arguments=[],
        node=first_argument,
        result=jsontext.try_loads(text),
        error=call.error,
    )
    events = list(read_script(page, script))
    return events or [page.add_snapshot(Snapshot(how=call.tool, text=text))]
