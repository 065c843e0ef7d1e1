"""Ollama's /api/chat and /api/generate, and what its server says about itself."""

import re

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Prompt, Turn
from stillframe._core.evidence.dialects.models.base import write
from stillframe._core.evidence.dialects.models.base.dialect import (
    LOCAL_SERVER_SETTINGS,
    FetchJson,
    ModelDialect,
    ModelFeatures,
)
from stillframe._core.evidence.dialects.models.base.parse import (
    parse_base64_images,
    parse_tool_calls,
    parse_tools,
    parse_turn,
    rename_keys,
)
from stillframe._core.evidence.dialects.models.base.response import (
    ResponseBuilder,
)
from stillframe._core.evidence.dialects.payloads import Json

_NANOSECONDS_PER_SECOND = 1e9
# Every other setting goes under `options`.
_TOP_LEVEL_SETTINGS = {
    "think",
    "keep_alive",
    "raw",
    "template",
    "suffix",
    "context",
    "truncate",
    "shift",
    "logprobs",
    "top_logprobs",
}
_MODELFILE_WEIGHTS = re.compile(r"(?m)^FROM (?P<file>.*sha256[-:](?P<sha256>[0-9a-f]{64}))$")
_NUMERIC_PARAMETER = re.compile(r"(?m)^(\w+)\s+(-?[\d.]+)$")


def _parse_request(body: Json) -> Prompt:
    if "messages" in body:
        messages = body.pop("messages")
    else:
        user = {"role": "user", "content": body.pop("prompt"), "images": body.pop("images", None)}
        system = body.pop("system", None)
        messages = [{"role": "system", "content": system}, user] if system else [user]
    output_format = body.pop("format", None)
    body |= body.pop("options", None) or {}
    rename_keys(body, num_predict="max_tokens")
    return Prompt(
        messages=tuple(map(_parse_message, messages)),
        tools=parse_tools(body.pop("tools", None)),
        schema={} if output_format == "json" else output_format or None,
    )


def _parse_message(message: Json) -> Turn:
    return parse_turn(
        message.pop("role"),
        message.pop("content", None),
        images=parse_base64_images(message.pop("images", None)),
        tool_calls=parse_tool_calls(message.pop("tool_calls", None)),
        answers=message.pop("tool_call_id", None),
        reasoning=message.pop("thinking", None) or "",
        extra=message,
    )


def _parse_response(response: ResponseBuilder, piece: Json) -> None:
    message = piece.get("message") or piece
    response.text.append(message.get("content") or piece.get("response") or "")
    response.reasoning.append(message.get("thinking") or "")
    for call in parse_tool_calls(message.get("tool_calls")):
        response.add_tool_call(call.id, call.name, call.arguments)
    output_tokens = piece.get("eval_count")
    response.set_tokens(piece.get("prompt_eval_count"), output_tokens)
    if output_tokens and piece.get("eval_duration"):
        response.tokens_per_second = (
            output_tokens * _NANOSECONDS_PER_SECOND / piece["eval_duration"]
        )
    if piece.get("done"):
        response.stop(piece.get("done_reason"))


def _write_chat_request(prompt: Prompt) -> Json:
    names = {call.id: call.name for turn in prompt.messages for call in turn.tool_calls if call.id}
    messages = [_write_message(turn, names.get(turn.answers or "")) for turn in prompt.messages]
    tools = write.function_tools(prompt)
    return _write_settings(prompt) | write.non_empty(messages=messages, tools=tools)


def _write_generate_request(prompt: Prompt) -> Json:
    turns = [turn for turn in prompt.messages if turn.role != "system"]
    body = _write_settings(prompt)
    body |= write.non_empty(system=write.system_text(prompt), images=write.base64_images(*turns))
    return body | {"prompt": write.completion_prompt(turns)}


def _write_settings(prompt: Prompt) -> Json:
    body = {key: value for key, value in prompt.settings.items() if key in _TOP_LEVEL_SETTINGS}
    options = {key: value for key, value in prompt.settings.items() if key not in body}
    rename_keys(options, max_tokens="num_predict")
    output_format = "json" if prompt.schema == {} else prompt.schema
    return body | write.non_empty(options=options or None, format=output_format, stream=False)


def _write_message(turn: Turn, tool_name: str | None) -> Json:
    calls = [
        {"id": call.id, "function": {"name": call.name, "arguments": write.arguments_object(call)}}
        for call in turn.tool_calls
    ]
    optional = write.non_empty(
        images=write.base64_images(turn),
        tool_calls=calls,
        tool_call_id=turn.answers,
        tool_name=tool_name,
        thinking=turn.reasoning,
    )
    return {"role": turn.role, "content": turn.text} | optional | write.extra_fields(turn)


def _describe_server(fetch: FetchJson, model: str | None) -> Json:
    version = fetch("/api/version").get("version")
    if not version:
        return {}
    details = fetch("/api/show", {"model": model})
    weights = _MODELFILE_WEIGHTS.search(str(details.get("modelfile")))
    parameters = _NUMERIC_PARAMETER.findall(str(details.get("parameters")))
    return {
        "version": f"Ollama {version}",
        "model_file": weights and weights["file"],
        "model_sha256": weights and weights["sha256"],
        "sampling": {name: jsontext.try_loads(value) for name, value in parameters} or None,
    }


OLLAMA_CHAT = ModelDialect(
    name="ollama-chat",
    aliases=("ollama",),
    paths={"/api/chat": {"model", "messages"}},
    housekeeping=r"/api/(tags|show|version|ps)$",
    parse_request=_parse_request,
    parse_response=_parse_response,
    write_request=_write_chat_request,
    features=ModelFeatures(settings=LOCAL_SERVER_SETTINGS, image_urls=False),
    url_variables=("OLLAMA_HOST",),
    port=11434,
    describe_server=_describe_server,
)

OLLAMA_GENERATE = ModelDialect(
    name="ollama-generate",
    paths={"/api/generate": {"model", "prompt"}},
    parse_request=_parse_request,
    parse_response=_parse_response,
    write_request=_write_generate_request,
    features=ModelFeatures(
        settings=LOCAL_SERVER_SETTINGS, chat=False, tools=False, image_urls=False
    ),
    url_variables=("OLLAMA_HOST",),
)
