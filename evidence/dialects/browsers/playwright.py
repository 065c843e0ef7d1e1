"""Playwright's scripts. It wraps each one, the agent's or its own, in a call to a utility."""

import html
import json
import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Effect, Element, Event
from stillframe._core.evidence.dialects.browsers import accessibility, markup, scripts
from stillframe._core.evidence.dialects.browsers.page import Page
from stillframe._core.evidence.dialects.browsers.scripts import Script

_WRAPPER = re.compile(r"\(utilityScript, \.\.\.\w+\) => utilityScript\.evaluate\((?:\w+, \w+, )?")
_PREVIEW = re.compile(r'<([\w-]+)((?:"[^"]*"|[^>])*+)>([^<]*)')
_ATTRIBUTE = re.compile(r'([^\s=]+)="([^"]*)')
_ROLE_SELECTOR = re.compile(r'([\w-]+)(?:.*?\[name=("(?:[^"\\]|\\.)*"))?')
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')
_NAMING_ENGINES = ("text", "internal:text", "internal:has-text", "internal:label", "internal:attr")
_READS_ONE = re.compile(r"\belement\d*\.(innerText|textContent|innerHTML)\b")
_INJECTED_CALL = re.compile(r"\binjected\w*\.(\w+)\(")


def read(page: Page, script: Script) -> Iterator[Event]:
    """Read a script, from Playwright or not."""
    if not (wrapper := _WRAPPER.match(script.source)):
        yield from scripts.read(page, script)
        return
    script = _unwrapped(script, wrapper.end())
    calls = _INJECTED_CALL.findall(script.source)
    for parts in _under("parts", script.arguments):
        page.sought = _sought(page, parts)
    if script.source.endswith(".previewNode(e)") and script.node:
        page.learn([_previewed(page, script.node, script.value)])
    elif not calls or "documentContent" in calls or _READS_ONE.search(script.source):
        yield from _own_script(page, script)
    elif not script.error:
        yield from _injected(page, script, calls)


def _own_script(page: Page, script: Script) -> Iterator[Event]:
    """A script that does what its source says."""
    if script.source.endswith("h.stop()"):  # The click or the hover is over.
        page.tab.aim = None
    elif "inPagePrepareForScreenshots" not in script.source:
        yield from scripts.read(page, script._replace(value=_bare(script.value)))


def _injected(page: Page, script: Script, calls: list[str]) -> Iterator[Event]:
    element, value = page.element(script.node), _bare(script.value)
    if "fill" in calls or "focusNode" in calls:
        page.tab.focus = element
    if "setupHitTargetInterceptor" in calls:
        page.tab.aim = element
    elif "fill" in calls and value == "done":  # Dates and the like are set, not typed.
        yield Effect(action="type", element=element, value=next(_under("value", script.arguments)))
    elif "selectOptions" in calls and isinstance(value, list):
        yield Effect(action="select", element=element, value=", ".join(value))
    elif "dispatchEvent" in calls and (element := element or _resolved(page, script.value)):
        kind = next(_under("type", script.arguments), None)
        action = "click" if kind == "click" else "script"
        yield Effect(action=action, element=element, value=None if action == kind else kind)
    elif any("ariasnapshot" in call.lower() for call in calls):
        if isinstance(value, dict):
            value = value.get("json") or value.get("full") or value.get("text")
        if value:
            tree = accessibility.from_yaml if isinstance(value, str) else accessibility.from_json
            yield page.saw(replace(tree(value), how="ariaSnapshot"), surely=True)


def _unwrapped(script: Script, start: int) -> Script:
    """The inner script is written into the wrapper, or, by older versions, passed to it."""
    if script.source.startswith('"', start):
        source, end = json.JSONDecoder().raw_decode(script.source, start)
        arguments, _ = json.JSONDecoder().raw_decode(script.source, end + len(", "))
    else:
        source, count, *rest = script.arguments[3:]
        arguments = rest[:count]
    arguments = [_plain(argument) for argument in arguments]
    # Code that is run on what a selector found is passed as text too. The innermost says the most.
    for key in ("functionText", "callbackText"):
        source = next(_under(key, arguments), source)
    return script._replace(source=source, arguments=arguments, value=_plain(script.value))


def _plain(value: Any) -> Any:
    """Undo Playwright's way of writing values, in its newer and its older form."""
    match value:
        case ["a", *items] | {"a": items}:
            return [_plain(item) for item in items]
        case ["o", *flat]:
            return dict(zip(flat[::2], map(_plain, flat[1::2]), strict=False))
        case {"o": pairs}:
            return {pair["k"]: _plain(pair.get("v")) for pair in pairs}
        case {"v": "undefined" | "null"}:
            return None
    return value


def _under(key: str, value: Any) -> Iterator[Any]:
    """What stands under this key, at any depth."""
    if isinstance(value, dict) and key in value:
        yield value[key]
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _under(key, item)


def _bare(value: Any) -> Any:
    """A result without the log that a selector adds to it."""
    match value:
        case {"success": bool(), "value": {"result": inner}} | {"success": bool(), "value": inner}:
            return inner
        case {"success": bool()}:
            return None
    return value


def _sought(page: Page, parts: list[dict[str, Any]]) -> Element | None:
    """What the last step of a selector says of its element."""
    steps = [part for part in parts if part["name"] not in ("nth", "visible", "internal:describe")]
    engine, body = (steps[-1]["name"], steps[-1]["source"]) if steps else ("", "")
    if engine == "aria-ref":
        return page.element(body)
    if engine in ("role", "internal:role") and (match := _ROLE_SELECTOR.match(body)):
        return Element(role=match[1], name=jsontext.try_loads(match[2] or '""') or "")
    if engine in _NAMING_ENGINES:
        return Element(name=jsontext.try_loads(name[0]) if (name := _QUOTED.search(body)) else body)
    return None


def _resolved(page: Page, value: Any) -> Element | None:
    log = value.get("log") if isinstance(value, dict) else None
    return _previewed(page, "", log) if log else None


def _previewed(page: Page, node: str, preview: Any) -> Element:
    """An element from a preview such as `<a href="/x">Travel</a>`, and from its selector."""
    sought, page.sought = page.sought or Element(), None
    if not (match := _PREVIEW.search(preview or "")):
        return replace(sought, id=node)
    attributes = {name: html.unescape(value) for name, value in _ATTRIBUTE.findall(match[2])}
    # A preview shows an ellipsis in place of nested elements, and at the end of a long text.
    text = "" if match[3] == "…" or (match[3].endswith("…") and sought.name) else match[3]
    if match[1] in markup.FIELDS:
        attributes.setdefault("name", attributes.get("id", ""))
    element = markup.element(node, match[1], attributes, text, sought.name)
    return replace(element, role=sought.role or element.role)
