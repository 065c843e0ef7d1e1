"""Tells from a script's source whether it reads the page, acts on it, or does neither."""

import html
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from stillframe._core.evidence.datamodel.events import Effect, Element, Event, Snapshot
from stillframe._core.evidence.dialects.gestures import SETS_FIELD
from stillframe._core.evidence.dialects.page.markup import element_from_selector
from stillframe._core.evidence.dialects.page.reachable import reachable_code
from stillframe._core.evidence.dialects.page.state import NodeBox, PageState
from stillframe._core.evidence.dialects.payloads import text_or_json

# Longer than this, a script is a library being installed: it mentions everything and does nothing.
_MAX_SCRIPT_LENGTH = 30_000
# Longer than this, a script is taken to do more than one thing.
_MAX_STATEMENT_LENGTH = 300

_ASSIGNMENT = r"\s*\+?=(?![=>])"
_ACTION_PATTERNS = {
    "click": re.compile(r"\.click\(\s*\)"),
    "navigate": re.compile(
        rf"(?:\.location|^\s*location|\blocation\.href){_ASSIGNMENT}"
        r"|\blocation\.(?:assign|replace|reload)\(|\bhistory\.(?:back|forward|go)\("
    ),
    "open": re.compile(r"\bwindow\.open\("),
    "scroll": re.compile(rf"\bscroll(?:By|To)\(|\.scroll(?:Top|Left){_ASSIGNMENT}"),
    "script": re.compile(
        rf"\.(?:value|checked|selected|selectedIndex){_ASSIGNMENT}"
        r"|\.(?:submit|requestSubmit|execCommand|set\.call)\("
        r"|\bnew (?:Mouse|Pointer|Keyboard)Event\("
    ),
}
_INSERTS_TEXT = re.compile(r"""\.execCommand\(\s*["']insertText["'], *\w+, *\w+\s*\)""")
_SELECTS_OPTION = re.compile(rf"\.selected(?:Index)?{_ASSIGNMENT}")
_DOES_MORE_THAN_SET = re.compile(
    r"""\.(?:submit|requestSubmit)\(|\bnew (?:Mouse|Pointer|Keyboard)Event\("""
    rf"""|\.checked{_ASSIGNMENT}|\.value{_ASSIGNMENT}\s*(?:\d|["'`][^"'`])"""
)
_READS_CONTENT = re.compile(
    rf"\.(?:innerText|textContent|outerHTML|innerHTML|getHTML|documentContent)\b(?!{_ASSIGNMENT})"
    r"|XMLSerializer"
)
_CHECKS_TARGET = re.compile(r"\belements?FromPoint\b|\bactiveElement\b")
_TITLE_OR_URL = re.compile(
    r"(?:\(\) ?=> ?)?(?:window\.)?(document\.title|location\.href|document\.URL);?"
)
_SELECTOR_CALL = re.compile(r"""\b(querySelector|getElementById)\(\s*(["'`])(.+?)\2\s*\)""")
_STRING_LITERAL = re.compile(r"""\s*(["'`])(.*?)\1""")
_TITLE_TAG = re.compile(r"<title[^<>]*>([^<]*)</title>", re.IGNORECASE)


class ScriptCall(NamedTuple):
    """A script that was run in a page, and what came of it."""

    how: str
    """The method or tool that ran it."""
    source: str
    arguments: list[Any]
    node: str | None
    """The node that it was called on or with."""
    result: Any
    """What it returned, where that came by value."""
    error: str | None


def read_script(page: PageState, script: ScriptCall) -> Iterator[Event]:
    source = script.source.strip()
    if len(source) > _MAX_SCRIPT_LENGTH:
        return
    node = script.node or _add_selected_element(page, source)
    element = page.element(node)
    code = reachable_code(source)
    _update_page(page, code, node, script.result)
    effect = _find_effect(source, element, script)
    if effect:
        yield effect
    is_field = element and (element.secret or element.role in ("textbox", "searchbox"))
    if _READS_CONTENT.search(code) and not _CHECKS_TARGET.search(code) and not is_field:
        yield from _read_result(page, script, has_effect=bool(effect))


def snapshot_from_text(how: str, text: str) -> Snapshot:
    """A snapshot of text. If that is a whole page of HTML, the snapshot gets its title."""
    is_html = text[:9].lower().startswith(("<!doctype", "<html"))
    title = _TITLE_TAG.search(text) if is_html else None
    return Snapshot(how=how, text=text, title=html.unescape(title[1]).strip() if title else None)


