"""Making a prompt fit to be said in another dialect, and telling what that loses."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Prompt, Turn
from stillframe._core.evidence.dialects.payloads import Json


class _Can(NamedTuple):
    settings: frozenset[str]
    chat: bool = True
    """Whether it has roles and tools."""
    images: bool = True


_BASIC = frozenset(["temperature", "top_p", "max_tokens"])
# OpenAI itself has no top_k or min_p, but the local servers that speak its dialect do.
_LOCAL = _BASIC | {"stop", "seed", "top_k", "min_p", "presence_penalty", "frequency_penalty"}
_LOCAL |= {"repeat_penalty"}
_CAN = {
    "openai-chat": _Can(_LOCAL | {"tool_choice"}),
    "openai-completions": _Can(_LOCAL, chat=False, images=False),
    "openai-responses": _Can(_BASIC | {"tool_choice"}),
    "anthropic": _Can(_BASIC | {"stop", "top_k", "tool_choice"}),
    "ollama-chat": _Can(_LOCAL),
    "ollama-generate": _Can(_LOCAL, chat=False),
    "llama.cpp": _Can(_LOCAL | {"grammar"}, chat=False, images=False),
}
_STREAMING = ("stream", "stream_options")
# These do not bear on the answer, or are only the wrapping of the schema.
_SILENT = {"user", "metadata", "store", "keep_alive", "cache_prompt", "id_slot", "service_tier"}
_FORMATS = {"response_format", "output_format", "text", "output_config"}
_SERVER_STATE = ("previous_response_id", "conversation")


def translate_prompt(prompt: Prompt, dialect: str) -> tuple[Prompt, list[str]]:
    """The prompt as `dialect` can ask it, unstreamed, and what could not be carried over."""
    settings = {key: it for key, it in prompt.settings.items() if key not in _STREAMING}
    lost = ["history that the first server kept" for key in _SERVER_STATE if settings.pop(key, 0)]
    prompt = replace(prompt, settings=settings, messages=tuple(_with_call_ids(prompt.messages)))
    if prompt.dialect == dialect:
        return prompt, lost
    can = _CAN[dialect]
    if "max_completion_tokens" in settings:
        settings["max_tokens"] = settings.pop("max_completion_tokens")
    if choice := _tool_choice(settings.pop("tool_choice", None)):
        settings["tool_choice"] = choice
    if isinstance(stop := settings.get("stop"), str):
        settings["stop"] = [stop]
    if isinstance(most := settings.get("max_tokens"), int) and most < 0:  # For no limit.
        del settings["max_tokens"]
    lost += dict.fromkeys(_losses(prompt, can, dialect))
    messages = (
        replace(
            turn,
            extra=None,
            reasoning="",
            images=tuple(image for image in turn.images if _fits(image.url, turn, can, dialect)),
        )
        for turn in prompt.messages
    )
    tools = (replace(tool, extra=None) for tool in prompt.tools if _is_function(tool.extra))
    return Prompt(
        dialect=dialect,
        model=prompt.model,
        messages=tuple(t for t in messages if t.text or t.tool_calls or t.role != "assistant"),
        tools=tuple(tools) if can.chat else (),
        schema=None if prompt.schema == {} and dialect == "anthropic" else prompt.schema,
        settings={
            key: it for key, it in settings.items() if key in can.settings and it is not None
        },
    ), lost


def _losses(prompt: Prompt, can: _Can, dialect: str) -> Iterator[str]:
    for key, value in prompt.settings.items():
        is_wrapping = key in _FORMATS and prompt.schema is not None
        if value is not None and key not in can.settings | _SILENT and not is_wrapping:
            yield "a grammar" if key == "grammar" else f"the setting {key}"
    for turn in prompt.messages:
        yield from ("an image" for it in turn.images if not _fits(it.url, turn, can, dialect))
        if turn.reasoning:
            yield "earlier reasoning"
        for part in (turn.extra or {}).get("parts", ()):
            if "thinking" not in (kind := str(part.get("type"))):
                yield f"content of type {kind}"
    for tool in prompt.tools:
        if not (can.chat and _is_function(tool.extra)):
            yield f"the tool {tool.name}"
    if not can.chat and len(prompt.messages) > 1:
        yield "the roles of the messages"
    if can.chat and prompt.dialect in ("llama.cpp", "openai-completions"):
        yield "the raw prompt's own template, which is now inside a user's message"
    if prompt.schema == {} and dialect == "anthropic":
        yield "the demand for JSON"


def _fits(url: str, turn: Turn, can: _Can, dialect: str) -> bool:
    """Whether an image can go along. In a bundle, a hidden one has a label for its address."""
    schemes = ("data:",) if dialect.startswith("ollama") else ("data:", "http:", "https:")
    return (
        can.images and url.startswith(schemes) and (turn.role, dialect) != ("tool", "openai-chat")
    )


def _is_function(extra: Json | None) -> bool:
    """A tool that is built into one vendor's service has a type of its own."""
    return (extra or {}).get("type", "function") in ("function", "custom")


def _tool_choice(choice: Any) -> Any:
    """In OpenAI chat's words. None for the default."""
    match choice:
        case {"name": name} | {"function": {"name": name}}:
            return {"type": "function", "function": {"name": name}}
        case "required" | {"type": "any"}:
            return "required"
        case "none" | {"type": "none"}:
            return "none"
    return None


def _with_call_ids(turns: tuple[Turn, ...]) -> Iterator[Turn]:
    """Some servers leave the id of a call empty, and others refuse that. Results come in order."""
    fresh = (f"call{number:05}" for number in count(1))
    unanswered: deque[str] = deque()
    for turn in turns:
        if turn.tool_calls:
            calls = tuple(replace(c, id=_plain(c.id) or next(fresh)) for c in turn.tool_calls)
            unanswered += (call.id for call in calls)
            turn = replace(turn, tool_calls=calls)
        elif turn.role == "tool":
            answers = _plain(turn.answers or "") or next(iter(unanswered), None)
            unanswered = deque(id for id in unanswered if id != answers)
            turn = replace(turn, answers=answers) if answers else replace(turn, role="user")
        yield turn


def _plain(id: str) -> str:
    """Anthropic takes no other characters."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", id)
