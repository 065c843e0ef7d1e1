"""What the agent did only after an answer must come after it again."""

import pytest

BROWSER = """
    line, numbers = socket("/devtools/page/1"), iter(range(1, 99))
    def send(method, **params):
        line.send(json.dumps({"id": next(numbers), "method": method, "params": params}))
    def do(method, **params):
        send(method, **params)
        line.recv()
    def type_text(do=do):
        do("Input.insertText", text="hello")
    def click(do=do):
        do("Input.dispatchMouseEvent", type="mousePressed", x=5, y=5, button="left")
        do("Input.dispatchMouseEvent", type="mouseReleased", x=5, y=5, button="left")
    def look(do=do):
        do("Accessibility.getFullAXTree")
    """


@pytest.fixture
def browser(service):
    @service.talks
    async def answer(socket, _):
        async for message in socket:
            await socket.send_json({"id": message.json()["id"], "result": {"nodes": []}})

    return service


@pytest.mark.parametrize(
    ("recorded", "now"),
    [
        ("type_text(); click()", "click(); type_text()"),
        ("click(); look()", "look(); click()"),
        ("type_text(); click()", "click(send); type_text(send); [line.recv() for _ in 'abc']"),
    ],
)
def test_commands_in_another_order_diverge(browser, agents, recorded, now):
    agents.record(browser.url, BROWSER + recorded)
    [divergence] = agents.replay(BROWSER + now, code=1).report["divergences"]
    assert divergence["kind"] == "order"
    assert "--any-order" in divergence["message"]
    agents.replay(None, "--any-order")


def test_two_calls_in_another_order_diverge_and_the_difference_is_shown(model, agents):
    agents.record(model.url, "ask('save'); ask('delete')")
    said = agents.replay("ask('delete'); ask('save')", code=1).stderr
    assert "recorded  save\n    now       delete" in said


def test_two_calls_in_another_order_diverge_in_node(model, node_agents):
    node_agents.record(model.url, "await ask('save'); await ask('delete');")
    done = node_agents.replay("await ask('delete'); await ask('save');", code=1)
    assert done.report["divergences"][0]["kind"] == "order"


def test_a_request_that_no_longer_waits_for_an_answer_diverges(model, node_agents):
    node_agents.record(model.url, "await ask('take 2'); await ask('send');")
    done = node_agents.replay("await Promise.all([ask('take 2'), ask('send')]);", code=1)
    assert done.report["divergences"][0]["kind"] == "order"


def test_a_thread_that_overtakes_the_slow_call_that_it_followed_diverges(model, agents):
    agents.record(model.url, "ask('take 1'); ask('delete')")
    source = """
        import threading
        threading.Thread(target=ask, args=["delete"]).start()
        time.sleep(0.3)
        ask("take 1")
    """
    assert agents.replay(source, code=1).report["divergences"][0]["kind"] == "order"


def test_requests_that_were_in_flight_together_may_come_in_any_order(model, agents):
    source = """
        from concurrent.futures import ThreadPoolExecutor
        def after(seconds, text):
            time.sleep(seconds)
            return ask(text)
        with ThreadPoolExecutor() as pool:
            print(*pool.map(after, DELAYS, ["take 1 a", "take 1 b"]))
    """
    agents.record(model.url, source.replace("DELAYS", "[0, 0.3]"))
    assert agents.replay(source.replace("DELAYS", "[0.3, 0]")).stdout == "take 1 a take 1 b\n"


def test_a_thread_that_is_early_waits_for_its_turn(model, agents):
    source = """
        import threading
        def late():
            subprocess.run(["sleep", "SECONDS"])
            ask("thread")
        import subprocess
        thread = threading.Thread(target=late)
        thread.start()
        subprocess.run(["sleep", "0.3"])
        ask("main")
        thread.join()
    """
    agents.record(model.url, source.replace("SECONDS", "1"))
    agents.replay(source.replace("SECONDS", "0"))
