"""The elements that a prompt offers, in the ways that agents list them."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Element, Prompt
from stillframe._core.evidence.decisions.spans import json_spans
from stillframe._core.evidence.dialects.browsers import markup

_ROLES = (
    "link|button|textbox|searchbox|combobox|checkbox|radio|option|tab|menuitem|listbox|switch"
    "|slider|spinbutton|heading|img|image|input|select|textarea"
)
_ID = r"[a-z]{0,12}[-_]?\d[\w-]{0,12}"
_LEAD = (
    rf"(?:\[(?:\w+=)?(?P<a>{_ID})\]:?|(?:@|u?id=|ref=)(?P<b>{_ID}):?"
    rf"|(?P<c>{_ID})(?:\[:\]|[:.)]| ?[|=]| -|(?=\t| (?:{_ROLES})\b)))"
)
_NAME = r"""(?:"(?P<name>.*?)"|'(?P<single>.*?)')(?=$|[\s:,])"""
_LINES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # - link "Travel" [ref=e12]
        rf"(?P<role>\w+)(?: {_NAME})?(?: \[[^\]]*\])*? \[ref=(?P<a>[\w-]+)\]",
        # [12]<a title="Travel">Travel</a>
        rf"{_LEAD} ?<(?P<tag>\w+)(?P<attributes>[^>]*)>(?P<text>[^<]*?)(?:/>|<|$)",
        # a12: link "Travel"
        rf"{_LEAD} *\[?(?P<role>\w+)\]? {_NAME}",
        # link "Travel"
        rf"(?P<role>{_ROLES}) {_NAME}(?: *[\[(](?:u?id[=:] ?)?(?P<a>{_ID})[\])])?",
        # 0: Travel
        rf"{_LEAD}\s+(?:{_NAME}|(?P<text>\S.*))",
    )
]
_TAG = re.compile(r"<(a|button|input|select|textarea|option)\b([^<>]*)>([^<]*)", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""([\w-]{1,40})=(?:"([^"]*)"|'([^']*)'|([^\s/>]+))""")
_ID_KEYS = ("id", "ref", "uid", "index", "bid", "data-id")
_NAME_KEYS = ("name", "text", "label", "title", "aria-label")
_LONGEST_LINE = 1000


class Candidate(NamedTuple):
    element: Element
    nth: int = 0
    """How many of the same role and name come before it, as with a list's Add buttons."""

    def __str__(self) -> str:
        return f"{self.element} (number {self.nth + 1})" if self.nth else str(self.element)


def offered(prompt: Prompt) -> list[Candidate]:
    """Those of the latest message first, since a fresh snapshot may give an old id to another."""
    return [
        found
        for turn in reversed(prompt.messages)
        if turn.role != "assistant"
        for found in numbered(listed(turn.text))
        if found.element.role or turn.role != "system"  # Numbered rules are not candidates.
    ]


def numbered(elements: Iterable[Element]) -> Iterator[Candidate]:
    seen: set[Element] = set()
    namesakes: Counter[tuple[str, str]] = Counter()
    for element in elements:
        if element not in seen:
            seen.add(element)
            yield Candidate(element, namesakes[element.role, element.name])
            namesakes[element.role, element.name] += 1


def listed(text: str) -> Iterator[Element]:
    """The elements in a text: a line each, as JSON, or as HTML."""
    lines = text.split("\n")
    for line, below in zip(lines, [*lines[1:], ""], strict=True):
        if element := _on_line(line[:_LONGEST_LINE], below):
            yield element
        else:
            yield from (_tagged("", *tag) for tag in _TAG.findall(line))
    for start, end in json_spans(text):
        yield from _in_json(jsontext.try_loads(text[start:end]))


def _on_line(line: str, below: str) -> Element | None:
    bare = line.lstrip(" \t-*").rstrip()
    if not (match := next(filter(None, (form.match(bare) for form in _LINES)), None)):
        return None
    found = {key: value for key, value in match.groupdict().items() if value}
    id, text = found.get("a") or found.get("b") or found.get("c", ""), found.get("text", "")
    if "tag" in found:
        # browser-use puts an element's text on the next line, indented.
        inner = below if below.startswith("\t") and "]<" not in below else ""
        return _tagged(id, found["tag"], found.get("attributes", ""), text.strip() or inner)
    name = found.get("name") or found.get("single") or text
    return Element(id=id, role=found.get("role", "").lower(), name=name.replace('\\"', '"'))


def _tagged(id: str, tag: str, attributes: str, text: str) -> Element:
    given = {key: html.unescape("".join(value)) for key, *value in _ATTRIBUTE.findall(attributes)}
    id = id or _first(given, _ID_KEYS)
    return markup.element(id, tag.lower(), given, html.unescape(text).strip())


def _in_json(value: Any) -> Iterator[Element]:
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending += reversed(item)
        elif isinstance(item, dict):
            id, name = _first(item, _ID_KEYS), _first(item, _NAME_KEYS)
            if id and name and "action" not in item:  # An example of an answer offers nothing.
                yield Element(id=id, role=_first(item, ("role",)), name=name)
            pending += reversed(item.values())


def _first(fields: dict[str, Any], keys: Iterable[str]) -> str:
    return next((str(fields[key]) for key in keys if isinstance(fields.get(key), str | int)), "")
