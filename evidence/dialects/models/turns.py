"""The parts of a prompt that the model dialects write alike.

These functions take what they understand out of the JSON that they are given, so that what is left
can be kept as `extra` or as settings, and nothing is lost.
"""

from collections.abc import Iterable
from typing import Any

from stillframe._core.evidence.datamodel.events import Image, Tool, ToolCall, Turn
from stillframe._core.evidence.dialects.models.answer import tool_call
from stillframe._core.evidence.dialects.payloads import Json, as_written

_ROLES = {"developer": "system", "function": "tool"}
_TEXT_PARTS = ("text", "input_text", "output_text")
_BASE64_STARTS = {"/9j/": "jpeg", "R0lG": "gif", "UklG": "webp"}


def turn(role: str, content: Any, extra: Json | None = None, **fields: Any) -> Turn:
    """A turn from content that is a text, or a list of parts."""
    texts: list[str] = []
    images: list[Image] = list(fields.pop("images", ()))
    others, extra = [], dict(extra or {})
    for part in content if isinstance(content, list) else [] if content is None else [content]:
        if isinstance(part, str):
            texts.append(part)
        elif part.get("type") in _TEXT_PARTS:
            texts.append(part["text"])
        elif image := _image(part, at=len("\n".join(texts))):
            images.append(image)
        else:
            others.append(part)
        if isinstance(part, dict) and "cache_control" in part:
            extra["cache_control"] = part["cache_control"]
    if others:
        extra["parts"] = others
    if role in _ROLES:
        role, extra = _ROLES[role], extra | {"role": role}
    text = "\n".join(texts)
    return Turn(role=role, text=text, images=tuple(images), extra=extra or None, **fields)


def _image(part: Json, at: int) -> Image | None:
    match part:
        case {"image_url": {"url": url} as image}:
            return Image(url=url, at=at, detail=image.get("detail"))
        case {"image_url": str(url)} | {"type": "image", "source": {"url": url}}:
            return Image(url=url, at=at, detail=part.get("detail"))
        case {"type": "image", "source": {"media_type": kind, "data": data}}:
            return Image(url=f"data:{kind};base64,{data}", at=at)
    return None


def bare_images(images: Iterable[str] | None) -> list[Image]:
    """Pictures that were sent as base64 with no type."""
    return [
        Image(url=f"data:image/{_BASE64_STARTS.get(data[:4], 'png')};base64,{data}")
        for data in images or ()
    ]


def plain_turn(prompt: Any) -> Turn:
    """The prompt of a completion: a text, or else token ids or a batch, which are kept as sent."""
    extra = None if isinstance(prompt, str) else {"prompt": prompt}
    return Turn(role="user", text=as_written(prompt), extra=extra)


def function_calls(calls: list[Json] | None) -> tuple[ToolCall, ...]:
    found = [(call.get("id"), call.get("function") or call["custom"]) for call in calls or ()]
    return tuple(
        tool_call(id, called["name"], called.get("arguments", called.get("input")))
        for id, called in found
    )


def tools(described: list[Json] | None) -> tuple[Tool, ...]:
    return tuple(map(_tool, described or ()))


def _tool(outer: Json) -> Tool:
    tool = outer | (outer.pop("function", None) or outer.pop("custom", None) or {})
    for wrapper in ("function", "custom"):
        tool.pop(wrapper, None)
    name = tool.pop("name", None) or tool["type"]
    description = tool.pop("description", None) or ""
    parameters = tool.pop("parameters", tool.pop("input_schema", None))
    if tool.get("type") == "function":
        del tool["type"]
    return Tool(name=name, description=description, parameters=parameters, extra=tool or None)


def take_schema(form: Json | None) -> Any:
    """The schema in a description of the answer's format. Its name and strictness stay behind."""
    if not form or form.get("type") not in ("json_schema", "json_object"):
        return None
    return (form.get("json_schema") or form).pop("schema", {})


def rename(settings: Json, **names: str) -> None:
    """Give settings the names that OpenAI chat has for them."""
    for old, new in names.items():
        if old in settings and new not in settings:
            settings[new] = settings.pop(old)
