"""The real google-genai, boto3 and openai clients, each on a scripted server on loopback."""

import json

import pytest
from aiohttp import web

from tests.evidence.dialects.traffic import sse
from tests.fixtures.bundles import all_text
from tests.fixtures.sdk_types import check_types
from tests.fixtures.vendors import (
    BEDROCK_USAGE,
    converse_events,
    gemini_piece,
    response_events,
    response_object,
)

CLICK = {"id": "a1"}
PICTURE = 'b"\\x89PNG\\r\\n\\x1a\\n" + bytes(range(256)) * 8'
PICTURE_START = "iVBORw0KGgoAAQIDBAUG"
AWS = {
    "AWS_ACCESS_KEY_ID": "AKIADUMMY0DUMMY0DUMM",
    "AWS_SECRET_ACCESS_KEY": "dummy-secret-0123456789",
    "AWS_SESSION_TOKEN": "dummy-session-0123456789",
    "AWS_EC2_METADATA_DISABLED": "true",
}

GEMINI_AGENT = f"""
from google import genai
from google.genai import types
from pydantic import BaseModel

KEY = "dummy-key-0123456789abc"

class Answer(BaseModel):
    price: str | None

def click(id: str) -> str:
    '''Click.'''
    return "Done"

page = ["Look:", types.Part.from_bytes(data={PICTURE}, mime_type="image/png")]
config = dict(system_instruction="Operate a browser.", tools=[click], top_k=4)
client = genai.Client(api_key=KEY)
print(client.models.generate_content(model="flash", contents=page, config=config).text)
config = dict(response_mime_type="application/json", response_schema=Answer)
for vertexai in False, True:
    client = genai.Client(api_key=KEY, vertexai=vertexai, http_options=dict(api_version="v1"))
    pieces = client.models.generate_content_stream(model="flash", contents="Price?", config=config)
    print([piece.text for piece in pieces])
"""

BEDROCK_AGENT = f"""
import os, boto3
client = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=os.environ["API"])
image = dict(format="png", source=dict(bytes={PICTURE}))
messages = [dict(role="user", content=[dict(text="Look:"), dict(image=image)])]
spec = dict(name="click", inputSchema=dict(json=dict(type="object")))
request = dict(
    modelId="arn:aws:bedrock:us-east-1::foundation-model/nova-v1:0",
    messages=messages,
    system=[dict(text="Operate a browser."), dict(cachePoint=dict(type="default"))],
    inferenceConfig=dict(maxTokens=64),
    toolConfig=dict(tools=[dict(toolSpec=spec)], toolChoice=dict(any=dict())),
)
messages.append(client.converse(**request)["output"]["message"])
result = dict(toolUseId="t1", content=[dict(json=dict(ok=True))], status="success")
messages.append(dict(role="user", content=[dict(toolResult=result)]))
print(list(client.converse_stream(**request)["stream"]))
"""

OPENAI_AGENT = """
from openai import OpenAI
client = OpenAI(api_key="dummy")
response = client.responses.create(model="m", input="polled", background=True)
while response.status in ("queued", "in_progress"):
    response = client.responses.retrieve(response.id)
print(response.output_text)

first, last = client.responses.create(model="m", input="resumed", background=True, stream=True)
seen = last.sequence_number
rest = client.responses.retrieve(first.response.id, stream=True, starting_after=seen)
print([event.type for event in rest])

with client.responses.connect() as connection:
    for text in "first", "second":
        connection.response.create(model="m", input=text, stream_id="lane")
        for event in connection:
            if event.type == "response.completed":
                print(event.response.output_text)
                break
"""


