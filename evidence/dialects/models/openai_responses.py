"""OpenAI's Responses API."""

from collections.abc import Iterator

from stillframe._core.evidence.datamodel.events import Image, Prompt, Tool, Turn
from stillframe._core.evidence.dialects.models.base import write
from stillframe._core.evidence.dialects.models.base.dialect import (
    BASIC_SETTINGS,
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
)
from stillframe._core.evidence.dialects.payloads import Json, error_text

# The types of item that are tool calls, and the field in which each has its arguments.
_ARGUMENTS_FIELD = {
    "function_call": "arguments",
    "custom_tool_call": "input",
    "computer_call": "action",
}
_TEXT_DELTAS = ("response.output_text.delta", "response.refusal.delta")
_REASONING_DELTAS = ("response.reasoning_text.delta", "response.reasoning_summary_text.delta")
_ARGUMENT_DELTAS = (
    "response.function_call_arguments.delta",
    "response.custom_tool_call_input.delta",
)
FINAL_EVENTS = ("response.completed", "response.incomplete", "response.failed")
UNFINISHED_STATUSES = ("queued", "in_progress")


def _parse_request(body: Json) -> Prompt:
    system = body.pop("instructions", None)
    items = body.pop("input")
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    turns = [Turn(role="system", text=system)] if system else []
    turns += map(_parse_item, items)
    rename_keys(body, max_output_tokens="max_tokens")
    return Prompt(
        messages=tuple(turns),
        tools=parse_tools(body.pop("tools", None)),
        schema=pop_schema((body.get("text") or {}).get("format")),
    )


def item_type(item: Json) -> str:
    """A message and a reference to an earlier item may each leave out their type."""
    return str(item.get("type") or ("message" if "role" in item else "item_reference"))


def _parse_item(item: Json) -> Turn:
    """Each item is a turn, so several tool calls of one response are as many turns."""
    kind = item["type"] = item_type(item)
    if kind == "message":
        item.pop("type", None)
        return parse_turn(item.pop("role"), item.pop("content"), item)
    if kind in _ARGUMENTS_FIELD:
        call_fields = "call_id", "name", _ARGUMENTS_FIELD[kind]
        extra = {key: value for key, value in item.items() if key not in call_fields}
        return Turn(role="assistant", tool_calls=(_parse_call(item).build(),), extra=extra)
    if kind.endswith("_call_output"):
        return parse_turn("tool", item.pop("output"), answers=item.pop("call_id"), extra=item)
    return Turn(role="assistant", reasoning=_parse_reasoning(item), extra=item)


def _parse_call(item: Json) -> ToolCallBuilder:
    arguments = item.get(_ARGUMENTS_FIELD[item["type"]], item.get("actions"))
    return ToolCallBuilder(item.get("call_id") or "", item.get("name", "computer"), arguments)


def _parse_reasoning(item: Json) -> str:
    if item["type"] != "reasoning":
        return ""
    return "\n\n".join(part["text"] for part in item.get("content") or item.get("summary") or ())


def _parse_response(response: ResponseBuilder, piece: Json) -> None:
    kind = piece.get("type", "")
    item_key = piece.get("output_index", piece.get("item_id"))
    if kind in _TEXT_DELTAS:
        response.text.append(piece["delta"])
        response.is_refusal |= "refusal" in kind
    elif kind in _REASONING_DELTAS:
        response.reasoning.append(piece["delta"])
    elif kind.startswith("response.output_item.") and piece["item"]["type"] in _ARGUMENTS_FIELD:
        item = piece["item"]
        if item_key is None:
            item_key = item.get("id") or item.get("call_id")
        response.tool_calls[item_key] = _parse_call(item)
    elif kind in _ARGUMENT_DELTAS:
        if item_key in response.tool_calls:
            response.tool_calls[item_key].argument_pieces.append(piece["delta"])
    elif kind == "error":
        response.error = error_text(piece)
    elif kind in FINAL_EVENTS or "output" in piece:
        _add_final(response, piece.get("response", piece))
    else:
        response.model = piece.get("response", {}).get("model") or response.model


