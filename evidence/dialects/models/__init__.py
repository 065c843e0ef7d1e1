"""Model dialects. One more is one file and one row of MODELS."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from evidence import jsontext
from evidence.dialects.calls import Call
from evidence.dialects.models import openai_chat
from evidence.dialects.models.answer import Answer
from evidence.dialects.payloads import Json, as_object, as_text, error_text, payloads
from evidence.events import Prompt, Response


class Model(NamedTuple):
    name: str
    path: str
    """How the path of a call ends."""
    key: str
    """What its body must hold."""
    prompt: Callable[[Json], Prompt]
    """Takes from the body what it understands. The rest is the prompt's settings."""
    read: Callable[[Answer, Json], None]
    """Adds a whole reply, or one piece of a stream, to the answer."""


MODELS = (
    Model("openai-chat", "/chat/completions", "messages", openai_chat.prompt, openai_chat.read),
    Model("openai-completions", "/completions", "prompt", openai_chat.prompt, openai_chat.read),
)


def asked(call: Call) -> tuple[Model, Prompt] | None:
    """The prompt in a request, if it is a call to a model."""
    request = call.request
    candidates = [model for model in MODELS if call.path.endswith(model.path)]
    if request.method != "POST" or not candidates:
        return None
    body = jsontext.loads(as_text(call.request_body).removeprefix("\ufeff"))
    if not (model := next((model for model in candidates if model.key in body), None)):
        return None
    name = body.pop("model", None)
    return model, replace(
        model.prompt(body),
        dialect=model.name,
        model=name,
        settings=body,
        time=request.time,
        tap=request.tap,
        entries=(call.first,),
    )


def response(model: Model, call: Call) -> Response:
    answer = Answer()
    whole = as_object(call.body)
    if not call.status:
        answer.error = call.broken or "no reply"
    elif call.status >= 300:
        reason = error_text(whole) if whole else as_text(call.body).strip()
        answer.error = f"HTTP {call.status}: {reason}".removesuffix(": ")
    elif whole:
        _add(model, answer, whole)
    else:
        _add_stream(model, answer, call)
    # Clients hang up once they have the last piece, so a complete answer is never a broken one.
    if not answer.complete and not answer.error:
        answer.error = call.broken or "the reply ended before the answer did"
    if answer.speed is None and answer.output_tokens and call.seconds > 0:
        answer.speed = answer.output_tokens / call.seconds
    return _placed(answer.response(), call)


def unreadable(call: Call) -> Response:
    return _placed(Response(error=call.broken or "the reply could not be read"), call)


def _add_stream(model: Model, answer: Answer, call: Call) -> None:
    pieces = list(payloads(call.body))
    for number, payload in enumerate(pieces, 1):
        if payload.strip() == "[DONE]":
            answer.complete = True
        elif isinstance(piece := jsontext.parsed(payload), dict):
            _add(model, answer, piece)
        elif len(pieces) == 1 and not call.broken:
            raise ValueError("neither JSON nor a stream")
        elif number < len(pieces):  # The last one may just have been cut short.
            answer.error = f"piece {number} of the stream could not be read"


def _add(model: Model, answer: Answer, piece: Json) -> None:
    if piece.get("error"):
        answer.error = error_text(piece["error"])
    answer.model = piece.get("model") or answer.model
    model.read(answer, piece)
    # llama.cpp adds its own timings to every API that it speaks.
    answer.speed = (piece.get("timings") or {}).get("predicted_per_second") or answer.speed


def _placed(response: Response, call: Call) -> Response:
    return replace(
        response,
        status=call.status,
        time=call.ended,
        seconds=call.seconds,
        tap=call.request.tap,
        entries=(call.first, call.last),
    )
