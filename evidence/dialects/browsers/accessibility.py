"""Accessibility trees, as CDP and as Playwright give them."""

import re
from typing import Any

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Element, Snapshot
from stillframe._core.evidence.dialects.browsers import markup
from stillframe._core.evidence.dialects.payloads import Json

_BARE_ROLES = ("none", "generic", "LabelText", "paragraph", "MenuListPopup", "")
_YAML_NODE = re.compile(
    r"""^[ ]*-[ ](?P<quoted>'?)(?P<role>/?[a-z][\w-]*)(?:[ ](?P<name>"(?:[^"\\\n]|\\.)*"))?
        (?P<states>(?:[ ]\[[^\]\n]*\])*)'?(?::[ ]?(?P<value>.*))?$""",
    re.MULTILINE | re.VERBOSE,
)
_REF = re.compile(r"\[ref=(\w+)\]")


def from_cdp(listed: list[Json]) -> Snapshot:
    nodes = {node["nodeId"]: node for node in listed}
    children = {child for node in listed for child in node.get("childIds", ())}
    stack = [(id, 0, "") for id in reversed(nodes) if id not in children]
    lines, elements, root = [], [], Element()
    while stack:
        id, depth, above = stack.pop()
        if not (node := nodes.pop(id, None)):
            continue
        element, value = _cdp_element(node)
        if element.role == "RootWebArea":
            root = root if root.role else element
        elif _says_something(node, element, above):
            lines.append(markup.line(element, depth, value))
            elements.append(element)
            depth, above = depth + 1, value or element.name
        stack += [(child, depth, above) for child in reversed(node.get("childIds", ()))]
    text = "\n".join(lines)
    return Snapshot(url=root.url, title=root.name or None, text=text, elements=tuple(elements))


def _says_something(node: Json, element: Element, above: str) -> bool:
    if node.get("ignored") or element.role in ("InlineTextBox", "LineBreak"):
        return False
    if element.role == "StaticText":
        return element.name not in above
    return bool(element.name) or element.role not in _BARE_ROLES


def _cdp_element(node: Json) -> tuple[Element, str]:
    role, name, value = [
        str(node.get(key, {}).get("value", "")) for key in ("role", "name", "value")
    ]
    urls = [it["value"].get("value") for it in node.get("properties", ()) if it["name"] == "url"]
    id = str(node.get("backendDOMNodeId", ""))
    return markup.accessible(id, role, name.strip(), value, *urls[:1]), value


def from_yaml(text: str) -> Snapshot:
    """Playwright's aria snapshot, with lines such as `- link "Travel" [ref=e3]`."""
    elements: list[Element] = []
    for node in _YAML_NODE.finditer(text):
        role, value = node["role"], _unquoted(node["value"] or "")
        if role == "/url" and elements:
            elements[-1] = replace(elements[-1], url=value)
        elif role != "text" and not role.startswith("/"):
            name = _unquoted(node["name"] or "")
            name = name.replace("''", "'") if node["quoted"] else name
            if role not in ("textbox", "searchbox", "combobox"):
                name = name or value
            ref = _REF.search(node["states"])
            elements.append(markup.accessible(ref[1] if ref else "", role, name, value))
    return Snapshot(text=text, elements=tuple(elements))


def _unquoted(text: str) -> str:
    value = jsontext.try_loads(text) if text.startswith('"') else None
    return value if isinstance(value, str) else text


def from_json(roots: list[Any]) -> Snapshot:
    """The same snapshot as newer versions of Playwright take it out of the page."""
    lines, elements = [], []
    stack = [(node, 0) for node in reversed(roots)]
    while stack:
        node, depth = stack.pop()
        node = {"role": "text", "text": node} if isinstance(node, str) else node
        text = node.get("text", "")
        element = markup.accessible(
            node.get("ref", ""), node["role"], node.get("name", ""), text, node.get("url")
        )
        lines.append(markup.line(element, depth, text))
        elements += [element] if element.role != "text" else []
        stack += [(child, depth + 1) for child in reversed(node.get("children", ()))]
    return Snapshot(text="\n".join(lines), elements=tuple(elements))
