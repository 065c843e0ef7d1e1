"""Amazon Bedrock's Converse and ConverseStream."""

from collections.abc import Iterator

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Image, Prompt, Tool, Turn
from stillframe._core.evidence.dialects.models.base import write
from stillframe._core.evidence.dialects.models.base.dialect import ModelDialect, ModelFeatures
from stillframe._core.evidence.dialects.models.base.parse import parse_turn, pop_renamed
from stillframe._core.evidence.dialects.models.base.response import (
    ResponseBuilder,
    ToolCallBuilder,
    parse_tool_call,
)
from stillframe._core.evidence.dialects.payloads import Json

# The fields of `inferenceConfig`, and their names in OpenAI chat.
_SETTING_NAMES = {
    "temperature": "temperature",
    "topP": "top_p",
    "maxTokens": "max_tokens",
    "stopSequences": "stop",
}
_INPUT_TOKEN_FIELDS = ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")
_REFUSALS = ("guardrail_intervened", "content_filtered")


def _parse_request(body: Json) -> Prompt:
    system = body.pop("system", None)
    turns = [_parse_blocks("system", system)] if system else []
    turns += [turn for message in body.pop("messages", ()) for turn in _parse_message(message)]
    config = body.pop("inferenceConfig", None) or {}
    body |= pop_renamed(config, _SETTING_NAMES)
    if config:
        body["inferenceConfig"] = config
    tool_config = body.pop("toolConfig", None) or {}
    match tool_config.get("toolChoice"):
        case {"tool": {"name": name}}:
            body["tool_choice"] = {"type": "function", "function": {"name": name}}
        case {"any": _}:
            body["tool_choice"] = "required"
    schema = None
    match body.get("outputConfig"):
        case {"textFormat": {"structure": {"jsonSchema": {"schema": str(text)} as definition}}}:
            schema = jsontext.loads(text)
            del definition["schema"]
    tools = [_parse_tool(tool) for tool in tool_config.get("tools", ()) if "cachePoint" not in tool]
    return Prompt(messages=tuple(turns), tools=tuple(tools), schema=schema)


def _parse_message(message: Json) -> Iterator[Turn]:
    """Tool results are blocks of a user's message. They become turns of their own."""
    blocks = message["content"]
    results = [block["toolResult"] for block in blocks if "toolResult" in block]
    for result in results:
        content = list(map(_parse_block, result.pop("content")))
        yield parse_turn("tool", content, answers=result.pop("toolUseId"), extra=result)
    other_blocks = [block for block in blocks if "toolResult" not in block]
    if not results or any("cachePoint" not in block for block in other_blocks):
        yield _parse_blocks(message["role"], other_blocks)


def _parse_blocks(role: str, blocks: list[Json]) -> Turn:
    content = []
    calls = []
    extra = {}
    for block in blocks:
        if use := block.get("toolUse"):
            calls.append(parse_tool_call(use.get("toolUseId"), use["name"], use.get("input")))
        elif "cachePoint" in block:
            extra["cache_control"] = block["cachePoint"]
        else:  # Reasoning stays among the other parts too, since its signature must be sent back.
            content.append(_parse_block(block))
    reasoning = "".join(map(_reasoning_text, blocks))
    return parse_turn(role, content, extra, tool_calls=tuple(calls), reasoning=reasoning)


def _parse_block(block: Json) -> str | Json:
    """A text or an image in a form that `parse_turn` knows, and any other block as it is."""
    match block:
        case {"text": str(text)}:
            return text
        case {"json": value}:
            return jsontext.dumps(value)
        case {"image": {"format": image_format, "source": {"bytes": data}}}:
            return {"image_url": f"data:image/{image_format};base64,{data}"}
    return block


def _reasoning_text(block: Json) -> str:
    """The reasoning in a whole block, or in a delta."""
    reasoning: Json = block.get("reasoningContent") or {}
    return (reasoning.get("reasoningText") or reasoning).get("text") or ""


def _parse_tool(tool: Json) -> Tool:
    if "systemTool" in tool:
        return Tool(name=tool["systemTool"]["name"], extra={"type": "systemTool"})
    spec = tool["toolSpec"]
    return Tool(
        name=spec.pop("name"),
        description=spec.pop("description", None) or "",
        parameters=spec.pop("inputSchema").get("json"),
        extra=spec or None,
    )


