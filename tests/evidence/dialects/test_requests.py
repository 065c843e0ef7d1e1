"""From a prompt back to a request, in each dialect."""

import json
import re

import pytest
import yaml

from stillframe._core.evidence.datamodel.entries import Request
from stillframe._core.evidence.datamodel.events import Image, Prompt, Tool, ToolCall, Turn
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.evidence.dialects.models.base.read import read_prompt
from stillframe._core.evidence.dialects.models.base.registry import model_dialects
from stillframe._core.evidence.dialects.models.base.translate import translate_prompt, write_body
from tests.fixtures.recorded_requests import PATHS, REQUESTS
from tests.fixtures.sdk_types import check_types

DIALECTS = model_dialects(plugins=False)
CHATS = ["openai-chat", "openai-responses", "anthropic", "ollama-chat", "gemini", "bedrock"]
PICTURE = Image(url="data:image/png;base64,iVBORw0KGgo=", at=5)
PROMPT = Prompt(
    model="m",
    messages=(
        Turn(role="system", text="Operate a browser."),
        Turn(role="user", text="Look:\nwhat is it?", images=(PICTURE,)),
        Turn(role="assistant", tool_calls=(ToolCall(name="click", arguments={"id": "a1"}),)),
        Turn(role="tool", text="Done", answers=""),
    ),
    tools=(Tool(name="click", description="Click.", parameters={"type": "object"}),),
    schema={"type": "object"},
    settings={"temperature": 0, "max_completion_tokens": 64, "tool_choice": {"type": "any"}},
)


def read(path, body):
    request = Request(method="POST", target=path, body=json.dumps(body).encode())
    return (read_prompt(Call(request, 0, 0, 0)) or (None, None))[1]


def write(prompt, name):
    dialect = DIALECTS.find(name)
    return write_body(translate_prompt(prompt, dialect)[0], dialect)


def lost(prompt, name):
    return translate_prompt(prompt, DIALECTS.find(name))[1]


def there_and_back(prompt, dialect):
    return read(DIALECTS.find(dialect).path, write(prompt, dialect))


def meaning(prompt):
    turns = [
        (t.role, t.text, [i.url for i in t.images], [(c.name, c.arguments) for c in t.tool_calls])
        for t in prompt.messages
    ]
    return turns, [(t.name, t.description) for t in prompt.tools], prompt.schema


@pytest.mark.parametrize("first", CHATS)
@pytest.mark.parametrize("second", CHATS)
def test_a_prompt_keeps_its_meaning_from_any_dialect_to_any(first, second):
    prompt = there_and_back(there_and_back(PROMPT, first), second)
    assert meaning(prompt) == meaning(PROMPT)
    assert prompt.settings["max_tokens"] == 64
    assert prompt.settings.get("temperature") == (None if "anthropic" in (first, second) else 0)
    assert prompt.messages[2].tool_calls[0].id == prompt.messages[3].answers != ""


def test_real_requests_are_written_again_as_they_were_read(samples):
    calls = [
        each["request"]
        for path in (samples / "vcr").iterdir()
        for each in yaml.load(path.read_text(), yaml.CSafeLoader)["interactions"]
    ]
    bodies = [(c["uri"], c.get("parsed_body") or json.loads(c.get("body") or "{}")) for c in calls]
    prompts = [prompt for uri, body in bodies if (prompt := read(uri, body))]
    assert len({prompt.dialect for prompt in prompts}) >= 3
    for prompt in prompts:
        again = there_and_back(prompt, prompt.dialect)
        assert meaning(again) == meaning(prompt)
        assert again.settings.keys() | {"stream", "stream_options"} >= prompt.settings.keys()


def test_what_cannot_be_carried_over_is_named():
    settings = {"grammar": "root ::= x", "seed": 1, "stream": True}
    prompt = Prompt(dialect="openai-chat", messages=PROMPT.messages, settings=settings)
    assert lost(prompt, "openai-chat") == []
    assert lost(prompt, "anthropic") == ["a grammar", "the setting seed"]
    assert lost(prompt, "llama.cpp") == ["an image", "the roles of the messages"]
    assert "stream" not in write(prompt, "openai-chat")


def unruly_prompt():
    """As a log may have it: ids that repeat, a call with no result, and a result of no call."""
    call = ToolCall(id="x" * 70, name="click", arguments="a1")
    turns = (
        Turn(role="user", text="Go"),
        *[Turn(role="assistant", tool_calls=(call,)), Turn(role="user", text="A page")] * 2,
        Turn(role="assistant", text=" "),
        Turn(role="tool", text="Late", answers="other"),
    )
    return Prompt(model="m", messages=turns, tools=PROMPT.tools, settings={"stop": "x", "min_p": 0})


def foreign_prompts(dialect):
    others = [name for name in REQUESTS if name != dialect]
    return [PROMPT, unruly_prompt(), *(read(PATHS[name], REQUESTS[name]) for name in others)]


@pytest.mark.parametrize("dialect", CHATS)
def test_a_request_fits_the_vendors_own_types(dialect, libraries_python):
    bodies = [write(prompt, dialect) for prompt in foreign_prompts(dialect)]
    check_types(libraries_python, dialect, bodies)


@pytest.mark.parametrize("prompt", foreign_prompts("openai-chat"), ids=lambda p: p.dialect)
def test_the_results_of_one_message_s_calls_follow_it_at_once(prompt):
    waiting, seen = [], []
    for message in write(prompt, "openai-chat")["messages"]:
        if message["role"] == "tool":
            assert message["tool_call_id"] == waiting.pop(0)
        else:
            assert not waiting
            waiting = [call["id"] for call in message.get("tool_calls", ())]
            seen += waiting
    assert not waiting and len(set(seen)) == len(seen) > 0
    assert all(re.fullmatch(r"[\w-]{1,40}", id) for id in seen)


def test_parallel_calls_of_the_responses_api_are_one_message_in_a_chat():
    prompt = read("/v1/responses", REQUESTS["openai-responses"])
    *_, calls, first, second, picture = write(prompt, "openai-chat")["messages"]
    assert [call["id"] for call in calls["tool_calls"]] == ["a", "b"]
    assert (first["content"], second["tool_call_id"]) == ("A page", "b")
    assert (picture["role"], picture["content"][0]["type"]) == ("user", "image_url")


def test_an_unofficial_setting_goes_only_to_a_server_that_is_to_get_it():
    anthropic = DIALECTS.find("anthropic")
    assert "the setting temperature" in lost(PROMPT, "anthropic")
    assert translate_prompt(PROMPT, anthropic, ["temperature"])[0].settings["temperature"] == 0
