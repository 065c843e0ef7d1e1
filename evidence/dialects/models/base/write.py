"""Writes the parts of a request that several model APIs share: the reverse of parse.py."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, takewhile
from typing import Any

from stillframe._core.evidence.datamodel.events import Image, Prompt, Tool, ToolCall, Turn
from stillframe._core.evidence.dialects.payloads import Json, text_or_json

_NO_PARAMETERS = {"type": "object", "properties": {}}

_WriteImage = Callable[[Image], Json]


def non_empty(**fields: Any) -> Json:
    """The fields that have a value."""
    return {key: value for key, value in fields.items() if value not in (None, "", [], ())}


def extra_fields(turn: Turn) -> Json:
    """What else was sent in a message, outside its content."""
    extra = turn.extra or {}
    return {key: value for key, value in extra.items() if key not in ("parts", "cache_control")}


def system_text(prompt: Prompt) -> str:
    """All system messages as one text, for an API that takes them apart from the others."""
    return "\n\n".join(turn.text for turn in prompt.messages if turn.role == "system")


def split_system(prompt: Prompt) -> tuple[tuple[Turn, ...], tuple[Turn, ...]]:
    """The system messages with which a prompt begins, and all the rest."""
    leading = tuple(takewhile(lambda turn: turn.role == "system", prompt.messages))
    return leading, prompt.messages[len(leading) :]


def alternating_turns(prompt: Prompt) -> Iterator[tuple[str, list[Turn]]]:
    """The turns after the system prompt, for an API in which no role may come twice in a row."""
    _, turns = split_system(prompt)
    for role, row in groupby(turns, lambda turn: "user" if turn.role == "tool" else turn.role):
        yield role, list(row)


def content_parts(turn: Turn, text_type: str | None, write_image: _WriteImage) -> list[Json]:
    """Other content first, as reasoning must be. Then the text, with each image where it was.

    `text_type` is None for an API whose parts have no `type`.
    """
    parts = list((turn.extra or {}).get("parts", ()))
    start = 0
    for image in (*turn.images, None):
        end = len(turn.text) if image is None or image.at is None else image.at
        # Parsing put a line break between the texts on either side of an image.
        text = turn.text[start:end].removeprefix("\n") if start else turn.text[:end]
        if text:
            parts.append(non_empty(type=text_type, text=text))
        if image:
            parts.append(write_image(image))
        start = end
    return parts


def content(turn: Turn, text_type: str, write_image: _WriteImage) -> str | list[Json]:
    """A plain text where that says it all, and otherwise a list of parts."""
    is_text = not turn.images and "parts" not in (turn.extra or {})
    return turn.text if is_text else content_parts(turn, text_type, write_image)


def split_data_url(image: Image) -> tuple[str, str]:
    """The media type and the base64 of an image that has a `data:` URL."""
    media_type, _, data = image.url.removeprefix("data:").partition(";base64,")
    return media_type, data


def base64_images(*turns: Turn) -> list[str]:
    """The images of these turns, without their media types."""
    return [image.url.partition(",")[2] for turn in turns for image in turn.images]


def arguments_object(call: ToolCall) -> Json:
    """A call's arguments, for an API that takes only an object."""
    if isinstance(call.arguments, dict):
        return call.arguments
    is_batch = call.name == "computer" and isinstance(call.arguments, list)
    return {"actions": call.arguments} if is_batch else non_empty(input=call.arguments)


def arguments_text(call: ToolCall) -> str:
    """A call's arguments, for an API that takes them as JSON text."""
    return text_or_json({} if call.arguments is None else call.arguments)


def tool_definition(tool: Tool, schema_key: str = "parameters") -> Json:
    extra = tool.extra or {}
    if "type" in extra and tool.parameters is None:  # Built into the service.
        return extra if tool.name == extra["type"] else extra | non_empty(name=tool.name)
    definition = non_empty(name=tool.name, description=tool.description)
    return definition | {schema_key: tool.parameters or _NO_PARAMETERS} | extra


def function_tools(prompt: Prompt) -> list[Json]:
    """A prompt's tools in the form of OpenAI chat."""
    return [{"type": "function", "function": tool_definition(tool)} for tool in prompt.tools]


def completion_prompt(turns: Sequence[Turn]) -> Any:
    """The turns as one prompt, for an API that has no messages."""
    if len(turns) == 1:
        return extra_fields(turns[0]).get("prompt", turns[0].text)
    texts = []
    for turn in turns:
        texts.append(turn.text)
        texts += [f"{call.name}({arguments_text(call)})" for call in turn.tool_calls]
    return "\n\n".join(filter(None, texts))
