"""Makes the request that puts a question to one model."""

import re
from collections.abc import Collection
from typing import NamedTuple

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.pieces import CutBody
from stillframe._core.evidence.dialects.models.base.dialect import ModelDialect
from stillframe._core.evidence.dialects.models.base.translate import (
    needs_translation,
    translate_prompt,
    write_body,
)
from stillframe._core.replay.retest.cut_json import encode_body, parse_outline, parse_whole
from stillframe._core.replay.retest.question import Question

_MODEL_FIELD = re.compile(rb'"model"\s*:\s*("(?:[^"\\]|\\.)*")')


class ModelRequest(NamedTuple):
    """All of a request but its address and its key."""

    model: str | None
    body: CutBody
    """It is sent in these parts, which other requests share."""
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
    body = encode_body(write_body(prompt, dialect))
    return ModelRequest(model, body, headers, tuple(dict.fromkeys((*question.lost, *lost))))


def _with_model(body: CutBody, model: str, dialect: ModelDialect) -> CutBody:
    """Every other byte is kept, where the body has a name to replace."""
    named = parse_outline(body).get("model")
    if dialect.has_model_in_path:  # Gemini lets the body repeat the name, and refuses another.
        return (
            encode_body({k: v for k, v in parse_whole(body).items() if k != "model"})
            if named
            else body
        )
    if named == model:
        return body
    for at in range(0, len(body), 2):
        for match in _MODEL_FIELD.finditer(gap := body[at]):
            new_gap = gap[: match.start(1)] + jsontext.dumps(model).encode() + gap[match.end(1) :]
            renamed = (*body[:at], new_gap, *body[at + 1 :])
            # A tool's arguments can have a `model` too.
            if parse_outline(renamed).get("model") == model:
                return renamed
    return encode_body(parse_whole(body) | {"model": model})
