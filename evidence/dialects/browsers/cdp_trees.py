"""The three forms in which CDP describes a page."""

from collections.abc import Iterator

from evidence.dialects.browsers import markup
from evidence.dialects.browsers.page import Box, Page, pairs
from evidence.dialects.payloads import Json
from evidence.events import Element, Snapshot

_ELEMENT, _TEXT = 1, 3
_UNREAD_TAGS = ("script", "style", "noscript", "template")
_BARE_ROLES = ("none", "generic", "LabelText", "paragraph", "")
_MASK = "•"


def accessibility(page: Page, result: Json) -> Snapshot:
    nodes = {node["nodeId"]: node for node in result["nodes"]}
    children = {child for node in nodes.values() for child in node.get("childIds", ())}
    stack = [(id, 0, "") for id in reversed(nodes) if id not in children]
    lines, elements, root = [], [], None
    while stack:
        id, depth, above = stack.pop()
        if not (node := nodes.pop(id, None)):
            continue
        element, value = _accessible(node)
        if element.role == "RootWebArea":
            root = root or element
        elif _says_something(node, element, above):
            lines.append("  " * depth + str(element) + (f": {value}" if value else ""))
            elements += [element] if element.id else []
            depth, above = depth + 1, value or element.name
        stack += [(child, depth, above) for child in reversed(node.get("childIds", ()))]
    return page.saw(
        Snapshot(
            url=root and root.url,
            title=root and root.name,
            text="\n".join(lines),
            elements=tuple(elements),
        ),
        surely=True,
    )


def _says_something(node: Json, element: Element, above: str) -> bool:
    if node.get("ignored") or element.role in ("InlineTextBox", "LineBreak"):
        return False
    if element.role == "StaticText":
        return element.name not in ("", above)
    return bool(element.name) or element.role not in _BARE_ROLES


def _accessible(node: Json) -> tuple[Element, str]:
    role, name, value = (node.get(key, {}).get("value", "") for key in ("role", "name", "value"))
    url = next(
        (p["value"].get("value") for p in node.get("properties", ()) if p["name"] == "url"), None
    )
    value = str(value)
    # The tree does not mark a password field, but it masks what one holds.
    secret = bool(value) and not value.strip(_MASK)
    id = str(node.get("backendDOMNodeId", ""))
    return Element(id=id, role=role, name=name.strip(), url=url, secret=secret), value
