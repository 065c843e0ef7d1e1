"""A model call's messages, in each convention that spans use for them."""

from collections.abc import Iterator
from typing import Any

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Tool, Turn
from stillframe._core.evidence.dialects.models.answer import tool_call
from stillframe._core.evidence.dialects.models.turns import tools, turn
from stillframe._core.evidence.dialects.payloads import Json
from stillframe._core.evidence.importers.chat import openai_turn, text_of, tool_calls
from stillframe._core.evidence.importers.formats.spans import Span, nested


def unpacked(value: Any) -> Any:
    """Attributes hold structure as JSON text, which an exporter may have cut short."""
    return jsontext.try_loads(value) if isinstance(value, str) else value


def asked(span: Span) -> list[Turn]:
    found = _merged(span)
    system = found.get("gen_ai.system_instructions")
    parts = unpacked(system) or [{"type": "text", "content": system}]
    return [
        *(_with_parts({"role": "system", "parts": parts}) if system else ()),
        *(
            _listed(found.get("gen_ai.input.messages"))
            or _flattened(found, "llm.input_messages", "gen_ai.prompt")
            or _listed(found.get("gen_ai.prompt") or found.get("ai.prompt.messages"))
            or [
                _from_event(name.split(".")[1], fields)
                for name, fields in span.events
                if name.startswith("gen_ai.") and name.endswith(".message")
            ]
        ),
    ]


def answered(span: Span) -> Turn | None:
    found = _merged(span)
    turns = (
        _listed(found.get("gen_ai.output.messages"))
        or _flattened(found, "llm.output_messages", "gen_ai.completion")
        or _listed(found.get("gen_ai.completion"))
        or [_from_event("assistant", fields) for n, fields in span.events if n == "gen_ai.choice"]
    )
    if turns:
        return turns[0]
    output = found.get("gen_ai.output", found.get("ai.response.text", found.get("output.value")))
    match unpacked(output):
        case [{"tool.name": _}, *_] as calls:
            called = tuple(tool_call("", c["tool.name"], c.get("tool.args")) for c in calls)
            return Turn(role="assistant", tool_calls=called)
    return None if output is None else Turn(role="assistant", text=text_of(output))


def offered(span: Span) -> tuple[Tool, ...]:
    found = _merged(span)
    described = [
        *(unpacked(found.get("gen_ai.tool.definitions")) or ()),
        *(unpacked(tool.get("tool.json_schema")) for tool in nested(found, "llm.tools")),
        *(
            tool | {"parameters": unpacked(tool.get("parameters"))}
            for tool in nested(found, "llm.request.functions")
        ),
    ]
    named = ("name", "type", "function")
    return tools([tool for tool in described if tool and any(key in tool for key in named)])


def _merged(span: Span) -> Json:
    """Content may be on the span, or on one of its events."""
    return {k: v for _, fields in span.events for k, v in fields.items()} | span.attributes


def _listed(value: Any) -> list[Turn]:
    messages = unpacked(value)
    return [
        each
        for message in (messages if isinstance(messages, list) else ())
        for each in (_with_parts(message) if "parts" in message else [openai_turn(message)])
    ]


def _with_parts(message: Json) -> Iterator[Turn]:
    kinds: dict[str, list[Json]] = {}
    for part in message["parts"]:
        kinds.setdefault(part.get("type"), []).append(part)
    for part in (results := kinds.pop("tool_call_response", [])):
        text = text_of(part.get("response", part.get("result")))
        yield Turn(role="tool", text=text, answers=part.get("id"))
    if kinds or not results:
        calls = tool_calls(kinds.pop("tool_call", ()))
        reasoning = "\n".join(part["content"] for part in kinds.pop("reasoning", ()))
        content = [part.get("content", "") for part in kinds.pop("text", ())]
        content += [part for parts in kinds.values() for part in parts]
        yield turn(message["role"], content, tool_calls=calls, reasoning=reasoning)


def _flattened(attributes: Json, *prefixes: str) -> list[Turn]:
    return [_from_flat(fields) for prefix in prefixes for fields in nested(attributes, prefix)]


def _from_flat(prefixed: Json) -> Turn:
    fields = _bare(prefixed, "message.")
    parts = [_bare(part, "message_content.") for part in nested(fields, "contents")]
    content = [
        {"image_url": part["image.image.url"]}
        if "image.image.url" in part
        else part.get("text", "")
        for part in parts
    ]
    calls = (_bare(_bare(call, "tool_call."), "function.") for call in nested(fields, "tool_calls"))
    return turn(
        fields.get("role") or "user",
        content or text_of(fields.get("content")),
        tool_calls=tool_calls(calls),
        answers=fields.get("tool_call_id"),
    )


def _from_event(role: str, fields: Json) -> Turn:
    said = fields.get("content", fields.get("message"))
    body = unpacked(fields.get("gen_ai.event.content") or said)
    if not isinstance(body, dict) or not body.keys() & {"message", "content", "tool_calls"}:
        body = {"content": said}
    return openai_turn({"role": role, "tool_call_id": body.get("id")} | body.get("message", body))


def _bare(fields: Json, prefix: str) -> Json:
    return {key.removeprefix(prefix): value for key, value in fields.items()}
