"""The parts of a request that the model dialects write alike: the reverse of turns.py."""

from collections.abc import Callable
from typing import Any

from stillframe._core.evidence.datamodel.events import Image, Prompt, Tool, ToolCall, Turn
from stillframe._core.evidence.dialects.payloads import Json, as_written

NO_PARAMETERS = {"type": "object", "properties": {}}


def given(**fields: Any) -> Json:
    """The fields that have a value."""
    return {key: value for key, value in fields.items() if value not in (None, "", [], ())}


def rest(turn: Turn) -> Json:
    """What else was sent in the turn, outside its content."""
    return {k: v for k, v in (turn.extra or {}).items() if k not in ("parts", "cache_control")}


def parts(turn: Turn, text_type: str, image: Callable[[Image], Json]) -> list[Json]:
    """Other content first, as reasoning must be. Then the text, with each image in its place."""
    found, start = list((turn.extra or {}).get("parts", ())), 0
    for picture in (*turn.images, None):
        end = len(turn.text) if picture is None or picture.at is None else picture.at
        if text := turn.text[start:end].removeprefix("\n" if start else ""):
            found.append({"type": text_type, "text": text})
        found += [image(picture)] if picture else []
        start = end
    return found


def content(turn: Turn, text_type: str, image: Callable[[Image], Json]) -> str | list[Json]:
    is_text = not turn.images and "parts" not in (turn.extra or {})
    return turn.text if is_text else parts(turn, text_type, image)


def arguments(call: ToolCall) -> Json:
    """For a dialect that takes only an object."""
    return call.arguments if isinstance(call.arguments, dict) else given(input=call.arguments)


def arguments_text(call: ToolCall) -> str:
    return as_written({} if call.arguments is None else call.arguments)


def function(tool: Tool, schema_key: str = "parameters") -> Json:
    extra = tool.extra or {}
    if "type" in extra and tool.parameters is None:  # Built into the service.
        return extra | given(name=(tool.name != extra["type"] and tool.name) or None)
    described = given(name=tool.name, description=tool.description)
    return described | {schema_key: tool.parameters or NO_PARAMETERS} | extra


def functions(prompt: Prompt) -> list[Json]:
    return [{"type": "function", "function": function(tool)} for tool in prompt.tools]


def plain_text(turns: tuple[Turn, ...]) -> Any:
    """The prompt of a completion."""
    if len(turns) == 1:
        return rest(turns[0]).get("prompt", turns[0].text)
    calls = ([f"{c.name}({arguments_text(c)})" for c in turn.tool_calls] for turn in turns)
    texts = (text for turn, its in zip(turns, calls, strict=True) for text in (turn.text, *its))
    return "\n\n".join(filter(None, texts))
