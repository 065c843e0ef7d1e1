"""Makes the request that puts a question to one model."""

import re
from collections.abc import Collection
from typing import NamedTuple

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.dialects.models.base.dialect import ModelDialect
from stillframe._core.evidence.dialects.models.base.translate import (
    needs_translation,
    translate_prompt,
    write_body,
)
from stillframe._core.evidence.dialects.payloads import parse_json_object
from stillframe._core.replay.retest.question import Question

_MODEL_FIELD = re.compile(rb'"model"\s*:\s*("(?:[^"\\]|\\.)*")')


class ModelRequest(NamedTuple):
    """All of a request but its address and its key."""

    model: str | None
    body: bytes
    headers: dict[str, str]
    lost: tuple[str, ...]
    """What of the recorded request is not in it."""


def build_request(
    question: Question, model: str | None, dialect: ModelDialect, unofficial: Collection[str] = ()
) -> ModelRequest:
    """The recorded bytes if they are in this dialect, and otherwise the prompt written anew."""
    prompt = question.prompt
    headers = dict(question.headers) if prompt.dialect == dialect.name else {}
    is_translated = needs_translation(prompt, dialect)
    if question.body and not is_translated:
        body = _with_model(question.body, model, dialect) if model else question.body
        return ModelRequest(model, body, headers, question.lost)
    prompt, lost = translate_prompt(replace(prompt, model=model), dialect, unofficial)
    if not is_translated:
        lost.append("the recorded form of the request, which is written anew")
    body = jsontext.dumps(write_body(prompt, dialect)).encode()
    return ModelRequest(model, body, headers, tuple(dict.fromkeys((*question.lost, *lost))))


def _with_model(body: bytes, model: str, dialect: ModelDialect) -> bytes:
    """Every other byte is kept, where the body has a name to replace."""
    fields = parse_json_object(body) or {}
    if dialect.has_model_in_path:  # Gemini lets the body repeat the name, and refuses another.
        is_named = fields.pop("model", None)
        return jsontext.dumps(fields).encode() if is_named else body
    if fields.get("model") == model:
        return body
    for match in _MODEL_FIELD.finditer(body):  # A tool's arguments can have a `model` too.
        renamed = body[: match.start(1)] + jsontext.dumps(model).encode() + body[match.end(1) :]
        if (parse_json_object(renamed) or {}).get("model") == model:
            return renamed
    return jsontext.dumps(fields | {"model": model}).encode()
