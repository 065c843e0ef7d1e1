"""Google's generateContent API, as the Gemini API and Vertex AI serve it."""

import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from typing import Any

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Image, Prompt, Tool, Turn
from stillframe._core.evidence.dialects.errors import UnreadableTraffic
from stillframe._core.evidence.dialects.models.base import write
from stillframe._core.evidence.dialects.models.base.dialect import ModelDialect, ModelFeatures
from stillframe._core.evidence.dialects.models.base.parse import parse_turn, pop_renamed
from stillframe._core.evidence.dialects.models.base.response import (
    ResponseBuilder,
    parse_tool_call,
)
from stillframe._core.evidence.dialects.payloads import Json

# The fields of `generationConfig` that have a name in OpenAI chat.
_SETTING_NAMES = {
    "temperature": "temperature",
    "topP": "top_p",
    "topK": "top_k",
    "maxOutputTokens": "max_tokens",
    "stopSequences": "stop",
    "seed": "seed",
    "presencePenalty": "presence_penalty",
    "frequencyPenalty": "frequency_penalty",
}
_CALLING_MODES = {"auto": "AUTO", "required": "ANY", "none": "NONE"}
_REFUSALS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR")
# Gemini 3 refuses an earlier function call with no signature. This stands in for another model's.
_NO_SIGNATURE = b64encode(b"skip_thought_signature_validator").decode()
_SNAKE_CASE_JOINT = re.compile(r"(?<=[a-z])_([a-z])")
_SCHEMA_COUNT = re.compile("(min|max)(Items|Length|Properties)")
_JSON_PATH_STEP = re.compile(r"\[(\d+)\]|\['([^']*)'\]|\.([^.\[]+)")


def _camel_case(fields: Json | None) -> Json:
    """The API takes each field in snake case too, and clients mix the two."""
    return {
        _SNAKE_CASE_JOINT.sub(lambda joint: joint[1].upper(), key): value
        for key, value in (fields or {}).items()
        if value is not None
    }


def _objects(value: Any) -> list[Json]:
    """The items of a repeated field, in camel case. A single one may come without its list."""
    items = value if isinstance(value, list) else [value]
    return [_camel_case(item) for item in items if item]


def _parse_request(body: Json) -> Prompt:
    fields = _camel_case(body)
    body.clear()
    body |= fields
    system = _camel_case(body.pop("systemInstruction", None))
    turns = [_parse_parts("system", _objects(system.get("parts")))] if system else []
    turns += [
        turn for item in _objects(body.pop("contents", None)) for turn in _parse_content(item)
    ]
    config = _camel_case(body.pop("generationConfig", None))
    schema = None
    if config.get("responseMimeType") == "application/json":
        del config["responseMimeType"]
        schema = _pop_schema(config, "responseJsonSchema", "responseSchema") or {}
    body |= pop_renamed(config, _SETTING_NAMES)
    if isinstance(body.get("top_k"), float):  # As google-genai sends it. Other APIs refuse that.
        body["top_k"] = int(body["top_k"])
    if config:
        body["generationConfig"] = config
    if tool_choice := _parse_tool_choice(_camel_case(body.get("toolConfig"))):
        del body["toolConfig"]
        body["tool_choice"] = tool_choice
    tools = [tool for group in _objects(body.pop("tools", None)) for tool in _parse_tools(group)]
    return Prompt(messages=tuple(turns), tools=tuple(tools), schema=schema)


def _parse_content(content: Json) -> Iterator[Turn]:
    """The results of functions are parts of a user's content. They become turns of their own."""
    parts = _objects(content.get("parts"))
    other_parts = [part for part in parts if "functionResponse" not in part]
    for part in parts:
        if "functionResponse" in part:
            yield _parse_function_response(_camel_case(part["functionResponse"]))
    if other_parts or not parts:
        yield _parse_parts("assistant" if content.get("role") == "model" else "user", other_parts)


def _parse_parts(role: str, parts: list[Json]) -> Turn:
    signatures = [part.pop("thoughtSignature") for part in parts if "thoughtSignature" in part]
    calls = [part["functionCall"] for part in parts if "functionCall" in part]
    return parse_turn(
        role,
        [_parse_part(part) for part in parts if part and "functionCall" not in part],
        {"thoughtSignature": signatures[0]} if signatures else None,
        tool_calls=tuple(
            parse_tool_call(call.get("id"), call["name"], call.get("args") or {}) for call in calls
        ),
        reasoning="".join(part.get("text", "") for part in parts if part.get("thought")),
    )


