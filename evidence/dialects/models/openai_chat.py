"""OpenAI's Chat Completions API and the older Completions API, which most local servers speak."""

from stillframe._core.evidence.datamodel.events import Image, Prompt, Turn
from stillframe._core.evidence.dialects.models.base import write
from stillframe._core.evidence.dialects.models.base.dialect import (
    LOCAL_SERVER_SETTINGS,
    ModelDialect,
    ModelFeatures,
)
from stillframe._core.evidence.dialects.models.base.parse import (
    parse_completion_prompt,
    parse_tool_calls,
    parse_tools,
    parse_turn,
    pop_schema,
)
from stillframe._core.evidence.dialects.models.base.response import (
    ResponseBuilder,
)
from stillframe._core.evidence.dialects.models.llama_cpp import LLAMA_CPP
from stillframe._core.evidence.dialects.payloads import Json

_UNOFFICIAL_SETTINGS = frozenset({"top_k", "min_p", "repeat_penalty"})
_SETTINGS = LOCAL_SERVER_SETTINGS - _UNOFFICIAL_SETTINGS


def _parse_request(body: Json) -> Prompt:
    if "messages" in body:
        turns = tuple(map(_parse_message, body.pop("messages")))
    else:
        turns = (parse_completion_prompt(body.pop("prompt")),)
    return Prompt(
        messages=turns,
        tools=parse_tools(body.pop("tools", None) or body.pop("functions", None)),
        schema=body.pop("json_schema", pop_schema(body.get("response_format"))),
    )


def _parse_message(message: Json) -> Turn:
    return parse_turn(
        message.pop("role"),
        message.pop("content", None),
        tool_calls=parse_tool_calls(_pop_tool_calls(message)),
        answers=message.pop("tool_call_id", None),
        reasoning=message.pop("reasoning_content", None) or "",
        extra=message,
    )


def _pop_tool_calls(message: Json) -> list[Json]:
    legacy_call = message.pop("function_call", None)
    return message.pop("tool_calls", None) or ([{"function": legacy_call}] if legacy_call else [])


def _parse_response(response: ResponseBuilder, piece: Json) -> None:
    # Of several choices, agents act on the first.
    for choice in piece.get("choices") or ():
        if not choice.get("index"):
            _add_choice(response, choice)
    if "content" in piece and "stop" in piece:  # llama.cpp's /completions without /v1 before it.
        LLAMA_CPP.parse_response(response, piece)
    timings = piece.get("timings") or {}
    if usage := piece.get("usage"):
        response.set_tokens(usage.get("prompt_tokens"), usage.get("completion_tokens"))
    elif "prompt_n" in timings:
        input_tokens = timings["prompt_n"] + timings.get("cache_n", 0)
        response.set_tokens(input_tokens, timings.get("predicted_n"))


def _add_choice(response: ResponseBuilder, choice: Json) -> None:
    message = choice.get("delta") or choice.get("message") or {}
    content = message.get("content") or message.get("refusal") or choice.get("text")
    response.text.append(parse_turn("assistant", content).text)
    response.is_refusal |= bool(message.get("refusal"))
    response.reasoning.append(message.get("reasoning_content") or message.get("reasoning") or "")
    for call in _pop_tool_calls(message):
        _add_tool_call(response, call, is_delta="delta" in choice)
    if choice.get("finish_reason") or "message" in choice:
        response.stop(choice.get("finish_reason"))


def _add_tool_call(response: ResponseBuilder, call: Json, is_delta: bool) -> None:
    """Calls are kept under (the server's index, their own number), since indexes may repeat."""
    function = call.get("function") or call.get("custom") or {}
    index, id, name = call.get("index"), call.get("id"), function.get("name")
    calls = response.tool_calls
    builder = next((calls[key] for key in reversed(calls) if key[0] == index), None)
    # Some servers give every call the same index or none. A second name then begins the next
    # call, unless it comes with the same id.
    begins_next = builder and builder.name and name and (not id or id != builder.id)
    if not builder or not is_delta or begins_next:
        builder = calls[index, len(calls)]
    builder.id = id or builder.id
    builder.name = name or builder.name
    arguments = function.get("arguments", function.get("input"))
    if isinstance(arguments, str):
        builder.argument_pieces.append(arguments)
    elif arguments is not None:
        builder.arguments = arguments


def _write_chat_request(prompt: Prompt) -> Json:
    body = _write_settings(prompt)
    body["messages"] = [_write_message(turn) for turn in prompt.messages]
    return body | write.non_empty(tools=write.function_tools(prompt))


def _write_completions_request(prompt: Prompt) -> Json:
    return _write_settings(prompt) | {"prompt": write.completion_prompt(prompt.messages)}


def _write_settings(prompt: Prompt) -> Json:
    body = dict(prompt.settings)
    if prompt.schema == {}:
        body["response_format"] = {"type": "json_object"}
    elif prompt.schema is not None:
        wrapper = (body.get("response_format") or {}).get("json_schema") or {"name": "answer"}
        json_schema = wrapper | {"schema": prompt.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": json_schema}
    return body


def _write_message(turn: Turn) -> Json:
    calls = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": write.arguments_text(call)},
        }
        for call in turn.tool_calls
    ]
    message: Json = {"role": turn.role, "content": write.content(turn, "text", _write_image)}
    message |= write.non_empty(
        tool_calls=calls, tool_call_id=turn.answers, reasoning_content=turn.reasoning
    )
    message |= write.extra_fields(turn)
    if turn.answers:  # The legacy role `function` takes no call id.
        message["role"] = "tool"
    return message


def _write_image(image: Image) -> Json:
    return {"type": "image_url", "image_url": write.non_empty(url=image.url, detail=image.detail)}


OPENAI_CHAT = ModelDialect(
    name="openai-chat",
    aliases=("openai",),
    paths={"/chat/completions": {"messages"}},
    housekeeping=r"/v1/models(/[^/]+)?$",
    parse_request=_parse_request,
    parse_response=_parse_response,
    write_request=_write_chat_request,
    features=ModelFeatures(
        settings=_SETTINGS | {"tool_choice", "parallel_tool_calls", "reasoning_effort"},
        unofficial_settings=_UNOFFICIAL_SETTINGS,
        tool_result_images=False,
    ),
    prefix="/v1",
    base_url_has_prefix=True,
    url_variables=("OPENAI_BASE_URL", "OPENAI_API_BASE", "MLX_URL"),
)

OPENAI_COMPLETIONS = ModelDialect(
    name="openai-completions",
    paths={"/completions": {"prompt"}},
    parse_request=_parse_request,
    parse_response=_parse_response,
    write_request=_write_completions_request,
    features=ModelFeatures(
        settings=_SETTINGS,
        unofficial_settings=_UNOFFICIAL_SETTINGS,
        chat=False,
        tools=False,
        images=False,
        raw_prompt=True,
    ),
    prefix="/v1",
    base_url_has_prefix=True,
)
