"""Translates a prompt into another model dialect, and reports what is lost on the way."""

from collections.abc import Collection, Iterator
from itertools import dropwhile
from typing import Any

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Image, Prompt, Tool, Turn
from stillframe._core.evidence.dialects.models.base.computer_tool import as_function
from stillframe._core.evidence.dialects.models.base.dialect import ModelDialect, ModelFeatures
from stillframe._core.evidence.dialects.models.base.registry import model_dialects
from stillframe._core.evidence.dialects.models.base.tool_history import (
    NO_RESULT,
    move_images_to_user,
    pair_calls,
)
from stillframe._core.evidence.dialects.payloads import Json

SCHEMA_WRAPPERS = ("response_format", "output_format", "output_config", "outputConfig", "text")
"""The settings that are left of a response format once its schema has been taken out."""
DELIVERY_SETTINGS = ("stream", "stream_options", "background", "background_options", "generate")
"""These say how the answer is delivered."""
# These do not bear on the answer, so dropping one is no loss.
_INERT_SETTINGS = frozenset(
    {"user", "metadata", "store", "keep_alive", "cache_prompt", "id_slot", "service_tier"}
    | {"labels", "requestMetadata", "performanceConfig", "serviceTier", "include"}
    | {"prompt_cache_key", "safety_identifier", "cache_control"}
)


def write_body(prompt: Prompt, dialect: ModelDialect) -> Json:
    """The body of a request, for a prompt that is in this dialect or was translated into it."""
    body = dialect.write_request(prompt)
    if prompt.model and not dialect.has_model_in_path:
        return {"model": prompt.model} | body
    return body


def needs_translation(prompt: Prompt, dialect: ModelDialect) -> bool:
    """Also in its own dialect, if a result of the built-in computer tool has lost its image."""
    return prompt.dialect != dialect.name or any(
        (turn.extra or {}).get("type") == "computer_call_output" and not turn.images
        for turn in prompt.messages
    )


def translate_prompt(
    prompt: Prompt, dialect: ModelDialect, unofficial: Collection[str] = ()
) -> tuple[Prompt, list[str]]:
    """The prompt as `dialect` can express it, unstreamed, and what could not be carried over.

    `unofficial` names those of the dialect's unofficial settings that this server is to get.
    """
    settings = {k: v for k, v in prompt.settings.items() if k not in DELIVERY_SETTINGS}
    if not needs_translation(prompt, dialect):
        return replace(prompt, settings=settings), []
    features = dialect.features
    tools = [as_function(tool) for tool in prompt.tools if takes_tool(features, tool)]
    taken = {*features.settings, *set(features.unofficial_settings).intersection(unofficial)}
    if not tools:
        taken -= {"tool_choice", "parallel_tool_calls"}
    prompt = replace(prompt, settings=_normalize_settings(settings))
    translated = Prompt(
        dialect=dialect.name,
        model=prompt.model,
        messages=tuple(_translate_turns(prompt.messages, features)),
        tools=tuple(replace(tool, extra=None) for tool in tools),
        schema=None if prompt.schema == {} and not features.json_mode else prompt.schema,
        settings={k: v for k, v in prompt.settings.items() if k in taken and v is not None},
    )
    return translated, list(dict.fromkeys(_find_losses(prompt, translated, features)))


def takes_image(features: ModelFeatures, image: Image) -> bool:
    schemes = ("data:", "http:", "https:") if features.image_urls else "data:"
    return features.images and image.url.startswith(schemes)


def takes_tool(features: ModelFeatures, tool: Tool) -> bool:
    """A tool that is built into one vendor's service has a type of its own, and no parameters."""
    tool = as_function(tool)
    is_function = (tool.extra or {}).get("type", "function") == "function"
    return features.tools and (is_function or tool.parameters is not None)


def part_type(part: Json) -> str:
    """The type of content that is neither text nor image. Some APIs tell it by the part's key."""
    return str(part.get("type") or next(iter(part), None))


def is_reasoning_part(part: Json) -> bool:
    return "thinking" in part_type(part) or "reasoningContent" in part or "thought" in part


