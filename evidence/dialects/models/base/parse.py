"""Parses the parts of a request that several model APIs share: messages, images and tools.

These functions pop what they understand from the JSON that they are given, so that what is left
can be kept as `extra` or as settings, and nothing is lost.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from stillframe._core.evidence.datamodel.events import Image, Tool, ToolCall, Turn
from stillframe._core.evidence.dialects.models.base.response import parse_tool_call
from stillframe._core.evidence.dialects.payloads import Json, text_or_json

_ROLE_ALIASES = {"developer": "system", "function": "tool"}
_TEXT_TYPES = ("text", "input_text", "output_text")
_IMAGE_TYPE_BY_BASE64_START = {"/9j/": "jpeg", "R0lG": "gif", "UklG": "webp"}


def parse_turn(role: str, content: Any, extra: Json | None = None, **fields: Any) -> Turn:
    """A turn from content that is a text, or a list of parts. `fields` are those of `Turn`."""
    texts: list[str] = []
    images: list[Image] = list(fields.pop("images", ()))
    other_parts = []
    extra = dict(extra or {})
    if not isinstance(content, list):
        content = [] if content is None else [content]
    for part in content:
        if isinstance(part, str):
            texts.append(part)
        elif part.get("type") in _TEXT_TYPES:
            texts.append(part["text"])
        elif image := _parse_image(part, offset=len("\n".join(texts))):
            images.append(image)
        else:
            other_parts.append(part)
        if isinstance(part, dict) and "cache_control" in part:
            extra["cache_control"] = part["cache_control"]
    if other_parts:
        extra["parts"] = other_parts
    if role in _ROLE_ALIASES:
        extra["role"] = role
        role = _ROLE_ALIASES[role]
    text = "\n".join(texts)
    return Turn(role=role, text=text, images=tuple(images), extra=extra or None, **fields)


def _parse_image(part: Json, offset: int) -> Image | None:
    match part:
        case {"image_url": {"url": url} as image}:
            return Image(url=url, at=offset, detail=image.get("detail"))
        case {"image_url": str(url)} | {"type": "image", "source": {"url": url}}:
            return Image(url=url, at=offset, detail=part.get("detail"))
        case {"type": "image", "source": {"media_type": media_type, "data": data}}:
            return Image(url=f"data:{media_type};base64,{data}", at=offset)
    return None


def parse_base64_images(images: Iterable[str] | None) -> list[Image]:
    """Images that were sent as base64 with no media type."""
    return [
        Image(url=f"data:image/{_IMAGE_TYPE_BY_BASE64_START.get(data[:4], 'png')};base64,{data}")
        for data in images or ()
    ]


def parse_completion_prompt(prompt: Any) -> Turn:
    """The prompt of a completion: a text, or else token ids or a batch, which are kept as sent."""
    extra = None if isinstance(prompt, str) else {"prompt": prompt}
    return Turn(role="user", text=text_or_json(prompt), extra=extra)


def parse_tool_calls(calls: list[Json] | None) -> tuple[ToolCall, ...]:
    """Tool calls in the form of OpenAI chat."""
    parsed = []
    for call in calls or ():
        function = call.get("function") or call["custom"]
        arguments = function.get("arguments", function.get("input"))
        parsed.append(parse_tool_call(call.get("id"), function["name"], arguments))
    return tuple(parsed)


def parse_tools(definitions: list[Json] | None) -> tuple[Tool, ...]:
    """Tool definitions, flat or wrapped in `function` or `custom`."""
    return tuple(map(_parse_tool, definitions or ()))


def _parse_tool(definition: Json) -> Tool:
    wrapped = definition.pop("function", None) or definition.pop("custom", None) or {}
    tool = definition | wrapped
    for wrapper in ("function", "custom"):
        tool.pop(wrapper, None)
    name = tool.pop("name", None) or tool["type"]
    description = tool.pop("description", None) or ""
    parameters = tool.pop("parameters", tool.pop("input_schema", None))
    if tool.get("type") == "function":
        del tool["type"]
    return Tool(name=name, description=description, parameters=parameters, extra=tool or None)


def pop_schema(response_format: Json | None) -> Any:
    """Pop the JSON schema from a response format. Its name and strictness stay behind."""
    if not response_format or response_format.get("type") not in ("json_schema", "json_object"):
        return None
    return (response_format.get("json_schema") or response_format).pop("schema", {})


def pop_renamed(settings: Json, new_names: Mapping[str, str]) -> Json:
    """Pop the settings that have a new name, and give them under that name."""
    return {new: settings.pop(old) for old, new in new_names.items() if old in settings}


def rename_keys(settings: Json, **new_names: str) -> None:
    """Rename settings in place, to or from the names that OpenAI chat has for them."""
    for old, new in new_names.items():
        if old in settings and new not in settings:
            settings[new] = settings.pop(old)
