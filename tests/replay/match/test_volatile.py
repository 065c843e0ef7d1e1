"""Which values may differ from the recorded ones, with real agents. The services are scripted."""

import asyncio
import json
import os
import secrets
import shutil
import sys
import time
import uuid
from urllib.request import urlopen

import pytest
from aiohttp import web

import stillframe
from stillframe._core.evidence.datamodel.entries import End, Facts, Reply, Request
from stillframe._core.evidence.run import Tap
from tests.fixtures.services import completion

IMPORTS = """
import base64, datetime, random, secrets, string, tempfile, threading, uuid
now = datetime.datetime.now
"""
FIRST, SECOND = "0b8f1c52-7a34-4e19-9d60-5f2a8c7e3b41", "d93e6a07-21c8-4b5f-8e74-c10b9f6d2a35"


@pytest.fixture
def echo(service):
    @service.handles
    async def answer(request):
        said = (await request.json())["messages"][0]["content"] if request.can_read_body else ""
        return web.json_response(completion(said))

    return service


def kinds(done):
    return {binding["kind"] for binding in done.report["bindings"]} - {"address"}


def test_what_the_agent_draws_is_fresh_and_bound_both_ways_but_not_under_strict(echo, agents):
    source = f"""{IMPORTS}
letters = lambda count: "".join(secrets.choice(string.ascii_letters) for _ in range(count))
values = [
    str(uuid.uuid4()), str(uuid.uuid4()).upper(), uuid.uuid4().hex, uuid.uuid4().hex[:8],
    uuid.uuid4().hex[-6:], str(uuid.uuid1()), str(uuid.uuid4().int), secrets.token_hex(8),
    secrets.token_hex(16)[:10].upper(), secrets.token_urlsafe(12), os.urandom(5).hex(),
    base64.b64encode(os.urandom(20)).decode(), str(secrets.randbelow(10**15)), letters(12),
    str(random.SystemRandom().random()),
    tempfile.TemporaryDirectory(prefix="cache").name + "/a.pdf",
]
values += [(whole := str(uuid.uuid4()))[:8], whole]
for value in values:
    assert ask(f"one {{value}}.") == f"one {{value}}.", value
assert ask(" ".join(values)) == " ".join(values)
open("drawn.txt", "a").write(json.dumps(values) + "\\n")
"""
    agents.record(echo.url, source)
    done = agents.replay()
    assert kinds(done) == {"uuid", "id", "number", "path"}
    assert done.report["guessed"] == []
    then, now = map(json.loads, (agents.cli.folder / "drawn.txt").read_text().splitlines())
    assert not set(then) & set(now)
    assert agents.replay(None, "--strict", code=1).report["divergences"][0]["kind"] == "miss"


def test_insecure_randomness_repeats_even_in_threads_that_race(echo, agents):
    source = f"""{IMPORTS}
ask(f"{{random.random()}} {{random.Random().random()}} {{random.randint(1, 6)}}")
def first(): time.sleep(secrets.randbelow(20) / 1000); ask(f"first {{random.randint(1, 99)}}")
def second(): time.sleep(secrets.randbelow(20) / 1000); ask(f"second {{random.randint(1, 99)}}")
threads = [threading.Thread(target=work) for work in (first, second)]
for thread in threads: thread.start()
for thread in threads: thread.join()
"""
    agents.record(echo.url, source)
    assert not kinds(agents.replay(None, "--strict", "--any-order"))


def test_one_seeded_number_does_not_stand_for_another(echo, agents):
    source = IMPORTS + "bids = random.random(), random.random(); ask(f'bid {min(bids)}')"
    agents.record(echo.url, source)
    agents.replay(source.replace("min", "max"), code=1)


def test_a_draw_that_crossed_no_tap_is_not_stored(echo, agents):
    source = f"""{IMPORTS}
kept, half, key = uuid.uuid4().hex, secrets.token_hex(16), secrets.token_hex(16)
open("drawn.txt", "w").write(f"{{kept}} {{half}} {{key}}")
call("/notes/" + half[:16], Authorization="Bearer " + key)
"""
    agents.record(echo.url, source)
    kept, half, key = (agents.cli.folder / "drawn.txt").read_bytes().split()
    stored = agents.stored_bytes()
    assert stored.count(half[:16]) >= 2  # In the request, and among the draws.
    assert not [piece for piece in (kept[:8], kept[-8:], half[20:], key[:8]) if piece in stored]
    agents.replay()


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_a_node_agents_draws_are_bound_and_its_math_random_repeats(echo, cli):
    source = """
        import { randomBytes, randomInt, randomUUID } from "node:crypto";
        const hex = (bytes) => Buffer.from(bytes).toString("hex");
        const secure = [randomUUID(), crypto.randomUUID(), randomBytes(12).toString("base64url"),
            hex(crypto.getRandomValues(new Uint8Array(8))), randomInt(2 ** 47)];
        for (const content of [...secure, Math.floor(Math.random() * 1e9), "ORDER"].map(String)) {
            const body = JSON.stringify({ messages: [{ role: "user", content }] });
            const reply = await (await fetch(process.env.API, { method: "POST", body })).json();
            if (reply.choices?.[0].message.content !== content) process.exit(3);
        }
    """
    script = cli.folder / "agent.mjs"
    script.write_text(source.replace("ORDER", FIRST))
    cli("record", "--tap", f"API={echo.url}", "--", "node", "agent.mjs")
    [report] = json.loads(cli("replay", "last", "--json").stderr.splitlines()[-1])["runs"]
    assert [it["kind"] for it in report["bindings"]] == ["uuid", "uuid", "id", "id", "number"]
    script.write_text(source.replace("ORDER", SECOND))
    assert SECOND in cli("replay", "last", code=1).stderr


