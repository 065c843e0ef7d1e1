"""A model call's messages and tools, in each convention that spans use for them."""

from collections.abc import Iterator
from typing import Any

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Tool, Turn
from stillframe._core.evidence.dialects.models.base.parse import parse_tools, parse_turn
from stillframe._core.evidence.dialects.models.base.response import parse_tool_call
from stillframe._core.evidence.dialects.payloads import Json
from stillframe._core.evidence.importers.parsers.chat import (
    parse_openai_turn,
    parse_tool_calls,
    to_text,
)
from stillframe._core.evidence.importers.parsers.spans import TraceSpan, unflatten_list


def parse_attribute(value: Any) -> Any:
    """Attributes hold structure as JSON text. None if an exporter has cut that short."""
    return jsontext.try_loads(value) if isinstance(value, str) else value


def input_messages(span: TraceSpan) -> list[Turn]:
    attributes = _all_attributes(span)
    system: list[Turn] = []
    if instructions := attributes.get("gen_ai.system_instructions"):
        parts = parse_attribute(instructions) or [{"type": "text", "content": instructions}]
        system += _parse_parts({"role": "system", "parts": parts})
    return system + (
        _parse_json_list(attributes.get("gen_ai.input.messages"))
        or _parse_flat_list(attributes, "llm.input_messages", "gen_ai.prompt")
        or _parse_json_list(attributes.get("gen_ai.prompt") or attributes.get("ai.prompt.messages"))
        or [
            _parse_span_event(name.split(".")[1], fields)
            for name, fields in span.events
            if name.startswith("gen_ai.") and name.endswith(".message")
        ]
    )


def output_message(span: TraceSpan) -> Turn | None:
    attributes = _all_attributes(span)
    turns = (
        _parse_json_list(attributes.get("gen_ai.output.messages"))
        or _parse_flat_list(attributes, "llm.output_messages", "gen_ai.completion")
        or _parse_json_list(attributes.get("gen_ai.completion"))
        or [
            _parse_span_event("assistant", fields)
            for name, fields in span.events
            if name == "gen_ai.choice"
        ]
    )
    if turns:
        return turns[0]
    keys = ("gen_ai.output", "ai.response.text", "output.value")
    output = next((attributes[key] for key in keys if key in attributes), None)
    match parse_attribute(output):
        case [{"tool.name": _}, *_] as calls:
            parsed = (
                parse_tool_call("", call["tool.name"], call.get("tool.args")) for call in calls
            )
            return Turn(role="assistant", tool_calls=tuple(parsed))
    return None if output is None else Turn(role="assistant", text=to_text(output))


def offered_tools(span: TraceSpan) -> tuple[Tool, ...]:
    attributes = _all_attributes(span)
    definitions = list(parse_attribute(attributes.get("gen_ai.tool.definitions")) or ())
    for tool in unflatten_list(attributes, "llm.tools"):
        definitions.append(parse_attribute(tool.get("tool.json_schema")))
    for tool in unflatten_list(attributes, "llm.request.functions"):
        definitions.append(tool | {"parameters": parse_attribute(tool.get("parameters"))})
    name_keys = ("name", "type", "function")
    return parse_tools(
        [tool for tool in definitions if tool and any(key in tool for key in name_keys)]
    )


def _all_attributes(span: TraceSpan) -> Json:
    """Content may be on the span, or on one of its events."""
    on_events = {key: value for _, fields in span.events for key, value in fields.items()}
    return on_events | span.attributes


def _parse_json_list(value: Any) -> list[Turn]:
    messages = parse_attribute(value)
    if not isinstance(messages, list):
        return []
    turns: list[Turn] = []
    for message in messages:
        turns += _parse_parts(message) if "parts" in message else [parse_openai_turn(message)]
    return turns


def _parse_parts(message: Json) -> Iterator[Turn]:
    """A message of typed parts: a turn for each tool result in it, and one for the rest."""
    by_type: dict[str, list[Json]] = {}
    for part in message["parts"]:
        by_type.setdefault(part.get("type"), []).append(part)
    results = by_type.pop("tool_call_response", [])
    for part in results:
        text = to_text(part.get("response", part.get("result")))
        yield Turn(role="tool", text=text, answers=part.get("id"))
    if by_type or not results:
        calls = parse_tool_calls(by_type.pop("tool_call", ()))
        reasoning = "\n".join(part["content"] for part in by_type.pop("reasoning", ()))
        content = [part.get("content", "") for part in by_type.pop("text", ())]
        content += [part for parts in by_type.values() for part in parts]
        yield parse_turn(message["role"], content, tool_calls=calls, reasoning=reasoning)


def _parse_flat_list(attributes: Json, *prefixes: str) -> list[Turn]:
    return [
        _parse_flat_message(_strip_prefix(fields, "message."))
        for prefix in prefixes
        for fields in unflatten_list(attributes, prefix)
    ]


def _parse_flat_message(fields: Json) -> Turn:
    parts = [_strip_prefix(part, "message_content.") for part in unflatten_list(fields, "contents")]
    content = [
        {"image_url": part["image.image.url"]}
        if "image.image.url" in part
        else part.get("text", "")
        for part in parts
    ]
    calls = (
        _strip_prefix(_strip_prefix(call, "tool_call."), "function.")
        for call in unflatten_list(fields, "tool_calls")
    )
    return parse_turn(
        fields.get("role") or "user",
        content or to_text(fields.get("content")),
        tool_calls=parse_tool_calls(calls),
        answers=fields.get("tool_call_id"),
    )


def _parse_span_event(role: str, fields: Json) -> Turn:
    content = fields.get("content", fields.get("message"))
    body = parse_attribute(fields.get("gen_ai.event.content") or content)
    if not isinstance(body, dict) or not body.keys() & {"message", "content", "tool_calls"}:
        body = {"content": content}
    defaults = {"role": role, "tool_call_id": body.get("id")}
    return parse_openai_turn(defaults | body.get("message", body))


def _strip_prefix(fields: Json, prefix: str) -> Json:
    return {key.removeprefix(prefix): value for key, value in fields.items()}
