"""The command in real Chromium. The model is real where a test takes `llama`, else scripted."""

import json
import re
import socket
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import urllib3

from stillframe.agent import acting, cdp, parts
from stillframe.agent.practice import CHANGED_TASK, CHECKS, TASK, practice_site


class ScriptedModel(HTTPServer):
    """Gives its `answers` in turn: a name to click, an HTTP status, or a function that talks."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Answer)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answers, self.requests = [], []


class Answer(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        answer = self.server.answers.pop(0)
        if isinstance(answer, int):
            self.send_error(answer)
            return
        text = answer() if callable(answer) else json.dumps({"action": "click", "target": answer})
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": text}}]}).encode())


@pytest.fixture
def model():
    with ScriptedModel() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def agent(cli, chromium, model, site):
    def run(task, *answers, start=site, code=0):
        model.answers += answers
        return cli("agent", task, *(["--start", start] if start else []), code=code)

    cli.env |= {"CDP_URL": chromium, "OPENAI_BASE_URL": model.url}
    return run


@pytest.fixture
def nobody():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unused.getsockname()[1]}"


def tabs(chromium):
    targets = urllib3.request("GET", f"{chromium}/json").json()
    return {target["id"] for target in targets if target["type"] == "page"}


def test_a_real_model_does_the_practice_task(cli, chromium, llama, site):
    def checks(task):
        output = cli("agent", task, "--start", site, "--model", llama, "--browser", chromium).stdout
        return [bool(re.search(pattern, output)) for pattern in CHECKS.values()]

    assert checks(TASK) == [True] * 3
    assert checks(CHANGED_TASK) == [False] * 3


def test_two_runs_ask_and_print_the_same(agent, cli, model, chromium):
    cli.env |= {"OPENAI_API_KEY": "sk-test", "OPENAI_BASE_URL": f"{model.url}/#tiny"}
    cli.env["CDP_URL"] = urllib3.request("GET", f"{chromium}/json/version").json()[
        "webSocketDebuggerUrl"
    ]
    first, second = (agent(TASK, "Travel", "The Slow Ferry North").stdout for _ in range(2))
    assert first == second
    assert first.splitlines() == [
        'clicked link "Travel"',
        'clicked link "The Slow Ferry North"',
        "price: £23.40",
        "rating: 4 out of 5",
        "stock: 12 available",
    ]
    assert model.requests[:2] == model.requests[2:]
    path, authorization, body = model.requests[1]
    assert (path, authorization, body["model"]) == (
        "/v1/chat/completions",
        "Bearer sk-test",
        "tiny",
    )
    names = body["response_format"]["json_schema"]["schema"]["properties"]["target"]["enum"]
    assert len(names) == 10
    assert re.findall(r'(?m)^link "(.*)"$', body["messages"][-1]["content"]) == names


@pytest.mark.parametrize(
    "details",
    [
        "<table><tr><th>Price (incl. tax)<td>$8.50<tr><th>Stars<td>3/5"
        "<tr><th>Availability<td>In stock (2 left)</table>",
        "<ul><li><b>Price</b> $<span>8</span>.50<li>Rating: <strong>3</strong>/5"
        "<li><span>Stock:</span> In stock (2 left)</ul>",
        "<p hidden>$1.00</p><p>$8.50</p><div role=img aria-label='3/5'>★★★</div>"
        "<p>In stock (2 left)</p><p>Also: Jugs, $3.00</p>",
    ],
)
def test_another_shop_works_too(agent, details):
    others = "".join(f"<p><a href=/none>Pan {number}</a>" for number in range(200))
    pages = {
        "/": "<button onclick='location=`/all`'>Kitchen</button>",
        "/all": f"<h1>Kitchen</h1>{others}<p><a href=/it>Copper Kettle with…</a>",
        "/it": f"<p>Basket: $0.00</p><h1>Copper Kettle with Whistle</h1>{details}",
    }
    task = "open kitchen, open copper kettle with whistle, and report price, rating and stock"
    with practice_site(pages) as shop:
        output = agent(task, "Kitchen", "Copper Kettle with…", start=shop).stdout
    assert output.endswith("price: $8.50\nrating: 3/5\nstock: In stock (2 left)\n")


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        (["Travel", "The Slow Ferry South"], 'did not lead to "The Slow Ferry North"'),
        (["Travel", 503], "The model answered 503"),
        (["Gardening"], "none of the candidates"),
        ([lambda: "I would click Travel."], "none of the candidates"),
    ],
)
def test_a_failing_model_gives_one_line_and_no_report(agent, answers, message):
    result = agent(TASK, *answers, code=1)
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert "price" not in result.stdout


def test_a_browser_that_stops_mid_way_gives_one_line(agent, cli):
    with ExitStack() as running:
        cli.env["CDP_URL"] = running.enter_context(parts.chromium())
        answer = '{"action": "click", "target": "Travel"}'
        result = agent(TASK, lambda: running.close() or answer, code=1)
    assert result.stderr.splitlines() == [
        "agent: The connection to the browser broke. Is it still running?"
    ]


def test_a_fact_that_is_not_on_the_page_is_not_made_up(agent):
    fenced = '```json\n{"action": "click", "target": "Poetry"}\n```'
    result = agent("Open Poetry and report its weight", lambda: fenced, code=1)
    assert "does not give the weight" in result.stderr


def test_a_link_that_does_nothing_is_noticed(agent):
    with practice_site({"/": "<h1>Shop</h1><a href=/x onclick='return false'>Maps</a>"}) as shop:
        assert "did not change" in agent("Open Maps", "Maps", start=shop, code=1).stderr


@pytest.mark.parametrize(
    ("option", "scheme"),
    [("--model", "http"), ("--browser", "http"), ("--browser", "ws"), ("--start", "http")],
)
def test_a_server_that_is_down_is_named_without_its_address(
    agent, cli, site, nobody, option, scheme
):
    result = cli("agent", TASK, "--start", site, option, f"{scheme}://{nobody}", code=1)
    assert f"Check {option}" in result.stderr
    assert result.stderr.count("\n") == 1
    assert nobody not in result.stderr


def test_bad_usage_exits_2(cli):
    assert "--model URL (or OPENAI_BASE_URL) and --browser" in cli("agent", TASK, code=2).stderr
    result = cli("agent", TASK, "--model", "localhost:80", "--browser", "x", code=2)
    assert "starts with http://" in result.stderr


def test_with_no_start_it_begins_on_the_open_page(agent, chromium, site):
    assert "--start URL" in agent(TASK, start=None, code=2).stderr
    with cdp.connected(chromium) as browser, acting.own_tab(browser) as tab:
        tab.load(f"{site}book/paper-orchard")
        output = agent("Open Paper Orchard and report its author", start=None).stdout
    assert output == 'already at "Paper Orchard"\nauthor: Emrys Tull\n'


def test_sigterm_closes_the_tab(agent, cli, chromium, model, site):
    before, asked, ended = tabs(chromium), threading.Event(), threading.Event()
    model.answers.append(lambda: (asked.set(), ended.wait(30), "")[-1])
    with cli.start("agent", TASK, "--start", site) as process:
        assert asked.wait(30)
        opened = tabs(chromium) - before
        process.terminate()
        assert process.wait(30) == 143
    ended.set()
    assert len(opened) == 1
    # The browser answers Target.closeTarget before the tab has gone.
    assert any(not opened & tabs(chromium) for _ in range(2000))
