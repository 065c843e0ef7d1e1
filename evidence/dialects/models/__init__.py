"""Model dialects. One more is one file and one row of MODELS."""

from typing import NamedTuple, Protocol

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Event, Prompt
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.evidence.dialects.models import (
    anthropic,
    llama_cpp,
    ollama,
    openai_chat,
    openai_responses,
)
from stillframe._core.evidence.dialects.models.answer import Answer
from stillframe._core.evidence.dialects.payloads import (
    Json,
    as_object,
    as_text,
    error_text,
    payloads,
)


class Format(Protocol):
    """What each dialect's module has."""

    def prompt(self, body: Json) -> Prompt:
        """Take out of a request's body what is understood. The rest is the prompt's settings."""

    def read(self, answer: Answer, piece: Json) -> None:
        """Add a whole reply, or one piece of a stream, to the answer."""

    def request(self, prompt: Prompt) -> Json:
        """The body that asks a prompt, once `carried` has made it one of this dialect."""


class Model(NamedTuple):
    name: str
    path: str
    """How the path of a call ends."""
    keys: set[str]
    """What its body must hold."""
    format: Format


MODELS = (
    Model("openai-chat", "/chat/completions", {"messages"}, openai_chat),
    Model("openai-completions", "/completions", {"prompt"}, openai_chat),
    Model("openai-responses", "/responses", {"input"}, openai_responses),
    Model("anthropic", "/messages", {"messages", "max_tokens"}, anthropic),
    Model("anthropic", "/v1/messages", {"messages"}, anthropic),
    Model("ollama-chat", "/api/chat", {"model", "messages"}, ollama),
    Model("ollama-generate", "/api/generate", {"model", "prompt"}, ollama),
    Model("llama.cpp", "/completion", {"prompt"}, llama_cpp),
)

BY_NAME = {model.name: model for model in reversed(MODELS)}


def request(prompt: Prompt) -> Json:
    """The body of a request, in the prompt's own dialect. See `carrying.carried` for another."""
    named = {"model": prompt.model} if prompt.model else {}
    return named | BY_NAME[prompt.dialect].format.request(prompt)


def asked(call: Call) -> tuple[Model, Prompt] | None:
    """The prompt in a request, if it is a call to a model."""
    request = call.request
    candidates = [model for model in MODELS if call.path.endswith(model.path)]
    if request.method != "POST" or not candidates:
        return None
    body = jsontext.loads(as_text(call.request_body).removeprefix("\ufeff"))
    if not (model := next((model for model in candidates if model.keys <= body.keys()), None)):
        return None
    name = body.pop("model", None)
    return model, replace(
        model.format.prompt(body),
        dialect=model.name,
        model=name,
        settings=body,
        time=request.time,
        tap=request.tap,
        entries=(call.first,),
    )


def response(model: Model, call: Call) -> Event:
    answer = Answer()
    whole = as_object(call.body)
    if not call.status:
        answer.error = call.broken or "no reply"
    elif call.status >= 300:
        reason = error_text(whole) if whole else as_text(call.body).strip()
        answer.error = f"HTTP {call.status}: {reason}".removesuffix(": ")
    elif whole:
        _add(model, answer, whole)
        if not (answer.complete or answer.error or call.broken or any(answer.text)):
            raise ValueError("JSON of another shape")
    else:
        _add_stream(model, answer, call)
    # Clients hang up once they have the last piece, so a complete answer is never a broken one.
    if not answer.complete and not answer.error:
        answer.error = call.broken or "the reply ended before the answer did"
    if answer.speed is None and answer.output_tokens and call.seconds > 0:
        answer.speed = answer.output_tokens / call.seconds
    return call.placed(replace(answer.response(), status=call.status))


def _add_stream(model: Model, answer: Answer, call: Call) -> None:
    if call.damaged:
        answer.error = "a piece of the stream may be among the damaged entries"
    pieces = list(payloads(call.body))
    for number, payload in enumerate(pieces, 1):
        if payload.strip() == "[DONE]":
            answer.complete = True
        elif isinstance(piece := jsontext.try_loads(payload), dict):
            _add(model, answer, piece)
        elif number == 1 and not (call.broken or call.damaged):
            raise ValueError("neither JSON nor a stream")
        elif number < len(pieces):  # The last one may just have been cut short.
            answer.error = f"piece {number} of the stream could not be read"


def _add(model: Model, answer: Answer, piece: Json) -> None:
    if piece.get("error"):
        answer.error = error_text(piece["error"])
    answer.model = piece.get("model") or answer.model
    model.format.read(answer, piece)
    # llama.cpp adds its own timings to every API that it speaks.
    answer.speed = (piece.get("timings") or {}).get("predicted_per_second") or answer.speed
