import json
import math
from urllib.parse import urlsplit

import pytest
import yaml

from stillframe._core.evidence.datamodel.entries import Chunk, Damaged, End
from stillframe._core.evidence.datamodel.events import Image, Prompt, Response, Tool, ToolCall, Turn
from stillframe._core.evidence.dialects import read_events
from stillframe._core.evidence.dialects.models.base.registry import model_dialects
from tests.evidence.dialects.traffic import Tape, encoded, http, sse

CHAT = "/v1/chat/completions"
HELLO = {"model": "m", "messages": [{"role": "user", "content": "Say hello."}]}
SCHEMA = {"type": "object"}
PICTURE = "data:image/png;base64,iVBOR"


def ask(path, body, *chunks, **options):
    prompt, response = read_events(http(path, body, *chunks, **options))
    return prompt, response


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def cassette(path):
    for call, each in enumerate(yaml.safe_load(path.read_text())["interactions"]):
        request, reply = each["request"], each["response"]
        yield from http(
            urlsplit(request["uri"]).path,
            request.get("parsed_body") or request["body"],
            reply.get("parsed_body") or reply["body"]["string"],
            headers=tuple((name, values[0]) for name, values in reply["headers"].items()),
            call=call,
        )


def test_real_cassettes_give_their_figures(samples):
    listed = json.loads((samples / "facts.json").read_text())
    cassettes = {name: about["facts"] for name, about in listed.items() if name.startswith("vcr/")}
    assert cassettes
    for name, facts in cassettes.items():
        events = list(read_events(cassette(samples / name)))
        responses = events[1::2]
        assert [event.kind for event in events] == ["prompt", "response"] * facts["model_calls"], (
            name
        )
        assert [call.name for it in responses for call in it.tool_calls] == facts["tools"], name
        assert sum(it.input_tokens for it in responses) == facts["input_tokens"], name
        assert sum(it.output_tokens for it in responses) == facts["output_tokens"], name
        assert [it.finish for it in responses] == facts["finish"], name
        assert all(isinstance(call.arguments, dict) for it in responses for call in it.tool_calls)
        assert all((it.text or it.tool_calls) and not it.error for it in responses), name


@pytest.mark.parametrize(
    ("path", "body", "dialect"),
    [
        (CHAT, HELLO | {"max_tokens": 6}, "openai-chat"),
        ("/v1/completions", {"prompt": "One, two,", "max_tokens": 6}, "openai-completions"),
        ("/completions", {"prompt": "One, two,", "max_tokens": 6}, "openai-completions"),
        ("/v1/responses", {"input": "Say hello.", "max_output_tokens": 6}, "openai-responses"),
        ("/v1/messages", HELLO | {"max_tokens": 6}, "anthropic"),
        ("/completion", {"prompt": "One, two,", "n_predict": 6}, "llama.cpp"),
    ],
)
def test_llama_server_reads_the_same_plain_and_streamed(llama, path, body, dialect):
    tape = Tape()
    for stream in (False, True):
        tape.post(llama.removesuffix("/v1") + path, body | {"temperature": 0, "stream": stream})
    prompt, plain, _, streamed = tape.events()
    assert (prompt.dialect, prompt.settings["max_tokens"]) == (dialect, 6)
    assert plain.text and plain.finish and not plain.error and not streamed.error
    assert 0 < plain.output_tokens <= 6 and plain.input_tokens > 2 and plain.tokens_per_second > 0
    for field in ("text", "input_tokens", "output_tokens", "finish"):
        assert getattr(streamed, field) == getattr(plain, field)


def test_a_prompt_comes_at_its_request_and_pairs_with_its_response():
    whole = {"choices": [{"message": {"content": "Hi"}}], "usage": {"completion_tokens": 8}}
    first, second = (
        http("/any/prefix/chat/completions/?v=1", HELLO, whole, call=n) for n in (1, 2)
    )
    events = list(read_events([first[0], *second, *first[1:]]))
    assert [(event.kind, event.entries) for event in events] == [
        ("prompt", (0,)),
        ("prompt", (1,)),
        ("response", (1, 4)),
        ("response", (0, 7)),
    ]
    last = events[-1]
    assert (last.seconds, last.tokens_per_second, last.input_tokens, last.status) == (
        2,
        4,
        None,
        200,
    )


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_a_stream_may_be_split_anywhere(line_end):
    first = json.dumps(delta(content="£4\u2028"), ensure_ascii=False)
    body = b": ping\n\n" + sse(
        first, delta(content="\ud83d"), delta("stop", content="\ude00"), "[DONE]"
    )
    body = body.replace(b"\n", line_end)
    _, response = ask(CHAT, HELLO, *(body[at : at + 1] for at in range(len(body))))
    assert (response.text, response.finish, response.error) == ("£4\u2028😀", "stop", None)


