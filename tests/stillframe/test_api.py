import json
import os
import sys
import time
from contextlib import suppress
from urllib.request import urlopen

import pytest

import stillframe


def ask(text):
    body = json.dumps({"messages": [{"role": "user", "content": text}]}).encode()
    with urlopen(os.environ["API"] + "/chat/completions", body) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]


def test_a_block_is_recorded_walked_and_replayed(service, store):
    before = dict(os.environ), time.sleep
    with stillframe.record("block", taps={"API": service.url}, store=store) as block:
        stillframe.note("starting")
        block.check("answered", ask("hello") == "answer 1")
    service.stop()

    [run] = stillframe.Store(store.path).find("block")
    [step] = run.steps()
    assert (step.prompt.messages[0].text, step.response.text) == ("hello", "answer 1")
    assert [event.kind for event in run.events()] == ["note", "prompt", "response", "check"]
    assert (run.summary.passed, run.summary.checks[0].by) == (True, "script")

    assert stillframe.find("block", store=store)[0].header == run.header
    assert stillframe.verify(run, expect=stillframe.seal(run, store=store).root, store=store).ok
    with stillframe.replay("block", store=store):
        assert ask("hello") == "answer 1"
    with (
        pytest.raises(stillframe.Diverged, match="goodbye"),
        stillframe.replay(run),
        suppress(OSError),
    ):
        ask("goodbye")
    with pytest.raises(stillframe.Diverged, match="never made"), stillframe.replay(run):
        pass
    assert (dict(os.environ), time.sleep) == before


def test_a_block_that_raises_is_a_failed_run(store):
    with pytest.raises(ZeroDivisionError), stillframe.record(store=store) as block:
        _ = 1 / 0
    assert block.run.summary.passed is False


def test_every_public_name_is_there():
    assert all(getattr(stillframe, name) for name in stillframe.__all__)


def test_a_block_that_calls_sys_exit_keeps_its_code_and_hides_no_miss(service, store):
    def main(text):
        with suppress(OSError):
            ask(text)
        sys.exit()

    recording = stillframe.record(taps={"API": service.url}, store=store)
    with pytest.raises(SystemExit), recording as block:
        main("hello")
    assert block.run.summary.passed
    with pytest.raises(SystemExit), stillframe.replay(block.run):
        main("hello")
    with pytest.raises(stillframe.Diverged, match="goodbye"), stillframe.replay(block.run):
        main("goodbye")


def test_one_proxied_host_may_be_a_plain_string(store):
    with stillframe.record(proxy="localhost", store=store) as block:
        pass
    assert [tap.name for tap in block.run.header.taps] == ["localhost"]
