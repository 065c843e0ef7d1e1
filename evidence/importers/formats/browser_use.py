"""Imports browser-use's agent history: its three JSON shapes, and the object as it is printed."""

import html
import re
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import (
    Check,
    Effect,
    Element,
    Image,
    Note,
    Response,
    Snapshot,
    Source,
    ToolCall,
)
from stillframe._core.evidence.dialects.models.base.parse import parse_base64_images
from stillframe._core.evidence.dialects.page import markup
from stillframe._core.evidence.dialects.payloads import Json
from stillframe._core.evidence.importers.importer import Importer
from stillframe._core.evidence.importers.input_file import InputFile
from stillframe._core.evidence.importers.parsers.attached import (
    read_attached,
    to_image,
)
from stillframe._core.evidence.importers.parsers.chat import to_text
from stillframe._core.evidence.importers.parsers.python_repr import parse_repr
from stillframe._core.evidence.importers.parsers.unlogged import LACKS_PICTURES, mark_unlogged
from stillframe._core.evidence.importers.run_builder import RunBuilder, RunCollector, Where

_REPR_START = "AgentHistoryList(all_results="
_ACTIONS = {
    **dict.fromkeys(["go_to_url", "search_google", "search"], "navigate"),
    **dict.fromkeys(["click_element", "click_element_by_index"], "click"),
    **dict.fromkeys(["input_text", "input"], "type"),
    **dict.fromkeys(["select_dropdown_option", "select_dropdown"], "select"),
    **dict.fromkeys(["scroll_down", "scroll_up", "scroll_to_text"], "scroll"),
    "send_keys": "press",
    "open_tab": "open",
    "close_tab": "close",
    "evaluate": "script",
}
_VALUE_KEYS = ("url", "query", "text", "keys", "code")
_USER_REQUEST = re.compile(r"<user_request>(.*?)</user_request>", re.DOTALL)
_TAG = re.compile(r"<([\w-]+)([^>]*)>([^<]*)")
_ATTRIBUTE = re.compile(r'([\w-]{1,50})="([^"]*)"')


def recognises(file: InputFile) -> bool:
    if not file.is_json:
        return _REPR_START.encode() in file.head
    steps = file.first_record.get("history", [file.first_record])
    first = steps[0] if steps and isinstance(steps, list) else None
    return isinstance(first, dict) and {"model_output", "result", "state"} <= first.keys()


def read(file: InputFile, runs: RunCollector) -> None:
    if not file.is_json:
        _read_repr(file.read_text(), runs.begin())
    elif "history" not in file.first_record:
        run = runs.begin()
        for record in file.json_records():
            _read_step(record.fields, Source(record.place), run, file.path.parent)
    else:
        for record in file.json_records():
            run = runs.begin(record.place)
            for index, step in enumerate(record.fields["history"]):
                _read_step(step, Source(f"{record.place}/history/{index}"), run, file.path.parent)


# After the binary formats, whose recorded bodies may quote a printed history.
IMPORTER = Importer("a browser-use history", recognises, read, order=70)


def _read_step(step: Json, source: Source, run: RunBuilder, folder: Path) -> None:
    state = step.get("state") or {}
    metadata = step.get("metadata") or {}
    where: Where = {"source": source, "time": run.elapsed(metadata.get("step_start_time"))}
    # browser-use saves its own first navigation as step 0, with an answer and a page made up.
    is_harness = metadata.get("step_number") == 0 and state.get("title") == "Initial Actions"
    request = _USER_REQUEST.search(step.get("state_message") or "")
    task = run.attempt.task or (request[1].strip() if request else None)
    run.attempt = replace(run.attempt, task=task, lists_actions=True)
    image = _find_screenshot(state, folder)
    if state.get("screenshot_path") and not image:
        mark_unlogged(run, LACKS_PICTURES, source)
    page = _parse_snapshot(state, step.get("state_message"), image, where)
    if not is_harness:
        run.add(page)
    results = _to_list(step.get("result"))
    if output := step.get("model_output"):
        calls = [call for action in _to_list(output.get("action")) for call in _parse_calls(action)]
        response = Response(
            text=jsontext.dumps({key: value for key, value in output.items() if key != "action"}),
            reasoning=output.get("thinking") or "",
            tool_calls=tuple(calls),
            input_tokens=metadata.get("input_tokens"),
            **where,
        )
        if not is_harness:
            run.add(response)
        targets = chain(state.get("interacted_element") or (), repeat(None))
        # An action with no result was never carried out: the page changed before its turn.
        for call, result, target in zip(calls, results, targets, strict=False):
            _add_effect(run, call, _find_element(call, target, page), result, where)
    else:
        error = next((result["error"] for result in results if result.get("error")), None)
        run.add(Response(error=error or "the history holds no answer", **where))
    where["time"] = run.elapsed(metadata.get("step_end_time"))
    for result in results:
        _add_result(run, result, where)


