import asyncio
import json

import pytest
from aiohttp import web

from tests.fixtures.services import completion

TWO_STEPS = "print(ask('open Travel'), ask('open the book'))"


def test_the_same_request_gets_its_answers_in_order(service, agents):
    printed = agents.round_trip(service, "print(ask('a'), ask('a'), ask('a'), sep=',')")
    assert printed == "answer 1,answer 2,answer 3\n"
    done = agents.replay("[ask('a') for _ in range(4)]", code=1)
    assert "fewer times" in done.stderr


@pytest.mark.parametrize("status", [503, 401])
def test_a_retry_gets_the_second_answer_in_the_same_step(service, agents, cli, status):
    @service.handles
    async def fail_once(_):
        first = len(service.requests) == 1
        return web.json_response(completion("fine"), status=status if first else 200)

    assert agents.round_trip(service, "print(ask('a'), ask('a'))") == f"{status} fine\n"
    assert cli.json("show", "last")["steps"] == 1


def test_requests_match_by_meaning_and_with_any_order_in_any_order(service, agents):
    agents.record(service.url, """call("/a?x=1&y=2", b'{"a":1,"b":"\\xc2\\xa3"}'); ask("b")""")
    source = r"""
        print(ask("b"), "answer 1" in call("/a?y=2&x=1", b'{ "b": "\\u00a3",  "a": 1.0 }')[1])
    """
    assert agents.replay(source, "--any-order").stdout == "answer 2 True\n"


def test_prompts_that_end_alike_are_never_confused(service, agents):
    prompts = (
        "ask('x', 'go')",
        "ask('y', 'go')",
        "ask('x', 'go', model='m')",
        "ask('x', 'go', tools=[])",
    )
    agents.record(service.url, f"print({', '.join(prompts)})")
    replayed = agents.replay(f"print({', '.join(reversed(prompts))})", "--any-order")
    assert replayed.stdout == "answer 4 answer 3 answer 2 answer 1\n"


def test_a_swallowed_miss_names_the_step_and_the_smallest_difference(service, agents):
    agents.record(service.url, TWO_STEPS)
    done = agents.replay(TWO_STEPS.replace("the book", "the atlas"), code=1)
    assert done.report["exit_code"] == 0
    assert len(service.requests) == 2
    assert (
        "Replay left the recording at step 2 (POST /chat/completions).\n"
        "  messages[0].content\n"
        "    recorded  open the book\n"
        "    now       open the atlas\n"
    ) in done.stderr


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("print(ask('open Travel'))", "never made 1 recorded request, the first at step 2"),
        (f"{TWO_STEPS}; sys.exit(3)", "exited with 3, and with 0 when recorded"),
        (TWO_STEPS.replace("print", "max"), "'spoke' failed, and passed when recorded"),
        (f"{TWO_STEPS}; call('/more')", "Nothing more was recorded for API"),
        (TWO_STEPS.replace("ask('open Travel')", "call('/other')"), "now       GET /other"),
    ],
)
def test_doing_less_or_more_is_a_divergence(service, agents, source, said):
    agents.record(service.url, TWO_STEPS, "--check", "spoke=answer")
    assert said in agents.replay(source, code=1).stderr


def test_a_web_page_cannot_read_a_recording(service, agents):
    agents.record(service.url, "print(call('/'))")
    assert "400" in agents.replay("print(call('/', Host='evil.example'))", code=1).stdout


def test_an_address_that_was_not_tapped_is_not_handed_to_the_agent(service, agents):
    agents.record(service.url, "print(os.environ.get('CDP_URL'))")
    assert agents.replay(env={"CDP_URL": service.url}).stdout == "None\n"


def test_a_call_that_timed_out_times_out_again(service, agents):
    service.handles(lambda _: asyncio.sleep(30))
    source = """
        try:
            urllib.request.urlopen(API, timeout=0.5)
        except OSError as error:
            print(error)
    """
    assert agents.round_trip(service, source) == "timed out\n"


@pytest.mark.parametrize("kind", ["application/json", "text/event-stream"])
def test_a_json_rpc_id_over_http_is_the_clients_to_choose(service, agents, kind):
    @service.handles
    async def answer(request):
        text = json.dumps({"jsonrpc": "2.0", "id": (await request.json())["id"], "result": 5})
        return web.Response(
            text=f"data: {text}\n\n" if "stream" in kind else text, content_type=kind
        )

    source = "print(call('/mcp', {'jsonrpc': '2.0', 'id': ID, 'method': 'ping'})[1])"
    agents.record(service.url, source.replace("ID", "1"))
    answered = agents.replay(source.replace("ID", "'x'")).stdout.removeprefix("data: ")
    assert json.loads(answered) == {"jsonrpc": "2.0", "id": "x", "result": 5}


RPC = """
    line = socket()
    def send(number, method):
        line.send(json.dumps({"id": number, "method": method}))
    def hear():
        try:
            return json.loads(line.recv(WAIT))
        except TimeoutError:
            return "silence"
    WAIT = 20
"""


@pytest.fixture
def recorded_socket(service, agents, cli):
    cli.env["STILLFRAME_DIALECT_ERRORS"] = "note"  # Its Page.navigate has no URL.

    @service.talks
    async def browser(socket, _):
        async for message in socket:
            asked = message.json()
            await socket.send_json({"id": asked["id"], "result": asked["method"]})
            if asked["method"] == "Page.navigate":
                await socket.send_json({"method": "Page.loaded"})

    steps = """
    send(1, "Page.enable"); hear()
    send(1, "Page.navigate"); hear(); hear()
    send(1, "Page.read"); hear()
    """
    agents.record(service.url, RPC + steps)
    service.stop()


def test_ids_are_rewritten_and_a_push_waits_for_the_requests_before_it(recorded_socket, agents):
    steps = """
    send(7, "Page.read"); print(hear())
    send(8, "Page.enable"); print(hear())
    WAIT = 0.3; print(hear()); WAIT = 20
    send(9, "Page.navigate"); print(hear(), hear())
    """
    assert agents.replay(RPC + steps, "--any-order").stdout.splitlines() == [
        "{'id': 7, 'result': 'Page.read'}",
        "{'id': 8, 'result': 'Page.enable'}",
        "silence",
        "{'id': 9, 'result': 'Page.navigate'} {'method': 'Page.loaded'}",
    ]


def test_a_miss_on_a_socket_is_answered_with_an_error(recorded_socket, agents):
    done = agents.replay(RPC + '\n    send(5, "Page.crash"); print(hear())', code=1)
    assert "{'id': 5, 'error':" in done.stdout
    assert "recorded  Page.enable" in done.stderr


def test_an_agent_that_tries_for_ever_after_a_miss_is_stopped(service, agents):
    agents.record(service.url, TWO_STEPS)
    done = agents.replay("while ask('other') == 400: time.sleep(0.2)", code=1)
    assert done.report["divergences"][0]["step"] == 1


def test_a_command_that_was_not_recorded_here_is_never_run(stored, cli):
    stored(origin="import", command=("touch", "owned"))
    assert "touch owned" in cli("replay", "last", code=2).stderr
    assert not (cli.folder / "owned").exists()
    cli("replay", "last", "--", "true")


def test_a_damaged_run_is_not_replayed(service, agents, cli):
    agents.record(service.url, TWO_STEPS)
    [journal] = cli.store.glob("runs/*/journal")
    journal.write_bytes(journal.read_bytes().replace(b"answer 2", b"answer 3"))
    assert "stillframe verify" in cli("replay", "last", code=1).stderr
    assert "step 2" in cli("verify", code=1).stdout
