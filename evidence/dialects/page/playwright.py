"""Reads the scripts that Playwright runs, over CDP and BiDi alike.

Playwright wraps each script, the agent's or its own, in a call to its "utility script". Its own
scripts then call methods of its "injected script", whose names tell what they do.
"""

import html
import json
import re
from collections.abc import Iterator
from itertools import dropwhile
from typing import Any

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Effect, Element, Event
from stillframe._core.evidence.dialects.page.aria_snapshot import parse_aria_json, parse_aria_yaml
from stillframe._core.evidence.dialects.page.markup import FIELD_TAGS, element_from_tag
from stillframe._core.evidence.dialects.page.scripts import ScriptCall, has_action, read_script
from stillframe._core.evidence.dialects.page.state import PageState

_WRAPPER = re.compile(r"\(utilityScript, \.\.\.\w+\) => utilityScript\.evaluate\((?:\w+, \w+, )?")
_NODE_PREVIEW = re.compile(r'<([\w-]+)((?:"[^"]*"|[^>])*+)>([^<]*)')
_ATTRIBUTE = re.compile(r'([^\s=]+)="([^"]*)')
_ROLE_SELECTOR = re.compile(r'([\w-]+)(?:.*?\[name=("(?:[^"\\]|\\.)*"))?')
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')
_TEXT_ENGINES = ("text", "internal:text", "internal:has-text", "internal:label", "internal:attr")
_FILTER_ENGINES = ("nth", "visible", "internal:describe")
_READS_ELEMENT = re.compile(r"\belement\d*\.(innerText|textContent|innerHTML)\b")
_INJECTED_METHOD = re.compile(r"\binjected\w*\.(\w+)\(")
_ACTING_METHODS = frozenset(["fill", "selectOptions", "dispatchEvent"])


def may_act(source: str, arguments: list[Any]) -> bool:
    """Whether a script that is about to run could be an effect, wrapped by Playwright or not."""
    if wrapper := _WRAPPER.match(source):
        source = _unwrap(ScriptCall("", source, arguments, None, None, None), wrapper.end()).source
    return has_action(source) or not _ACTING_METHODS.isdisjoint(_INJECTED_METHOD.findall(source))


def read_any_script(page: PageState, script: ScriptCall) -> Iterator[Event]:
    """Read a script, whether or not Playwright has wrapped it."""
    wrapper = _WRAPPER.match(script.source)
    if not wrapper:
        yield from read_script(page, script)
        return
    script = _unwrap(script, wrapper.end())
    methods = _INJECTED_METHOD.findall(script.source)
    for parts in _find_values("parts", script.arguments):
        page.selector_hint = _parse_selector(page, parts)
    if script.source.endswith(".previewNode(e)") and script.node:
        page.add_elements([_parse_preview(page, script.node, script.result)])
    elif not methods or "documentContent" in methods or _READS_ELEMENT.search(script.source):
        yield from _read_plain_script(page, script)
    elif not script.error:
        yield from _read_injected_call(page, script, methods)


def _read_plain_script(page: PageState, script: ScriptCall) -> Iterator[Event]:
    """Read a script that does what its source says."""
    if script.source.endswith("h.stop()"):  # The click or the hover is over.
        page.tab.click_target = None
    elif "inPagePrepareForScreenshots" not in script.source:
        yield from read_script(page, script._replace(result=_strip_log(script.result)))


def _read_injected_call(page: PageState, script: ScriptCall, methods: list[str]) -> Iterator[Event]:
    element = page.element(script.node)
    result = _strip_log(script.result)
    if "fill" in methods or "focusNode" in methods:
        page.tab.focused = element
    if "setupHitTargetInterceptor" in methods:
        page.tab.click_target = element
    elif "fill" in methods and result == "done":  # Dates and the like are set, not typed.
        text = next(_find_values("value", script.arguments))
        yield Effect(action="type", element=element, value=text)
    elif "selectOptions" in methods and isinstance(result, list):
        yield Effect(action="select", element=element, value=", ".join(result))
    elif "dispatchEvent" in methods and (target := element or _parse_log(page, script.result)):
        event_type = next(_find_values("type", script.arguments), None)
        action = "click" if event_type == "click" else "script"
        yield Effect(
            action=action, element=target, value=None if event_type == action else event_type
        )
    elif any("ariasnapshot" in method.lower() for method in methods):
        yield from _read_aria_snapshot(page, result)


