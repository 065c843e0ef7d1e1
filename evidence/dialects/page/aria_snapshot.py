"""Parses Playwright's aria snapshots, which are accessibility trees in YAML or in JSON."""

import re
from typing import Any

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Element, Snapshot
from stillframe._core.evidence.dialects.page.markup import element_from_role, format_outline_line

_YAML_NODE = re.compile(
    r"""^[ ]*-[ ](?:<changed>[ ])?
        (?P<quoted>'?)(?P<role>/?[a-z][\w-]*)(?:[ ](?P<name>"(?:[^"\\\n]|\\.)*"))?
        (?P<states>(?:[ ]\[[^\]\n]*\])*)'?(?::[ ]?(?P<value>.*))?$""",
    re.MULTILINE | re.VERBOSE,
)
_REF = re.compile(r"\[ref=(\w+)\]")


def parse_aria_yaml(text: str) -> Snapshot:
    """Parse lines such as `- link "Travel" [ref=e3]`."""
    elements: list[Element] = []
    for node in _YAML_NODE.finditer(text):
        role = node["role"]
        value = _unquote(node["value"] or "")
        if role == "/url" and elements:
            elements[-1] = replace(elements[-1], url=value)
        elif role != "text" and not role.startswith("/"):
            name = _unquote(node["name"] or "")
            if node["quoted"]:
                name = name.replace("''", "'")
            if role not in ("textbox", "searchbox", "combobox"):
                name = name or value
            ref = _REF.search(node["states"])
            elements.append(element_from_role(ref[1] if ref else "", role, name, value))
    return Snapshot(text=text, elements=tuple(elements))


def parse_aria_json(roots: list[Any]) -> Snapshot:
    """Parse the form in which newer versions of Playwright take the tree out of the page."""
    lines: list[str] = []
    elements: list[Element] = []
    stack = [(node, 0) for node in reversed(roots)]
    while stack:
        node, depth = stack.pop()
        if isinstance(node, str):
            node = {"role": "text", "text": node}
        text = node.get("text", "")
        element = element_from_role(
            node.get("ref", ""), node["role"], node.get("name", ""), text, node.get("url")
        )
        lines.append(format_outline_line(element, depth, text))
        if element.role != "text":
            elements.append(element)
        stack += [(child, depth + 1) for child in reversed(node.get("children", ()))]
    return Snapshot(text="\n".join(lines), elements=tuple(elements))


def _unquote(text: str) -> str:
    value = jsontext.try_loads(text) if text.startswith('"') else None
    return value if isinstance(value, str) else text
