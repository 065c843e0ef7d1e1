"""Several sockets to one address of a scripted service."""

import pytest

PRELUDE = """
def say(on, method):
    on.send(json.dumps({"id": 1, "method": method}))
    answer = json.loads(on.recv(20))
    print(answer["result"], json.loads(on.recv(20))["method"])
"""
RECORDED = "a, b = socket(), socket(); say(a, 'one'); say(b, 'two'); say(b, 'three')"


@pytest.fixture
def record(service, agents):
    def run(source, *, greets=False):
        @service.talks
        async def answer(socket, _):
            number = len(service.requests)
            if greets:
                await socket.send_str(f"hello {number}")
            async for message in socket:
                await socket.send_json({"id": 1, "result": number})
                await socket.send_json({"method": f"after {message.json()['method']}"})

        printed = agents.record(service.url, PRELUDE + source).stdout
        service.stop()
        return printed

    return run


def test_twin_sockets_are_told_apart_by_their_first_message(record, agents):
    printed = record(RECORDED)
    assert printed == "1 after one\n2 after two\n2 after three\n"
    assert agents.replay(PRELUDE + RECORDED.replace("a, b", "b, a")).stdout == printed

    split = "b, a = socket(), socket(); say(a, 'one'); say(b, 'two'); say(a, 'three')"
    assert "left the recording" in agents.replay(PRELUDE + split, code=1).stderr


def test_a_socket_can_take_the_place_of_a_twin_that_opens_later(record, agents):
    printed = record("idle, a = socket(), socket(); say(a, 'one')")
    source = """
a = socket(); a.send('{"id": 1, "method": "one"}'); result = json.loads(a.recv(20))["result"]
"""
    rest = "idle = socket(); print(result, json.loads(a.recv(20))['method'])"
    assert agents.replay(source + rest).stdout == printed
    assert "never made 1 recorded request" in agents.replay(source, "--strict", code=1).stderr
    agents.replay(source)


def test_a_socket_that_was_greeted_keeps_its_place(record, agents):
    source = "a = socket(); print(a.recv(20)); b = socket(); print(b.recv(20)); say(b, 'one')"
    printed = record(source, greets=True)
    assert agents.replay().stdout == printed == "hello 1\nhello 2\n2 after one\n"
    agents.replay(PRELUDE + source.replace("say(b", "say(a"), code=1)