@pytest.fixture
def round_trip(cli, service, libraries_python):
    """Records an agent, checks that its replay reaches nothing, and gives its events by kind."""

    def run(source, *flags, env, replay_env=None):
        (cli.folder / "agent.py").write_text(source)
        command = libraries_python, "agent.py"
        printed = cli("record", "--name", "run", *flags, "--", *command, env=env).stdout
        reached = len(service.requests)
        assert cli("replay", "run", env=replay_env or env).stdout == printed
        assert len(service.requests) == reached
        events = cli.json("show", "run")["events"]
        assert [event["kind"] for event in events] == ["prompt", "response"] * (len(events) // 2)
        return events[::2], events[1::2]

    return run


def retest(cli, url, dialect):
    cli.env["KEY"] = "dummy-key"
    options = "--model", url, "--dialect", dialect, "--key-env", "KEY", "--no-noise"
    [row] = cli.json("retest", "run", *options)["models"]
    return row["agreed"], row["errors"]


def published_text(cli):
    cli("publish", "run", "--out", "bundle")
    return all_text(cli.folder / "bundle")


def test_google_genai(cli, service, agents, round_trip, libraries_python):
    bodies = []

    @service.handles
    async def answer(request):
        if request.method != "POST":
            raise web.HTTPNotFound
        bodies.append(body := await request.json())
        if "stream" in request.path:
            end = gemini_piece({"text": '"9"}'}, finishReason="STOP")
            stream = sse(gemini_piece({"text": '{"price": '}), end)
            return web.Response(body=stream, content_type="text/event-stream")
        call = {"functionCall": {"name": "click", "args": CLICK}, "thoughtSignature": "c2ln"}
        part = call if "tools" in body and len(body["contents"]) == 1 else {"text": "Done"}
        if "tools" not in body:
            part = {"text": '{"price": "9"}'}
        return web.json_response(gemini_piece(part, finishReason="STOP"))

    env = dict.fromkeys(["GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL"], service.url)
    prompts, responses = round_trip(GEMINI_AGENT, env=env)
    assert "/v1/publishers/google/models/flash:streamGenerateContent" in {
        request.path for request in service.requests
    }
    assert [turn["role"] for turn in prompts[1]["messages"]] == [
        "system",
        "user",
        "assistant",
        "tool",
    ]
    assert prompts[0]["tools"][0]["parameters"]["properties"]["id"]["type"] == "string"
    assert prompts[2]["schema"]["type"] == "object"
    assert responses[0]["tool_calls"][0]["arguments"] == CLICK
    assert [response["text"] for response in responses[1:]] == ["Done", *['{"price": "9"}'] * 2]
    assert b"dummy-key" not in agents.stored_bytes()
    assert PICTURE_START in json.dumps(bodies) and PICTURE_START not in published_text(cli)

    bodies.clear()
    assert retest(cli, service.url, "gemini") == (4, 0)
    assert service.requests[-1].headers["x-goog-api-key"] == "dummy-key"
    assert '"thoughtSignature": "c2ln"' in json.dumps(bodies)
    check_types(libraries_python, "gemini", bodies)


def test_boto3(cli, service, agents, round_trip, libraries_python):
    bodies = []

    @service.handles
    async def answer(request):
        if request.method != "POST":
            raise web.HTTPNotFound
        bodies.append(await request.json())
        if request.path.endswith("-stream"):
            return web.Response(body=b"".join(converse_events(["Ag", "ain"], ['{"id": ', '"a1"}'])))
        content = [
            {"reasoningContent": {"reasoningText": {"text": "Hm", "signature": "c2ln"}}},
            {"toolUse": {"toolUseId": "t1", "name": "click", "input": CLICK}},
        ]
        output = {"message": {"role": "assistant", "content": content}}
        return web.json_response(
            {"output": output, "stopReason": "tool_use", "usage": BEDROCK_USAGE}
        )

    others = {name: value.replace("0", "1") for name, value in AWS.items()}
    tap = "--tap", f"API={service.url}"
    prompts, responses = round_trip(BEDROCK_AGENT, *tap, env=AWS, replay_env=others)
    assert "Signature=" in service.requests[0].headers["Authorization"]
    stored = agents.stored_bytes()
    assert not any(word in stored for word in (b"AKIADUMMY", b"dummy-se", b"Signature="))
    assert prompts[1]["model"] == "arn:aws:bedrock:us-east-1::foundation-model/nova-v1:0"
    assert [turn["role"] for turn in prompts[1]["messages"]] == [
        "system",
        "user",
        "assistant",
        "tool",
    ]
    assert [
        (r["reasoning"], r["text"], r["tool_calls"][0]["arguments"], r["input_tokens"])
        for r in responses
    ] == [("Hm", "", CLICK, 7), ("", "Again", CLICK, 7)]
    assert PICTURE_START in json.dumps(bodies) and PICTURE_START not in published_text(cli)

    bodies.clear()
    assert retest(cli, service.url, "bedrock") == (2, 0)
    assert service.requests[-1].headers["Authorization"] == "Bearer dummy-key"
    assert service.requests[-1].raw_path.endswith("foundation-model%2Fnova-v1:0/converse")
    check_types(libraries_python, "bedrock", bodies)


def test_openai_in_the_background_and_on_a_socket(cli, service, round_trip):
    action = '{"action": "click", ', '"target": "a1"}'
    polls = [
        response_object("polled", "in_progress"),
        response_object("polled", text="".join(action)),
    ]
    resumed = response_events("resumed", *action)
    retested = []

    async def converse(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        async for message in socket:
            for event in response_events(message.json()["input"], *action, stream_id="lane"):
                await socket.send_json(event)
        return socket

    @service.handles
    async def answer(request):
        match request.method, request.path, await request.json() if request.body_exists else None:
            case "GET", "/v1/responses", _:
                return await converse(request)
            case "GET", "/v1/responses/polled", _:
                return web.json_response(polls.pop(0))
            case "GET", "/v1/responses/resumed", _:
                return web.Response(body=sse(*resumed[2:]), content_type="text/event-stream")
            case "POST", _, {"stream": True}:
                return web.Response(body=sse(*resumed[:2]), content_type="text/event-stream")
            case "POST", _, {"background": True}:
                return web.json_response(response_object("polled", "queued"))
            case "POST", _, body:
                retested.append(body)
                return web.json_response(response_object("r", text="".join(action)))
        raise web.HTTPNotFound

    prompts, responses = round_trip(OPENAI_AGENT, env={"OPENAI_BASE_URL": f"{service.url}/v1"})
    assert [p["messages"][0]["text"] for p in prompts] == ["polled", "resumed", "first", "second"]
    assert {(r["text"], r["error"]) for r in responses} == {("".join(action), None)}
    assert retest(cli, service.url, "responses") == (4, 0)
    assert [body.keys() for body in retested] == [{"model", "input"}] * 4