def _parse_part(part: Json) -> str | Json:
    """A text or an image in a form that `parse_turn` knows, and any other part as it is."""
    if "text" in part and not part.get("thought"):
        return str(part["text"])
    blob = _camel_case(part.get("inlineData"))
    if blob.get("mimeType", "").startswith("image/"):
        # google-genai sends URL-safe base64, which a data URL cannot hold.
        data = blob["data"].replace("-", "+").replace("_", "/")
        return {"image_url": f"data:{blob['mimeType']};base64,{data}"}
    return part


def _parse_function_response(result: Json) -> Turn:
    output = result.pop("response", {})
    is_text = list(output) == ["output"] and isinstance(output["output"], str)
    text = output["output"] if is_text else jsontext.dumps(output)
    content = [text, *map(_parse_part, _objects(result.pop("parts", None)))]
    return parse_turn("tool", content, answers=result.pop("id", None), extra=result)


def _parse_tools(group: Json) -> Iterator[Tool]:
    for function in _objects(group.pop("functionDeclarations", None)):
        yield Tool(
            name=function.pop("name"),
            description=function.pop("description", ""),
            parameters=_pop_schema(function, "parametersJsonSchema", "parameters"),
            extra=function or None,
        )
    for name, options in group.items():  # Built into the service, such as googleSearch.
        yield Tool(name=name, extra={"type": name, name: options})


def _parse_tool_choice(tool_config: Json) -> Any:
    """The choice in the form of OpenAI chat, or None if that cannot say all of the config."""
    if list(tool_config) != ["functionCallingConfig"]:
        return None
    match _camel_case(tool_config["functionCallingConfig"]):
        case {"mode": "ANY", "allowedFunctionNames": [name], **rest} if not rest:
            return {"type": "function", "function": {"name": name}}
        case {"mode": mode, **rest} if not rest:
            return next((ours for ours, theirs in _CALLING_MODES.items() if theirs == mode), None)
    return None


def _pop_schema(fields: Json, json_schema_key: str, openapi_key: str) -> Any:
    if openapi_key in fields:
        return _to_json_schema(fields.pop(openapi_key))
    return fields.pop(json_schema_key, None)


def _to_json_schema(openapi: Any) -> Any:
    """Gemini's older schemas are a subset of OpenAPI's, with the types in upper case."""
    if isinstance(openapi, list):
        return list(map(_to_json_schema, openapi))
    if not isinstance(openapi, dict):
        return openapi
    schema = _camel_case(openapi)
    order = schema.pop("propertyOrdering", [])
    for key, value in schema.items():
        if key == "type" and isinstance(value, str):
            schema[key] = value.lower()
        elif key == "properties":
            names = [name for name in (*order, *value) if name in value]
            schema[key] = {name: _to_json_schema(value[name]) for name in dict.fromkeys(names)}
        elif key in ("items", "anyOf", "additionalProperties"):
            schema[key] = _to_json_schema(value)
        elif _SCHEMA_COUNT.fullmatch(key):  # Protocol buffers write 64-bit integers as strings.
            schema[key] = int(value)
    return {"anyOf": [schema, {"type": "null"}]} if schema.pop("nullable", False) else schema


def _parse_response(response: ResponseBuilder, piece: Json) -> None:
    response.model = piece.get("modelVersion") or response.model
    usage = piece.get("usageMetadata") or {}
    counts = [usage[key] for key in ("candidatesTokenCount", "thoughtsTokenCount") if key in usage]
    response.set_tokens(usage.get("promptTokenCount"), sum(counts) if counts else None)
    if reason := (piece.get("promptFeedback") or {}).get("blockReason"):
        response.error = f"the prompt was blocked: {reason}"
    # Of several candidates, agents act on the first.
    for candidate in piece.get("candidates") or ():
        if not candidate.get("index"):
            _add_candidate(response, candidate)


def _add_candidate(response: ResponseBuilder, candidate: Json) -> None:
    for part in (candidate.get("content") or {}).get("parts") or ():
        if "functionCall" in part:
            _add_function_call(response, part["functionCall"])
        elif part.get("thought"):
            response.reasoning.append(part.get("text") or "")
        else:
            response.text.append(part.get("text") or "")
    if reason := candidate.get("finishReason"):
        response.is_refusal = reason.removeprefix("IMAGE_") in _REFUSALS
        response.stop(reason.lower())


def _add_function_call(response: ResponseBuilder, call: Json) -> None:
    """Vertex AI can stream the arguments, in later parts that have no name."""
    if call.get("name"):
        response.add_tool_call(call.get("id") or "", call["name"], call.get("args") or {})
    for partial in call.get("partialArgs") or ():
        if not response.tool_calls:
            raise UnreadableTraffic("arguments of no function call")
        builder = response.tool_calls[len(response.tool_calls) - 1]
        steps = _JSON_PATH_STEP.findall(partial["jsonPath"])
        path = [int(index) if index else quoted or name for index, quoted, name in steps]
        builder.arguments = _with_partial_argument(builder.arguments, path, partial)


