"""browser-use's agent history: its three JSON shapes, and the object as it is printed."""

import html
import re
from typing import Any

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import (
    Check,
    Effect,
    Element,
    Note,
    Response,
    Snapshot,
    Source,
    ToolCall,
)
from stillframe._core.evidence.dialects.browsers import markup
from stillframe._core.evidence.dialects.models.turns import bare_images
from stillframe._core.evidence.dialects.payloads import Json
from stillframe._core.evidence.importers.chat import text_of
from stillframe._core.evidence.importers.draft import Draft, Drafts
from stillframe._core.evidence.importers.formats.python_repr import printed_object
from stillframe._core.evidence.importers.records import Input

_PRINTED = "AgentHistoryList(all_results="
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
_VALUES = ("url", "query", "text", "keys", "code")
_TAG = re.compile(r"<([\w-]+)([^>]*)>([^<]*)")
_ATTRIBUTE = re.compile(r'([\w-]{1,50})="([^"]*)"')


def recognises(file: Input) -> bool:
    if not file.is_json:
        return _PRINTED.encode() in file.head
    steps = file.first.get("history", [file.first])
    first = steps[0] if steps and isinstance(steps, list) else None
    return isinstance(first, dict) and {"model_output", "result", "state"} <= first.keys()


def read(file: Input, drafts: Drafts) -> None:
    if not file.is_json:
        _read_printed(file.whole(), drafts.begin())
    elif "history" not in file.first:
        draft = drafts.begin()
        for record in file.json_records():
            _read_step(record.fields, Source(record.place), draft)
    else:
        for record in file.json_records():
            draft = drafts.begin(record.place)
            for index, step in enumerate(record.fields["history"]):
                _read_step(step, Source(f"{record.place}/history/{index}"), draft)


def _read_step(step: Json, source: Source, draft: Draft) -> None:
    state, metadata = step.get("state") or {}, step.get("metadata") or {}
    where: Json = {"source": source, "time": draft.at(metadata.get("step_start_time"))}
    page = _snapshot(state, step.get("state_message"), where)
    draft.add(page)
    results = _listed(step.get("result"))
    if output := step.get("model_output"):
        calls = [call for action in _listed(output.get("action")) for call in _calls(action)]
        response = Response(
            text=jsontext.dumps({key: value for key, value in output.items() if key != "action"}),
            reasoning=output.get("thinking") or "",
            tool_calls=tuple(calls),
            input_tokens=metadata.get("input_tokens"),
            **where,
        )
        draft.add(response)
        touched = [*(state.get("interacted_element") or ()), *[None] * len(calls)]
        # An action with no result was never carried out: the page changed before its turn.
        for call, result, element in zip(calls, results, touched, strict=False):
            _add_effect(draft, call, _element(call, element, page), result, where)
    else:
        error = next((result["error"] for result in results if result.get("error")), None)
        draft.add(Response(error=error or "the history holds no answer", **where))
    where["time"] = draft.at(metadata.get("step_end_time"))
    for result in results:
        _add_result(draft, result, where)


def _read_printed(text: str, draft: Draft) -> None:
    start = text.index(_PRINTED)
    history, line = printed_object(text[start:]), text.count("\n", 0, start) + 1
    draft.lacks.append("which actions came in one answer (each counts as a response)")
    for index, action in enumerate(history["all_model_outputs"]):
        where: Json = {"source": Source(f"line {line}/all_model_outputs/{index}")}
        for call in _calls(action):
            draft.add(Response(tool_calls=(call,), **where))
            element = _element(call, action.get("interacted_element"), Snapshot())
            _add_effect(draft, call, element, {}, where)
    for index, result in enumerate(history["all_results"]):
        _add_result(draft, result, {"source": Source(f"line {line}/all_results/{index}")})


def _snapshot(state: Json, message: str | None, where: Json) -> Snapshot:
    items = state.get("items") or ()
    tags = [(item, _TAG.match(item["text"])) for item in items if not item.get("is_text_only")]
    return Snapshot(
        how="browser-use",
        url=state.get("url"),
        title=state.get("title"),
        text=message or "\n".join(item["text"] for item in items),
        elements=tuple(
            markup.element(
                str(item["index"]), tag[1], dict(_ATTRIBUTE.findall(tag[2])), html.unescape(tag[3])
            )
            for item, tag in tags
            if tag
        ),
        image=next(iter(bare_images(filter(None, [state.get("screenshot")]))), None),
        **where,
    )


def _calls(action: Json) -> list[ToolCall]:
    named = ((name, value) for name, value in action.items() if name != "interacted_element")
    return [ToolCall(name=name, arguments=value) for name, value in named if value is not None]


def _element(call: ToolCall, touched: Json | None, page: Snapshot) -> Element | None:
    if not isinstance(call.arguments, dict) or not (id := text_of(call.arguments.get("index"))):
        return None
    if touched:
        tag = (touched.get("node_name") or touched.get("tag_name") or "").lower()
        return markup.element(
            id, tag, touched.get("attributes") or {}, touched.get("ax_name") or ""
        )
    return next((element for element in page.elements if element.id == id), Element(id=id))


def _add_effect(
    draft: Draft, call: ToolCall, element: Element | None, result: Json, where: Json
) -> None:
    if call.name != "done":
        arguments = call.arguments if isinstance(call.arguments, dict) else {}
        value = next((text_of(arguments[key]) for key in _VALUES if key in arguments), None)
        action, error = _ACTIONS.get(call.name, call.name), result.get("error")
        draft.add(Effect(action=action, element=element, value=value, error=error, **where))


def _add_result(draft: Draft, result: Json, where: Json) -> None:
    if text := result.get("error") or result.get("extracted_content"):
        data = {key: result.get(key) for key in ("is_done", "error")}
        draft.add(Note(text=text, data=data, **where))
    if result.get("is_done") and result.get("success") is not None:
        draft.add(Check(name="success", ok=result["success"], by="agent", **where))
    if judgement := result.get("judgement"):
        draft.add(Check(name="judgement", ok=judgement["verdict"], by="script", **where))


def _listed(value: Any) -> list[Json]:
    """The oldest shape has one action and one result a step, outside any list."""
    return value if isinstance(value, list) else [value] if value else []
