"""Translates a prompt into another model dialect, and reports what is lost on the way."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import count
from typing import Any

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Image, Prompt, Tool, Turn
from stillframe._core.evidence.dialects.models.base.dialect import ModelDialect, ModelFeatures
from stillframe._core.evidence.dialects.models.base.registry import model_dialects
from stillframe._core.evidence.dialects.payloads import Json

SCHEMA_WRAPPERS = ("response_format", "output_format", "output_config", "outputConfig", "text")
"""The settings that are left of a response format once its schema has been taken out."""
# These say how the answer is delivered. A retest waits for all of it, in the reply.
_DELIVERY_SETTINGS = ("stream", "stream_options", "background", "background_options", "generate")
_SERVER_STATE_SETTINGS = ("previous_response_id", "conversation", "cachedContent")
# These do not bear on the answer, so dropping one is no loss.
_INERT_SETTINGS = frozenset(
    {"user", "metadata", "store", "keep_alive", "cache_prompt", "id_slot", "service_tier"}
    | {"labels", "requestMetadata", "performanceConfig", "serviceTier"}
)


def write_body(prompt: Prompt, dialect: ModelDialect) -> Json:
    """The body of a request, for a prompt that is in this dialect or was translated into it."""
    body = dialect.write_request(prompt)
    if prompt.model and not dialect.has_model_in_path:
        return {"model": prompt.model} | body
    return body


def translate_prompt(prompt: Prompt, dialect: ModelDialect) -> tuple[Prompt, list[str]]:
    """The prompt as `dialect` can express it, unstreamed, and what could not be carried over."""
    dropped = _DELIVERY_SETTINGS + _SERVER_STATE_SETTINGS
    lost = [
        "history that the first server kept"
        for key in _SERVER_STATE_SETTINGS
        if prompt.settings.get(key)
    ]
    prompt = replace(
        prompt,
        settings={key: value for key, value in prompt.settings.items() if key not in dropped},
        messages=tuple(_fill_call_ids(prompt.messages)),
    )
    if prompt.dialect == dialect.name:
        return prompt, lost
    prompt = replace(prompt, settings=_normalize_settings(prompt.settings))
    lost += dict.fromkeys(_find_losses(prompt, dialect.features))
    return _drop_unsupported(prompt, dialect), lost


def _drop_unsupported(prompt: Prompt, dialect: ModelDialect) -> Prompt:
    features = dialect.features
    turns = []
    for turn in prompt.messages:
        if turn.text or turn.tool_calls or turn.role != "assistant":
            images = tuple(image for image in turn.images if _takes_image(features, image, turn))
            turns.append(replace(turn, extra=None, reasoning="", images=images))
    tools = [replace(tool, extra=None) for tool in prompt.tools if _takes_tool(features, tool)]
    return Prompt(
        dialect=dialect.name,
        model=prompt.model,
        messages=tuple(turns),
        tools=tuple(tools),
        schema=None if prompt.schema == {} and not features.json_mode else prompt.schema,
        settings={
            key: value
            for key, value in prompt.settings.items()
            if key in features.settings and value is not None
        },
    )


def _find_losses(prompt: Prompt, features: ModelFeatures) -> Iterator[str]:
    for key, value in prompt.settings.items():
        is_inert = key in _INERT_SETTINGS or (key in SCHEMA_WRAPPERS and prompt.schema is not None)
        if value is not None and key not in features.settings and not is_inert:
            yield "a grammar" if key == "grammar" else f"the setting {key}"
    for turn in prompt.messages:
        yield from _find_turn_losses(turn, features)
    for tool in prompt.tools:
        if not _takes_tool(features, tool):
            yield f"the tool {tool.name}"
    if not features.chat and len(prompt.messages) > 1:
        yield "the roles of the messages"
    source = model_dialects(plugins=True).find(prompt.dialect)
    if features.chat and source and source.features.raw_prompt:
        yield "the raw prompt's own template, which is now inside a user's message"
    if prompt.schema == {} and not features.json_mode:
        yield "the demand for JSON"
    if prompt.settings.get("tool_choice") == "none" and not features.tool_choice_none:
        yield "the ban on tool calls"


def _find_turn_losses(turn: Turn, features: ModelFeatures) -> Iterator[str]:
    if not all(_takes_image(features, image, turn) for image in turn.images):
        yield "an image"
    if turn.reasoning:
        yield "earlier reasoning"
    for part in (turn.extra or {}).get("parts", ()):
        # Where parts have no type, their one key tells what they are.
        part_type = str(part.get("type") or next(iter(part), None))
        is_reasoning = "thinking" in part_type or "reasoningContent" in part or "thought" in part
        if not is_reasoning:
            yield f"content of type {part_type}"


def _takes_image(features: ModelFeatures, image: Image, turn: Turn) -> bool:
    if not features.images or (turn.role == "tool" and not features.tool_result_images):
        return False
    # In a bundle, a hidden image has a label for its address, and so has none of these schemes.
    return image.url.startswith(("data:", "http:", "https:") if features.image_urls else "data:")


def _takes_tool(features: ModelFeatures, tool: Tool) -> bool:
    # A tool that is built into one vendor's service has a type of its own.
    return features.tools and (tool.extra or {}).get("type", "function") in ("function", "custom")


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


def _fill_call_ids(turns: tuple[Turn, ...]) -> Iterator[Turn]:
    """Give each tool call and its result an id: some servers leave it empty, and others need it.

    A result with no id is taken to answer the oldest unanswered call.
    """
    new_ids = (f"call{number:05}" for number in count(1))
    unanswered: deque[str] = deque()
    for turn in turns:
        if turn.tool_calls:
            calls = [
                replace(call, id=_safe_id(call.id) or next(new_ids)) for call in turn.tool_calls
            ]
            unanswered.extend(call.id for call in calls)
            turn = replace(turn, tool_calls=tuple(calls))
        elif turn.role == "tool":
            call_id = _safe_id(turn.answers or "") or next(iter(unanswered), None)
            unanswered = deque(id for id in unanswered if id != call_id)
            turn = replace(turn, answers=call_id) if call_id else replace(turn, role="user")
        yield turn


def _safe_id(id: str) -> str:
    """The id in the characters that every API accepts. Anthropic's is the strictest."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", id)
