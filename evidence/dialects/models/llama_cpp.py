"""llama.cpp's own /completion, and what its server says about itself."""

from pathlib import Path

from stillframe._core.evidence.datamodel.events import Prompt
from stillframe._core.evidence.dialects.models.base import write
from stillframe._core.evidence.dialects.models.base.dialect import (
    LOCAL_SERVER_SETTINGS,
    FetchJson,
    ModelDialect,
    ModelFeatures,
)
from stillframe._core.evidence.dialects.models.base.parse import (
    parse_base64_images,
    parse_completion_prompt,
    parse_turn,
    rename_keys,
)
from stillframe._core.evidence.dialects.models.base.response import (
    ResponseBuilder,
)
from stillframe._core.evidence.dialects.payloads import Json


def _parse_request(body: Json) -> Prompt:
    prompt = body.pop("prompt")
    if isinstance(prompt, dict):
        images = parse_base64_images(prompt.get("multimodal_data"))
        turn = parse_turn("user", prompt["prompt_string"], images=images)
    else:
        turn = parse_completion_prompt(prompt)
    rename_keys(body, n_predict="max_tokens")
    return Prompt(messages=(turn,), schema=body.pop("json_schema", None))


def _parse_response(response: ResponseBuilder, piece: Json) -> None:
    if piece.get("index"):  # Of a batch of prompts, only the first is read.
        return
    response.text.append(piece.get("content") or "")
    response.set_tokens(piece.get("tokens_evaluated"), piece.get("tokens_predicted"))
    if piece.get("stop"):
        response.stop(piece.get("stop_type"))


def _write_request(prompt: Prompt) -> Json:
    body = prompt.settings | {"prompt": write.completion_prompt(prompt.messages)}
    if images := write.base64_images(*prompt.messages):
        body["prompt"] = {"prompt_string": body["prompt"], "multimodal_data": images}
    rename_keys(body, max_tokens="n_predict")
    return body | write.non_empty(json_schema=prompt.schema)


def _describe_server(fetch: FetchJson, model: str | None) -> Json:
    props = fetch("/props", authorize=True)
    if "model_path" not in props:
        return {}
    defaults = props.get("default_generation_settings")
    if not isinstance(defaults, dict):
        defaults = {}
    return {
        "version": f"llama.cpp {props['build_info']}" if "build_info" in props else None,
        "model": props.get("model_alias") or Path(str(props["model_path"])).name,
        "model_file": props["model_path"],
        "context": defaults.get("n_ctx"),
        "sampling": defaults.get("params"),
    }


LLAMA_CPP = ModelDialect(
    name="llama.cpp",
    paths={"/completion": {"prompt"}},
    housekeeping=r"^/(health|v1/health|props|models|slots)$",
    parse_request=_parse_request,
    parse_response=_parse_response,
    write_request=_write_request,
    features=ModelFeatures(
        settings=LOCAL_SERVER_SETTINGS | {"grammar"},
        chat=False,
        tools=False,
        images=False,
        raw_prompt=True,
    ),
    describe_server=_describe_server,
)
