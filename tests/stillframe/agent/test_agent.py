"""The command in real Chromium. The model is real where a test takes `llama`, else scripted."""

import json
import re
import socket
from contextlib import ExitStack

import pytest
import urllib3

from stillframe import launchers
from stillframe.agent.browsers import connect
from stillframe.experiments.sites import TASK, serve_bookshop
from stillframe.experiments.sites.server import json_response
from tests.fixtures.agent import says


@pytest.fixture
def agent(cli, chromium, scripted, site):
    def run(task, *answers, start=site, options=(), code=0):
        scripted.answers += answers
        return cli("agent", task, *(["--start", start] if start else []), *options, code=code)

    cli.env |= {"CDP_URL": chromium, "OPENAI_BASE_URL": scripted.url}
    return run


@pytest.fixture
def nobody():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unused.getsockname()[1]}"


def test_a_real_model_behind_anthropics_api_is_understood(cli, chromium, llama):
    # llama-server holds a model to no schema on this API, so the choice is kept easy.
    pages = {"/": "<a href=/t>Travel</a> <a href=/p>Poetry</a>", "/t": "<h1>Travel</h1>"}
    cli.env |= {"ANTHROPIC_BASE_URL": llama.removesuffix("/v1"), "CDP_URL": chromium}
    with serve_bookshop(pages) as shop:
        result = cli("record", "--", *cli.command, "agent", "Open Travel", "--start", shop)
    assert result.stdout == 'clicked link "Travel"\n'
    events = cli.json("show", "last")["events"]
    assert {event["dialect"] for event in events if event["kind"] == "prompt"} == {"anthropic"}


def test_two_runs_ask_and_print_the_same(agent, cli, scripted, chromium):
    version = urllib3.request("GET", f"{chromium}/json/version").json()
    cli.env |= {
        "OPENAI_BASE_URL": f"{scripted.url}/#tiny",
        "CDP_URL": version["webSocketDebuggerUrl"],
    }
    first, second = (agent(TASK).stdout for _ in range(2))
    assert first == second
    assert first.splitlines() == [
        'clicked link "Travel"',
        'clicked link "The Slow Ferry North"',
        "price: £23.40",
        "rating: 4 out of 5",
        "stock: 12 available",
    ]
    assert scripted.requests[:2] == scripted.requests[2:]
    body = scripted.requests[1]
    names = body["response_format"]["json_schema"]["schema"]["properties"]["target"]["enum"]
    assert (body["model"], len(names)) == ("tiny", 10)
    assert re.findall(r'(?m)^\w+ "(.*)"$', scripted.prompts[1]) == names


@pytest.mark.parametrize("dialect", ["openai-chat", "anthropic"])
def test_a_tool_call_with_no_text_is_an_answer(agent, cli, dialect):
    arguments = {"target": "Poetry"}
    call = {"function": {"name": "click", "arguments": json.dumps(arguments)}}
    reply = {
        "choices": [{"message": {"content": None, "tool_calls": [call]}}],
        "content": [{"type": "tool_use", "name": "click", "input": arguments}],
    }
    result = agent(
        "Open Poetry",
        json_response(reply),
        options=["--dialect", dialect, "--model", cli.env["OPENAI_BASE_URL"]],
    )
    assert result.stdout == 'clicked link "Poetry"\n'


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        (["Travel", "The Slow Ferry South", "Nowhere", "Nowhere"], "gave up after 3 tries"),
        (["Travel", 503], "The model answered 503"),
        ([says("I would click Travel.")] * 3, "holds no action"),
        ([json_response({"hello": 1})], "Check --model and --dialect"),
    ],
)
def test_a_failing_model_gives_one_line_and_no_report(agent, answers, message):
    result = agent(TASK, *answers, code=1)
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert "price" not in result.stdout


def test_one_failing_task_does_not_stop_another(agent):
    result = agent("Report its weight", options=["Open Poetry"], code=1)
    assert '[2] clicked link "Poetry"' in result.stdout
    assert result.stderr.startswith("agent: [1] It gave up")


def test_a_browser_that_stops_mid_way_gives_one_line(agent, cli):
    with ExitStack() as running:
        cli.env["CDP_URL"] = running.enter_context(launchers.start_chromium())
        result = agent(TASK, lambda: running.close() or "Travel", code=1)
    assert result.stderr.splitlines() == [
        "agent: The connection to the browser broke. Is it still running?"
    ]


@pytest.mark.parametrize(
    ("option", "scheme"),
    [("--model", "http"), ("--browser", "http"), ("--browser", "ws"), ("--start", "http")],
)
def test_a_server_that_is_down_is_named_without_its_address(agent, site, nobody, option, scheme):
    start = None if option == "--start" else site
    result = agent(TASK, start=start, options=[option, f"{scheme}://{nobody}"], code=1)
    assert f"Check {option}" in result.stderr
    assert result.stderr.count("\n") == 1
    assert nobody not in result.stderr


def test_bad_usage_exits_2(cli):
    assert "--model URL (or OPENAI_BASE_URL) and --browser" in cli("agent", TASK, code=2).stderr
    result = cli("agent", TASK, "--model", "localhost:80", "--browser", "x", code=2)
    assert "starts with http://" in result.stderr
    places = "--model", "http://127.0.0.1:1", "--browser", "http://127.0.0.1:1"
    assert "two chats" in cli("agent", 'Relay "Hi"', *places, code=2).stderr


def test_with_no_start_it_begins_on_the_open_page(agent, cli, site):
    with launchers.start_chromium() as cli.env["CDP_URL"]:
        assert "--start URL" in agent(TASK, start=None, code=2).stderr
        browser = connect(cli.env["CDP_URL"])
        browser.new_tab().navigate(f"{site}book/paper-orchard")
        browser.close()
        output = agent("Open Paper Orchard and report its author", start=None).stdout
    assert output == 'already at "Paper Orchard"\nauthor: Emrys Tull\n'