def _read_aria_snapshot(page: PageState, tree: Any) -> Iterator[Event]:
    if isinstance(tree, dict):
        tree = tree.get("json") or tree.get("full") or tree.get("text")
    if tree:
        snapshot = parse_aria_yaml(tree) if isinstance(tree, str) else parse_aria_json(tree)
        yield page.add_snapshot(replace(snapshot, how="ariaSnapshot"), authoritative=True)


def _unwrap(script: ScriptCall, offset: int) -> ScriptCall:
    """The inner script. It stands in the wrapper at `offset`, or, in older versions, is passed."""
    if script.source.startswith('"', offset):
        source, end = json.JSONDecoder().raw_decode(script.source, offset)
        arguments, _ = json.JSONDecoder().raw_decode(script.source, end + len(", "))
    else:
        # The number of flags before it differs between versions.
        source, count, *rest = dropwhile(lambda it: not isinstance(it, str), script.arguments)
        arguments = rest[:count]
    arguments = [_deserialize(argument) for argument in arguments]
    # Code that is run on what a selector found is passed as text too. The innermost says the most.
    for key in ("functionText", "callbackText"):
        source = next(_find_values(key, arguments), source)
    return script._replace(source=source, arguments=arguments, result=_deserialize(script.result))


def _deserialize(value: Any) -> Any:
    """Undo Playwright's serialization of values, in its newer and its older form."""
    match value:
        case ["a", *items] | {"a": items}:
            return [_deserialize(item) for item in items]
        case ["o", *flat]:
            return dict(zip(flat[::2], map(_deserialize, flat[1::2]), strict=False))
        case {"o": pairs}:
            return {pair["k"]: _deserialize(pair.get("v")) for pair in pairs}
        case {"v": "undefined" | "null"}:
            return None
    return value


def _find_values(key: str, value: Any) -> Iterator[Any]:
    """The values of this key, at any depth."""
    if isinstance(value, dict) and key in value:
        yield value[key]
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _find_values(key, item)


def _strip_log(result: Any) -> Any:
    """A result without the log that a selector adds to it."""
    match result:
        case {"success": bool(), "value": {"result": inner}} | {"success": bool(), "value": inner}:
            return inner
        case {"success": bool()}:
            return None
    return result


def _parse_log(page: PageState, result: Any) -> Element | None:
    """The element that a selector's log says it resolved to."""
    log = result.get("log") if isinstance(result, dict) else None
    return _parse_preview(page, "", log) if log else None


def _parse_selector(page: PageState, parts: list[dict[str, Any]]) -> Element | None:
    """What the last part of a selector says of its element."""
    parts = [part for part in parts if part["name"] not in _FILTER_ENGINES]
    if not parts:
        return None
    engine, body = parts[-1]["name"], parts[-1]["source"]
    if engine == "aria-ref":
        return page.element(body)
    if engine in ("role", "internal:role") and (match := _ROLE_SELECTOR.match(body)):
        return Element(role=match[1], name=jsontext.try_loads(match[2] or '""') or "")
    if engine in _TEXT_ENGINES:
        quoted = _QUOTED.search(body)
        return Element(name=jsontext.try_loads(quoted[0]) if quoted else body)
    return None


def _parse_preview(page: PageState, node: str, preview: Any) -> Element:
    """An element from a preview such as `<a href="/x">Travel</a>`. It uses up the selector hint."""
    hint = page.selector_hint or Element()
    page.selector_hint = None
    match = _NODE_PREVIEW.search(preview or "")
    if not match:
        return replace(hint, id=node)
    tag, attribute_text, text = match.groups()
    attributes = {name: html.unescape(value) for name, value in _ATTRIBUTE.findall(attribute_text)}
    # A preview shows an ellipsis in place of nested elements, and at the end of a long text.
    if text == "…" or (text.endswith("…") and hint.name):
        text = ""
    if tag in FIELD_TAGS:
        attributes.setdefault("name", attributes.get("id", ""))
    element = element_from_tag(node, tag, attributes, text, hint.name)
    return replace(element, role=hint.role or element.role)