def _read_repr(text: str, run: RunBuilder) -> None:
    start = text.index(_REPR_START)
    history = parse_repr(text[start:])
    line = text.count("\n", 0, start) + 1
    run.lacks.append("which actions came in one answer (each counts as a response)")
    for index, action in enumerate(history["all_model_outputs"]):
        where: Where = {"source": Source(f"line {line}/all_model_outputs/{index}")}
        for call in _parse_calls(action):
            run.add(Response(tool_calls=(call,), **where))
            element = _find_element(call, action.get("interacted_element"), Snapshot())
            _add_effect(run, call, element, {}, where)
    for index, result in enumerate(history["all_results"]):
        _add_result(run, result, {"source": Source(f"line {line}/all_results/{index}")})


def _find_screenshot(state: Json, folder: Path) -> Image | None:
    if state.get("screenshot"):
        return parse_base64_images([state["screenshot"]])[0]
    if not (path := state.get("screenshot_path")):
        return None
    # The path is on the author's machine. What is published keeps at least its last folder.
    parts = re.split(r"[/\\]", path)
    tails = ("/".join(parts[start:]) for start in range(max(len(parts) - 1, 1)))
    return next(filter(None, (to_image(read_attached(folder, tail)) for tail in tails)), None)


def _parse_snapshot(
    state: Json, message: str | None, image: Image | None, where: Where
) -> Snapshot:
    items = state.get("items") or ()
    elements = []
    for item in items:
        if not item.get("is_text_only") and (match := _TAG.match(item["text"])):
            tag, attributes, text = match.groups()
            parsed = dict(_ATTRIBUTE.findall(attributes))
            elements.append(
                markup.element_from_tag(str(item["index"]), tag, parsed, html.unescape(text))
            )
    return Snapshot(
        how="browser-use",
        url=state.get("url"),
        title=state.get("title"),
        text=message or "\n".join(item["text"] for item in items),
        elements=tuple(elements),
        image=image,
        **where,
    )


def _parse_calls(action: Json) -> list[ToolCall]:
    return [
        ToolCall(name=name, arguments=arguments)
        for name, arguments in action.items()
        if name != "interacted_element" and arguments is not None
    ]


def _find_element(call: ToolCall, target: Json | None, page: Snapshot) -> Element | None:
    """The element that a call names. `target` is the history's own description of it, if any."""
    id = to_text(call.arguments.get("index")) if isinstance(call.arguments, dict) else ""
    if not id:
        return None
    if target:
        tag = (target.get("node_name") or target.get("tag_name") or "").lower()
        return markup.element_from_tag(
            id, tag, target.get("attributes") or {}, target.get("ax_name") or ""
        )
    return next((element for element in page.elements if element.id == id), Element(id=id))


def _add_effect(
    run: RunBuilder, call: ToolCall, element: Element | None, result: Json, where: Where
) -> None:
    if call.name == "done":
        return
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    value = next((to_text(arguments[key]) for key in _VALUE_KEYS if key in arguments), None)
    action = _ACTIONS.get(call.name, call.name)
    run.add(Effect(action=action, element=element, value=value, error=result.get("error"), **where))


def _add_result(run: RunBuilder, result: Json, where: Where) -> None:
    if text := result.get("error") or result.get("extracted_content"):
        data = {key: result.get(key) for key in ("is_done", "error")}
        run.add(Note(text=text, data=data, **where))
    if result.get("is_done"):
        run.attempt = replace(run.attempt, answer=result.get("extracted_content") or "")
    if result.get("is_done") and result.get("success") is not None:
        run.add(Check(name="success", ok=result["success"], by="agent", **where))
    if judgement := result.get("judgement"):
        run.add(Check(name="judgement", ok=judgement["verdict"], by="judge", **where))


def _to_list(value: Any) -> list[Json]:
    """The oldest shape has one action and one result a step, outside any list."""
    if isinstance(value, list):
        return value
    return [value] if value else []
