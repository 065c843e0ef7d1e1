"""OpenAI's /chat/completions, and the older /completions."""

from stillframe._core.evidence.datamodel.events import Image, Prompt, Turn
from stillframe._core.evidence.dialects.models import llama_cpp, turns, writing
from stillframe._core.evidence.dialects.models.answer import Answer
from stillframe._core.evidence.dialects.payloads import Json


def prompt(body: Json) -> Prompt:
    if "messages" in body:
        messages = tuple(map(_turn, body.pop("messages")))
    else:
        messages = (turns.plain_turn(body.pop("prompt")),)
    return Prompt(
        messages=messages,
        tools=turns.tools(body.pop("tools", None) or body.pop("functions", None)),
        schema=body.pop("json_schema", turns.take_schema(body.get("response_format"))),
    )


def _turn(message: Json) -> Turn:
    return turns.turn(
        message.pop("role"),
        message.pop("content", None),
        tool_calls=turns.function_calls(_take_calls(message)),
        answers=message.pop("tool_call_id", None),
        reasoning=message.pop("reasoning_content", None) or "",
        extra=message,
    )


def _take_calls(message: Json) -> list[Json]:
    older = message.pop("function_call", None)
    return message.pop("tool_calls", None) or ([{"function": older}] if older else [])


def read(answer: Answer, piece: Json) -> None:
    # Of several choices, agents act on the first.
    for choice in piece.get("choices") or ():
        if not choice.get("index"):
            _read_choice(answer, choice)
    if "content" in piece and "stop" in piece:  # llama.cpp's /completions without /v1 before it.
        llama_cpp.read(answer, piece)
    timings = piece.get("timings") or {}
    if usage := piece.get("usage"):
        answer.count(usage.get("prompt_tokens"), usage.get("completion_tokens"))
    elif "prompt_n" in timings:
        answer.count(timings["prompt_n"] + timings.get("cache_n", 0), timings.get("predicted_n"))


def _read_choice(answer: Answer, choice: Json) -> None:
    message = choice.get("delta") or choice.get("message") or {}
    content = message.get("content") or message.get("refusal") or choice.get("text")
    answer.text.append(turns.turn("assistant", content).text)
    answer.refused |= bool(message.get("refusal"))
    answer.reasoning.append(message.get("reasoning_content") or message.get("reasoning") or "")
    for call in _take_calls(message):
        _read_call(answer, call, whole="delta" not in choice)
    if choice.get("finish_reason") or "message" in choice:
        answer.stop(choice.get("finish_reason"))


def _read_call(answer: Answer, call: Json, whole: bool) -> None:
    called = call.get("function") or call.get("custom") or {}
    index, id, name = call.get("index"), call.get("id"), called.get("name")
    key = next((key for key in reversed(answer.calls) if key[0] == index), None)
    # Some servers give every call the same index or none. A new id, or a name again, parts them.
    if (
        whole
        or not key
        or (name and answer.calls[key].name and (not id or id != answer.calls[key].id))
    ):
        key = index, len(answer.calls)
    parts = answer.calls[key]
    parts.id, parts.name = id or parts.id, name or parts.name
    if isinstance(arguments := called.get("arguments", called.get("input")), str):
        parts.pieces.append(arguments)
    elif arguments is not None:
        parts.arguments = arguments


def request(prompt: Prompt) -> Json:
    body = dict(prompt.settings)
    if prompt.schema == {}:
        body["response_format"] = {"type": "json_object"}
    elif prompt.schema is not None:
        named = (body.get("response_format") or {}).get("json_schema") or {"name": "answer"}
        form = named | {"schema": prompt.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": form}
    if prompt.dialect == "openai-completions":
        return body | {"prompt": writing.plain_text(prompt.messages)}
    messages = [_message(turn) for turn in prompt.messages]
    return body | {"messages": messages} | writing.given(tools=writing.functions(prompt))


def _message(turn: Turn) -> Json:
    calls = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": writing.arguments_text(call)},
        }
        for call in turn.tool_calls
    ]
    said = {"role": turn.role, "content": writing.content(turn, "text", _image)}
    more = writing.given(
        tool_calls=calls, tool_call_id=turn.answers, reasoning_content=turn.reasoning
    )
    return said | more | writing.rest(turn) | ({"role": "tool"} if turn.answers else {})


def _image(image: Image) -> Json:
    return {"type": "image_url", "image_url": writing.given(url=image.url, detail=image.detail)}
