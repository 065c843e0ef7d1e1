import io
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


@pytest.fixture
def two_runs(service, store):
    for name, question in ("first", "hello"), ("second", "goodbye"):
        with stillframe.record(name, taps={"API": service.url}, store=store):
            ask(question)


def test_diff_gives_the_step_at_which_runs_part(two_runs, store):
    assert stillframe.diff("first", "first", store=store).ok
    result = stillframe.diff("first", stillframe.find("second", store=store)[0], store=store)
    [step] = result.by_step
    assert (result.ok, result.first_difference, result.same_outcome) == (False, 1, True)
    assert [(found.first, found.second) for found in step.differences["prompt"]] == [
        ("hello", "goodbye")
    ]


def test_grep_searches_the_named_runs_or_the_whole_store(two_runs, store):
    def found(*arguments, **options):
        matches = stillframe.grep(*arguments, store=store, **options)
        return [(match.run, match.kind) for match in matches]

    assert found("GOODBYE", ignore_case=True) == [("second", "prompt")]
    assert found("goodbye", "first") == []
    assert found(r"answer \d", regex=True) == [("first", "response"), ("second", "response")]
    with pytest.raises(stillframe.StillframeError, match="not a regular expression"):
        found("(", regex=True)


@pytest.mark.parametrize("format", ["jsonl", "atif", "har", "html"])
def test_export_writes_to_a_path_or_an_open_file(two_runs, store, tmp_path, format):
    text = io.StringIO()
    stillframe.export("first", format=format, out=text, store=store)
    stillframe.export("first", format=format, out=tmp_path / "out", store=store)
    assert "hello" in text.getvalue()
    assert (tmp_path / "out").read_text("utf-8") == text.getvalue()


def test_an_open_run_brings_its_own_store(two_runs, store, tmp_path, monkeypatch):
    [run] = stillframe.find("first", store=store)
    monkeypatch.setenv("STILLFRAME_STORE", str(tmp_path / "another"))
    assert stillframe.publish(run, out=tmp_path / "bundle").root == stillframe.seal(run).root
    assert stillframe.verify(run).ok
    assert stillframe.audit(run).run_count == 1
    assert len(stillframe.push(run, to=tmp_path / "copy").runs) == 1


def test_a_folder_is_not_taken_for_the_start_of_an_id(two_runs, store, tmp_path, monkeypatch):
    [run] = stillframe.find("first", store=store)
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / run.header.id[:6]
    stillframe.publish(run, out=folder)
    (folder / "runs/1/events.jsonl").write_text("")
    assert not stillframe.verify(folder.name, store=store).ok
