import json
import sys
import time
import tracemalloc

import pytest
from aiohttp import web

from stillframe._core.evidence.datamodel.entries import Chunk, Output, Request
from stillframe._core.redact.capture.credentials import Scrubber
from stillframe._core.replay.options import ReplayOptions
from stillframe._core.replay.result.noise import NoiseFilter, Period
from stillframe._core.replay.result.output import PrintedOutput, compare_output
from stillframe._core.replay.result.spelling import Speller
from tests.fixtures.services import completion

THEN = 1_798_192_800  # 2026-12-25 10:00:00 UTC.
NOW = THEN + 3 * 86_400 + 3_600
A, B = "0b9f6c1e-52aa-4d0e-9c57-3e1f7a2b8d40", "7d41e2c9-90b3-4f6a-8a15-c2d6e8f0a1b7"


@pytest.fixture
def compare(stored):
    def compare(recorded, now, served="", has_same_clock=False, **options):
        traffic = Request(method="GET", target="/"), Chunk(body=served.encode())
        run = stored(*traffic, Output(stream="stdout", body=recorded.encode()))
        printed = PrintedOutput()
        printed.observe([Output(stream="stdout", body=now.encode())])
        periods = Period(THEN, THEN + 10), Period(NOW, NOW + 10)
        noise = NoiseFilter(periods, [7200], has_same_clock=has_same_clock)
        speller = Speller({}, Scrubber(), lambda _: False)
        comparison = compare_output(run, printed, noise, speller, ReplayOptions(**options))
        printed.close()
        return comparison

    return compare


@pytest.mark.parametrize(
    ("recorded", "now"),
    [
        ("2020-01-01 08:00:00,123 INFO start", "2021-02-02 09:10:11,456 INFO start"),
        ("[10:00:01] INFO a\n           INFO b", "[11:00:01] INFO a\n[11:00:02] INFO b"),
        ("[12:00:03] clicked", "[11:00:01] clicked"),
        ("Started Fri Dec 25 10:00:02 2026", "Started Fri Dec 25 10:00:03 2026"),
        ("Started at 2026-12-25T05:00:02.5-05:00.", "Started at 2026-12-28T11:00:01Z."),
        ('{"ts": 1798192801.25, "msg": "a"}', '{"ts": 1798455601.5, "msg": "a"}'),
        ("Done in 41.23s", "Done in 0.04s"),
        (
            "[Step 1: Duration 0.84 seconds| tokens: 7]",
            "[Step 1: Duration 5.17 seconds| tokens: 7]",
        ),
        ("GET / 200 950ms  |", "GET / 200 1.2s   |"),
        ("step=1 elapsed=0.52 ok=1", "step=1 elapsed=3e-05 ok=1"),
        ("It took 0:00:04.120000", "It took 0:00:00.003000"),
        ("12 tokens, 3.1 tokens/s", "12 tokens, 950.0 tokens/s"),
        ("pid 41 on 127.0.0.1:40001", "pid 5210 on 127.0.0.1:51234"),
        ("\x1b[32mok\x1b[0m\r\n", "ok\n"),
        ("\r⠋ wait\r⠙ wait\r\x1b[K£5\n", "\r⠋ wait\r\x1b[K£5\n"),
        ("wait |\b/\b-\n", "wait |\b/\n"),
        ("a 1\nb 1\n\x1b[2A\x1b[2Ka 2\n\x1b[2Kb 2\n", "a 2\nb 2\n"),
        ("\r 50%|█  | 1/2 [00:01<00:01, 1.0it/s]\n£5", "£5"),
        ("INFO a\nINFO b\n£5\nINFO c", "INFO b\nINFO c\nINFO a\n£5"),
    ],
)
def test_what_differs_by_itself_does_not_count(compare, recorded, now):
    comparison = compare(recorded, now, strict=True)
    assert (comparison.difference, comparison.guessed) == (None, [])


@pytest.mark.parametrize(
    ("recorded", "now"),
    [
        ("£18.40", "£18.41"),
        ("INFO found 3 books in 0.2s", "INFO found 4 books in 0.3s"),
        ("10:00:01 INFO shipped on 2026-12-25", "11:00:01 INFO shipped on 2026-12-28"),
        ("2026-11-02 08:15:00 train to Leeds", "2026-11-02 09:15:00 train to Leeds"),
        ("Due 2026-12-26 10:00:01", "Due 2026-12-27 10:00:01"),
        ("INFO it leaves at 08:15:00", "INFO it leaves at 09:15:00"),
        ("It arrives in 90 minutes", "It arrives in 45 minutes"),
        ("The delay is 3 seconds", "The delay is 5 seconds"),
        ("Duration: 2.5 hours", "Duration: 3.5 hours"),
        ("Bolt won in 19.19 s", "Bolt won in 19.30 s"),
        ("order 1700000001", "order 1700000002"),
        (f"deleted {A}", f"deleted {B}"),
        ("first\nsecond", "second\nfirst"),
        ("\r⠋ wait\r£5", "\r⠋ wait\r£6"),
        ("yes █████ 45%", "yes █████ 46%"),
    ],
)
def test_a_changed_answer_counts(compare, recorded, now):
    difference = compare(f"same\n{recorded}", f"same\n{now}", f"19.19 {A}").difference
    assert (difference.path, difference.line) == ("stdout", 2)
    assert difference.first != difference.second