def test_streamed_tool_calls_are_put_together():
    def part(**call):
        return delta(tool_calls=[call])

    stream = sse(
        delta(reasoning_content="Hmm."),
        part(index=0, id="a", function={"name": "click", "arguments": '{"id"'}),
        part(index=1, id="b", function={"name": "say", "arguments": "not JSON"}),
        part(index=0, function={"arguments": ": 3}"}),
        part(id="", function={"name": "wait", "arguments": {"s": 1}}),
        part(id="", function={"name": "wait", "arguments": {"s": 2}}),
        delta("tool_calls"),
    )
    _, response = ask(CHAT, HELLO, stream)
    assert response.reasoning == "Hmm."
    assert [(call.id, call.name, call.arguments) for call in response.tool_calls] == [
        ("a", "click", {"id": 3}),
        ("b", "say", "not JSON"),
        ("", "wait", {"s": 1}),
        ("", "wait", {"s": 2}),
    ]


def test_reasoning_in_think_tags_is_set_apart():
    _, response = ask(CHAT, HELLO, sse(delta("stop", content="<think>\nHmm.\n</think>\n\nHi")))
    assert (response.reasoning, response.text) == ("Hmm.", "Hi")


PART = sse(delta(content="Hel"))


@pytest.mark.parametrize(
    ("ending", "error"),
    [
        (
            [Chunk(call=1, body=sse({"error": {"message": "Overloaded"}})), End(call=1)],
            "Overloaded",
        ),
        (
            [Chunk(call=1, body=b'data: {"choi'), End(call=1, error="reset by peer")],
            "reset by peer",
        ),
        ([End(call=1)], "the reply ended before the answer did"),
        ([], "the recording does not hold the end of this call"),
    ],
)
def test_a_stream_that_breaks_keeps_its_text(ending, error):
    _, response = read_events(http(CHAT, HELLO, PART)[:-1] + ending)
    assert (response.text, response.error) == ("Hel", error)


def test_a_stream_with_a_damaged_piece_is_not_passed_off_as_whole():
    entries = http(CHAT, HELLO, PART, PART, sse(delta("stop")))
    entries[3] = Damaged(error="bad checksum")
    *_, response = read_events(entries)
    assert response.text == "Hel" and "damaged" in response.error


def test_hanging_up_after_the_last_piece_is_no_error():
    _, response = ask(CHAT, HELLO, PART, sse("[DONE]"), by="agent", error="closed")
    assert response.error is None


def test_an_http_error_or_a_service_that_is_down_is_the_response():
    _, refused = ask(CHAT, HELLO, {"error": {"message": "Slow down"}}, status=429)
    assert (refused.status, refused.error) == (429, "HTTP 429: Slow down")
    _, down = read_events([http(CHAT, HELLO)[0], End(call=1, error="connection refused")])
    assert (down.status, down.error) == (None, "connection refused")


@pytest.mark.parametrize("reply", ["<h1>Sign in</h1>\n<p>first", {"choices": [7]}, {"other": 1}])
def test_a_malformed_reply_is_an_error_and_a_raw_note(reply, monkeypatch):
    monkeypatch.setenv("STILLFRAME_DIALECT_ERRORS", "note")
    _, response, note = read_events(http(CHAT, HELLO, reply))
    assert response.error and note.by == "raw" and encoded(reply).decode() in note.text


def test_odd_values_pass_through_unchanged():
    body = b'{"messages":[{"role":"user","content":"\\ud83d \xff"}],"seed":%d,"t":NaN}' % 2**70
    call = {"function": {"name": "f", "arguments": f"[{2**70 + 1}]"}}
    prompt, response = ask(CHAT, body, sse(delta("stop", content="\ud83d", tool_calls=[call])))
    assert prompt.messages[0].text == "\ud83d \udcff"
    assert prompt.settings["seed"] == 2**70 and math.isnan(prompt.settings["t"])
    assert (response.text, response.tool_calls[0].arguments) == ("\ud83d", [2**70 + 1])


