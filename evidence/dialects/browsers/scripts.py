"""Telling from a script's source whether it reads the page, acts on it, or is only plumbing."""

import html
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from stillframe._core.evidence.datamodel.events import Effect, Element, Event, Snapshot
from stillframe._core.evidence.dialects.browsers import markup
from stillframe._core.evidence.dialects.browsers.page import Box, Page
from stillframe._core.evidence.dialects.payloads import as_written

# Longer than this, a script is a library being installed: it mentions everything and does nothing.
_LIBRARY = 30_000
_ONE_STATEMENT = 300

_ASSIGNED = r"\s*\+?=(?![=>])"
_ACTIONS = {
    "click": re.compile(r"\.click\(\s*\)"),
    "navigate": re.compile(
        rf"(?:\.location|^\s*location|\blocation\.href){_ASSIGNED}"
        r"|\blocation\.(?:assign|replace|reload)\(|\bhistory\.(?:back|forward|go)\("
    ),
    "open": re.compile(r"\bwindow\.open\("),
    "scroll": re.compile(rf"\bscroll(?:By|To)\(|\.scroll(?:Top|Left){_ASSIGNED}"),
    "script": re.compile(
        rf"\.(?:value|checked|selected|selectedIndex){_ASSIGNED}"
        r"|\.(?:submit|requestSubmit|execCommand|set\.call)\("
        r"|\bnew (?:Mouse|Pointer|Keyboard)Event\("
    ),
}
_INSERTS = re.compile(r"""\.execCommand\(\s*["']insertText["'], *\w+, *\w+\s*\)""")
_READS = re.compile(
    rf"\.(?:innerText|textContent|outerHTML|innerHTML|getHTML|documentContent)\b(?!{_ASSIGNED})"
    r"|XMLSerializer"
)
_PROBES = re.compile(r"\belements?FromPoint\b|\bactiveElement\b")
_PROPERTY = re.compile(
    r"(?:\(\) ?=> ?)?(?:window\.)?(document\.title|location\.href|document\.URL);?"
)
_SELECTOR = re.compile(r"""\b(querySelector|getElementById)\(\s*(["'`])(.+?)\2\s*\)""")
_ADDRESS = re.compile(r"""\s*(["'`])(.*?)\1""")
_TITLE = re.compile(r"<title[^<>]*>([^<]*)</title>", re.IGNORECASE)


class Script(NamedTuple):
    how: str
    source: str
    arguments: list[Any]
    node: str | None
    """The node that it was called on or with."""
    value: Any
    """What it returned, where that came by value."""
    error: str | None


def read(page: Page, script: Script) -> Iterator[Event]:
    source = script.source.strip()
    if len(source) > _LIBRARY:
        return
    node = script.node or _selected(page, source)
    element = page.element(node)
    _learn(page, source, node, script.value)
    if effect := _effect(source, element, script):
        yield effect
    is_field = element and (element.secret or element.role in ("textbox", "searchbox"))
    if _READS.search(source) and not _PROBES.search(source) and not is_field:
        yield from _snapshot(page, script, acted=bool(effect))


def _selected(page: Page, source: str) -> str | None:
    """The one selector that a script names."""
    if len(source) > _ONE_STATEMENT:
        return None
    found = {
        ("#" if by == "getElementById" else "") + it for by, _, it in _SELECTOR.findall(source)
    }
    if len(found) != 1:
        return None
    page.learn([element := markup.selected(found.pop())])
    return element.id


def _learn(page: Page, source: str, node: str | None, value: Any) -> None:
    if "scrollIntoView" in source or _ACTIONS["scroll"].search(source):
        page.scrolled()
    if ".focus(" in source:
        page.tab.focus = page.element(node)
    match value:
        case {"x": int() | float(), "y": int() | float()} if node:
            sides = [value.get(key) or 0 for key in ("x", "y", "width", "height")]
            page.measured.append(Box.sized(node, *sides))
        case str() if asked := _PROPERTY.fullmatch(source):
            if asked[1] == "document.title":
                page.title = value
            else:
                page.move(value)


def _effect(source: str, element: Element | None, script: Script) -> Effect | None:
    found = {action: match for action, it in _ACTIONS.items() if (match := it.search(source))}
    if not found:
        return None
    (action, match), *others = found.items()
    if not others and _INSERTS.search(source) and len(script.arguments) == 1:
        text = as_written(script.arguments[0])
        return Effect(action="type", element=element, value=text, error=script.error)
    if others or len(source) > _ONE_STATEMENT or action == "script":
        given = [it for it in script.arguments if isinstance(it, str | int | float)]
        call = f"({source})({as_written(given)[1:-1]})" if given else source
        return Effect(action="script", element=element, value=call, error=script.error)
    address = _ADDRESS.match(source, match.end()) if action in ("navigate", "open") else None
    value = address[2] if address else None if action == "click" and element else source
    return Effect(action=action, element=element, value=value, error=script.error)


def _snapshot(page: Page, script: Script, acted: bool) -> Iterator[Snapshot]:
    value = script.value
    if acted and not isinstance(value, str):
        return  # Such a script reports on what it did.
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = "\n".join(value)
    if script.error and not acted:
        yield page.saw(Snapshot(how=script.how, error=script.error))
    elif _holds_text(value):
        yield page.saw(written(script.how, as_written(value)))


def _holds_text(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_text, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and bool(value)


def written(how: str, text: str) -> Snapshot:
    """A snapshot of text, which may be a whole page of HTML."""
    title = _TITLE.search(text) if text[:9].lower().startswith(("<!doctype", "<html")) else None
    return Snapshot(how=how, text=text, title=html.unescape(title[1]).strip() if title else None)