def _parse_response(response: ResponseBuilder, piece: Json) -> None:
    """A piece of a stream has one key, the type of its event."""
    match piece:
        case {"output": {"message": {"content": blocks}}}:
            for index, block in enumerate(blocks):
                _add_block(response, index, block)
        case {"contentBlockStart": {"contentBlockIndex": index, "start": block}}:
            _add_block(response, index, block)
        case {"contentBlockDelta": {"contentBlockIndex": index, "delta": {"toolUse": use}}}:
            if index in response.tool_calls:
                response.tool_calls[index].argument_pieces.append(use["input"])
        case {"contentBlockDelta": {"contentBlockIndex": index, "delta": block}}:
            _add_block(response, index, block)
    if usage := piece.get("metadata", piece).get("usage"):
        counts = [usage[key] for key in _INPUT_TOKEN_FIELDS if usage.get(key) is not None]
        response.set_tokens(sum(counts) if counts else None, usage.get("outputTokens"))
    if reason := piece.get("messageStop", piece).get("stopReason"):
        response.is_refusal = reason in _REFUSALS
        response.stop(reason)


def _add_block(response: ResponseBuilder, index: int, block: Json) -> None:
    cited = (block.get("citationsContent") or {}).get("content") or ()
    response.text += [part.get("text") or "" for part in (block, *cited)]
    response.reasoning.append(_reasoning_text(block))
    # A tool that the server runs itself is no call of the agent's.
    if (use := block.get("toolUse")) and use.get("type") != "server_tool_use":
        arguments = use.get("input", {})
        response.tool_calls[index] = ToolCallBuilder(use["toolUseId"], use["name"], arguments)


def _write_request(prompt: Prompt) -> Json:
    body = dict(prompt.settings)
    if config := pop_renamed(body, {ours: theirs for theirs, ours in _SETTING_NAMES.items()}):
        body["inferenceConfig"] = body.get("inferenceConfig", {}) | config
    tool_config: Json = {"tools": list(map(_write_tool, prompt.tools))}
    match body.pop("tool_choice", None):
        case {"function": {"name": name}}:
            tool_config["toolChoice"] = {"tool": {"name": name}}
        case "required":
            tool_config["toolChoice"] = {"any": {}}
    if prompt.tools:
        body["toolConfig"] = tool_config
    if prompt.schema:
        body["outputConfig"] = _with_schema(body.get("outputConfig") or {}, prompt.schema)
    body["messages"] = [
        {"role": role, "content": [block for turn in turns for block in _write_blocks(turn)]}
        for role, turns in write.alternating_turns(prompt)
    ]
    system_turns, _ = write.split_system(prompt)
    system = [block for turn in system_turns for block in _write_blocks(turn)]
    return body | write.non_empty(system=system)


def _with_schema(output_config: Json, schema: Json) -> Json:
    structure = output_config.get("textFormat", {}).get("structure", {})
    definition = structure.get("jsonSchema") or {"name": "answer"}
    structure = {"jsonSchema": definition | {"schema": jsontext.dumps(schema)}}
    return output_config | {"textFormat": {"type": "json_schema", "structure": structure}}


def _write_blocks(turn: Turn) -> list[Json]:
    content = write.content_parts(turn, None, _write_image)
    if turn.role == "tool":
        result = {"toolUseId": turn.answers, "content": content}
        return [{"toolResult": result | write.extra_fields(turn)}]
    for call in turn.tool_calls:
        use = {"toolUseId": call.id, "name": call.name, "input": write.arguments_object(call)}
        content.append({"toolUse": use})
    return content


def _write_image(image: Image) -> Json:
    media_type, data = write.split_data_url(image)
    image_format = media_type.removeprefix("image/").replace("jpg", "jpeg")
    return {"image": {"format": image_format, "source": {"bytes": data}}}


def _write_tool(tool: Tool) -> Json:
    if tool.extra == {"type": "systemTool"}:
        return {"systemTool": {"name": tool.name}}
    spec = write.tool_definition(tool, "inputSchema")
    return {"toolSpec": spec | {"inputSchema": {"json": spec["inputSchema"]}}}


# It has no `url_variables`. A tap that is given to the agent in a variable changes the Host
# header, which a SigV4 signature covers.
BEDROCK_CONVERSE = ModelDialect(
    name="bedrock-converse",
    aliases=("bedrock",),
    paths={"/model/{model}/converse": (), "/model/{model}/converse-stream": ()},
    housekeeping=r"/model/[^/]+/count-tokens$",
    parse_request=_parse_request,
    parse_response=_parse_response,
    write_request=_write_request,
    features=ModelFeatures(
        settings={*_SETTING_NAMES.values(), "tool_choice"},
        late_system=False,
        image_urls=False,
        json_mode=False,
        tool_choice_none=False,
    ),
    host="bedrock-runtime.*.amazonaws.com",
)
