"""Anthropic's /messages."""

from collections.abc import Iterator

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Image, Prompt, Turn
from stillframe._core.evidence.dialects.models import turns, writing
from stillframe._core.evidence.dialects.models.answer import Answer, CallParts, tool_call
from stillframe._core.evidence.dialects.payloads import Json

_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_MAX_TOKENS = 4096  # A request must give one.


def prompt(body: Json) -> Prompt:
    system = body.pop("system", None)
    messages = [turn for message in body.pop("messages") for turn in _turns(message)]
    turns.rename(body, stop_sequences="stop")
    form = (body.get("output_config") or {}).get("format") or body.get("output_format")
    return Prompt(
        messages=(*([turns.turn("system", system)] if system else []), *messages),
        tools=turns.tools(body.pop("tools", None)),
        schema=turns.take_schema(form),
    )


def _turns(message: Json) -> Iterator[Turn]:
    """Tool results lead a user's message here. They become turns of their own, as elsewhere."""
    role, content = message.pop("role"), message.pop("content")
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    calls, rest = [], []
    for block in blocks:
        if block["type"] == "tool_result":
            del block["type"]
            answers = block.pop("tool_use_id")
            yield turns.turn("tool", block.pop("content", None), block, answers=answers)
        elif block["type"] == "tool_use":
            calls.append(tool_call(block.get("id"), block["name"], block.get("input")))
        else:
            rest.append(block)
    if calls or rest or not blocks:
        # Thinking blocks stay among the other parts too, since their signatures must be sent back.
        reasoning = "".join(block.get("thinking", "") for block in rest)
        yield replace(turns.turn(role, rest, message), tool_calls=tuple(calls), reasoning=reasoning)


def read(answer: Answer, piece: Json) -> None:
    kind = piece.get("type", "message")
    if kind in ("message", "message_start"):
        message = piece.get("message", piece)
        answer.model = message.get("model") or answer.model
        for index, block in enumerate(message.get("content") or ()):
            _read_block(answer, index, block)
        _count(answer, message.get("usage"))
        if kind == "message" and "content" in message:
            answer.stop(message.get("stop_reason"))
    elif kind in ("content_block_start", "content_block_delta"):
        _read_block(answer, piece["index"], piece.get("content_block") or piece["delta"])
    elif kind == "message_delta":
        _count(answer, piece.get("usage"))
        answer.stop(piece["delta"].get("stop_reason"))
    elif kind == "message_stop":
        answer.stop(None)


def _read_block(answer: Answer, index: int, block: Json) -> None:
    match block["type"]:
        case "text" | "text_delta":
            answer.text.append(block["text"])
        case "thinking" | "thinking_delta":
            answer.reasoning.append(block["thinking"])
        case "tool_use":
            answer.calls[index] = CallParts(
                block.get("id") or "", block["name"], block.get("input")
            )
        case "input_json_delta" if index in answer.calls:  # Not for a tool that the server runs.
            answer.calls[index].pieces.append(block["partial_json"])


def _count(answer: Answer, usage: Json | None) -> None:
    """`input_tokens` leaves out what was cached. A later piece may repeat only some counts."""
    answer.usage |= {key: value for key, value in (usage or {}).items() if value is not None}
    counts = [answer.usage[key] for key in _INPUT_TOKENS if key in answer.usage]
    answer.count(sum(counts) if counts else None, answer.usage.get("output_tokens"))


def request(prompt: Prompt) -> Json:
    body: Json = {"max_tokens": _MAX_TOKENS} | prompt.settings
    turns.rename(body, stop="stop_sequences")
    match body.get("tool_choice"):
        case {"function": {"name": name}}:
            body["tool_choice"] = {"type": "tool", "name": name}
        case str(word):
            body["tool_choice"] = {"type": "any" if word == "required" else word}
    if prompt.schema:
        body.pop("output_format", None)
        form = {"type": "json_schema", "schema": prompt.schema}
        body["output_config"] = (body.get("output_config") or {}) | {"format": form}
    messages: list[Json] = []
    for turn in (turn for turn in prompt.messages if turn.role != "system"):
        role = "assistant" if turn.role == "assistant" else "user"
        if not messages or messages[-1]["role"] != role:
            messages.append({"role": role, "content": []})
        messages[-1]["content"] += _blocks(turn)
    for message in messages:
        match message["content"]:
            case [{"type": "text", "text": text}]:
                message["content"] = text
    system = "\n\n".join(turn.text for turn in prompt.messages if turn.role == "system")
    tools = [writing.function(tool, "input_schema") for tool in prompt.tools]
    return body | {"messages": messages} | writing.given(system=system, tools=tools)


def _blocks(turn: Turn) -> list[Json]:
    if turn.role == "tool":
        result = {"tool_use_id": turn.answers, "content": writing.content(turn, "text", _image)}
        return [{"type": "tool_result"} | result | writing.rest(turn)]
    return writing.parts(turn, "text", _image) + [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": writing.arguments(call)}
        for call in turn.tool_calls
    ]


def _image(image: Image) -> Json:
    kind, inline, data = image.url.removeprefix("data:").partition(";base64,")
    source = {"type": "base64", "media_type": kind, "data": data}
    return {"type": "image", "source": source if inline else {"type": "url", "url": image.url}}
