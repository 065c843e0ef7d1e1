"""One use of an MCP tool."""

from typing import Any, NamedTuple

from stillframe._core.evidence.datamodel.events import Image
from stillframe._core.evidence.dialects.exchanges import Exchange
from stillframe._core.evidence.dialects.payloads import Json, as_written


class Use(NamedTuple):
    tool: str
    arguments: Json
    text: str
    data: Any
    """The structured form of the result, where the server gave one."""
    image: Image | None
    error: str | None

    @classmethod
    def of(cls, exchange: Exchange) -> "Use":
        result = exchange.result
        blocks = [block.get("resource", block) for block in result.get("content") or ()]
        data = result.get("structuredContent")
        if isinstance(data, dict) and data.keys() == {"result"} and blocks:
            data = None  # How the Python SDK wraps a result that is only a text.
        text = "\n".join(block["text"] for block in blocks if "text" in block)
        images = (
            Image(url=f"data:{block['mimeType']};base64,{block['data']}")
            for block in blocks
            if block.get("type") == "image"
        )
        failure = text.removeprefix("### Error\n") or "the tool failed"
        return cls(
            tool=exchange.params["name"],
            arguments=exchange.params.get("arguments") or {},
            text=text or ("" if data is None else as_written(data)),
            data=data,
            image=next(images, None),
            error=failure if result.get("isError") else exchange.error,
        )

    def argument(self, *names: str) -> str | None:
        return first_text(self.arguments, *names)


def first_text(values: Json, *names: str) -> str | None:
    """The first of these values that is there, as text."""
    value = next((values[name] for name in names if values.get(name) is not None), None)
    if isinstance(value, list):
        return ", ".join(map(as_written, value))
    return None if value is None else as_written(value)
