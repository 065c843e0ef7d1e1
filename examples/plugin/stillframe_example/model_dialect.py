"""A model dialect: the text part of Cohere's v2 chat API."""

from typing import Any

from stillframe import Prompt, Turn
from stillframe.plugins.model_dialects import ModelDialect, ModelFeatures, ResponseBuilder

Json = dict[str, Any]

# A prompt has its settings under OpenAI chat's names, whatever its dialect.
TO_COHERE = {"top_p": "p", "top_k": "k", "stop": "stop_sequences"}


def text_of(content: str | list[Json] | None) -> str:
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content or ())


def parse_request(body: Json) -> Prompt:
    turns = [
        Turn(role=message["role"], text=text_of(message.get("content")))
        for message in body.pop("messages")
    ]
    output = body.pop("response_format", {})
    schema = output.get("json_schema", {}) if output.get("type") == "json_object" else None
    # What is left in the body becomes the prompt's settings.
    for ours, theirs in TO_COHERE.items():
        if theirs in body:
            body[ours] = body.pop(theirs)
    return Prompt(messages=tuple(turns), schema=schema)


def parse_response(response: ResponseBuilder, piece: Json) -> None:
    match piece:
        case {"type": "content-delta", "delta": {"message": {"content": {"text": text}}}}:
            response.text.append(text)
        case {"message": message}:
            response.text.append(text_of(message.get("content")))
    end = piece.get("delta", piece)
    if "finish_reason" in end:
        tokens = end.get("usage", {}).get("tokens", {})
        response.set_tokens(tokens.get("input_tokens"), tokens.get("output_tokens"))
        response.stop(end["finish_reason"].lower())


def write_request(prompt: Prompt) -> Json:
    body = {TO_COHERE.get(name, name): value for name, value in prompt.settings.items()}
    if prompt.schema is not None:
        body["response_format"] = {"type": "json_object"}
    if prompt.schema:
        body["response_format"]["json_schema"] = prompt.schema
    # With no tools, the result of one can only be something that the user says.
    body["messages"] = [
        {"role": "user" if turn.role == "tool" else turn.role, "content": turn.text}
        for turn in prompt.messages
    ]
    return body


COHERE = ModelDialect(
    name="cohere",
    paths={"/v2/chat": {"model", "messages"}},
    parse_request=parse_request,
    parse_response=parse_response,
    write_request=write_request,
    features=ModelFeatures(
        settings={"temperature", "max_tokens", "seed", *TO_COHERE}, tools=False, images=False
    ),
    url_variables=("CO_API_URL",),
    host="api.cohere.com",
)