def _translate_turns(original: tuple[Turn, ...], features: ModelFeatures) -> list[Turn]:
    turns = []
    for turn in original:
        images = tuple(image for image in turn.images if takes_image(features, image))
        turn = replace(turn, extra=None, reasoning="", images=images)
        # Several APIs refuse a message that is blank.
        if turn.text.strip() or turn.images or turn.tool_calls or turn.role == "tool":
            turns.append(turn)
    if not features.late_system:
        turns.sort(key=lambda turn: turn.role != "system")
        if turns and turns[-1].role == "system":  # Such an API needs one message besides.
            turns[-1] = replace(turns[-1], role="user")
    turns = list(pair_calls(turns))
    return turns if features.tool_result_images else list(move_images_to_user(turns))


def _find_losses(prompt: Prompt, translated: Prompt, features: ModelFeatures) -> Iterator[str]:
    for key, value in prompt.settings.items():
        is_inert = key in _INERT_SETTINGS or (key in SCHEMA_WRAPPERS and prompt.schema is not None)
        if value is not None and key not in translated.settings and not is_inert:
            yield "a grammar" if key == "grammar" else f"the setting {key}"
    for turn in prompt.messages:
        yield from _find_turn_losses(turn, features)
    yield from _find_tool_losses(prompt.tools, features)
    if any(turn.text == NO_RESULT for turn in translated.messages):
        yield "the result of an earlier call, which the recording lacks"
    later_turns = dropwhile(lambda turn: turn.role == "system", prompt.messages)
    if not features.late_system and any(turn.role == "system" for turn in later_turns):
        yield "the place of a system message, which is now at the start"
    if not features.chat and len(prompt.messages) > 1:
        yield "the roles of the messages"
    source = model_dialects(plugins=True).find(prompt.dialect)
    if features.chat and source and source.features.raw_prompt:
        yield "the raw prompt's own template, which is now inside a user's message"
    if prompt.schema == {} and not features.json_mode:
        yield "the demand for JSON"
    if prompt.settings.get("tool_choice") == "none" and not features.tool_choice_none:
        yield "the ban on tool calls"


def _find_tool_losses(tools: tuple[Tool, ...], features: ModelFeatures) -> Iterator[str]:
    for tool in tools:
        if not takes_tool(features, tool):
            yield f"the tool {tool.name}"
        elif as_function(tool) is not tool:
            yield "the vendor's own computer tool, for which a function stands in"


def _find_turn_losses(turn: Turn, features: ModelFeatures) -> Iterator[str]:
    extra = turn.extra or {}
    if not all(takes_image(features, image) for image in turn.images):
        yield "an image"
    elif turn.images and turn.role == "tool" and not features.tool_result_images:
        yield "the place of a tool's image, which now follows in a user's message"
    if turn.reasoning or extra.get("type") == "reasoning":
        yield "earlier reasoning"
    elif "type" in extra and turn.role == "assistant" and not turn.tool_calls:
        yield f"content of type {extra['type']}"
    for part in extra.get("parts", ()):
        if not is_reasoning_part(part):
            yield f"content of type {part_type(part)}"


def _normalize_settings(original: Json) -> Json:
    """The settings in the one form that every dialect writes from."""
    settings = dict(original)
    if "max_completion_tokens" in settings:
        settings["max_tokens"] = settings.pop("max_completion_tokens")
    if tool_choice := _normalize_tool_choice(settings.pop("tool_choice", None)):
        settings["tool_choice"] = tool_choice
    if isinstance(settings.get("stop"), str):
        settings["stop"] = [settings["stop"]]
    max_tokens = settings.get("max_tokens")
    if isinstance(max_tokens, int) and max_tokens < 0:  # It means no limit.
        del settings["max_tokens"]
    return settings


def _normalize_tool_choice(choice: Any) -> Any:
    """The tool choice in the form of OpenAI chat, or None for the default."""
    match choice:
        case {"name": name} | {"function": {"name": name}}:
            return {"type": "function", "function": {"name": name}}
        case "required" | {"type": "any"}:
            return "required"
        case "none" | {"type": "none"}:
            return "none"
    return None