def function(**fields):
    return {"type": "function", "function": fields}


SAME_PROMPT = {
    CHAT: {
        "messages": [
            {"role": "system", "content": "Shop."},
            {
                "role": "user",
                "content": [
                    {"type": "text", "text": "Look"},
                    {"type": "image_url", "image_url": {"url": PICTURE}},
                ],
            },
            {
                "role": "assistant",
                "tool_calls": [{"id": "c"} | function(name="go", arguments='{"n":1}')],
            },
            {"role": "tool", "tool_call_id": "c", "content": "Done"},
        ],
        "tools": [function(name="go", description="Go", parameters=SCHEMA)],
        "response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}},
        "max_tokens": 9,
    },
    "/v1/responses": {
        "instructions": "Shop.",
        "input": [
            {
                "role": "user",
                "content": [
                    {"type": "input_text", "text": "Look"},
                    {"type": "input_image", "image_url": PICTURE},
                ],
            },
            {"type": "function_call", "call_id": "c", "name": "go", "arguments": '{"n":1}'},
            {"type": "function_call_output", "call_id": "c", "output": "Done"},
        ],
        "tools": [{"type": "function", "name": "go", "description": "Go", "parameters": SCHEMA}],
        "text": {"format": {"type": "json_schema", "schema": SCHEMA}},
        "max_output_tokens": 9,
    },
    "/v1/messages": {
        "system": [{"type": "text", "text": "Shop."}],
        "messages": [
            {
                "role": "user",
                "content": [
                    {"type": "text", "text": "Look"},
                    {"type": "image", "source": {"media_type": "image/png", "data": "iVBOR"}},
                ],
            },
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "c", "name": "go", "input": {"n": 1}}],
            },
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "c", "content": "Done"}],
            },
        ],
        "tools": [{"name": "go", "description": "Go", "input_schema": SCHEMA}],
        "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}},
        "max_tokens": 9,
    },
    "/api/chat": {
        "messages": [
            {"role": "system", "content": "Shop."},
            {"role": "user", "content": "Look", "images": ["iVBOR"]},
            {
                "role": "assistant",
                "tool_calls": [{"id": "c"} | function(name="go", arguments={"n": 1})],
            },
            {"role": "tool", "tool_call_id": "c", "content": "Done"},
        ],
        "tools": [function(name="go", description="Go", parameters=SCHEMA)],
        "format": SCHEMA,
        "options": {"num_predict": 9},
    },
}


@pytest.mark.parametrize("path", SAME_PROMPT)
def test_one_prompt_reads_alike_in_every_dialect(path):
    prompt = next(read_events(http(path, SAME_PROMPT[path] | {"model": "m"})))
    assert isinstance(prompt, Prompt)
    assert [
        (turn.role, turn.text, [image.url for image in turn.images], turn.tool_calls, turn.answers)
        for turn in prompt.messages
    ] == [
        ("system", "Shop.", [], (), None),
        ("user", "Look", [PICTURE], (), None),
        ("assistant", "", [], (ToolCall(id="c", name="go", arguments={"n": 1}),), None),
        ("tool", "Done", [], (), "c"),
    ]
    assert prompt.tools == (Tool(name="go", description="Go", parameters=SCHEMA),)
    assert (prompt.model, prompt.schema, prompt.settings["max_tokens"]) == ("m", SCHEMA, 9)


def test_a_prompt_keeps_what_no_field_names():
    audio = {"type": "input_audio", "input_audio": {"data": "AA"}}
    image = {"type": "image_url", "image_url": {"url": PICTURE, "detail": "low"}}
    content = [{"type": "text", "text": "ab"}, image, {"type": "text", "text": "c"}, audio]
    body = {
        "messages": [{"role": "developer", "name": "ann", "content": content}],
        "tools": [function(name="go", strict=True)],
        "grammar": "root ::= x",
    }
    prompt = next(read_events(http(CHAT, body)))
    extra = {"name": "ann", "role": "developer", "parts": [audio]}
    images = (Image(url=PICTURE, at=2, detail="low"),)
    assert prompt.messages == (Turn(role="system", text="ab\nc", images=images, extra=extra),)
    assert (prompt.tools[0].extra, prompt.settings) == ({"strict": True}, {"grammar": "root ::= x"})


