"""Imports Playwright's traces. One zip is one run, whatever number of traces it holds."""

import math
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.attempt import Attempt
from stillframe._core.evidence.datamodel.entries import Request
from stillframe._core.evidence.datamodel.events import (
    Check,
    Effect,
    Element,
    Event,
    Note,
    Snapshot,
    Source,
)
from stillframe._core.evidence.dialects.browsers.cdp.snapshots import snapshot_from_nodes
from stillframe._core.evidence.dialects.page import markup
from stillframe._core.evidence.dialects.page.state import PageState
from stillframe._core.evidence.dialects.payloads import Json, error_text
from stillframe._core.evidence.importers.importer import Importer
from stillframe._core.evidence.importers.input_file import InputFile
from stillframe._core.evidence.importers.parsers.attached import to_image
from stillframe._core.evidence.importers.parsers.chat import to_text
from stillframe._core.evidence.importers.run_builder import RunBuilder, RunCollector, Where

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
_VALUE_KEYS = ("url", "value", "text", "key", "expression", "options")
_ELEMENT_NODE, _TEXT_NODE = 1, 3
# A few references to references could otherwise stand for billions of nodes.
_MAX_NODES = 2_000_000


class _TimedLine(NamedTuple):
    milliseconds: float
    source: Source
    line: Json
    end: Json
    """For the start of a call, the line that ends it, if the trace holds one."""


def recognises(file: InputFile) -> bool:
    return bool(file.archive and any(name.endswith(".trace") for name in file.archive.names))


def read(file: InputFile, runs: RunCollector) -> None:
    run = runs.begin()
    snapshots = _DomSnapshots()
    timeline, epoch_offset = _read_timeline(file, run, snapshots)
    secret_keys = _find_secret_keys(timeline, snapshots)
    actions = 0
    frame: Snapshot | None = None
    for milliseconds, source, line, end in _without_passing_frames(timeline):
        time = (
            None if line["type"] == "error" else run.elapsed((milliseconds + epoch_offset) / 1000)
        )
        is_call = line["type"] in ("before", "action")
        if is_call and _action_of(line):
            actions += 1
            if frame:
                run.add(replace(frame, step=actions))
                frame = None
        where: Where = {"source": source, "time": time, "step": max(actions, 1)}
        if is_call:
            run.elapsed((end.get("endTime", milliseconds) + epoch_offset) / 1000)
            call = _parse_call(line, end, snapshots, where)
            if isinstance(call, Effect) and source.place in secret_keys:
                call = replace(call, element=Element(id="keyboard", secret=True))
            run.add(call)
        elif line["type"] == "screencast-frame":
            frame = _parse_frame(line, file, where)
        elif line["type"] != "context-options":
            for event in _parse_other_line(line, snapshots, runs, where):
                run.add(event)
    if frame:
        run.add(frame)


IMPORTER = Importer("a Playwright trace", recognises, read, order=30)


def _read_timeline(
    file: InputFile, run: RunBuilder, snapshots: "_DomSnapshots"
) -> tuple[list[_TimedLine], float]:
    """The lines of all traces in order of time, and what to add to their clock to get the date."""
    assert file.archive
    timeline = []
    epoch_offset = 0.0
    for name in file.archive.names:
        if not name.endswith((".trace", ".network")):
            continue
        lines = list(_read_lines(file, name))
        ends = {line["callId"]: line for _, line in lines if line["type"] == "after"}
        for source, line in lines:
            run.latest_place = source.place
            if line["type"] == "context-options" and line.get("title"):
                run.attempt = _parse_title(line["title"])
            milliseconds = _monotonic_time(line)
            if milliseconds is not None:
                if not epoch_offset and "wallTime" in line:
                    epoch_offset = line["wallTime"] - milliseconds
                # Older traces give a call's start and end in one line.
                end = line if line["type"] == "action" else ends.get(line.get("callId"), {})
                timeline.append(_TimedLine(milliseconds, source, line, end))
            if line["type"] == "frame-snapshot":
                snapshots.add(line["snapshot"])
            elif line["type"] == "error":  # A test's error has no time, and comes last.
                timeline.append(_TimedLine(math.inf, source, line, {}))
    return sorted(timeline, key=lambda timed: timed.milliseconds), epoch_offset


