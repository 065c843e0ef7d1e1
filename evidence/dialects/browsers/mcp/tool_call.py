"""One call of an MCP tool, with its result."""

from typing import Any, NamedTuple

from stillframe._core.evidence.datamodel.events import Image
from stillframe._core.evidence.dialects.exchanges import Exchange
from stillframe._core.evidence.dialects.payloads import Json, text_or_json


class McpToolCall(NamedTuple):
    tool: str
    arguments: Json
    text: str
    """The text of the result."""
    data: Any
    """The structured form of the result, where the server gave one."""
    image: Image | None
    error: str | None

    @classmethod
    def from_exchange(cls, exchange: Exchange) -> "McpToolCall":
        result = exchange.result
        blocks = [block.get("resource", block) for block in result.get("content") or ()]
        data = result.get("structuredContent")
        if isinstance(data, dict) and data.keys() == {"result"} and blocks:
            data = None  # This is how the Python SDK wraps a result that is only a text.
        text = "\n".join(block["text"] for block in blocks if "text" in block)
        images = (
            Image(url=f"data:{block['mimeType']};base64,{block['data']}")
            for block in blocks
            if block.get("type") == "image"
        )
        error = exchange.error
        if result.get("isError"):
            error = text.removeprefix("### Error\n") or "the tool failed"
        if not text and data is not None:
            text = text_or_json(data)
        return cls(
            tool=exchange.params["name"],
            arguments=exchange.params.get("arguments") or {},
            text=text,
            data=data,
            image=next(images, None),
            error=error,
        )


def first_text(values: Json, *keys: str) -> str | None:
    """The value of the first of these keys that has one, as text."""
    value = next((values[key] for key in keys if values.get(key) is not None), None)
    if isinstance(value, list):
        return ", ".join(map(text_or_json, value))
    return None if value is None else text_or_json(value)
