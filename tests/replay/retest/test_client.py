import pickle
import threading
from base64 import b64encode

import pytest

from stillframe._core.evidence.datamodel.events import Prompt, Turn
from stillframe._core.replay.retest import client
from stillframe._core.replay.retest.client import RetryPolicy, send_prompt
from stillframe._core.replay.retest.endpoint import endpoint
from stillframe._core.replay.retest.scheduler import WorkQueue
from tests.fixtures.retest import chat, goal_of

PROMPT = Prompt(messages=(Turn(role="user", text="Go"),))


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(client, "sleep", taken.append)
    return taken


@pytest.mark.parametrize(
    ("given", "dialect", "url", "spoken"),
    [
        ("http://h:1", None, "http://h:1/v1/chat/completions", "openai-chat"),
        ("http://h:1/v1/", None, "http://h:1/v1/chat/completions", "openai-chat"),
        (
            "http://h/v1/chat/completions?v=2",
            None,
            "http://h/v1/chat/completions?v=2",
            "openai-chat",
        ),
        (
            "https://h/v1beta/openai",
            None,
            "https://h/v1beta/openai/chat/completions",
            "openai-chat",
        ),
        ("http://h:11434", None, "http://h:11434/api/chat", "ollama-chat"),
        ("http://h:11434/v1", None, "http://h:11434/v1/chat/completions", "openai-chat"),
        ("http://h/v1/responses", None, "http://h/v1/responses", "openai-responses"),
        ("https://api.anthropic.com", None, "https://api.anthropic.com/v1/messages", "anthropic"),
        ("http://h/gate", "Anthropic", "http://h/gate/v1/messages", "anthropic"),
        ("http://h/v1", "ollama", "http://h/api/chat", "ollama-chat"),
    ],
)
def test_a_url_tells_where_to_post_and_in_which_dialect(given, dialect, url, spoken):
    found = endpoint(f"{given}#org/m:1", dialect=dialect)
    assert (found.url, found.dialect, found.name) == (url, spoken, "org/m:1")


def test_429_and_5xx_are_retried_with_back_off_and_retry_after(scripted_model, pauses):
    replies = iter([(503, {}), None, (429, {}, [("Retry-After", "7")]), "at last"])
    model = scripted_model(lambda body: next(replies))
    assert send_prompt(endpoint(model.url), PROMPT, RetryPolicy()).response.text == "at last"
    assert pauses == [pytest.approx(0.57, abs=0.07), pytest.approx(1.13, abs=0.13), 7]


@pytest.mark.parametrize(
    ("reply", "error", "calls"),
    [
        ((400, {"error": {"message": "exceeds the context size"}}), "HTTP 400: exceeds the", 1),
        ((500, {"error": "broken"}, [("Retry-After", "soon")]), "HTTP 500: broken", 4),
        ((429, {}, [("Retry-After", "86400")]), "HTTP 429", 1),
        ((307, {}, [("Location", "/elsewhere")]), "HTTP 307", 1),
        ((200, ["what"]), "the reply is not openai-chat", 1),
        ((200, {"choices": [{"message": {"content": "x"}}], "model": 5}), "the reply is not", 1),
    ],
)
def test_what_goes_wrong_is_an_error(scripted_model, pauses, reply, error, calls):
    model = scripted_model(lambda body: reply)
    assert error in send_prompt(endpoint(model.url), PROMPT, RetryPolicy()).response.error
    assert len(model.asked) == calls


def test_errors_are_counted_apart_and_the_other_steps_go_on(cli, shop_runs, scripted_model):
    shop_runs(steps=4)
    released = threading.Event()
    replies = {
        "1": lambda: chat(None, refusal="I cannot help with that."),
        "2": lambda: released.wait(60) and None,
        "3": lambda: (400, {"error": "too long for the context"}),
        "4": lambda: '{"click": "a1"}',
    }
    model, gone = scripted_model(lambda body: replies[goal_of(body)[-1]]()), scripted_model()
    gone.stop()
    report = cli.json("retest", "shop", "--model", model.url, "--model", gone.url, "--timeout", 2)
    released.set()
    one, other = report["models"]
    assert (one["agreed"], one["errors"], one["agreement"]["rate"], one["failures"]) == (
        1,
        3,
        1,
        {},
    )
    assert [example["detail"] for example in one["examples"]] == [
        "the model refused",
        "no answer in 2 s",
        "HTTP 400: too long for the context",
    ]
    assert (other["errors"], other["agreement"]) == (4, None)
    assert "Connection refused" in other["examples"][0]["detail"]


def test_the_unit_of_work_can_be_sent_to_another_process(scripted_model):
    work = send_prompt, endpoint(scripted_model(lambda body: "hi").url), PROMPT, RetryPolicy()
    function, *values = pickle.loads(pickle.dumps(work))
    assert pickle.loads(pickle.dumps(function(*values))).response.text == "hi"


def test_a_worker_goes_down_one_run_in_order():
    queue, seen, together = WorkQueue(), {}, threading.Barrier(2, timeout=30)
    for run in "abcd":
        queue.add([(run, step) for step in range(3)])
    queue.close()

    def do(item):
        seen.setdefault(item[0], []).append((threading.get_ident(), item[1]))
        together.wait()

    queue.run(do, pytest.fail, 2)
    assert len(seen) == 4
    assert all(its == [(its[0][0], step) for step in range(3)] for its in seen.values())


def test_a_proxy_gets_its_user_and_password(scripted_model, monkeypatch):
    proxy = scripted_model(lambda body: "hi")
    monkeypatch.setenv("http_proxy", proxy.root.replace("//", "//ada:p%40ss@"))
    monkeypatch.setenv("no_proxy", "")
    answer = send_prompt(endpoint("http://model.invalid"), PROMPT, RetryPolicy())
    [(target, headers)] = proxy.requests
    assert (answer.response.text, target) == ("hi", "http://model.invalid/v1/chat/completions")
    assert headers["proxy-authorization"] == f"Basic {b64encode(b'ada:p@ss').decode()}"
