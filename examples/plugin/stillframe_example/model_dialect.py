"""A model dialect: the text part of Gemini's generateContent API."""

from typing import Any

from stillframe import Prompt, Turn
from stillframe.plugins.model_dialects import ModelDialect, ModelFeatures, ResponseBuilder

Json = dict[str, Any]

# A prompt has its settings under OpenAI chat's names, whatever its dialect.
TO_GEMINI = {
    "temperature": "temperature",
    "top_p": "topP",
    "top_k": "topK",
    "max_tokens": "maxOutputTokens",
    "stop": "stopSequences",
    "seed": "seed",
}
FROM_GEMINI = {theirs: ours for ours, theirs in TO_GEMINI.items()}


def text_of(content: Json) -> str:
    return "".join(part.get("text", "") for part in content.get("parts", ()))


def parse_request(body: Json) -> Prompt:
    turns = []
    if system := body.pop("systemInstruction", None):
        turns.append(Turn(role="system", text=text_of(system)))
    for content in body.pop("contents"):
        role = "assistant" if content.get("role") == "model" else "user"
        turns.append(Turn(role=role, text=text_of(content)))
    config = body.pop("generationConfig", {})
    schema = None
    if config.pop("responseMimeType", None) == "application/json":
        schema = config.pop("responseJsonSchema", {})
    # What is left in the body becomes the prompt's settings.
    body |= {FROM_GEMINI.get(name, name): value for name, value in config.items()}
    return Prompt(messages=tuple(turns), schema=schema)


def parse_response(response: ResponseBuilder, piece: Json) -> None:
    response.model = piece.get("modelVersion", response.model)
    usage = piece.get("usageMetadata", {})
    response.set_tokens(usage.get("promptTokenCount"), usage.get("candidatesTokenCount"))
    for candidate in piece.get("candidates", [])[:1]:
        response.text.append(text_of(candidate.get("content", {})))
        if "finishReason" in candidate:
            response.stop(candidate["finishReason"])


def write_request(prompt: Prompt) -> Json:
    config = {
        TO_GEMINI[name]: value for name, value in prompt.settings.items() if name in TO_GEMINI
    }
    if prompt.schema is not None:
        config["responseMimeType"] = "application/json"
    if prompt.schema:
        config["responseJsonSchema"] = prompt.schema
    body: Json = {"contents": [], "generationConfig": config}
    for turn in prompt.messages:
        part = {"text": turn.text}
        if turn.role == "system":
            body.setdefault("systemInstruction", {"parts": []})["parts"].append(part)
        else:
            role = "model" if turn.role == "assistant" else "user"
            body["contents"].append({"role": role, "parts": [part]})
    return body


GEMINI = ModelDialect(
    name="gemini",
    paths={
        "/models/{model}:generateContent": {"contents"},
        "/models/{model}:streamGenerateContent": {"contents"},
    },
    parse_request=parse_request,
    parse_response=parse_response,
    write_request=write_request,
    features=ModelFeatures(settings=set(TO_GEMINI), tools=False, images=False),
    prefix="/v1beta",
    url_variables=("GOOGLE_GEMINI_BASE_URL",),
    host="generativelanguage.googleapis.com",
    key_header="x-goog-api-key",
)