def test_a_block_of_code_has_its_draws_bound(echo, store):
    def ask(text):
        body = json.dumps({"messages": [{"content": text}]}).encode()
        with urlopen(os.environ["API"], body) as reply:
            assert text in reply.read().decode()

    with stillframe.record(taps={"API": echo.url}, store=store) as block:
        ask(f"{uuid.uuid4()} {secrets.token_hex(8)}")
    with stillframe.replay(block.run):
        ask(f"{uuid.uuid4()} {secrets.token_hex(8)}")
    with pytest.raises(stillframe.Diverged), stillframe.replay(block.run):
        ask(f"{FIRST} {secrets.token_hex(8)}")


@pytest.mark.parametrize("origin", ["the model", "the agent"])
def test_deleting_the_order_that_the_model_said_to_keep_is_a_divergence(service, agents, origin):
    @service.handles
    async def stream(request):
        if request.path != "/chat/completions":
            return web.Response()
        keep, delete = (await request.json())["orders"] or (FIRST, SECOND)
        text = f"keep {keep} delete {delete}"
        deltas = [{"content": text[start : start + 5]} for start in range(0, len(text), 5)]
        events = (json.dumps({"choices": [{"index": 0, "delta": delta}]}) for delta in deltas)
        body = "".join(f"data: {event}\n\n" for event in events)
        return web.Response(text=body, content_type="text/event-stream")

    source = f"""{IMPORTS}
orders = [str(uuid.uuid4()), str(uuid.uuid4())] * {origin == "the agent"}
events = call("/chat/completions", {{"orders": orders}})[1].split("data: ")[1:]
words = "".join(json.loads(event)["choices"][0]["delta"]["content"] for event in events).split()
assert orders in ([], words[1::2])
call("/delete/" + words[3])
"""
    agents.record(service.url, source)
    agents.replay()
    done = agents.replay(source.replace("words[3]", "words[1]"), code=1)
    assert done.report["divergences"][0]["kind"] == "miss"


def test_a_value_is_rewritten_across_the_deltas_on_a_socket(service, agents):
    @service.talks
    async def stream(socket, _):
        text = await socket.receive_str()
        for piece in text[:9], text[9:20], text[20:]:
            await socket.send_json({"type": "response.output_text.delta", "delta": piece})

    source = f"""{IMPORTS}
with socket() as model:
    model.send(order := str(uuid.uuid4()))
    assert "".join(json.loads(model.recv())["delta"] for _ in range(3)) == order
"""
    agents.round_trip(service, source)


@pytest.mark.parametrize("spell", [str, str.upper])
def test_another_constant_in_a_module_is_a_divergence_and_is_shown(echo, agents, cli, spell):
    source = IMPORTS + f"ask(f'{{uuid.uuid4()}} cancel {spell(FIRST)}')"
    agents.script(source)
    cli("record", "--tap", f"API={echo.url}", "--", sys.executable, "-m", "agent")
    # Python would take its cached bytecode for a file of the same size and second.
    done = agents.replay(source.replace(spell(FIRST), spell(SECOND)) + "\n", code=1)
    assert f"now       <uuid> cancel {spell(SECOND)}" in done.stderr


def test_a_draw_stands_for_one_recorded_draw_and_the_same_part_of_it(echo, agents):
    source = IMPORTS + "a, b = uuid.uuid4(), uuid.uuid4(); ask(f'{a} {b}'); ask(f'{a.hex[:8]}')"
    agents.record(echo.url, source)
    agents.replay(source.replace("{a} {b}", "{a} {a}"), code=1)
    agents.replay(source.replace("a.hex", "b.hex"), code=1)
    agents.replay(source.replace("[:8]", "[-8:]"), code=1)


def test_requests_made_at_once_are_told_apart_by_which_draw_they_have(service, agents):
    both_came = asyncio.Barrier(2)

    @service.handles
    async def wait_for_both(request):
        if request.path == "/open":
            await both_came.wait()
        return web.Response()

    source = f"""{IMPORTS}
import http.client
carts = [str(uuid.uuid4()), str(uuid.uuid4())]
connections = [http.client.HTTPConnection(API.split("/")[2]) for _ in carts]
for connection, cart in zip(connections, carts[::1]):
    connection.request("POST", "/open", cart.encode())
for connection in connections:
    connection.getresponse()
call("/pay", {{"first": carts[0]}})
"""
    agents.record(service.url, source)
    agents.replay(source.replace("[::1]", "[::-1]"), "--any-order")


