"""A model's answer while its pieces are being gathered."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.events import Response, ToolCall

_SURROGATE_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")
_THINKING = re.compile(r"\s*<think>(.*?)(?:</think>\s*|\Z)", re.DOTALL)


@dataclass
class CallParts:
    id: str = ""
    name: str = ""
    arguments: Any = None
    """Where they came whole."""
    pieces: list[str] = field(default_factory=list)

    def tool_call(self) -> ToolCall:
        return tool_call(self.id, self.name, _joined(self.pieces) or self.arguments)


@dataclass
class Answer:
    model: str | None = None
    text: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    calls: defaultdict[Any, CallParts] = field(default_factory=lambda: defaultdict(CallParts))
    finish: str | None = None
    complete: bool = False
    refused: bool = False
    input_tokens: int | None = None
    output_tokens: int | None = None
    usage: dict[str, Any] = field(default_factory=dict)
    """The service's own counts, where they must be added up."""
    speed: float | None = None
    error: str | None = None

    def count(self, input_tokens: int | None, output_tokens: int | None) -> None:
        if input_tokens is not None:
            self.input_tokens = input_tokens
        if output_tokens is not None:
            self.output_tokens = output_tokens

    def stop(self, finish: str | None) -> None:
        self.finish, self.complete = finish or self.finish, True

    def response(self) -> Response:
        text, reasoning = _joined(self.text), _joined(self.reasoning)
        # Servers with no field for it leave a model's reasoning at the head of its text.
        if not reasoning and (thinking := _THINKING.match(text)):
            text, reasoning = text[thinking.end() :], thinking[1].strip()
        return Response(
            model=self.model,
            text=text,
            reasoning=reasoning,
            tool_calls=tuple(parts.tool_call() for parts in self.calls.values()),
            finish="refusal" if self.refused else self.finish,
            input_tokens=self.input_tokens,
            output_tokens=self.output_tokens,
            tokens_per_second=self.speed,
            error=self.error,
        )


def tool_call(id: str | None, name: str, arguments: Any) -> ToolCall:
    if isinstance(arguments, str):
        with suppress(ValueError, BadInput):
            arguments = jsontext.loads(arguments)
    return ToolCall(id=id or "", name=name, arguments=arguments)


def _joined(pieces: list[str]) -> str:
    """An emoji whose halves came in two pieces is one character again."""
    return _SURROGATE_PAIR.sub(
        lambda pair: pair[0].encode("utf-16", "surrogatepass").decode("utf-16"), "".join(pieces)
    )
