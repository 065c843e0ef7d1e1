"""Playwright's traces. One zip is one run, whatever number of traces it holds."""

from collections.abc import Iterator

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.entries import Request
from stillframe._core.evidence.datamodel.events import Check, Effect, Element, Event, Note, Source
from stillframe._core.evidence.dialects.browsers import markup
from stillframe._core.evidence.dialects.payloads import Json, error_text
from stillframe._core.evidence.importers.chat import text_of
from stillframe._core.evidence.importers.draft import Drafts
from stillframe._core.evidence.importers.formats.playwright_pages import Pages
from stillframe._core.evidence.importers.records import Input

_ACTIONS = {
    **dict.fromkeys(["goto", "reload", "goBack", "goForward", "setContent"], "navigate"),
    **dict.fromkeys(["click", "dblclick", "tap", "check", "uncheck", "mouseClick"], "click"),
    **dict.fromkeys(["fill", "type", "keyboardType", "keyboardInsertText"], "type"),
    **dict.fromkeys(["press", "keyboardPress"], "press"),
    **dict.fromkeys(["mouseWheel", "scrollIntoViewIfNeeded"], "scroll"),
    **dict.fromkeys(["evaluateExpression", "evaluateExpressionHandle"], "script"),
    "selectOption": "select",
    "newPage": "open",
    "close": "close",
    "hover": "hover",
    "setInputFiles": "upload",
    "dragAndDrop": "drag",
}
_VALUES = ("url", "value", "text", "key", "expression", "options")

Line = tuple[Source, Json]


def recognises(file: Input) -> bool:
    return bool(file.archive and any(name.endswith(".trace") for name in file.archive.names))


def read(file: Input, drafts: Drafts) -> None:
    assert file.archive
    draft, offset, effects = drafts.begin(), 0.0, 0
    timed: list[tuple[float, Source, Json, Json]] = []
    pages = Pages()
    for name in (name for name in file.archive.names if name.endswith((".trace", ".network"))):
        lines = list(_lines(file, name))
        ends = {line["callId"]: line for _, line in lines if line["type"] == "after"}
        for source, line in lines:
            draft.latest = source.place
            if (clock := _clock(line)) is not None:
                offset = offset or (line["wallTime"] - clock if "wallTime" in line else 0.0)
                timed.append((clock, source, line, ends.get(line.get("callId"), {})))
            if line["type"] == "frame-snapshot":
                pages.remember(line["snapshot"])
            elif line["type"] == "error":
                timed.append((float("inf"), source, line, {}))
    for clock, source, line, end in sorted(timed, key=lambda item: item[0]):
        time = None if line["type"] == "error" else draft.at((clock + offset) / 1000)
        where: Json = {"source": source, "time": time}
        if line["type"] in ("before", "action"):
            end = line if line["type"] == "action" else end
            effects += _action(line) is not None
            draft.at((end.get("endTime", clock) + offset) / 1000)
            draft.add(_call(line, end, pages, where | {"step": max(effects, 1)}))
        elif line["type"] != "context-options":
            for event in _others(line, pages, drafts, where | {"step": max(effects, 1)}):
                draft.add(event)


def _lines(file: Input, name: str) -> Iterator[Line]:
    assert file.archive
    for number, text in file.archive.lines(name):
        if isinstance(line := jsontext.try_loads(text), dict):
            # Up to version 3, a call's fields are one level down.
            yield Source(f"{name} line {number}"), line.get("metadata", {}) | line
        elif text.strip():
            file.warn(f"Line {number} of a trace is torn, and was left out.")


def _clock(line: Json) -> float | None:
    """Milliseconds on the clock that all traces of a zip share. None for what is not read."""
    inner = line.get("snapshot") or {}
    clocks: dict[str, float | None] = {
        "context-options": line.get("monotonicTime"),
        "before": line.get("startTime"),
        "action": line.get("startTime"),
        "frame-snapshot": inner.get("timestamp"),
        "resource-snapshot": inner.get("_monotonicTime"),
        "console": line.get("time"),
    }
    return clocks.get(line["type"])


def _action(call: Json) -> str | None:
    return None if call.get("class") == "Test" else _ACTIONS.get(call.get("method", ""))


def _call(call: Json, end: Json, pages: Pages, where: Json) -> Event:
    params, failure = call.get("params") or {}, end.get("error")
    error = error_text(failure) if failure else None if end else "the trace does not hold its end"
    seconds = (end["endTime"] - call["startTime"]) / 1000 if end.get("endTime") else None
    if action := _action(call):
        element = markup.selected(params["selector"]) if "selector" in params else None
        value = next((text_of(params[key]) for key in _VALUES if key in params), None)
        if action == "type" and value and pages.is_password(value):
            element = Element(id=params.get("selector", ""), secret=True)
        return Effect(
            action=action, element=element, value=value, error=error, seconds=seconds, **where
        )
    name = call.get("apiName") or call.get("title") or f"{call.get('class')}.{call.get('method')}"
    text = f"{name}: {error}" if error else name
    return Note(text=text, data={"call": name, "error": error}, seconds=seconds, **where)


def _others(line: Json, pages: Pages, drafts: Drafts, where: Json) -> Iterator[Event]:
    if line["type"] == "frame-snapshot":
        yield pages.snapshot(line["snapshot"], where)
    elif line["type"] == "resource-snapshot":
        request, status = line["snapshot"]["request"], line["snapshot"]["response"]["status"]
        clean = drafts.scrub(Request(method=request["method"], target=request["url"]))
        assert isinstance(clean, Request)
        outcome = status if status > 0 else "no reply"
        yield Note(by="raw", text=f"{clean.method} {clean.target} → {outcome}", **where)
    elif line["type"] == "console":
        yield Note(text=f"console.{line.get('messageType')}: {line.get('text')}", **where)
    else:
        yield Note(text=error_text(line), **where)
        yield Check(name="the test ran without error", ok=False, by="script", **where)
