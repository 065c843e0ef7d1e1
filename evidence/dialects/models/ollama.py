"""Ollama's /api/chat and /api/generate."""

from evidence.dialects.models import turns
from evidence.dialects.models.answer import Answer, CallParts
from evidence.dialects.payloads import Json
from evidence.events import Prompt, Turn

_NANOSECONDS = 1e9


def prompt(body: Json) -> Prompt:
    if "messages" in body:
        messages = body.pop("messages")
    else:
        user = {"role": "user", "content": body.pop("prompt"), "images": body.pop("images", None)}
        system = body.pop("system", None)
        messages = [{"role": "system", "content": system}, user] if system else [user]
    form = body.pop("format", None)
    body |= body.pop("options", None) or {}
    turns.rename(body, num_predict="max_tokens")
    return Prompt(
        messages=tuple(map(_turn, messages)),
        tools=turns.tools(body.pop("tools", None)),
        schema={} if form == "json" else form or None,
    )


def _turn(message: Json) -> Turn:
    return turns.turn(
        message.pop("role"),
        message.pop("content", None),
        images=turns.bare_images(message.pop("images", None)),
        tool_calls=turns.function_calls(message.pop("tool_calls", None)),
        answers=message.pop("tool_call_id", None),
        reasoning=message.pop("thinking", None) or "",
        extra=message,
    )


def read(answer: Answer, piece: Json) -> None:
    message = piece.get("message") or piece
    answer.text.append(message.get("content") or piece.get("response") or "")
    answer.reasoning.append(message.get("thinking") or "")
    for call in turns.function_calls(message.get("tool_calls")):
        answer.calls[len(answer.calls)] = CallParts(call.id, call.name, call.arguments)
    answer.count(piece.get("prompt_eval_count"), piece.get("eval_count"))
    if piece.get("eval_count") and piece.get("eval_duration"):
        answer.speed = piece["eval_count"] * _NANOSECONDS / piece["eval_duration"]
    if piece.get("done"):
        answer.stop(piece.get("done_reason"))
