"""A model call's messages and tools, in each convention that spans use for them."""

import re
from collections.abc import Iterator
from typing import Any

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Tool, Turn
from stillframe._core.evidence.dialects.models.base.parse import (
    parse_base64_images,
    parse_tools,
    parse_turn,
)
from stillframe._core.evidence.dialects.models.base.response import parse_tool_call
from stillframe._core.evidence.dialects.models.openai_responses import OPENAI_RESPONSES
from stillframe._core.evidence.dialects.payloads import Json
from stillframe._core.evidence.importers.parsers.chat import (
    parse_openai_turn,
    parse_tool_calls,
    to_text,
)
from stillframe._core.evidence.importers.parsers.spans import TraceSpan, unflatten_list

# Its messages are left out, since they read as those of chat do.
_RESPONSES_ITEM = re.compile(r"reasoning|\w+_call(_output)?")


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
        or _parse_json_list(attributes.get("langfuse.observation.input"))
        or [
            _parse_span_event(name.split(".")[1], fields)
            for name, fields in span.events
            if name.startswith("gen_ai.") and name.endswith(".message")
        ]
        or _parse_json_list(attributes.get("input.value"))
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
        return _join_items(turns)
    keys = ("gen_ai.output", "ai.response.text", "langfuse.observation.output", "output.value")
    output = next((attributes[key] for key in keys if key in attributes), None)
    match parse_attribute(output):
        case [{"tool.name": _}, *_] as calls:
            parsed = (
                parse_tool_call("", call["tool.name"], call.get("tool.args")) for call in calls
            )
            return Turn(role="assistant", tool_calls=tuple(parsed))
        case {"choices": [{"message": dict(message)}, *_]} | ({"role": "assistant"} as message):
            return _join_items(_parse_json_list([message]))
        case {"object": "response", "output": [_, *_] as items} | ([_, *_] as items) if all(
            _is_message(item) for item in items
        ):
            return _join_items(_parse_json_list(items))
        case {"type": "function_call"} as item:
            return _join_items(_parse_json_list([item]))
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
    """A list of messages, alone or in the request that held it."""
    messages = parse_attribute(value)
    if isinstance(messages, dict):
        messages = messages.get("messages") or messages.get("input")
    if not isinstance(messages, list) or not any(map(_is_message, messages)):
        return []
    turns: list[Turn] = []
    for message in messages:
        if "parts" in message:
            turns += _parse_parts(message)
        elif _RESPONSES_ITEM.fullmatch(str(message.get("type"))):
            turns += OPENAI_RESPONSES.parse_request({"input": [dict(message)]}).messages
        else:
            turns.append(parse_openai_turn(message))
    return turns


def _is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    is_item = _RESPONSES_ITEM.fullmatch(str(value.get("type")))
    return bool(is_item or value.keys() & {"role", "content", "parts", "kwargs"})


def _join_items(turns: list[Turn]) -> Turn:
    """The Responses API gives one answer as several items. Other lists hold several choices."""
    if not any("type" in (turn.extra or ()) for turn in turns):
        return turns[0]
    return Turn(
        role="assistant",
        text="".join(turn.text for turn in turns),
        reasoning="\n\n".join(turn.reasoning for turn in turns if turn.reasoning),
        tool_calls=tuple(call for turn in turns for call in turn.tool_calls),
    )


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
        content += [_parse_media(part) for parts in by_type.values() for part in parts]
        yield parse_turn(message["role"], content, tool_calls=calls, reasoning=reasoning)


def _parse_media(part: Json) -> Json:
    """A picture in the form that `parse_turn` knows. Any other part stays as it is."""
    media_type = part.get("mime_type") or part.get("media_type") or ""
    if part.get("modality") == "image" or media_type.startswith("image/"):
        match part:
            case {"type": "uri", "uri": str(url)}:
                return {"image_url": url}
            case {"type": "blob" | "binary", "content": str(data)} if media_type:
                return {"image_url": f"data:{media_type};base64,{data}"}
            case {"type": "blob", "content": str(data)}:
                return {"image_url": parse_base64_images([data])[0].url}
    return part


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