def _find_secret_keys(timeline: list[_TimedLine], snapshots: "_DomSnapshots") -> set[str]:
    """The places of the key presses that together typed a password."""
    calls = (it for it in timeline if it.line["type"] in ("before", "action"))
    keys = [
        (it.source.place, str((it.line.get("params") or {}).get("key", "")))
        for it in calls
        if _action_of(it.line)
    ]
    places: set[str] = set()
    for is_character, row in groupby(keys, key=lambda pair: len(pair[1]) == 1):
        row_places, characters = zip(*row, strict=True)
        if is_character and len(characters) > 2 and snapshots.is_password("".join(characters)):
            places.update(row_places)
    return places


def _parse_title(title: str) -> Attempt:
    """A test's title is its file and line, and then its name. The line is no part of its id."""
    file, separator, name = title.partition(" \N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} ")
    if not separator:
        return Attempt(task=title)
    return Attempt(task_id=re.sub(r":\d+$", "", file) + separator + name, task=name)


def _without_passing_frames(timeline: list[_TimedLine]) -> list[_TimedLine]:
    """Of a screencast, only the last frame before each action and the very last one stay."""
    kept = []
    wants_frame = True
    for timed in reversed(timeline):
        is_frame = timed.line["type"] == "screencast-frame"
        if wants_frame or not is_frame:
            kept.append(timed)
        wants_frame = not is_frame and (wants_frame or bool(_action_of(timed.line)))
    return kept[::-1]


def _parse_frame(line: Json, file: InputFile, where: Where) -> Snapshot | None:
    assert file.archive
    name = line.get("file") or f"resources/{line.get('sha1')}"
    image = to_image(file.archive.read(name)) if name in file.archive.names else None
    return Snapshot(how="screencast", image=image, **where) if image else None


def _read_lines(file: InputFile, name: str) -> Iterator[tuple[Source, Json]]:
    assert file.archive
    for number, text in file.archive.byte_lines(name):
        line = jsontext.try_loads(text)
        if isinstance(line, dict):
            # Up to version 3, a call's fields are one level down.
            yield Source(f"{name} line {number}"), line.get("metadata", {}) | line
        elif text.strip():
            file.warn(f"Line {number} of a trace is torn, and was left out.")


def _monotonic_time(line: Json) -> float | None:
    """Milliseconds on the clock that all traces of a zip share. None for what is not imported."""
    snapshot = line.get("snapshot") or {}
    by_type: dict[str, float | None] = {
        "context-options": line.get("monotonicTime"),
        "before": line.get("startTime"),
        "action": line.get("startTime"),
        "frame-snapshot": snapshot.get("timestamp"),
        "resource-snapshot": snapshot.get("_monotonicTime"),
        "screencast-frame": line.get("timestamp"),
        "console": line.get("time"),
    }
    return by_type.get(line["type"])


def _action_of(call: Json) -> str | None:
    return None if call.get("class") == "Test" else _ACTIONS.get(call.get("method", ""))


def _parse_call(call: Json, end: Json, snapshots: "_DomSnapshots", where: Where) -> Event:
    error = None
    if not end:
        error = "the trace does not hold its end"
    elif end.get("error"):
        error = error_text(end["error"])
    seconds = (end["endTime"] - call["startTime"]) / 1000 if end.get("endTime") else None
    if action := _action_of(call):
        params = call.get("params") or {}
        element = markup.element_from_selector(params["selector"]) if "selector" in params else None
        value = next((to_text(params[key]) for key in _VALUE_KEYS if key in params), None)
        if action == "type" and value and snapshots.is_password(value):
            element = Element(id=params.get("selector", ""), secret=True)
        return Effect(
            action=action, element=element, value=value, error=error, seconds=seconds, **where
        )
    name = call.get("apiName") or call.get("title") or f"{call.get('class')}.{call.get('method')}"
    text = f"{name}: {error}" if error else name
    return Note(text=text, data={"call": name, "error": error}, seconds=seconds, **where)


