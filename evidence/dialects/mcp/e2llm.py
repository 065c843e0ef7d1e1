"""The tools of E2LLM."""

from collections.abc import Iterator

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Effect, Event, Snapshot
from stillframe._core.evidence.dialects.browsers import markup
from stillframe._core.evidence.dialects.browsers.page import Page
from stillframe._core.evidence.dialects.mcp import sifr
from stillframe._core.evidence.dialects.mcp.use import Use, first_text
from stillframe._core.evidence.dialects.payloads import Json, error_text

OWN_TOOL = "sifr_capture"
"""Its other tools have names that any server might use."""
_SNAPSHOTS = (OWN_TOOL, "query", "inspect", "read_page", "explore", "list_tabs")
_EFFECTS = ("act", "batch_act", "close_tab")


def has(tool: str) -> bool:
    return tool in _SNAPSHOTS or tool in _EFFECTS


def read(page: Page, use: Use) -> Iterator[Event]:
    value = sifr.value_of(use.text) if use.data is None else use.data
    result = value if isinstance(value, dict) else {}
    error = error_text(result["error"]) if result.get("error") else None
    if use.tool == "list_tabs" or (use.error and use.tool in _SNAPSHOTS):
        yield Snapshot(how=use.tool, text="" if use.error else use.text)
    elif use.tool in _SNAPSHOTS:
        snapshot = replace(sifr.snapshot(use.text, value), how=use.tool, error=error)
        if use.tool == OWN_TOOL:  # Ids are given afresh by each capture.
            page.arrive(snapshot.url)
        yield page.saw(replace(snapshot, image=use.image), surely=True)
    elif use.tool == "close_tab":
        yield Effect(action="close", error=error)
    else:
        batch = (it for it in use.arguments.values() if isinstance(it, list))
        steps = next(batch) if use.tool == "batch_act" else [use.arguments]
        yield from [replace(_effect(page, step), error=error) for step in steps]
        page.move(result.get("newUrl"))
        page.learn(sifr.elements(result.get("diff")), surely=True)


def _effect(page: Page, step: Json) -> Effect:
    action, target = step["action"], first_text(step, "target")
    if action in ("navigate", "open") and not page.knows(target or ""):
        return Effect(action=action, value=target or first_text(step, "url", "value"))
    element = target and (page.element(target) if page.knows(target) else markup.selected(target))
    action = "type" if action == "paste" else action
    return Effect(action=action, element=element or None, value=first_text(step, "value"))
