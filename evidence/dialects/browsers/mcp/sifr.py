"""Parses SiFR, the page format of E2LLM, which comes as JSON or as text in sections."""

import re
from collections.abc import Iterator
from typing import Any

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Element, Snapshot
from stillframe._core.evidence.dialects.page.markup import element_from_tag
from stillframe._core.evidence.dialects.payloads import Json

_UNTRUSTED_WRAPPER = re.compile(
    r'<untrusted-content(?: source="([^"]*)")?[^>]*>\s*(.*)</untrusted-content>', re.DOTALL
)
_CODE_FENCE = re.compile(r"```\w*\n(.*)\n```", re.DOTALL)
_KEY_LINE = re.compile(r"^( *)(====\w+====|[\w-]+(?=:)):? *(.*?)\r?$", re.MULTILINE)
_NODE_KEYS = frozenset(["tag", "selector", "attributes", "aria", "text"])
_SALIENCE_TIERS = ("high", "med", "low")
_HTML_TAGS = {"link": "a", "image": "img"}


def parse_sifr(text: str) -> Any:
    """The structure in a tool's text, which may be fenced, or marked as untrusted. Or None."""
    text = text.strip()
    if wrapped := _UNTRUSTED_WRAPPER.match(text):
        text = wrapped[2].strip()
    if fenced := _CODE_FENCE.fullmatch(text):
        text = fenced[1]
    return _parse_text_form(text) if text.startswith("====") else jsontext.try_loads(text)


def snapshot_from_sifr(text: str, value: Any) -> Snapshot:
    """`text` is a tool's result, and `value` the structure in it."""
    sections = _normalize_section_names(value) if isinstance(value, dict) else {}
    metadata = sections.get("metadata") or sections
    if isinstance(sections.get("content"), str):  # From read_page.
        text = sections["content"]
    wrapped = _UNTRUSTED_WRAPPER.match(text)
    source_url = wrapped[1] if wrapped else None
    return Snapshot(
        url=metadata.get("url") or source_url,
        title=metadata.get("title"),
        text=text,
        elements=tuple(find_sifr_elements(value)),
    )


def find_sifr_elements(value: Any) -> Iterator[Element]:
    """The nodes in a result of any shape: in rows with an `id`, or by salience, tag and id."""
    if isinstance(value, list):
        for item in value:
            yield from find_sifr_elements(item)
    elif isinstance(value, dict):
        if isinstance(value.get("id"), str) and not _NODE_KEYS.isdisjoint(value):
            yield _to_element(value["id"], value.get("tag", ""), value)
            return
        for key, item in _normalize_section_names(value).items():
            if key in _SALIENCE_TIERS and isinstance(item, dict):
                yield from _find_tier_elements(item)
            elif key in ("data", "text") and isinstance(item, str):
                yield from find_sifr_elements(parse_sifr(item))
            elif key != "tabs":
                yield from find_sifr_elements(item)


def _find_tier_elements(nodes_by_tag: Json) -> Iterator[Element]:
    for tag, nodes in nodes_by_tag.items():
        if isinstance(nodes, dict):
            for id, node in nodes.items():
                if isinstance(node, dict):
                    yield _to_element(id, tag, node)


def _to_element(id: str, tag: str, node: Json) -> Element:
    aria = node.get("aria") or {}
    fields = node | (node.get("attributes") or {})
    fields["aria-label"] = aria.get("label") or fields.get("aria_label") or fields.get("aria-label")
    fields["role"] = aria.get("role") or fields.get("role")
    attributes = {name: value for name, value in fields.items() if isinstance(value, str)}
    html_tag = _HTML_TAGS.get(tag, tag).lower()
    return element_from_tag(id, html_tag, attributes, attributes.get("text", ""))


def _normalize_section_names(value: Json) -> Json:
    """Turn keys such as `====NODES====` into `nodes`."""
    return {
        key.strip("=").lower() if key.startswith("=") else key: item for key, item in value.items()
    }


def _parse_text_form(text: str) -> Json:
    """Parse the nested mappings of the text form. It is YAML, but nodes need no more than these."""
    root: Json = {}
    open_mappings: list[tuple[int, Json]] = []
    for indent, key, scalar in _KEY_LINE.findall(text):
        # A section's heading encloses even the keys that are not indented.
        depth = 0 if key.startswith("=") else len(indent) + 1
        while open_mappings and open_mappings[-1][0] >= depth:
            open_mappings.pop()
        parent = open_mappings[-1][1] if open_mappings else root
        if scalar:
            unquoted = jsontext.try_loads(scalar) if scalar.startswith('"') else None
            parent[key] = scalar if unquoted is None else unquoted
        else:
            parent[key] = {}
            open_mappings.append((depth, parent[key]))
    return root
