"""Gemini and Bedrock Converse, on written traffic. test_vendor_clients.py has the real clients."""

import json

import pytest
from msgspec.structs import replace

from stillframe._core.evidence.base import aws_event_stream
from stillframe._core.evidence.datamodel.entries import Chunk, Request
from stillframe._core.evidence.datamodel.events import ToolCall
from stillframe._core.evidence.dialects import read_events
from stillframe._core.evidence.seal.values import value_to_body
from stillframe._core.redact.capture.credentials import Scrubber
from stillframe._core.replay.retest.endpoint import endpoint
from tests.evidence.dialects.test_requests import PROMPT, lost, read, write
from tests.evidence.dialects.traffic import http, sse
from tests.fixtures.bundles import all_text, call, records
from tests.fixtures.vendors import aws_event, converse_events, gemini_piece

GENERATE = "/v1beta/models/flash:generateContent"
STREAM = "/v1beta/models/flash:streamGenerateContent"
CONVERSE = "/model/nova/converse-stream"
ASK = {"contents": [{"parts": [{"text": "Hi"}]}], "messages": []}
SECRET_PIECES = ["Type tang", "erine-", "orchard now"]


def answer(path, *chunks, **options):
    _, response = read_events(http(path, ASK, *chunks, **options))
    return response


def array(*pieces):
    return "[" + ",\r\n".join(json.dumps(piece, indent=2) for piece in pieces) + "]"


@pytest.mark.parametrize(
    "path",
    [
        "/v1/models/flash:generateContent",
        "/v1beta/tunedModels/flash:generateContent?key=REDACTED",
        "/v1beta1/projects/p/locations/l/publishers/google/models/flash:streamGenerateContent",
        "/v1/projects/p/locations/l/endpoints/flash:generateContent",
    ],
)
def test_each_of_googles_paths_is_a_prompt(path):
    prompt = read(path, ASK)
    assert (prompt.dialect, prompt.model, prompt.messages[0].text) == ("gemini", "flash", "Hi")


def test_gemini_is_read_in_snake_case_and_with_openapi_schemas():
    properties = {"a_b": {"type": "STRING", "nullable": True}, "n": {"max_items": "2"}}
    schema = {"type": "OBJECT", "properties": properties, "property_ordering": ["n", "a_b"]}
    image = {"inline_data": {"mime_type": "image/png", "data": "-_8="}}
    body = {
        "system_instruction": {"parts": {"text": "Be brief."}},
        "contents": {"parts": [image]},
        "generation_config": {"response_mime_type": "application/json", "response_schema": schema},
    }
    prompt = read(GENERATE, body)
    system, user = prompt.messages
    assert (system.text, user.images[0].url) == ("Be brief.", "data:image/png;base64,+/8=")
    assert list(prompt.schema["properties"].items()) == [
        ("n", {"maxItems": 2}),
        ("a_b", {"anyOf": [{"type": "string"}, {"type": "null"}]}),
    ]


@pytest.mark.parametrize("frame", [sse, array])
def test_a_gemini_stream_is_read_as_events_or_as_an_array(frame):
    usage = {"promptTokenCount": 7, "candidatesTokenCount": 2, "thoughtsTokenCount": 3}
    stream = frame(
        gemini_piece({"text": "Hm", "thought": True}),
        gemini_piece({"text": '"}] \\'}),
        gemini_piece({"text": "ok"}, finishReason="MAX_TOKENS") | {"usageMetadata": usage},
    )
    whole = answer(STREAM, stream)
    assert (whole.reasoning, whole.text, whole.finish) == ("Hm", '"}] \\ok', "max_tokens")
    assert (whole.input_tokens, whole.output_tokens, whole.error) == (7, 5, None)
    cut = answer(STREAM, stream[:-30], error="reset")
    assert (cut.text, cut.error) == ('"}] \\', "reset")


def test_a_blocked_prompt_is_an_error_and_a_blocked_answer_a_refusal():
    blocked = answer(GENERATE, {"promptFeedback": {"blockReason": "SAFETY"}})
    assert blocked.error == "the prompt was blocked: SAFETY"
    assert answer(GENERATE, {"candidates": [{"finishReason": "SAFETY"}]}).finish == "refusal"


def test_arguments_that_vertex_streams_are_put_together(published):
    def partial(path, **value):
        return {"functionCall": {"partialArgs": [{"jsonPath": path} | value]}}

    parts = [
        *({"functionCall": {"name": "type"}}, partial("$.text", stringValue="tange")),
        *(partial("$.text", stringValue="rine"), partial("$.at[0].x", numberValue=3)),
        *({"functionCall": {"name": "type"}}, partial("$.text", stringValue="b")),
    ]
    stream = sse(*map(gemini_piece, parts), gemini_piece(finishReason="STOP"))
    calls = answer(STREAM, stream).tool_calls
    assert [c.arguments for c in calls] == [{"text": "tangerine", "at": [{"x": 3}]}, {"text": "b"}]
    assert answer(STREAM, sealed_body(published(*call(STREAM, ASK, stream)))).tool_calls == calls