@pytest.mark.parametrize("line", ["more", "INFO more"])
def test_a_line_too_many_or_too_few_counts(compare, line):
    added = compare("a\n", f"a\n{line}\n").difference
    assert (added.first, added.second, added.line) == (None, line, 2)
    dropped = compare(f"a\n{line}\n", "a\n").difference
    assert (dropped.first, dropped.second) == (line, None)


def test_with_the_recorded_clock_another_duration_is_a_guess_outside_a_log_line(compare):
    lines = "The winner finished in 9.58s", "The winner finished in 12.40s"
    assert "12.40s" in compare(*lines, has_same_clock=True).guessed[0]
    assert compare(*lines, has_same_clock=True, strict=True).difference
    logged = compare("INFO took 0.2s", "INFO took 0.3s", has_same_clock=True, strict=True)
    assert (logged.difference, logged.guessed) == (None, [])


def test_an_id_that_no_service_sent_is_a_guess_unless_the_user_names_it(compare):
    lines = f"session {A}", f"session {B}"
    assert compare(*lines).difference is None
    assert B in compare(*lines).guessed[0]
    assert compare(*lines, strict=True).difference
    named = compare(*lines, strict=True, volatile=(r"session \S+",))
    assert (named.difference, named.guessed) == (None, [])


def test_memory_does_not_grow_with_the_output(stored):
    def pieces(last):
        yield from [Output(stream="stdout", body=(b"x" * 999 + b"\n") * 60)] * 200
        yield from [Output(stream="stdout", body=b"y" * 60_000)] * 50
        yield Output(stream="stdout", body=b"\n" + last)

    run, printed = stored(*pieces(b"5")), PrintedOutput()
    noise = NoiseFilter([Period(time.time(), time.time())], [])
    arguments = run, printed, noise, Speller({}, Scrubber(), lambda _: False), ReplayOptions()
    compare_output(*arguments)  # What is imported on the way is not measured.
    tracemalloc.start()
    printed.observe(list(pieces(b"6")))
    difference = compare_output(*arguments).difference
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    printed.close()
    assert (difference.first, difference.second) == ("5", "6")
    assert peak < 10e6


def test_other_output_is_reported_and_fails_only_under_strict(service, agents):
    agents.record(service.url, "ask('price?'); print('£18.40')")
    same = agents.replay(None, "--strict")
    assert same.report["as_recorded"]
    assert "as recorded" in same.stderr
    changed = agents.replay("ask('price?'); print('nothing found')")
    assert "as recorded" not in changed.stderr
    assert "recorded  £18.40\n    now       nothing found" in changed.stderr
    assert (changed.report["ok"], changed.report["as_recorded"]) == (True, False)
    assert changed.report["output_difference"]["second"] == "nothing found"
    assert agents.replay(None, "--strict", code=1).stderr.count("now       nothing found") == 1


def test_bound_values_addresses_keys_and_log_times_are_the_same_output(service, agents):
    source = """
        import logging, uuid
        logging.basicConfig(level="INFO", format="%(asctime)s %(message)s")
        name = uuid.uuid4()
        logging.info("%s asks %s", name, API)
        print(ask(f"I am {name}"), os.environ["SHOP_API_KEY"])
    """
    agents.record(service.url, source, env={"SHOP_API_KEY": "first-key-1234567"})
    done = agents.replay(env={"SHOP_API_KEY": "a-longer-second-key-7654321", "TZ": "Asia/Tokyo"})
    assert done.report["as_recorded"], done.stderr


def test_what_a_bundle_hides_in_the_output_is_not_compared(service, agents, cli):
    @service.handles
    async def answer(_):
        return web.json_response(completion("£5"))

    def replay(source):
        done = cli("replay", "out", "--json", "--", *agents.script(source))
        return json.loads(done.stderr.splitlines()[-1])["runs"][0]

    agents.record(service.url, "print('To ada@mail.test:', ask('price?'))")
    cli("publish", "last", "--out", "out")
    other = replay("print('To eve@mail.test:', ask('price?'))")
    assert (other["output_difference"], other["as_recorded"]) == (None, False)
    assert "1 line of stdout" in other["unchecked"][0]
    assert replay("ask('price?'); print('To eve@mail.test: £6')")["output_difference"]


def test_the_output_of_a_run_that_kept_none_is_not_checked(stored, cli):
    stored(name="block")
    done = cli("replay", "block", "--strict", "--", sys.executable, "-c", "print(1)")
    assert "Not checked: The output" in done.stderr
    assert "as recorded" not in done.stderr


@pytest.mark.parametrize("wrapper", [[], [sys.executable, "-m", "stillframe", "mcp", "--"]])
def test_what_a_stdio_server_wrote_to_stderr_is_unchecked(agents, cli, wrapper):
    server = """
import sys
print("starting", file=sys.stderr)
input()
print('{"jsonrpc": "2.0", "id": 1, "result": {}}')"""
    (cli.folder / "server.py").write_text(server)
    source = """
        import subprocess
        ping = b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\\n'
        subprocess.run(SERVER, input=ping, stdout=subprocess.PIPE)
        print("£5", file=sys.stderr)
    """.replace("SERVER", repr([*wrapper, sys.executable, "server.py"]))
    cli("record", "--", *agents.script(source))
    told = cli("replay", "last", "--strict").stderr
    assert "Not checked: stderr lacks 1 recorded line" in told
    changed = agents.script(source.replace("£5", "£6"))
    assert "output differs" in cli("replay", "last", "--strict", "--", *changed, code=1).stderr
