import asyncio
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from stillframe import StillframeError
from stillframe._api.run_command import record_command, replay_command


@pytest.fixture(autouse=True)
def in_the_agents_folder(cli, monkeypatch):
    monkeypatch.chdir(cli.folder)


def process_state():
    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    return dict(os.environ), [signal.getsignal(number) for number in numbers]


def directly(function):
    function()


def in_a_thread(function):
    with ThreadPoolExecutor() as pool:
        pool.submit(function).result()


def in_an_event_loop(function):
    async def main():
        loop = asyncio.get_running_loop()
        terminated = asyncio.Event()
        loop.add_signal_handler(signal.SIGTERM, terminated.set)
        function()
        assert asyncio.get_running_loop() is loop
        signal.raise_signal(signal.SIGTERM)
        await asyncio.wait_for(terminated.wait(), 30)

    asyncio.run(main())


@pytest.mark.parametrize("call", [directly, in_a_thread, in_an_event_loop])
def test_a_command_is_recorded_and_replayed_and_the_process_is_left_as_it_was(
    service, agents, store, call
):
    def record_and_replay():
        before = process_state()
        recorded = record_command(
            agents.script("print(ask('hello'))"),
            name="first",
            taps={"API": service.url},
            checks={"answered": "^answer 1$"},
            store=store,
        )
        assert (recorded.ok, recorded.exit_code, recorded.hints) == (True, 0, [])
        assert [check.name for check in recorded.run.summary.checks] == ["answered"]

        replayed = replay_command("first", store=store.path)
        assert (replayed.ok, replayed.exit_code, replayed.divergence) == (True, 0, None)
        assert len(service.requests) == 1
        assert process_state() == before

    call(record_and_replay)


def test_a_divergence_is_in_the_result(service, agents, store):
    run = record_command(agents.script("ask('hello')"), taps={"API": service.url}, store=store).run
    result = replay_command(run, agents.script("ask('goodbye')"))
    assert (result.ok, result.divergence.kind, result.divergence.step) == (False, "miss", 1)
    assert result.divergence.differences[0].second == "goodbye"


def test_repeats_make_a_series_and_a_failure_is_in_the_result(store, tmp_path):
    (tmp_path / "fail.py").write_text("raise SystemExit(3)")
    runs, messages = [], []
    result = record_command(
        [sys.executable, tmp_path / "fail.py"],
        name="thrice",
        repeat=3,
        store=store,
        on_run=runs.append,
        on_message=messages.append,
    )
    assert [run.header.label for run in result.runs] == ["thrice/1", "thrice/2", "thrice/3"]
    assert (result.ok, result.exit_code, result.runs) == (False, 3, runs)
    [hint] = result.hints
    assert messages == [hint] * 3
    with pytest.raises(StillframeError, match="series of 3 runs"):
        replay_command("thrice", store=store)


def test_ctrl_c_stores_the_run_and_stops_the_caller(agents, store):
    before = process_state()
    command = agents.script(f"os.kill({os.getpid()}, {signal.SIGINT:d}); time.sleep(60)")
    with pytest.raises(KeyboardInterrupt):
        record_command(command, repeat=2, store=store)
    assert [run.summary.ending for run in store.runs()] == ["interrupted"]
    assert process_state() == before


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("python agent.py", {}, "list of words"),
        (["no-such-program"], {}, "was not found"),
        (["true"], {"repeat": 0}, "1 or more"),
        (["true"], {"checks": {"done": "("}}, "not a regular expression"),
    ],
)
def test_bad_input_raises_and_stores_nothing(store, command, options, message):
    with pytest.raises(StillframeError, match=message):
        record_command(command, store=store, **options)
    assert not list(store.runs())
