"""llama.cpp's own /completion."""

from stillframe._core.evidence.datamodel.events import Prompt
from stillframe._core.evidence.dialects.models import turns, writing
from stillframe._core.evidence.dialects.models.answer import Answer
from stillframe._core.evidence.dialects.payloads import Json


def prompt(body: Json) -> Prompt:
    given = body.pop("prompt")
    if isinstance(given, dict):
        images = turns.bare_images(given.get("multimodal_data"))
        turn = turns.turn("user", given["prompt_string"], images=images)
    else:
        turn = turns.plain_turn(given)
    turns.rename(body, n_predict="max_tokens")
    return Prompt(messages=(turn,), schema=body.pop("json_schema", None))


def read(answer: Answer, piece: Json) -> None:
    if piece.get("index"):  # Of a batch of prompts, only the first is read.
        return
    answer.text.append(piece.get("content") or "")
    answer.count(piece.get("tokens_evaluated"), piece.get("tokens_predicted"))
    if piece.get("stop"):
        answer.stop(piece.get("stop_type"))


def request(prompt: Prompt) -> Json:
    body = prompt.settings | {"prompt": writing.plain_text(prompt.messages)}
    if images := [image.url.partition(",")[2] for turn in prompt.messages for image in turn.images]:
        body["prompt"] = {"prompt_string": body["prompt"], "multimodal_data": images}
    turns.rename(body, max_tokens="n_predict")
    return body | writing.given(json_schema=prompt.schema)