def test_thought_signatures_go_back_to_gemini_alone():
    thought = {"text": "Hm", "thought": True}
    signed = {"functionCall": {"id": "c", "name": "go", "args": {}}, "thoughtSignature": "c2ln"}
    result = {"functionResponse": {"id": "c", "name": "go", "response": {"ok": True}}}
    contents = [{"role": "model", "parts": [thought, signed]}, {"role": "user", "parts": [result]}]
    body = {"contents": contents, "tools": [{"googleSearch": {}}]}
    prompt = read(GENERATE, body)
    assert write(prompt, "gemini") == body
    assert "c2ln" not in json.dumps(write(prompt, "openai-chat"))
    assert lost(prompt, "openai-chat") == ["earlier reasoning", "the tool googleSearch"]


def test_what_bedrock_cannot_say_is_named():
    prompt = replace(PROMPT, schema={}, settings={"tool_choice": "none", "seed": 1})
    assert lost(prompt, "bedrock") == [
        "the setting seed",
        "the demand for JSON",
        "the ban on tool calls",
    ]
    document = {"document": {"name": "a", "source": {"text": "b"}}}
    prompt = read(CONVERSE, {"messages": [{"role": "user", "content": [document]}]})
    assert lost(prompt, "gemini") == ["content of type document"]


def test_a_bedrock_stream_that_fails_or_is_cut_keeps_its_text():
    start = b"".join(converse_events(["Hel", "lo"])[:3])
    headers = {":message-type": "exception", ":exception-type": "throttlingException"}
    failed = answer(CONVERSE, start, aws_event_stream.encode(headers, b'{"message": "Slow down"}'))
    assert (failed.text, failed.error) == ("Hello", "throttlingException: Slow down")
    for length in range(20, len(start), 7):
        cut = answer(CONVERSE, start[:length])
        assert cut.error and "Hello".startswith(cut.text)


def sealed_body(bundle):
    return value_to_body(next(r for r in records(bundle, "entries") if r["type"] == "chunk"))


@pytest.mark.parametrize("binary", [(), ("BINARY",)])
def test_a_secret_split_across_a_bedrock_stream_is_hidden(published, binary):
    arguments = ['{"text": "tang', "erine-orch", 'ard"}']
    events = converse_events(SECRET_PIECES, arguments)
    bundle = published(*call(CONVERSE, ASK, *events), hide=("tangerine-orchard",), off=binary)
    assert not any(piece in all_text(bundle) for piece in ("tang", "erine", "octet-stream"))
    again = answer(CONVERSE, sealed_body(bundle))
    assert (again.text, again.error) == ("Type ⟦SECRET1⟧ now", None)
    assert again.tool_calls == (ToolCall(id="t1", name="click", arguments={"text": "⟦SECRET1⟧"}),)


@pytest.mark.parametrize("end", [None, -9])
def test_a_secret_split_across_a_gemini_array_is_hidden(published, end):
    pieces = [gemini_piece({"text": text}) for text in SECRET_PIECES]
    stream = array(*pieces, gemini_piece(finishReason="STOP"))[:end]
    bundle = published(*call(STREAM, ASK, stream), hide=("tangerine-orchard",))
    assert "erine" not in all_text(bundle)
    assert answer(STREAM, sealed_body(bundle)).text == "Type ⟦SECRET1⟧ now"


def test_geminis_tokens_do_not_spell_out_a_secret(published):
    tokens = {"chosenCandidates": [{"token": piece} for piece in SECRET_PIECES]}
    text = {"text": "".join(SECRET_PIECES)}
    reply = gemini_piece(text, finishReason="STOP", logprobsResult=tokens)
    bundle = published(*call(GENERATE, ASK, reply), hide=("tangerine-orchard",))
    assert "erine" not in all_text(bundle)


def test_masking_a_credential_in_a_bedrock_stream_keeps_its_checksums_right():
    token = "session-0123456789abcdef"
    scrubber = Scrubber()
    scrubber.scrub_entry(
        Request(method="POST", target="/", headers=[("X-Amz-Security-Token", token)])
    )
    stored = scrubber.scrub_entry(Chunk(body=aws_event("metadata", echo=token)))
    assert stored.body == aws_event("metadata", echo="REDACTED".ljust(len(token), "_"))


@pytest.mark.parametrize(
    ("base", "dialect", "path"),
    [
        (
            "https://generativelanguage.googleapis.com",
            None,
            "/v1beta/models/{model}:generateContent",
        ),
        ("https://generativelanguage.googleapis.com/v1", None, "/models/{model}:generateContent"),
        ("https://vertex.test/v1/publishers/google", "vertex", "/models/{model}:generateContent"),
        ("https://bedrock-runtime.eu-west-1.amazonaws.com", None, "/model/{model}/converse"),
    ],
)
def test_an_address_tells_where_to_post(base, dialect, path):
    assert endpoint(base, dialect=dialect).url == base + path


def test_a_key_that_says_bearer_is_sent_as_a_token(monkeypatch):
    monkeypatch.setenv("KEY", "Bearer token")
    vertex = endpoint("https://vertex.test", dialect="vertex", key_env="KEY")
    assert vertex.headers == {"Authorization": "Bearer token"}


def test_listing_models_and_counting_tokens_give_no_event():
    for path in "/v1beta/models", "/v1/models/flash:countTokens", "/model/nova/count-tokens":
        assert not list(read_events(http(path, {}, {})))
