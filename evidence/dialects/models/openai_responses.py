"""OpenAI's /responses."""

from collections.abc import Iterator

from stillframe._core.evidence.datamodel.events import Image, Prompt, Turn
from stillframe._core.evidence.dialects.models import turns, writing
from stillframe._core.evidence.dialects.models.answer import Answer, CallParts
from stillframe._core.evidence.dialects.payloads import Json, error_text

_ARGUMENTS = {"function_call": "arguments", "custom_tool_call": "input", "computer_call": "action"}
_LAST_PIECES = ("response.completed", "response.incomplete", "response.failed")


def prompt(body: Json) -> Prompt:
    system, given = body.pop("instructions", None), body.pop("input")
    items = [{"role": "user", "content": given}] if isinstance(given, str) else given
    turns.rename(body, max_output_tokens="max_tokens")
    return Prompt(
        messages=(*([Turn(role="system", text=system)] if system else []), *_turns(items)),
        tools=turns.tools(body.pop("tools", None)),
        schema=turns.take_schema((body.get("text") or {}).get("format")),
    )


def _turns(items: list[Json]) -> Iterator[Turn]:
    """A turn for each item, so the calls of one answer are as many turns."""
    for item in items:
        kind = item.get("type", "message")
        if kind == "message":
            item.pop("type", None)
            yield turns.turn(item.pop("role"), item.pop("content"), item)
        elif kind in _ARGUMENTS:
            taken = "call_id", "name", _ARGUMENTS[kind]
            rest = {key: value for key, value in item.items() if key not in taken}
            yield Turn(role="assistant", tool_calls=(_call(item).tool_call(),), extra=rest)
        elif kind.endswith("_call_output"):
            yield turns.turn("tool", item.pop("output"), answers=item.pop("call_id"), extra=item)
        else:
            yield Turn(role="assistant", reasoning=_reasoning(item), extra=item)


def _call(item: Json) -> CallParts:
    arguments = item.get(_ARGUMENTS[item["type"]], item.get("actions"))
    return CallParts(item.get("call_id") or "", item.get("name", "computer"), arguments)


def _reasoning(item: Json) -> str:
    parts = item.get("content") or item.get("summary") if item["type"] == "reasoning" else None
    return "\n\n".join(part["text"] for part in parts or ())


def read(answer: Answer, piece: Json) -> None:
    kind = piece.get("type", "")
    place = piece.get("output_index", piece.get("item_id"))
    if kind in ("response.output_text.delta", "response.refusal.delta"):
        answer.text.append(piece["delta"])
        answer.refused |= "refusal" in kind
    elif kind in ("response.reasoning_text.delta", "response.reasoning_summary_text.delta"):
        answer.reasoning.append(piece["delta"])
    elif kind.startswith("response.output_item.") and piece["item"]["type"] in _ARGUMENTS:
        item = piece["item"]
        key = (item.get("id") or item.get("call_id")) if place is None else place
        answer.calls[key] = _call(item)
    elif kind in (
        "response.function_call_arguments.delta",
        "response.custom_tool_call_input.delta",
    ):
        if place in answer.calls:
            answer.calls[place].pieces.append(piece["delta"])
    elif kind == "error":
        answer.error = error_text(piece)
    elif kind in _LAST_PIECES or "output" in piece:
        _read_whole(answer, piece.get("response", piece))
    else:
        answer.model = piece.get("response", {}).get("model") or answer.model


def _read_whole(answer: Answer, response: Json) -> None:
    """The last piece of a stream repeats the whole answer, though not on every server."""
    if output := response.get("output"):
        messages = [item for item in output if item["type"] == "message"]
        answer.text = [
            part.get("text") or part.get("refusal", "") for it in messages for part in it["content"]
        ]
        answer.refused = any(part.get("refusal") for it in messages for part in it["content"])
        answer.reasoning = list(filter(None, map(_reasoning, output))) or answer.reasoning
        answer.calls.clear()
        answer.calls.update(enumerate(_call(it) for it in output if it["type"] in _ARGUMENTS))
    if response.get("error"):
        answer.error = error_text(response["error"])
    usage = response.get("usage") or {}
    answer.count(usage.get("input_tokens"), usage.get("output_tokens"))
    answer.model = response.get("model") or answer.model
    answer.stop((response.get("incomplete_details") or {}).get("reason") or response.get("status"))


def request(prompt: Prompt) -> Json:
    body = dict(prompt.settings)
    turns.rename(body, max_tokens="max_output_tokens")
    match body.get("tool_choice"):
        case {"function": {"name": name}}:
            body["tool_choice"] = {"type": "function", "name": name}
    if prompt.schema is not None:
        text = body.get("text") or {}
        named = text.get("format") or {"type": "json_schema", "name": "answer"}
        form = named | {"schema": prompt.schema} if prompt.schema else {"type": "json_object"}
        body["text"] = text | {"format": form}
    tools = [{"type": "function"} | writing.function(tool) for tool in prompt.tools]
    items = [item for turn in prompt.messages for item in _items(turn)]
    return body | {"input": items} | writing.given(tools=tools)


def _items(turn: Turn) -> Iterator[Json]:
    rest = writing.rest(turn)
    text_type = "output_text" if turn.role == "assistant" else "input_text"
    content = writing.content(turn, text_type, _image)
    if turn.role == "tool":
        yield {"type": "function_call_output", "call_id": turn.answers, "output": content} | rest
    elif "type" in rest and not turn.tool_calls:
        yield rest
    elif content or not turn.tool_calls:
        yield {"role": turn.role, "content": content} | rest
    for call in turn.tool_calls:
        kind = rest.get("type", "function_call")
        if kind == "computer_call":
            said = {"actions" if isinstance(call.arguments, list) else "action": call.arguments}
        else:
            said = {"name": call.name, _ARGUMENTS[kind]: writing.arguments_text(call)}
        yield {"type": kind, "call_id": call.id} | said | rest


def _image(image: Image) -> Json:
    return {"type": "input_image", "image_url": image.url, "detail": image.detail or "auto"}
