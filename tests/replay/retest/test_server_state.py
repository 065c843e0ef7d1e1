"""History that the first server kept is sent again, in the API's own shapes."""

import json

import pytest

from stillframe import endpoint, retest
from stillframe._core.evidence.datamodel.entries import End, Message, Reply, Request
from tests.fixtures.recorded_requests import PICTURE, reply
from tests.fixtures.retest import chat, click, model_call
from tests.fixtures.sdk_types import check_types

LOST = {"the first server kept history that the recording lacks": 1}
TASK = {"role": "user", "content": "Log in."}
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": []}
TOOL = {"type": "computer_use_preview", "display_width": 800, "display_height": 600}
COMMON = {"model": "m", "tools": [TOOL | {"environment": "browser"}]}


def action(number):
    return {"type": "click", "button": "left", "x": number * 100, "y": 5}


def clicked(number):
    ids = {"id": f"cu_{number}", "call_id": f"call_{number}", "status": "completed"}
    return {"type": "computer_call", "action": action(number), "pending_safety_checks": []} | ids


def screenshot(number):
    output = {"type": "computer_screenshot", "image_url": PICTURE}
    return {"type": "computer_call_output", "call_id": f"call_{number}", "output": output}


def response(number):
    output = [THOUGHT, clicked(1)] if number == 1 else [clicked(number)]
    return {"id": f"resp_{number}", "status": "completed", "output": output}


HISTORIES = [
    [TASK],
    [TASK, THOUGHT, clicked(1), screenshot(1)],
    [TASK, THOUGHT, clicked(1), screenshot(1), clicked(2), screenshot(2)],
]


def posted(*bodies):
    calls = (
        model_call(number, COMMON | body, response(number), "/v1/responses")
        for number, body in enumerate(bodies, 1)
    )
    return [entry for call in calls for entry in call]


CHAIN = [
    {"input": "Log in."},
    {"input": [screenshot(1)], "previous_response_id": "resp_1"},
    {"input": [screenshot(2)], "previous_response_id": "resp_2"},
]


def on_a_socket():
    yield from (Request(tap="M", method="GET", target="/v1/responses"), Reply(status=101))
    for number, body in enumerate(CHAIN, 1):
        events = [
            {"type": "response.output_item.done", "item": item}
            for item in response(number)["output"]
        ]
        events.append({"type": "response.completed", "response": response(number) | {"output": []}})
        create = {"type": "response.create"} | COMMON | body
        yield Message(by="agent", body=json.dumps(create).encode())
        yield from (Message(by="service", body=json.dumps(event).encode()) for event in events)
    yield End()


IN_A_CONVERSATION = posted(
    {"input": [], "conversation": "conv_1"},
    {"input": [screenshot(1)], "conversation": {"id": "conv_1"}},
    {"input": [screenshot(2)], "conversation": "conv_1"},
)
REFERENCES = [TASK, {"type": "item_reference", "id": "rs_1"}, {"id": "cu_1"}, screenshot(1)]
RECORDINGS = {
    "chain": posted(*CHAIN),
    "socket": list(on_a_socket()),
    "conversation": [
        *model_call(9, {"items": [TASK]}, {"id": "conv_1"}, "/v1/conversations"),
        *IN_A_CONVERSATION,
    ],
    "references": posted(
        {"input": [TASK]},
        {"input": REFERENCES},
        {"input": [*REFERENCES, {"id": "cu_2"}, screenshot(2)]},
    ),
}


def knows_only_whole_histories(body):
    items = [TASK] if body["input"] == "Log in." else body["input"]
    if body.keys() != {*COMMON, "input"} or items not in HISTORIES:
        return 400, {"error": "That is not what was asked."}
    return response(HISTORIES.index(items) + 1)


@pytest.mark.parametrize("how", RECORDINGS)
def test_each_request_stands_alone(store, stored, scripted_model, how):
    stored(*RECORDINGS[how], name="run")
    server = scripted_model(knows_only_whole_histories)
    [row] = retest("run", models=f"{server.url}/responses", store=store).models
    assert (row.decisions, row.agreed, row.lost) == (3, 3, {})
    check_types(None, "openai-responses", server.asked)


@pytest.mark.parametrize("images", [True, False])
def test_a_chat_model_gets_the_computer_tool_as_a_function(store, stored, scripted_model, images):
    def script(body):
        number = 1 + sum(message["role"] == "tool" for message in body["messages"])
        function = {"name": "computer", "arguments": json.dumps(action(number))}
        return chat(None, tool_calls=[{"id": "1", "function": function}])

    stored(*RECORDINGS["chain"], name="run")
    server = scripted_model(script)
    [row] = retest("run", models=server.url, images=images, jobs=1, store=store).models
    assert row.agreed == 3
    assert "800 by 600" in server.asked[2]["tools"][0]["function"]["description"]
    assert json.dumps(server.asked[2]).count(PICTURE) == (2 if images else 0)
    check_types(None, "openai-chat", server.asked)


@pytest.mark.parametrize(
    "fields",
    [
        {"previous_response_id": "resp_0"},
        {"previous_response_id": "resp_1"},
        {"conversation": "conv_of_yesterday"},
        {"prompt": {"id": "pmpt_1"}},
        {"input": [{"type": "item_reference", "id": "msg_0"}]},
    ],
)
def test_history_from_before_the_recording_is_not_askable(store, stored, scripted_model, fields):
    stored(*posted({"input": "Go on."} | fields), name="run")
    server = scripted_model()
    [row] = retest("run", models=f"{server.url}/responses", store=store).models
    assert (row.decisions, row.not_askable, server.asked) == (0, LOST, [])


def test_geminis_cached_content_is_put_back(store, stored, scripted_model):
    manual, task = ({"role": "user", "parts": [{"text": text}]} for text in ("Manual", "Go"))
    system = {"systemInstruction": {"parts": [{"text": "Browse."}]}}
    cache = {"model": "models/m", "contents": [manual], "ttl": "60s"} | system
    answer, path = reply("gemini", click("a1")), "/v1beta/models/m:generateContent"
    stored(
        *model_call(1, cache, {"name": "cachedContents/1"}, "/v1beta/cachedContents"),
        *model_call(2, {"contents": [task], "cachedContent": "cachedContents/1"}, answer, path),
        *model_call(3, {"contents": [task], "cached_content": "cachedContents/0"}, answer, path),
        name="run",
    )
    server = scripted_model(lambda body: answer)
    [row] = retest("run", models=endpoint(server.root, dialect="gemini"), store=store).models
    assert (row.agreed, row.not_askable) == (1, LOST)
    assert server.asked == [{"contents": [manual, task]} | system]