def test_a_piece_of_a_uuid_that_the_first_release_noted_is_bound_without_a_guess(stored):
    run = stored(
        Request(call=1, tap="API", method="POST", target="/r", body=b"tab 5f2a8c7e3b41"),
        Reply(call=1, status=204),
        End(call=1),
        Facts.of("drawn", {"0:drawn:uuid.uuid4:1": FIRST.replace("-", "")}),
        taps=(Tap(name="API", url="http://127.0.0.1:1"),),
    )
    with stillframe.replay(run) as block:
        urlopen(os.environ["API"] + "/r", f"tab {uuid.uuid4().hex[-12:]}".encode()).close()
    assert not block.result.guessed


def test_an_id_that_came_from_a_service_is_never_volatile(service, agents):
    @service.handles
    async def products(_):
        return web.json_response([uuid.uuid4().hex, uuid.uuid4().hex])

    source = IMPORTS + "ids = json.loads(call('/list')[1]); call('/buy/' + ids[0])"
    agents.record(service.url, source)
    agents.replay(source.replace("ids[0]", "uuid.uuid4().hex"), code=1)


def test_a_reply_to_another_recent_message_is_a_divergence(service, agents):
    @service.handles
    async def inbox(_):
        return web.json_response([{"ts": int(time.time()) - age} for age in (1, 0)])

    source = "time.time(); inbox = json.loads(call('/inbox')[1]); call('/reply', inbox[1])"
    agents.record(service.url, source)
    agents.replay(source.replace("inbox[1]", "inbox[0]"), code=1)
    agents.replay(None, "--real-time", code=1)


def test_a_time_that_the_agent_read_is_bound_only_in_the_same_format(echo, agents):
    source = IMPORTS + "at = now().isoformat(); assert ask(at) == at; ask(f'{now():%Y-%m-%d}')"
    agents.record(echo.url, source)
    done = agents.replay(None, "--real-time")
    assert (kinds(done), done.report["guessed"]) == ({"time"}, [])
    agents.replay(source.replace("%Y-%m-%d", "%d/%m/%Y"), "--real-time", code=1)
    later = source.replace("now().iso", "(now() + datetime.timedelta(seconds=1)).iso")
    agents.replay(later, "--real-time", code=1)


def test_a_taps_address_is_bound_even_under_strict(echo, agents):
    agents.record(echo.url, "print(ask(API) == API)")
    assert agents.replay(None, "--strict").stdout == "True\n"


def test_the_working_folder_is_bound(echo, agents, cli):
    command = agents.script("path = os.path.abspath('a.pdf'); assert ask(path) == path")
    cli("record", "--tap", f"API={echo.url}", "--", *command)
    copy = cli.folder / "copy"
    copy.mkdir()
    shutil.copy(cli.folder / "agent.py", copy)
    cli.folder = copy
    assert kinds(agents.replay(env={"STILLFRAME_STORE": str(cli.store)})) == {"folder"}


def test_the_user_can_call_a_value_volatile_but_no_more_than_its_line(echo, agents):
    source = """
        job = f"job-{os.stat('agent.py').st_mtime_ns}"
        assert job in ask(f'Run "{job}" now\\nBuy one', model="small")
    """
    agents.record(echo.url, source)
    agents.replay(source, code=1)
    assert kinds(agents.replay(None, "--strict", "--volatile", r"job-\d+")) == {"volatile"}
    agents.replay(source.replace("job in ", ""), "--volatile", 'Run ".*')
    agents.replay(source.replace("one", "ten"), "--volatile", 'Run ".*', code=1)
    agents.replay(source.replace("small", "large"), "--volatile", "(?s)job-.*", code=1)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_for_a_program_with_no_hook_shapes_are_guessed_and_reported(service, cli):
    def run(value, *start, code=0):
        (cli.folder / "value").write_text(value)
        script = 'curl -s "$API/list"; curl -s "$API/order/$(cat value)"'
        return cli(*start, "--", "sh", "-c", script, code=code)

    @service.handles
    async def orders(_):
        return web.json_response([SECOND])

    run(FIRST, "record", "--tap", f"API={service.url}")
    fresh = str(uuid.uuid4())
    [report] = json.loads(run(fresh, "replay", "last", "--json").stderr.splitlines()[-1])["runs"]
    assert report["guessed"] == [f"the uuid {fresh} stands for the recorded {FIRST}"]
    run(SECOND, "replay", "last", code=1)


def test_numpy_draws_the_same_numbers(echo, agents):
    source = """
        import numpy.random as r
        print(ask(f"{r.random()} {r.default_rng().random()} {r.default_rng().random()}"))
    """
    first = agents.record(echo.url, source).stdout
    assert len({*first.split(), *agents.round_trip(echo, source).split()}) == 6


def test_an_id_that_is_drawn_and_only_printed_is_no_guess(echo, agents):
    source = "import tempfile, uuid; print(ID, tempfile.TemporaryDirectory().name); ask('hi')"
    agents.record(echo.url, source.replace("ID", "uuid.uuid4()"))
    assert agents.replay().report["as_recorded"]
    assert not agents.replay(source.replace("ID", repr(FIRST))).report["as_recorded"]
