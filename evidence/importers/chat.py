"""What the formats that hold conversations have in common."""

from collections.abc import Iterable
from typing import Any

from stillframe._core.evidence.datamodel.events import Response, ToolCall, Turn
from stillframe._core.evidence.dialects.models.answer import tool_call
from stillframe._core.evidence.dialects.models.turns import turn
from stillframe._core.evidence.dialects.payloads import as_written

REBUILT = "the prompts as they were sent (they are rebuilt from the conversation)"


def openai_turn(message: dict[str, Any]) -> Turn:
    content = message.get("content")
    return turn(
        message.get("role") or "user",
        content if isinstance(content, list | str | None) else as_written(content),
        tool_calls=tool_calls(message.get("tool_calls") or ()),
        answers=message.get("tool_call_id"),
    )


def tool_calls(calls: Iterable[dict[str, Any]]) -> tuple[ToolCall, ...]:
    """Calls as OpenAI nests them, or flat with a `name`."""
    flat = (call | call.get("function", {}) for call in calls)
    return tuple(
        tool_call(call.get("id"), call["name"], call.get("arguments", call.get("args")))
        for call in flat
    )


def as_turn(response: Response) -> Turn:
    return Turn(role="assistant", text=response.text, tool_calls=response.tool_calls)


def text_of(value: Any) -> str:
    return "" if value is None else as_written(value)