def _add_final(response: ResponseBuilder, final: Json) -> None:
    """The last piece of a stream repeats the whole output, though not on every server."""
    if output := final.get("output"):
        parts = [part for item in output if item["type"] == "message" for part in item["content"]]
        response.text = [part.get("text") or part.get("refusal", "") for part in parts]
        response.is_refusal = any(part.get("refusal") for part in parts)
        response.reasoning = list(filter(None, map(_parse_reasoning, output))) or response.reasoning
        calls = [_parse_call(item) for item in output if item["type"] in _ARGUMENTS_FIELD]
        response.tool_calls.clear()
        response.tool_calls.update(enumerate(calls))
    if final.get("error"):
        response.error = error_text(final["error"])
    elif final.get("status") in (*UNFINISHED_STATUSES, "cancelled"):
        response.error = f"the response is {final['status'].replace('_', ' ')}"
    usage = final.get("usage") or {}
    response.set_tokens(usage.get("input_tokens"), usage.get("output_tokens"))
    response.model = final.get("model") or response.model
    response.stop((final.get("incomplete_details") or {}).get("reason") or final.get("status"))


def _write_request(prompt: Prompt) -> Json:
    body = dict(prompt.settings)
    rename_keys(body, max_tokens="max_output_tokens")
    match body.get("tool_choice"):
        case {"function": {"name": name}}:
            body["tool_choice"] = {"type": "function", "name": name}
    if prompt.schema is not None:
        text = body.get("text") or {}
        wrapper = text.get("format") or {"type": "json_schema", "name": "answer"}
        text_format = (
            wrapper | {"schema": prompt.schema} if prompt.schema else {"type": "json_object"}
        )
        body["text"] = text | {"format": text_format}
    turns = prompt.messages
    if len(turns) > 1 and turns[0] == Turn(role="system", text=turns[0].text):
        body["instructions"] = turns[0].text
        turns = turns[1:]
    body["input"] = [item for turn in turns for item in _write_items(turn)]
    return body | write.non_empty(tools=list(map(_write_tool, prompt.tools)))


def _write_tool(tool: Tool) -> Json:
    definition = write.tool_definition(tool)
    # The API requires `strict`. If true, it refuses most schemas that were written for another.
    return (
        definition if "type" in definition else {"type": "function", "strict": False} | definition
    )


def _write_items(turn: Turn) -> Iterator[Json]:
    extra = write.extra_fields(turn)
    text_type = "output_text" if turn.role == "assistant" else "input_text"
    content = write.content(turn, text_type, _write_image)
    if extra.get("type") == "computer_call_output" and turn.images:
        screenshot = {"type": "computer_screenshot", "image_url": turn.images[0].url}
        yield {"call_id": turn.answers, "output": screenshot} | extra
    elif turn.role == "tool":
        yield {"type": "function_call_output", "call_id": turn.answers, "output": content} | extra
    elif "type" in extra and not turn.tool_calls:
        yield extra
    elif content or not turn.tool_calls:
        # The type is optional, but llama.cpp needs it on the assistant's messages.
        yield {"type": "message", "role": turn.role, "content": content} | extra
    for call in turn.tool_calls:
        kind = extra.get("type", "function_call")
        if kind == "computer_call":
            fields = {"actions" if isinstance(call.arguments, list) else "action": call.arguments}
        else:
            fields = {"name": call.name, _ARGUMENTS_FIELD[kind]: write.arguments_text(call)}
        yield {"type": kind, "call_id": call.id} | fields | extra


def _write_image(image: Image) -> Json:
    return {"type": "input_image", "image_url": image.url, "detail": image.detail or "auto"}


OPENAI_RESPONSES = ModelDialect(
    name="openai-responses",
    aliases=("responses",),
    paths={"/responses": {"input"}},
    parse_request=_parse_request,
    parse_response=_parse_response,
    write_request=_write_request,
    features=ModelFeatures(settings=BASIC_SETTINGS | {"tool_choice", "parallel_tool_calls"}),
    prefix="/v1",
    base_url_has_prefix=True,
    url_variables=("OPENAI_BASE_URL",),
    feature_headers=("openai-beta",),
)