def test_an_anthropic_stream_counts_cached_tokens_as_input():
    def block(index, start, change):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": change}

    usage = {"input_tokens": 3, "cache_read_input_tokens": 90, "cache_creation_input_tokens": 7}
    stream = sse(
        {"type": "message_start", "message": {"model": "c", "content": [], "usage": usage}},
        {"type": "ping"},
        *block(
            0, {"type": "thinking", "thinking": ""}, {"type": "thinking_delta", "thinking": "Hm"}
        ),
        *block(
            1,
            {"type": "tool_use", "id": "t", "name": "go", "input": {}},
            {"type": "input_json_delta", "partial_json": '{"n":1}'},
        ),
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use"},
            "usage": {"input_tokens": 3, "output_tokens": 5},
        },
    )
    _, response = ask("/v1/messages", HELLO, stream)
    assert (response.input_tokens, response.output_tokens, response.model) == (100, 5, "c")
    assert (response.reasoning, response.finish, response.error) == ("Hm", "tool_use", None)
    assert response.tool_calls == (ToolCall(id="t", name="go", arguments={"n": 1}),)


def test_a_responses_stream_that_fails_keeps_its_half_made_call():
    item = {"type": "function_call", "call_id": "c", "name": "go", "arguments": ""}
    stream = sse(
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {"type": "response.function_call_arguments.delta", "output_index": 0, "delta": '{"n'},
        {"type": "response.failed", "response": {"status": "failed", "error": {"message": "Oops"}}},
    )
    _, response = ask("/v1/responses", {"input": "Hi"}, stream)
    assert (response.error, response.tool_calls[0].arguments) == ("Oops", '{"n')


def test_ollama_streams_lines_and_gives_its_own_timings():
    last = {"done": True, "done_reason": "stop", "eval_count": 30, "eval_duration": 500_000_000}
    lines = [{"thinking": "Hm", "response": ""}, {"response": "Hi"}, last]
    body = {"model": "m", "system": "Be brief.", "prompt": "Hello", "format": "json"}
    prompt, response = ask("/api/generate", body, *(encoded(line) + b"\n" for line in lines))
    assert ([turn.role for turn in prompt.messages], prompt.schema) == (["system", "user"], {})
    assert isinstance(response, Response)
    assert (response.text, response.reasoning, response.tokens_per_second) == ("Hi", "Hm", 60)


def test_the_longest_path_is_tried_first_and_then_the_next_that_fits_the_body():
    assert ask(CHAT, HELLO | {"prompt": "Hi"}, delta("stop"))[0].dialect == "openai-chat"
    assert ask(CHAT, {"prompt": "Hi"}, delta("stop"))[0].dialect == "openai-completions"


@pytest.mark.parametrize(
    ("path", "found"),
    [
        ("/v1/chat/completions", ("OPENAI_BASE_URL", "/v1")),
        ("/gate/responses", ("OPENAI_BASE_URL", "/gate")),
        ("/gate/v1/messages", ("ANTHROPIC_BASE_URL", "/gate")),
        ("/api/generate", ("OLLAMA_HOST", "")),
        ("/inbox/messages", None),
        ("/v1/completions", None),
    ],
)
def test_a_path_tells_the_variable_and_base_that_its_client_had(path, found):
    assert model_dialects(plugins=False).find_base_path(path) == found


@pytest.mark.parametrize(
    ("variable", "value", "url"),
    [
        ("OLLAMA_HOST", "box", "http://box:11434"),
        ("OLLAMA_HOST", "box:1", "http://box:1"),
        ("OLLAMA_HOST", "https://box", "https://box"),
        ("OLLAMA_HOST", ":11434", "http://127.0.0.1:11434"),
        ("OLLAMA_HOST", "http://:1", "http://127.0.0.1:1"),
        ("OLLAMA_HOST", "box:/", "http://box:11434"),
        ("OLLAMA_HOST", "box/a:1/", "http://box:11434/a:1"),
        ("OLLAMA_HOST", "[::1]", "http://[::1]:11434"),
        ("OLLAMA_HOST", "[::1]:1/a", "http://[::1]:1/a"),
        ("OLLAMA_HOST", "::1", "http://[::1]:11434"),
        ("OLLAMA_HOST", "'0.0.0.0' ", "http://0.0.0.0:11434"),
        ("OPENAI_BASE_URL", "box", "box"),
    ],
)
def test_only_ollamas_variable_takes_a_bare_host(variable, value, url):
    assert model_dialects(plugins=False).complete_url(variable, value) == url