def has_action(source: str) -> bool:
    """Whether a script has a statement that acts on the page."""
    if len(source) > _MAX_SCRIPT_LENGTH:
        return False
    code = reachable_code(source.strip())
    return any(pattern.search(code) for pattern in _ACTION_PATTERNS.values())


def find_selector(source: str) -> str | None:
    """The selector of a short script that names just one."""
    if len(source) > _MAX_STATEMENT_LENGTH:
        return None
    selectors = {
        f"#{argument}" if function == "getElementById" else argument
        for function, _, argument in _SELECTOR_CALL.findall(source)
    }
    return selectors.pop() if len(selectors) == 1 else None


def _add_selected_element(page: PageState, source: str) -> str | None:
    """Add the element of a script's one selector to the page, and return its id."""
    selector = find_selector(source)
    if not selector:
        return None
    element = element_from_selector(selector)
    page.add_elements([element])
    return element.id


def _update_page(page: PageState, source: str, node: str | None, result: Any) -> None:
    """Note what a script shows of scrolling, the focus, a node's box, the title or the address."""
    if "scrollIntoView" in source or _ACTION_PATTERNS["scroll"].search(source):
        page.forget_positions()
    if ".focus(" in source:
        page.tab.focused = page.element(node)
    match result:
        case {"x": int() | float(), "y": int() | float()} if node:
            bounds = [result.get(key) or 0 for key in ("x", "y", "width", "height")]
            page.measured_boxes.append(NodeBox.at(node, *bounds))
        case str() if expression := _TITLE_OR_URL.fullmatch(source):
            if expression[1] == "document.title":
                page.title = result
            else:
                page.update_url(result)


def _find_effect(source: str, element: Element | None, script: ScriptCall) -> Effect | None:
    code = reachable_code(source)
    matches = [
        (action, match)
        for action, pattern in _ACTION_PATTERNS.items()
        if (match := pattern.search(code))
    ]
    if not matches:
        return None
    action, match = matches[0]
    value: str | None
    if len(matches) == 1 and _INSERTS_TEXT.search(code) and len(script.arguments) == 1:
        action = "type"
        value = text_or_json(script.arguments[0])
    elif script.node and _SELECTS_OPTION.search(code) and (options := _texts(script.arguments)):
        action = "select"
        value = ", ".join(options)
    elif len(matches) > 1 or len(source) > _MAX_STATEMENT_LENGTH or action == "script":
        is_helper = bool(script.node) and len(source) > _MAX_STATEMENT_LENGTH
        only_sets = action == "script" and not _DOES_MORE_THAN_SET.search(code)
        action = SETS_FIELD if is_helper and only_sets else "script"
        value = _format_call(source, script.arguments)
    elif action in ("navigate", "open") and (url := _STRING_LITERAL.match(code, match.end())):
        value = url[2]
    elif action == "click" and element:
        value = None
    else:
        value = source
    return Effect(action=action, element=element, value=value, error=script.error)


def _texts(arguments: list[Any]) -> list[str]:
    """The arguments that are texts, also within a list."""
    items = [item for it in arguments for item in (it if isinstance(it, list) else [it])]
    return [item for item in items if isinstance(item, str)]


def _format_call(source: str, arguments: list[Any]) -> str:
    """The source, called with those of its arguments that are texts or numbers."""
    scalars = [argument for argument in arguments if isinstance(argument, str | int | float)]
    return f"({source})({text_or_json(scalars)[1:-1]})" if scalars else source


def _read_result(page: PageState, script: ScriptCall, has_effect: bool) -> Iterator[Snapshot]:
    result = script.result
    if has_effect and not isinstance(result, str):
        return  # Such a script reports on what it did.
    if isinstance(result, list) and all(isinstance(item, str) for item in result):
        result = "\n".join(result)
    if script.error and not has_effect:
        yield page.add_snapshot(Snapshot(how=script.how, error=script.error))
    elif _contains_text(result):
        yield page.add_snapshot(snapshot_from_text(script.how, text_or_json(result)))


def _contains_text(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_contains_text, value.values()))
    if isinstance(value, list):
        return any(map(_contains_text, value))
    return isinstance(value, str) and bool(value)
