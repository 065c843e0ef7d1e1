"""Ollama's /api/chat and /api/generate."""

from stillframe._core.evidence.datamodel.events import Prompt, Turn
from stillframe._core.evidence.dialects.models import turns, writing
from stillframe._core.evidence.dialects.models.answer import Answer, CallParts
from stillframe._core.evidence.dialects.payloads import Json

_NANOSECONDS = 1e9
_NOT_OPTIONS = {"think", "keep_alive", "raw", "template", "suffix", "context", "truncate", "shift"}
_NOT_OPTIONS |= {"logprobs", "top_logprobs"}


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


def request(prompt: Prompt) -> Json:
    options = dict(prompt.settings)
    turns.rename(options, max_tokens="num_predict")
    body = {key: options.pop(key) for key in prompt.settings if key in _NOT_OPTIONS}
    form = "json" if prompt.schema == {} else prompt.schema
    body |= writing.given(options=options or None, format=form, stream=False)
    if prompt.dialect == "ollama-chat":
        messages = [_message(turn) for turn in prompt.messages]
        return body | writing.given(messages=messages, tools=writing.functions(prompt))
    system = "\n\n".join(turn.text for turn in prompt.messages if turn.role == "system")
    others = tuple(turn for turn in prompt.messages if turn.role != "system")
    body |= writing.given(system=system, images=_images(*others))
    return body | {"prompt": writing.plain_text(others)}


def _message(turn: Turn) -> Json:
    calls = [
        {"id": call.id, "function": {"name": call.name, "arguments": writing.arguments(call)}}
        for call in turn.tool_calls
    ]
    more = writing.given(
        images=_images(turn), tool_calls=calls, tool_call_id=turn.answers, thinking=turn.reasoning
    )
    return {"role": turn.role, "content": turn.text} | more | writing.rest(turn)


def _images(*shown: Turn) -> list[str]:
    return [image.url.partition(",")[2] for turn in shown for image in turn.images]
