"""Chat messages and tool calls, for the formats that hold conversations."""

import re
from collections.abc import Iterable
from typing import Any

from stillframe._core.evidence.datamodel.events import Response, ToolCall, Turn
from stillframe._core.evidence.dialects.models.base.parse import parse_turn
from stillframe._core.evidence.dialects.models.base.response import parse_tool_call
from stillframe._core.evidence.dialects.payloads import text_or_json

LACKS_SENT_PROMPTS = "the prompts as they were sent (they are rebuilt from the conversation)"

_LANGCHAIN_ROLES = {"human": "user", "ai": "assistant"}
_LANGCHAIN_TYPE = re.compile(r"(human|ai|system|tool|function)(?:message(?:chunk)?)?")


def parse_openai_turn(message: dict[str, Any]) -> Turn:
    """A message as OpenAI chat has it, or in one of the forms in which LangChain saves one."""
    match message:
        case {"lc": _, "id": [*_, str(name)], "kwargs": dict(fields)}:
            message = {"type": name} | fields
        case {"type": str(name), "data": {"content": _} as fields}:
            message = {"type": name, **fields}
    content = message.get("content")
    return parse_turn(
        _parse_role(message),
        content if isinstance(content, list | str | None) else text_or_json(content),
        tool_calls=parse_tool_calls(message.get("tool_calls") or ()),
        answers=message.get("tool_call_id"),
    )


def _parse_role(message: dict[str, Any]) -> str:
    known = _LANGCHAIN_TYPE.fullmatch(str(message.get("role") or message.get("type")).lower())
    return _LANGCHAIN_ROLES.get(known[1], known[1]) if known else message.get("role") or "user"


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
