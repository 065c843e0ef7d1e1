"""Anthropic's Messages API."""

from collections.abc import Iterator

from stillframe._core.evidence.datamodel.events import Image, Prompt, Turn
from stillframe._core.evidence.dialects.models.base import write
from stillframe._core.evidence.dialects.models.base.dialect import (
    ModelDialect,
    ModelFeatures,
)
from stillframe._core.evidence.dialects.models.base.parse import (
    parse_tools,
    parse_turn,
    pop_schema,
    rename_keys,
)
from stillframe._core.evidence.dialects.models.base.response import (
    ResponseBuilder,
    ToolCallBuilder,
    parse_tool_call,
)
from stillframe._core.evidence.dialects.payloads import Json

_INPUT_TOKEN_FIELDS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_DEFAULT_MAX_TOKENS = 4096  # The API requires a limit.


def _parse_request(body: Json) -> Prompt:
    system = body.pop("system", None)
    turns = [parse_turn("system", system)] if system else []
    turns += [turn for message in body.pop("messages") for turn in _parse_message(message)]
    rename_keys(body, stop_sequences="stop")
    output_format = (body.get("output_config") or {}).get("format") or body.get("output_format")
    return Prompt(
        messages=tuple(turns),
        tools=parse_tools(body.pop("tools", None)),
        schema=pop_schema(output_format),
    )


def _parse_message(message: Json) -> Iterator[Turn]:
    """Tool results lead a user's message here. They become turns of their own, as elsewhere."""
    role = message.pop("role")
    content = message.pop("content")
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    calls = []
    other_blocks = []
    for block in blocks:
        if block["type"] == "tool_result":
            del block["type"]
            call_id = block.pop("tool_use_id")
            yield parse_turn("tool", block.pop("content", None), block, answers=call_id)
        elif block["type"] == "tool_use":
            calls.append(parse_tool_call(block.get("id"), block["name"], block.get("input")))
        else:
            other_blocks.append(block)
    if calls or other_blocks or not blocks:
        # Thinking blocks stay among the other parts too, since their signatures must be sent back.
        reasoning = "".join(block.get("thinking", "") for block in other_blocks)
        yield parse_turn(role, other_blocks, message, tool_calls=tuple(calls), reasoning=reasoning)


def _parse_response(response: ResponseBuilder, piece: Json) -> None:
    kind = piece.get("type", "message")
    if kind in ("message", "message_start"):
        message = piece.get("message", piece)
        response.model = message.get("model") or response.model
        for index, block in enumerate(message.get("content") or ()):
            _add_block(response, index, block)
        _add_usage(response, message.get("usage"))
        if kind == "message" and "content" in message:
            response.stop(message.get("stop_reason"))
    elif kind in ("content_block_start", "content_block_delta"):
        _add_block(response, piece["index"], piece.get("content_block") or piece["delta"])
    elif kind == "message_delta":
        _add_usage(response, piece.get("usage"))
        response.stop(piece["delta"].get("stop_reason"))
    elif kind == "message_stop":
        response.stop()


def _add_block(response: ResponseBuilder, index: int, block: Json) -> None:
    match block["type"]:
        case "text" | "text_delta":
            response.text.append(block["text"])
        case "thinking" | "thinking_delta":
            response.reasoning.append(block["thinking"])
        case "tool_use":
            response.tool_calls[index] = ToolCallBuilder(
                block.get("id") or "", block["name"], block.get("input")
            )
        # A tool that the server runs itself streams its input too, but is no call of the agent's.
        case "input_json_delta" if index in response.tool_calls:
            response.tool_calls[index].argument_pieces.append(block["partial_json"])


def _add_usage(response: ResponseBuilder, usage: Json | None) -> None:
    """`input_tokens` leaves out what was cached. A later piece may repeat only some counts."""
    response.usage |= {key: value for key, value in (usage or {}).items() if value is not None}
    counts = [response.usage[key] for key in _INPUT_TOKEN_FIELDS if key in response.usage]
    response.set_tokens(sum(counts) if counts else None, response.usage.get("output_tokens"))


def _write_request(prompt: Prompt) -> Json:
    body: Json = {"max_tokens": _DEFAULT_MAX_TOKENS} | prompt.settings
    rename_keys(body, stop="stop_sequences")
    match body.get("tool_choice"):
        case {"function": {"name": name}}:
            body["tool_choice"] = {"type": "tool", "name": name}
        case str(mode):
            body["tool_choice"] = {"type": "any" if mode == "required" else mode}
    if prompt.schema:
        body.pop("output_format", None)
        output_format = {"type": "json_schema", "schema": prompt.schema}
        body["output_config"] = (body.get("output_config") or {}) | {"format": output_format}
    body["messages"] = _write_messages(prompt)
    tools = [write.tool_definition(tool, "input_schema") for tool in prompt.tools]
    system = "\n\n".join(turn.text for turn in write.split_system(prompt)[0])
    return body | write.non_empty(system=system, tools=tools)


def _write_messages(prompt: Prompt) -> list[Json]:
    messages: list[Json] = [
        {"role": role, "content": [block for turn in turns for block in _write_blocks(turn)]}
        for role, turns in write.alternating_turns(prompt)
    ]
    for message in messages:
        match message["content"]:
            case [{"type": "text", "text": text}]:
                message["content"] = text
    return messages


def _write_blocks(turn: Turn) -> list[Json]:
    if turn.role == "tool":
        content = write.content(turn, "text", _write_image)
        result = {"type": "tool_result", "tool_use_id": turn.answers, "content": content}
        return [result | write.extra_fields(turn)]
    return write.content_parts(turn, "text", _write_image) + [
        {
            "type": "tool_use",
            "id": call.id,
            "name": call.name,
            "input": write.arguments_object(call),
        }
        for call in turn.tool_calls
    ]


def _write_image(image: Image) -> Json:
    media_type, data = write.split_data_url(image)
    if data:
        return {
            "type": "image",
            "source": {"type": "base64", "media_type": media_type, "data": data},
        }
    return {"type": "image", "source": {"type": "url", "url": image.url}}


ANTHROPIC = ModelDialect(
    name="anthropic",
    # Many other services have a /messages, so without /v1 it takes more to be sure.
    paths={"/messages": {"messages", "max_tokens"}, "/v1/messages": {"messages"}},
    housekeeping=r"/messages/count_tokens$",
    parse_request=_parse_request,
    parse_response=_parse_response,
    write_request=_write_request,
    features=ModelFeatures(
        settings={"max_tokens", "stop", "tool_choice"},
        unofficial_settings={"temperature", "top_p", "top_k"},  # Its SDK no longer has them.
        late_system=False,  # Only some of its models take one.
        json_mode=False,
    ),
    prefix="/v1",
    url_variables=("ANTHROPIC_BASE_URL",),
    host="api.anthropic.com",
    key_header="x-api-key",
    headers={"anthropic-version": "2023-06-01"},
    feature_headers=("anthropic-beta", "anthropic-version"),
)
