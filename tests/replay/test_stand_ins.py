"""One draw in the place of another, with real agents. The service is scripted."""

import json
import shutil

import pytest
from aiohttp import web

from tests.fixtures.services import completion

KEYS = """
import asyncio, secrets, threading, uuid
def make_key(): return secrets.token_hex(16)
def make_nonce(): return secrets.token_hex(16)
"""


@pytest.fixture
def echo(service):
    @service.handles
    async def answer(request):
        return web.json_response(completion(await request.text()))

    return service


@pytest.mark.parametrize(
    "source",
    [
        "ids = make_key(), make_nonce(); ask(ids[0])",
        "ids = [str(uuid.uuid4()) for _ in range(3)]; ask(ids[0])",
        "async def main(): ids = make_key(), make_key(); ask(ids[0])\nasyncio.run(main())",
    ],
)
def test_sending_another_of_the_agents_own_draws_is_a_divergence(echo, agents, source):
    agents.record(echo.url, KEYS + source)
    assert agents.replay().report["as_recorded"]
    changed = KEYS + source.replace("ids[0]", "ids[1]")
    [divergence] = agents.replay(changed, code=1).report["divergences"]
    assert "another of its random values at step 1" in divergence["message"]
    agents.replay(changed, "--any-order")


def test_a_draw_whose_code_has_moved_is_a_guess(echo, agents):
    source = KEYS + "ask(make_nonce()); ask(make_nonce())"
    agents.record(echo.url, source)
    for changed in (
        source.replace("make_nonce", "new_nonce"),
        source.replace("ask(", "make_nonce(); ask(", 1),
        KEYS + "first, second = make_nonce(), make_nonce(); ask(second); ask(first)",
    ):
        assert "make_nonce" in agents.replay(changed).report["guessed"][0]


@pytest.mark.parametrize(
    "source",
    [
        """
ids = {}
def work(name): ids[name] = make_key()
for name in ORDER:
    thread = threading.Thread(target=work, args=[name]); thread.start(); thread.join()
ask(ids[0])
""",
        """
ids = {}
async def work(name): ids[name] = make_key()
async def main(): await asyncio.gather(*map(work, ORDER))
asyncio.run(main()); ask(ids[0])
""",
        """
ids, done = [make_key(), make_key()], []
for n in ORDER:
    thread = threading.Thread(target=done.append, args=[ids[n]]); thread.start(); thread.join()
ask(" ".join(done))
""",
    ],
    ids=["threads draw", "tasks draw", "threads pass on"],
)
def test_draws_that_a_race_may_have_reordered_are_as_recorded(echo, agents, source):
    agents.record(echo.url, KEYS + source.replace("ORDER", "(0, 1)"))
    assert agents.replay(KEYS + source.replace("ORDER", "(1, 0)")).report["as_recorded"]


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
@pytest.mark.parametrize(("pause", "code"), [("", 1), ("await new Promise(setImmediate);", 0)])
def test_a_node_agents_draws_have_an_order_until_it_awaits(echo, cli, pause, code):
    source = f"""
        const ids = [crypto.randomUUID()]; {pause} ids.push(crypto.randomUUID());
        await fetch(process.env.API, {{ method: "POST", body: ids[0] }});
    """
    script = cli.folder / "agent.mjs"
    script.write_text(source)
    cli("record", "--tap", f"API={echo.url}", "--", "node", "agent.mjs")
    script.write_text(source.replace("ids[0]", "ids[1]"))
    done = cli("replay", "last", "--json", code=code)
    assert json.loads(done.stderr.splitlines()[-1])["runs"][0]["as_recorded"] == (code == 0)


def test_a_miss_names_only_what_is_unexplained_though_the_service_echoes_it(echo, agents):
    source = f"""{KEYS}
import hashlib
call("/", dict(id=uuid.uuid4().hex[:6], signature=hashlib.md5(make_key().encode()).hexdigest()))
"""
    agents.record(echo.url, source)
    divergence = agents.replay(code=1).report["divergences"][0]
    assert [difference["path"] for difference in divergence["differences"]] == ["signature"]
    assert divergence["flags"] == [["--ignore", "signature"]]