def _parse_other_line(
    line: Json, snapshots: "_DomSnapshots", runs: RunCollector, where: Where
) -> Iterator[Event]:
    if line["type"] == "frame-snapshot":
        yield snapshots.to_event(line["snapshot"], where)
    elif line["type"] == "resource-snapshot":
        request = line["snapshot"]["request"]
        status = line["snapshot"]["response"]["status"]
        clean = runs.scrub(Request(method=request["method"], target=request["url"]))
        assert isinstance(clean, Request)
        outcome = status if status > 0 else "no reply"
        yield Note(by="raw", text=f"{clean.method} {clean.target} → {outcome}", **where)
    elif line["type"] == "console":
        yield Note(text=f"console.{line.get('messageType')}: {line.get('text')}", **where)
    else:
        yield Note(text=error_text(line), **where)
        yield Check(name="the test ran without error", ok=False, by="script", **where)


class _DomSnapshots:
    """A trace's DOM snapshots.

    A node is a text, `[TAG, ATTRIBUTES, *CHILDREN]`, or `[[BACK, NUMBER]]`, which refers to a node
    of the snapshot that was taken BACK snapshots earlier in the same frame.
    """

    def __init__(self) -> None:
        self._frames: dict[str, list[list[Any]]] = {}
        """For each snapshot of each frame, its own nodes, children before their parent."""
        self._node_count = 0
        self._passwords: set[str] = set()
        self._secret_names: set[str] = set()

    def add(self, snapshot: Json) -> None:
        history = self._frames.setdefault(snapshot["frameId"], [])
        snapshot["index"] = len(history)
        nodes: list[Any] = []
        _collect_nodes(snapshot["html"], nodes)
        history.append(nodes)
        for node in nodes:
            self._add_password(node)

    def _add_password(self, node: Any) -> None:
        """A field that was secret stays so after "Show" has made it a plain one."""
        match node:
            case ["INPUT", dict(attributes), *_]:
                name = attributes.get("id") or attributes.get("name")
                if markup.is_secret_field("input", attributes) or name in self._secret_names:
                    self._secret_names.update(filter(None, [name]))
                    self._passwords.update(filter(None, [attributes.get("__playwright_value_")]))

    def is_password(self, typed: str) -> bool:
        """Whether a password field held this. A selector seldom tells, and a keyboard has none."""
        return any(
            typed == password or (len(typed) >= 4 and typed in password)
            for password in self._passwords
        )

    def to_event(self, snapshot: Json, where: Where) -> Snapshot:
        self._node_count = 0
        history = self._frames[snapshot["frameId"]]
        root = self._to_cdp_node(snapshot["html"], history, snapshot["index"])
        event = snapshot_from_nodes(PageState(), [root])
        # These numbers are not the browser's, and mean nothing outside this snapshot.
        elements = tuple(replace(element, id="") for element in event.elements)
        return replace(event, how="trace", url=snapshot.get("frameUrl"), elements=elements, **where)

    def _to_cdp_node(self, node: Any, history: list[list[Any]], index: int) -> Json:
        self._node_count += 1
        if self._node_count > _MAX_NODES:
            raise ValueError(f"a snapshot has more than {_MAX_NODES:,} nodes")
        ids = {"nodeId": self._node_count, "backendNodeId": self._node_count}
        if isinstance(node, str) or not node:
            return ids | {"nodeType": _TEXT_NODE, "nodeName": "#text", "nodeValue": node or ""}
        if isinstance(node[0], list):
            back, number = node[0]
            return self._to_cdp_node(history[index - back][number], history, index - back)
        attributes = node[1] if len(node) > 1 else {}
        return ids | {
            "nodeType": _ELEMENT_NODE,
            "nodeName": node[0],
            "localName": node[0].lower(),
            "attributes": [part for pair in attributes.items() for part in pair],
            "children": [self._to_cdp_node(child, history, index) for child in node[2:]],
        }


def _collect_nodes(node: Any, nodes: list[Any]) -> None:
    if isinstance(node, str):
        nodes.append(node)
    elif node and isinstance(node[0], str):
        for child in node[2:]:
            _collect_nodes(child, nodes)
        nodes.append(node)
