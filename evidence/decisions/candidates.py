"""Finds the elements that a prompt offers the model, in the formats in which agents list them."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Element
from stillframe._core.evidence.decisions.json_spans import find_json_spans
from stillframe._core.evidence.dialects.page.markup import element_from_tag

_ROLES = (
    "link|button|textbox|searchbox|combobox|checkbox|radio|option|tab|menuitem|listbox|switch"
    "|slider|spinbutton|heading|img|image|input|select|textarea"
)
_ID = r"[a-z]{0,12}[-_]?\d[\w-]{0,12}"
# The id that a line starts with: `[12]`, `uid=12` or `12:`.
_LEADING_ID = (
    rf"(?:\[(?:\w+=)?(?P<id>{_ID})\]:?|(?:@|u?id=|ref=)(?P<prefixed_id>{_ID}):?"
    rf"|(?P<bare_id>{_ID})(?:\[:\]|[:.)]| ?[|=]| -|(?=\t| (?:{_ROLES})\b)))"
)
_NAME = r"""(?:"(?P<name>.*?)"|'(?P<single_quoted_name>.*?)')(?=$|[\s:,])"""
_LINE_FORMATS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # - link "Travel" [ref=e12]
        rf"(?P<role>\w+)(?: {_NAME})?(?: \[[^\]]*\])*? \[ref=(?P<id>[\w-]+)\]",
        # [12]<a title="Travel">Travel</a>
        rf"{_LEADING_ID} ?<(?P<tag>[a-z][a-z\d]*\b)(?P<attributes>[^>]*)>"
        r"(?P<text>[^<]*?)(?:/>|<|$)",
        # a12: link "Travel"
        rf"{_LEADING_ID} *\[?(?P<role>\w+)\]? {_NAME}",
        # link "Travel"
        rf"(?P<role>{_ROLES}) {_NAME}(?: *[\[(](?:u?id[=:] ?)?(?P<id>{_ID})[\])])?",
        # 0: Travel
        rf"{_LEADING_ID}\s+(?:{_NAME}|(?P<text>\S.*))",
    )
]
_TAG = re.compile(r"<(a|button|input|select|textarea|option)\b([^<>]*)>([^<]*)", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""([\w-]{1,40})=(?:"([^"]*)"|'([^']*)'|([^\s/>]+))""")
_ID_KEYS = ("id", "ref", "uid", "index", "bid", "data-id")
_NAME_KEYS = ("name", "text", "label", "title", "aria-label")
# WebVoyager lists its elements on one line, with tabs between them.
_LINE_BREAK = re.compile(r"\n|;\t(?=\[\d+\]: )")
# browser-use starts a line with marks such as `|SHADOW(open)|`.
_LINE_PREFIX = re.compile(r"(?:[ \t*-]|\|[A-Z][\w() ]{1,30}\|)*")
# How each of the line formats begins. Most lines are prose, and fail here.
_LINE_START = re.compile(rf"""(?>{_LINE_PREFIX.pattern})(?i:\w++ ["'\[]|{_LEADING_ID})""")
_MAX_LINE_LENGTH = 1000


class Candidate(NamedTuple):
    """An element that the model could choose."""

    element: Element
    nth: int = 0
    """How many of the same role and name come before it, as with a list's Add buttons."""

    def __str__(self) -> str:
        return f"{self.element} (number {self.nth + 1})" if self.nth else str(self.element)


def to_candidates(elements: Iterable[Element]) -> Iterator[Candidate]:
    """Drop repeated elements, and number those that share a role and a name."""
    seen: set[Element] = set()
    counts: Counter[tuple[str, str]] = Counter()
    for element in elements:
        if element not in seen:
            seen.add(element)
            yield Candidate(element, counts[element.role, element.name])
            counts[element.role, element.name] += 1


def parse_elements(text: str) -> Iterator[Element]:
    """The elements that a text lists: one on each line, as HTML, or as JSON."""
    lines = _LINE_BREAK.split(text)
    for line, next_line in zip(lines, [*lines[1:], ""], strict=True):
        start = line[:_MAX_LINE_LENGTH]
        if _LINE_START.match(start) and (
            element := _parse_line(start, next_line[:_MAX_LINE_LENGTH])
        ):
            yield element
        elif "<" in line:
            yield from (_parse_tag("", *tag) for tag in _TAG.findall(line))
    for span in find_json_spans(text):
        yield from _find_in_json(jsontext.try_loads(text[slice(*span)]))


@lru_cache(maxsize=2048)  # A page often repeats most lines of the one before.
def _parse_line(line: str, next_line: str) -> Element | None:
    line = _LINE_PREFIX.sub("", line, count=1).rstrip()
    match = next(filter(None, (pattern.match(line) for pattern in _LINE_FORMATS)), None)
    if not match:
        return None
    groups = {key: value for key, value in match.groupdict().items() if value}
    id = groups.get("id") or groups.get("prefixed_id") or groups.get("bare_id", "")
    text = groups.get("text", "")
    if "tag" in groups:
        # browser-use puts an element's text on the next line, indented.
        text_below = next_line if next_line.startswith("\t") and "]<" not in next_line else ""
        attributes = groups.get("attributes", "")
        return _parse_tag(id, groups["tag"], attributes, text.strip() or text_below)
    name = groups.get("name") or groups.get("single_quoted_name") or text
    return Element(id=id, role=groups.get("role", "").lower(), name=name.replace('\\"', '"'))


def _parse_tag(id: str, tag: str, attribute_text: str, text: str) -> Element:
    attributes = {
        name: html.unescape("".join(value)) for name, *value in _ATTRIBUTE.findall(attribute_text)
    }
    id = id or _first_value(attributes, _ID_KEYS)
    return element_from_tag(id, tag.lower(), attributes, html.unescape(text).strip())


def _find_in_json(value: Any) -> Iterator[Element]:
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending += reversed(item)
        elif isinstance(item, dict):
            id = _first_value(item, _ID_KEYS)
            name = _first_value(item, _NAME_KEYS)
            if id and name and "action" not in item:  # An example of an answer offers nothing.
                yield Element(id=id, role=_first_value(item, ("role",)), name=name)
            pending += reversed(item.values())


def _first_value(fields: dict[str, Any], keys: Iterable[str]) -> str:
    return next((str(fields[key]) for key in keys if isinstance(fields.get(key), str | int)), "")