def _with_partial_argument(value: Any, path: list[int | str], partial: Json) -> Any:
    match path:
        case [int(index), *rest]:
            items = value or []
            earlier = items[index] if index < len(items) else None
            items[index : index + 1] = [_with_partial_argument(earlier, rest, partial)]
            return items
        case [key, *rest]:
            fields = value or {}
            return fields | {key: _with_partial_argument(fields.get(key), rest, partial)}
    if "stringValue" in partial:
        return (value or "") + partial["stringValue"]
    return partial.get("numberValue", partial.get("boolValue", value))


def _write_request(prompt: Prompt) -> Json:
    body = dict(prompt.settings)
    config = pop_renamed(body, {ours: theirs for theirs, ours in _SETTING_NAMES.items()})
    config = body.pop("generationConfig", {}) | config
    if prompt.schema is not None:
        config["responseMimeType"] = "application/json"
    if prompt.schema:
        config["responseJsonSchema"] = prompt.schema
    match body.pop("tool_choice", None):
        case {"function": {"name": name}}:
            calling = {"mode": "ANY", "allowedFunctionNames": [name]}
            body["toolConfig"] = {"functionCallingConfig": calling}
        case str(mode):
            body["toolConfig"] = {"functionCallingConfig": {"mode": _CALLING_MODES[mode]}}
    if system := write.system_text(prompt):
        body["systemInstruction"] = {"parts": [{"text": system}]}
    body["contents"] = _write_contents(prompt)
    return body | write.non_empty(generationConfig=config or None, tools=_write_tools(prompt))


def _write_contents(prompt: Prompt) -> list[Json]:
    names = {call.id: call.name for turn in prompt.messages for call in turn.tool_calls}
    contents = []
    for role, turns in write.alternating_turns(prompt):
        parts = [part for turn in turns for part in _write_parts(turn, names)] or [{"text": ""}]
        calls = [part for part in parts if "functionCall" in part]
        if calls:
            calls[0].setdefault("thoughtSignature", _NO_SIGNATURE)
        contents.append({"role": "model" if role == "assistant" else "user", "parts": parts})
    return contents


def _write_parts(turn: Turn, names_by_call_id: Mapping[str, str]) -> list[Json]:
    if turn.role == "tool":
        name = names_by_call_id.get(turn.answers or "", "unknown")
        return [{"functionResponse": _write_function_response(turn, name)}]
    parts = write.content_parts(turn, None, _write_image)
    calls: list[Json] = [
        {
            "functionCall": write.non_empty(
                id=call.id, name=call.name, args=write.arguments_object(call)
            )
        }
        for call in turn.tool_calls
    ]
    # The signature of a turn belongs on its first call, or else on its last part.
    if calls:
        calls[0] |= write.extra_fields(turn)
    elif parts:
        parts[-1] = parts[-1] | write.extra_fields(turn)
    return parts + calls


def _write_function_response(turn: Turn, name: str) -> Json:
    output = jsontext.try_loads(turn.text)
    if not isinstance(output, dict):
        output = {"output": turn.text}
    parts = [*(turn.extra or {}).get("parts", ()), *map(_write_image, turn.images)]
    result = write.non_empty(id=turn.answers, name=name, response=output, parts=parts)
    return result | write.extra_fields(turn)


def _write_image(image: Image) -> Json:
    media_type, data = write.split_data_url(image)
    return {"inlineData": {"mimeType": media_type, "data": data}}


def _write_tools(prompt: Prompt) -> list[Json]:
    functions = []
    built_in = []
    for tool in prompt.tools:
        if tool.extra and "type" in tool.extra:
            built_in.append({tool.name: tool.extra[tool.name]})
        else:
            functions.append(write.tool_definition(tool, "parametersJsonSchema"))
    return [{"functionDeclarations": functions}, *built_in] if functions else built_in


GEMINI = ModelDialect(
    name="gemini",
    aliases=("vertex",),
    paths={
        f"/{collection}/{{model}}:{method}": {"contents"}
        for collection in ("models", "tunedModels", "endpoints")
        for method in ("generateContent", "streamGenerateContent")
    },
    housekeeping=r"/v1(alpha|beta)/models(/[^/:]+)?$|/models/[^/]+:countTokens$",
    parse_request=_parse_request,
    parse_response=_parse_response,
    write_request=_write_request,
    features=ModelFeatures(
        settings={*_SETTING_NAMES.values(), "tool_choice"}, late_system=False, image_urls=False
    ),
    prefix="/v1beta",
    other_prefixes=r"/v1(alpha|beta1)?$|/publishers/[^/]+$",
    url_variables=("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL"),
    host="generativelanguage.googleapis.com",
    key_header="x-goog-api-key",
)
