"""From a prompt back to a request, in each dialect."""

import json

import pytest
import yaml
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from pydantic import TypeAdapter

from stillframe._core.evidence.datamodel.entries import Request
from stillframe._core.evidence.datamodel.events import Image, Prompt, Tool, ToolCall, Turn
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.evidence.dialects.models.base.read import read_prompt
from stillframe._core.evidence.dialects.models.base.registry import model_dialects
from stillframe._core.evidence.dialects.models.base.translate import translate_prompt, write_body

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
    assert (prompt.settings["temperature"], prompt.settings["max_tokens"]) == (0, 64)
    assert prompt.messages[2].tool_calls[0].id == prompt.messages[3].answers != ""


@pytest.mark.parametrize(
    ("dialect", "shape"),
    [
        ("openai-chat", CompletionCreateParamsNonStreaming),
        ("anthropic", MessageCreateParamsNonStreaming),
    ],
)
def test_a_request_fits_the_vendors_own_types(dialect, shape):
    def exhausted(value):  # Their lists are checked only as they are read.
        if isinstance(value, dict):
            return {key: exhausted(item) for key, item in value.items()}
        is_list = hasattr(value, "__iter__") and not isinstance(value, str)
        return [exhausted(item) for item in value] if is_list else value

    body, adapter = write(PROMPT, dialect), TypeAdapter(shape)
    checked = exhausted(adapter.validate_python(body))
    assert checked | {"temperature": 0} == body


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
