"""SiFR, the page format of E2LLM, as JSON or as text in sections."""

import re
from collections.abc import Iterator
from typing import Any

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Element, Snapshot
from stillframe._core.evidence.dialects.browsers import markup
from stillframe._core.evidence.dialects.payloads import Json

_UNTRUSTED = re.compile(
    r'<untrusted-content(?: source="([^"]*)")?[^>]*>\s*(.*)</untrusted-content>', re.DOTALL
)
_FENCE = re.compile(r"```\w*\n(.*)\n```", re.DOTALL)
_LINE = re.compile(r"^( *)(====\w+====|[\w-]+(?=:)):? *(.*?)\r?$", re.MULTILINE)
_NODE_KEYS = frozenset(["tag", "selector", "attributes", "aria", "text"])
_TIERS = ("high", "med", "low")
_TAGS = {"link": "a", "image": "img"}


def value_of(text: str) -> Any:
    """The structure in a tool's text, which may be fenced, or marked as untrusted."""
    if wrapped := _UNTRUSTED.match(text := text.strip()):
        text = wrapped[2].strip()
    if fenced := _FENCE.fullmatch(text):
        text = fenced[1]
    return _outline(text) if text.startswith("====") else jsontext.try_loads(text)


def snapshot(text: str, value: Any) -> Snapshot:
    top = _sections(value) if isinstance(value, dict) else {}
    about = top.get("metadata") or top
    if isinstance(content := top.get("content"), str):  # From read_page.
        text = content
    source = wrapped[1] if (wrapped := _UNTRUSTED.match(text)) else None
    return Snapshot(
        url=about.get("url") or source,
        title=about.get("title"),
        text=text,
        elements=tuple(elements(value)),
    )


def elements(value: Any) -> Iterator[Element]:
    """The nodes in a result of any shape: in rows with an `id`, or by salience, tag and id."""
    if isinstance(value, list):
        for item in value:
            yield from elements(item)
    elif isinstance(value, dict):
        if isinstance(value.get("id"), str) and not _NODE_KEYS.isdisjoint(value):
            yield _element(value["id"], value.get("tag", ""), value)
            return
        for key, item in _sections(value).items():
            if key in _TIERS and isinstance(item, dict):
                yield from _tier(item)
            elif key in ("data", "text") and isinstance(item, str):
                yield from elements(value_of(item))
            elif key != "tabs":
                yield from elements(item)


def _tier(tags: Json) -> Iterator[Element]:
    for tag, nodes in tags.items():
        if isinstance(nodes, dict):
            yield from (_element(id, tag, it) for id, it in nodes.items() if isinstance(it, dict))


def _element(id: str, tag: str, node: Json) -> Element:
    aria = node.get("aria") or {}
    given = node | (node.get("attributes") or {})
    given |= {"aria-label": aria.get("label") or given.get("aria_label") or given.get("aria-label")}
    given |= {"role": aria.get("role") or given.get("role")}
    attributes = {name: value for name, value in given.items() if isinstance(value, str)}
    return markup.element(id, _TAGS.get(tag, tag).lower(), attributes, attributes.get("text", ""))


def _sections(value: Json) -> Json:
    return {key.strip("=").lower() if key[:1] == "=" else key: item for key, item in value.items()}


def _outline(text: str) -> Json:
    """The nested mappings of the text form. It is YAML, of which nodes need no more than this."""
    top: Json = {}
    stack = [(-2, top)]
    for indent, key, rest in _LINE.findall(text):
        depth = -1 if key.startswith("=") else len(indent)
        while stack[-1][0] >= depth:
            stack.pop()
        quoted = jsontext.try_loads(rest) if rest.startswith('"') else None
        stack[-1][1][key] = value = (rest if quoted is None else quoted) if rest else {}
        if isinstance(value, dict):
            stack.append((depth, value))
    return top
