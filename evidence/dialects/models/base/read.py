"""Reads an HTTP call to a model as a prompt and a response, in whichever dialect it speaks."""

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.datamodel.entries import Request
from stillframe._core.evidence.datamodel.events import Event, Prompt, Response
from stillframe._core.evidence.datamodel.pieces import PieceParser, copy_containers
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.evidence.dialects.errors import UnreadableTraffic
from stillframe._core.evidence.dialects.models.base.dialect import ModelDialect
from stillframe._core.evidence.dialects.models.base.registry import model_dialects
from stillframe._core.evidence.dialects.models.base.response import ResponseBuilder
from stillframe._core.evidence.dialects.payloads import (
    Json,
    decode_body,
    error_text,
    parse_json_object,
    split_stream,
)


def read_prompt(
    call: Call, pieces: PieceParser | None = None, *, plugins: bool = False
) -> tuple[ModelDialect, Prompt] | None:
    """The dialect and the prompt of a request, or None if it is not a call to a model."""
    request = call.request
    if request.method != "POST":
        return None
    candidates = list(model_dialects(plugins=plugins).match(call.path))
    if not candidates:
        return None
    shared = pieces.parse(call.cut_body) if pieces and call.cut_body else None
    if shared:
        body = copy_containers(shared)
    else:
        body = jsontext.loads(decode_body(call.request_body).removeprefix("\ufeff"))
    if not isinstance(body, dict):  # Such as an MCP batch that is posted to /messages.
        return None
    for route, match in candidates:
        if body.keys() >= set(route.required_keys):
            model = body.pop("model", None)
            return route.dialect, replace(
                route.dialect.parse_request(body),
                dialect=route.dialect.name,
                model=match.model or model,
                settings=body,
                time=request.time,
                tap=request.tap,
                entries=(call.first_entry,),
            )
    return None


def read_response(dialect: ModelDialect, call: Call) -> Event:
    """The response of a recorded call, in the dialect that `read_prompt` found."""
    response = parse_reply(dialect, call.status, call.body, call.error, is_damaged=call.damaged)
    if response.tokens_per_second is None and response.output_tokens and call.seconds > 0:
        response = replace(response, tokens_per_second=response.output_tokens / call.seconds)
    return call.stamp(response)


def parse_reply(
    dialect: ModelDialect,
    status: int | None,
    body: bytes,
    interruption: str = "",
    *,
    is_damaged: bool = False,
) -> Response:
    """Parse a reply, streamed or not. Raises if it does not have the dialect's shape.

    `interruption` says why the call did not end properly. `is_damaged` says that part of the body
    may have been lost from the recording.
    """
    builder = ResponseBuilder()
    whole = parse_json_object(body)
    if not status:
        builder.error = interruption or "no reply"
    elif status >= 300:
        reason = error_text(whole) if whole else decode_body(body).strip()
        builder.error = f"HTTP {status}: {reason}".removesuffix(": ")
    elif whole:
        _add_piece(dialect, builder, whole)
        if not (builder.is_complete or builder.error or interruption or any(builder.text)):
            raise UnreadableTraffic("JSON of another shape")
    else:
        if is_damaged:
            builder.error = "a piece of the stream may be among the damaged entries"
        _add_stream(dialect, builder, body, is_intact=not (interruption or is_damaged))
    # Clients hang up once they have the last piece, so a complete answer is never a broken one.
    if not builder.is_complete and not builder.error:
        builder.error = interruption or "the reply ended before the answer did"
    return builder.build(status)


def _add_stream(
    dialect: ModelDialect, builder: ResponseBuilder, body: bytes, is_intact: bool
) -> None:
    payloads = list(split_stream(body))
    for number, payload in enumerate(payloads, 1):
        if payload.strip() == "[DONE]":
            builder.stop()
        elif isinstance(piece := jsontext.try_loads(payload), dict):
            _add_piece(dialect, builder, piece)
        elif number == 1 and is_intact:
            raise UnreadableTraffic("neither JSON nor a stream")
        elif number < len(payloads):  # The last one may just have been cut short.
            builder.error = f"piece {number} of the stream could not be read"


def _add_piece(dialect: ModelDialect, builder: ResponseBuilder, piece: Json) -> None:
    if piece.get("error"):
        builder.error = error_text(piece["error"])
    builder.model = piece.get("model") or builder.model
    dialect.parse_response(builder, piece)
    # llama.cpp adds its own timings to every API that it speaks.
    if speed := (piece.get("timings") or {}).get("predicted_per_second"):
        builder.tokens_per_second = speed


def is_prompt(request: Request) -> bool:
    """Whether a request asks a model. What no dialect can read is no prompt, as in the reader."""
    try:
        return read_prompt(Call(request, 0, 0, 0), plugins=True) is not None
    except Exception:
        logger.debug("A dialect could not read a request to %s", request.tap, exc_info=True)
        return False
