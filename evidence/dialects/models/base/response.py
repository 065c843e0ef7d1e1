"""Builds a model's response from a whole reply, or from the pieces of a stream."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.events import Response, ToolCall

_SURROGATE_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")
_THINK_TAG = re.compile(r"\s*<think>(.*?)(?:</think>\s*|\Z)", re.DOTALL)


@dataclass
class ToolCallBuilder:
    """A tool call whose arguments come whole, or as pieces of JSON text."""

    id: str = ""
    name: str = ""
    arguments: Any = None
    argument_pieces: list[str] = field(default_factory=list)

    def build(self) -> ToolCall:
        return parse_tool_call(self.id, self.name, _join(self.argument_pieces) or self.arguments)


@dataclass
class ResponseBuilder:
    """What a reply has said so far. A dialect's `parse_response` adds to it."""

    model: str | None = None
    text: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    tool_calls: defaultdict[Any, ToolCallBuilder] = field(
        default_factory=lambda: defaultdict(ToolCallBuilder)
    )
    """By any key that tells the calls of a stream apart."""
    finish: str | None = None
    is_complete: bool = False
    is_refusal: bool = False
    input_tokens: int | None = None
    output_tokens: int | None = None
    usage: dict[str, Any] = field(default_factory=dict)
    """The service's own token counts, for a dialect that must add them up over several pieces."""
    tokens_per_second: float | None = None
    error: str | None = None

    def add_tool_call(self, id: str, name: str, arguments: Any) -> None:
        """Add a tool call that came whole."""
        self.tool_calls[len(self.tool_calls)] = ToolCallBuilder(id, name, arguments)

    def set_tokens(self, input_tokens: int | None, output_tokens: int | None) -> None:
        """Set the token counts. None keeps an earlier count."""
        if input_tokens is not None:
            self.input_tokens = input_tokens
        if output_tokens is not None:
            self.output_tokens = output_tokens

    def stop(self, finish: str | None = None) -> None:
        """Mark the response as complete. `finish` is the service's word for why it stopped."""
        self.finish = finish or self.finish
        self.is_complete = True

    def build(self, status: int | None) -> Response:
        text = _join(self.text)
        reasoning = _join(self.reasoning)
        # Servers with no field for it leave a model's reasoning at the head of its text.
        if not reasoning and (think_tag := _THINK_TAG.match(text)):
            reasoning = think_tag[1].strip()
            text = text[think_tag.end() :]
        return Response(
            model=self.model,
            text=text,
            reasoning=reasoning,
            tool_calls=tuple(call.build() for call in self.tool_calls.values()),
            finish="refusal" if self.is_refusal else self.finish,
            input_tokens=self.input_tokens,
            output_tokens=self.output_tokens,
            tokens_per_second=self.tokens_per_second,
            status=status,
            error=self.error,
        )


def parse_tool_call(id: str | None, name: str, arguments: Any) -> ToolCall:
    """A tool call, with its arguments parsed if they are JSON text."""
    if isinstance(arguments, str):
        with suppress(ValueError, BadInput):
            arguments = jsontext.loads(arguments)
    return ToolCall(id=id or "", name=name, arguments=arguments)


def _join(pieces: list[str]) -> str:
    """Join text. A surrogate pair that was split over two pieces becomes one character again."""
    return _SURROGATE_PAIR.sub(
        lambda pair: pair[0].encode("utf-16", "surrogatepass").decode("utf-16"), "".join(pieces)
    )
