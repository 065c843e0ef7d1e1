"""Chat messages and tool calls, for the formats that hold conversations."""

from collections.abc import Iterable
from typing import Any

from stillframe._core.evidence.datamodel.events import Response, ToolCall, Turn
from stillframe._core.evidence.dialects.models.base.parse import parse_turn
from stillframe._core.evidence.dialects.models.base.response import parse_tool_call
from stillframe._core.evidence.dialects.payloads import text_or_json

LACKS_SENT_PROMPTS = "the prompts as they were sent (they are rebuilt from the conversation)"


def parse_openai_turn(message: dict[str, Any]) -> Turn:
    content = message.get("content")
    return parse_turn(
        message.get("role") or "user",
        content if isinstance(content, list | str | None) else text_or_json(content),
        tool_calls=parse_tool_calls(message.get("tool_calls") or ()),
        answers=message.get("tool_call_id"),
    )


def parse_tool_calls(calls: Iterable[dict[str, Any]]) -> tuple[ToolCall, ...]:
    """Tool calls as OpenAI nests them, or flat with a `name`."""
    flat = (call | call.get("function", {}) for call in calls)
    return tuple(
        parse_tool_call(call.get("id"), call["name"], call.get("arguments", call.get("args")))
        for call in flat
    )


def to_turn(response: Response) -> Turn:
    """A response as the next prompt would repeat it."""
    return Turn(role="assistant", text=response.text, tool_calls=response.tool_calls)


def to_text(value: Any) -> str:
    """A text as it is, None as the empty text, and any other value as JSON."""
    return "" if value is None else text_or_json(value)
