"""The command, against scripted models."""

import itertools
import os
import signal
import subprocess
import sys
import threading

import pytest

from stillframe._api.publish import publish, verify
from stillframe._api.retest import retest, retests
from stillframe._core.evidence.datamodel.entries import Output
from stillframe._core.evidence.datamodel.events import (
    Element,
    Prompt,
    Response,
    Snapshot,
    Turn,
    to_entry,
)
from stillframe._core.evidence.datamodel.provenance import (
    Provenance,
    Service,
    as_facts,
)
from stillframe._core.evidence.run import Tap
from tests.fixtures.retest import chat, click, goal_of, model_call, question


def counts(report):
    return [(row["decisions"], row["agreed"], row["errors"]) for row in report["models"]]


def wrong_at_step_2(body):
    return click("a2" if goal_of(body).endswith("step 2") else "a1")


def llama(file):
    return {"/props": {"model_path": file, "model_alias": "tiny"}}


def test_one_command_gives_a_row_for_each_model(cli, shop_runs, scripted_model):
    shop_runs(runs=8)
    same = scripted_model(lambda body: f"Sure.\n```json\n{click('Note 8')}\n```")
    other = scripted_model(wrong_at_step_2)
    models = "--model", f"{same.root}#same", "--model", f"{other.url}/#other"
    shown = cli("retest", "shop", *models).stdout
    assert "16/16 (68% to 100%)" in shown
    assert "another element (8)" in shown
    assert 'shop/1 step 2, another element: chose link "Note 8.0", recorded link "Note 8"' in shown
    assert "same agreed more often than other (where only one agreed: 8 to 0, p = 0.0078)" in shown
    assert {path for path, _ in same.requests + other.requests} == {"/v1/chat/completions"}
    assert {body["model"] for body in other.asked} == {"other"}
    report = cli.json("retest", "shop", *models)
    assert counts(report) == [(16, 16, 0), (16, 8, 0)]
    assert report["models"][1]["input_tokens"] == 16 * 40


def test_it_says_when_the_data_cannot_tell_two_models_apart(cli, shop_runs, scripted_model):
    shop_runs(runs=3)
    one, other = scripted_model(), scripted_model(wrong_at_step_2)
    shown = cli("retest", "shop", "--model", f"{one.url}#a", "--model", f"{other.url}#b").stdout
    assert "The data cannot tell a and b apart" in shown


def test_a_retest_is_a_run_that_names_its_parent(cli, store, shop_runs, scripted_model):
    shop_runs(runs=2)
    model = scripted_model(wrong_at_step_2, llama("/models/tiny.gguf"))
    report = retest("shop", models=model.url, store=store.path)
    [parent], [child] = store.find("shop/2"), store.find("shop@tiny/2")
    assert (child.header.origin, child.header.parent) == ("retest", parent.header.id)
    assert child.provenance().services["MODEL"].model_file == "/models/tiny.gguf"
    assert cli.json("show", "shop@tiny")["totals"]["responses"] == 4
    assert 'chose link "Note 8.0"' in cli("show", "shop@tiny/2").stdout
    cli("verify")
    assert store.find("last")[0].header == parent.header
    [again] = retests("shop", store=store.path)
    assert again.models[0].agreement == report.models[0].agreement
    assert again.models[0].examples == report.models[0].examples


def test_diff_shows_only_where_a_retest_decided_otherwise(cli, shop_runs, scripted_model):
    shop_runs()
    same = scripted_model(lambda body: '{"target": "Note 8", "action": "click"}')
    other = scripted_model(wrong_at_step_2)
    cli("retest", "shop/1", "--model", f"{same.url}#same", "--model", f"{other.url}#other")
    assert cli.json("diff", "shop/1", "shop-1@same")["ok"]
    first, second = cli.json("diff", "shop/1", "shop-1@other", code=1)["by_step"]
    assert (first["differences"], [it["about"] for it in second["differences"]]) == (
        [],
        ["decision"],
    )
    assert [second["first"], second["second"]] == ['click link "Note 8"', 'click link "Note 8.0"']


def test_an_element_with_another_id_after_a_fresh_snapshot_is_the_same_choice(cli, stored):
    for name, id in ("one", "e5"), ("other", "e17"):
        page = Snapshot(elements=(Element(id=id, role="link", name="Travel"),))
        events = page, Prompt(messages=(Turn(role="user", text="Go"),)), Response(text=click(id))
        stored(*map(to_entry, events), name=name)
    assert cli.json("diff", "one", "other")["ok"]


def anthropic(**block):
    content = [{"type": "tool_use", "name": "click", "input": {"target": "a1"}} | block]
    return {"type": "message", "content": content, "stop_reason": "tool_use"}


def called(arguments, id=""):
    return [{"id": id, "function": {"name": "click", "arguments": arguments}}]


@pytest.mark.parametrize(
    ("path", "reply"),
    [
        ("/v1/messages", anthropic(id="toolu_1")),
        ("/v1/messages", anthropic(id="", input='{"target":"a1"}')),
        ("/v1", chat(None, tool_calls=called('{"target":"a1"}'))),
        ("/v1", chat(None, tool_calls=called({"target": "a1"}, "x"))),
        ("/api/chat", {"message": {"tool_calls": called({"target": "a1"})}, "done": True}),
    ],
)
def test_a_tool_call_in_any_form_is_the_same_action(store, shop_runs, scripted_model, path, reply):
    shop_runs()
    model = scripted_model(lambda body: reply)
    [row] = retest("shop", models=model.root + path, store=store.path).models
    assert (row.decisions, row.agreed) == (2, 2)


@pytest.mark.parametrize(("tokens", "errors"), [(2048, 1), (4096, 1), (3900, 0), (6000, 0), (9, 0)])
def test_a_prompt_that_the_server_cut_is_reported(store, stored, scripted_model, tokens, errors):
    stored(*model_call(1, question("long"), chat(click("a1"), tokens=5000)), name="long")
    model = scripted_model(lambda body: chat(click("a2"), tokens=tokens))
    [row] = retest("long", models=model.url, store=store.path).models
    assert (row.errors, sum(row.failures.values())) == (errors, 1 - errors)
    assert ("the server cut the prompt" in row.examples[0].detail) == bool(errors)


def test_two_calls_that_differ_are_noise_and_not_a_regression(cli, shop_runs, scripted_model):
    def wavering():
        turns = itertools.cycle(["a1", "a2"])
        return lambda body: click(next(turns))

    recorded, new = scripted_model(wavering(), llama("/m.gguf")), scripted_model(wavering())
    made = Provenance(services={"M": Service(kind="model", model_file="/m.gguf")})
    shop_runs(runs=8, taps=(Tap(name="M", url=recorded.url),), extra=[as_facts(made)])
    shown = cli("retest", "shop", "--model", f"{new.url}#new", "--repeat", 2, "--jobs", 1).stdout
    assert "floor 50%, own 100%" in shown
    assert "What new did differently cannot be told from noise" in shown
    assert len(recorded.asked) == len(new.asked) == 32


@pytest.mark.parametrize(
    ("pages", "origin", "asked"),
    [
        (llama("/m.gguf"), "record", 2),
        (llama("/another.gguf"), "record", 0),
        ({"/v1/models": {"data": [{"id": "first"}]}}, "record", 0),
        ({}, "record", 0),
        (llama("/m.gguf"), "import", 0),
    ],
)
def test_only_the_recorded_model_itself_gives_the_floor(
    store, shop_runs, scripted_model, pages, origin, asked
):
    there = scripted_model(pages=pages)
    made = Provenance(services={"M": Service(kind="model", model_file="/m.gguf")})
    shop_runs(taps=(Tap(name="M", url=there.url),), extra=[as_facts(made)], origin=origin)
    report = retest("shop", models=scripted_model().url, store=store.path)
    assert (len(there.asked), bool(report.noise_floor), len(report.models)) == (asked, asked > 0, 1)


def test_the_recorded_model_is_asked_once_when_it_is_named(store, shop_runs, scripted_model):
    model = scripted_model(pages={"/v1/models": {"data": [{"id": "first"}]}})
    shop_runs(taps=(Tap(name="M", url=model.url),))
    report = retest("shop", models=model.url, store=store.path)
    assert (report.noise_floor.trials, len(model.asked)) == (2, 2)


def test_agreeing_is_not_being_right(cli, shop_runs, scripted_model):
    shop_runs(runs=3, failed=(2, 3))
    command = "retest", "shop", "--model", scripted_model(wrong_at_step_2).url
    [row] = cli.json(*command)["models"]
    assert (row["agreed"], row["right"]["successes"], row["right"]["trials"]) == (3, 1, 2)
    labels = (
        "\ufeffRun;Step;Right\r\n\r\nshop/2;2;Note 8.0\r\nshop/3;2;a3\r\nshop/3;2;a2\r\nx;1;y\r\n"
    )
    (cli.folder / "labels.csv").write_text(labels)
    [row] = cli.json(*command, "--labels", "labels.csv")["models"]
    assert (row["agreed"], row["right"]["successes"], row["right"]["trials"]) == (3, 3, 4)
    assert row["right_by"] == ["checks", "labels"]


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        ("shop/1,9,a1", "line 2: shop/1 has no prompt at step 9"),
        ("shop/1,1,a1\nshop/1,2,Note 9", "line 3: 'Note 9' is not an element"),
        ("shop/1,two,a1", "'two' is not a step"),
        ("other,1,a1", "No row"),
    ],
)
def test_a_mistake_in_the_labels_is_named(cli, shop_runs, scripted_model, rows, complaint):
    shop_runs()
    (cli.folder / "l.csv").write_text(f"run,step,right\n{rows}\n")
    command = "retest", "shop", "--model", scripted_model().url, "--labels", "l.csv"
    assert complaint in cli(*command, code=2).stderr


def test_free_text_is_marked_and_not_scored(cli, stored, scripted_model):
    opening = model_call(1, question("greet"), chat("Hello! How can I help you today?"))
    stored(*opening, *model_call(2, question("go"), chat(click("a1"))), name="chat")
    report = cli.json("retest", "chat", "--model", scripted_model().url)
    assert (counts(report), report["models"][0]["free_text"]) == ([(1, 1, 0)], 1)


def test_a_variant_is_a_column(cli, shop_runs, scripted_model):
    shop_runs()
    (cli.folder / "terse.txt").write_bytes("Be terse.\r\nClick.\r\n".encode("utf-16"))
    model = scripted_model(lambda body: click("a2" if body.get("temperature") else "a1"))
    variants = "--variant", "system=terse.txt", "--variant", 'temperature=0.7,stop=["a","b"]'
    report = cli.json("retest", "shop", "--model", f"{model.url}#m", *variants)
    assert counts(report) == [(2, 2, 0), (2, 2, 0), (2, 0, 0)]
    assert report["models"][1]["model"] == "m system=terse.txt"
    assert model.asked[2]["messages"][0]["content"] == "Be terse.\nClick."
    assert model.asked[4]["stop"] == ["a", "b"]


def test_diff_does_not_take_a_missing_answer_for_a_decision(cli, shop_runs, scripted_model):
    shop_runs()
    model = scripted_model(lambda body: (400, {}) if goal_of(body).endswith("2") else click("a1"))
    cli("retest", "shop/1", "--model", f"{model.url}#half")
    shown = cli("diff", "shop/1", "shop-1@half", code=1).stdout
    assert "compared in 1 of 2 steps, and none of those differs" in shown
    assert "Step 2: the decision was not compared (HTTP 400" in shown


def test_fail_under_is_a_gate_that_errors_do_not_pass(cli, shop_runs, scripted_model):
    shop_runs()
    model = scripted_model(wrong_at_step_2)
    command = "retest", "shop", "--model", model.url, "--fail-under"
    cli(*command, "0.5")
    assert "agreed in 1 of 2, under 51%" in cli(*command, "51%", code=1).stderr
    model.script = lambda body: (400, {}) if goal_of(body).endswith("2") else click("a1")
    cli(*command, "90", code=1)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_retest_resumes_and_asks_nothing_twice(cli, shop_runs, scripted_model, how):
    shop_runs(runs=3, steps=4)
    stuck, released = threading.Event(), threading.Event()

    def script(body):
        if len(model.asked) == 7:
            stuck.set()
            released.wait(60)
        return click("a1")

    model = scripted_model(script)
    command = "retest", "shop", "--model", model.url, "--jobs", 1
    # A shell's background job hands down a Ctrl-C that is ignored.
    with cli.start(*command, preexec_fn=lambda: signal.signal(2, signal.SIG_DFL)) as process:
        assert stuck.wait(60)
        assert "running already" in cli(*command, code=2).stderr
        os.kill(process.pid, how)
        assert "Traceback" not in process.communicate()[1]
    released.set()
    report = cli.json(*command)
    assert (counts(report), report["resumed"]) == ([(12, 12, 0)], 6)
    goals = [f"run {run} step {step}" for run in (1, 2, 3) for step in (1, 2, 3, 4)]
    assert list(map(goal_of, model.asked)) == goals[:7] + goals[6:]
    assert (cli.json("ls")["total"], list((cli.store / "retests").iterdir())) == (6, [])


def test_after_errors_only_those_are_asked_again(store, shop_runs, scripted_model):
    shop_runs()
    model = scripted_model(lambda body: (503, {}) if goal_of(body).endswith("2") else click("a1"))
    assert retest("shop", models=model.url, retries=0, store=store.path).resumable
    assert retest("shop", models=model.url, retries=0, store=store.path, fresh=True).resumed == 0
    model.script = lambda body: click("a1")
    report = retest("shop", models=model.url, store=store.path)
    assert (report.models[0].agreed, report.resumable, len(model.asked)) == (2, False, 5)


def test_requests_run_in_parallel_up_to_jobs_even_in_one_run(store, shop_runs, scripted_model):
    shop_runs(steps=16)
    together, room = threading.Barrier(4, timeout=30), threading.Semaphore(4)

    def script(body):
        if not room.acquire(blocking=False):
            return 400, {}
        together.wait()
        room.release()
        return click("a1")

    assert (
        retest("shop", models=scripted_model(script).url, jobs=4, store=store.path).models[0].agreed
        == 16
    )


def test_a_key_goes_only_to_its_model_and_is_never_stored(cli, shop_runs, scripted_model):
    shop_runs()
    key = "sk-live-0123456789abcdefghij"
    paid = scripted_model(lambda body: f"{key}!" if goal_of(body)[-1] == "1" else (401, key))
    free = scripted_model()
    models = "--model", free.url, "--model", f"{paid.url}#paid"
    env = {"MINE": key, "OPENAI_API_KEY": key}
    assert "one model only" in cli("retest", "shop", *models, "--key-env", "MINE", code=2).stderr
    assert key not in cli("retest", "shop", *models, "--key-env", f"paid={key}", code=2).stderr
    done = cli("retest", "shop", *models, "--key-env", "paid=MINE", env=env)
    assert {headers["Authorization"] for _, headers in paid.requests} == {f"Bearer {key}"}
    assert key not in str(free.requests) + done.stdout + done.stderr
    assert not [p for p in cli.store.rglob("*") if p.is_file() and key.encode() in p.read_bytes()]
    assert "REDACTED" in cli("show", "shop-1@paid").stdout


def test_a_run_with_no_prompts_says_why(cli, stored, shop_runs, scripted_model):
    shop_runs()
    stored(Output(stream="stdout", body=b"crashed"), series="shop")
    model = scripted_model()
    refusal = cli("retest", "shop/2", "--model", model.url, code=2).stderr
    assert "shop/2 cannot be retested: it holds no prompts. It has no call to a model" in refusal
    assert cli.json("retest", "shop", "--model", model.url)["skipped"] == ["shop/2"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--model", "localhost:8080"], "not the URL of a model"),
        (["--dialect", "klingon"], "not a dialect"),
        (["--key-env", "UNSET_KEY"], "UNSET_KEY is not set"),
        (["--variant", "temperature=0,7"], "must be a number"),
        (["--variant", "system=absent.txt"], "no file absent.txt"),
        (["--fail-under", "most"], "Give a share"),
    ],
)
def test_bad_usage_is_named_before_anything_is_asked(
    cli, shop_runs, scripted_model, arguments, complaint
):
    shop_runs()
    model = scripted_model()
    assert complaint in cli("retest", "shop", "--model", model.url, *arguments, code=2).stderr
    assert not model.asked


def test_removing_a_run_removes_the_answers_that_wait_for_it(store, shop_runs, scripted_model):
    shop_runs(runs=3)
    model = scripted_model(lambda body: (503, {}) if "step 2" in goal_of(body) else click("a1"))
    assert retest("shop/1", "shop/2", models=model.url, retries=0, store=store).resumable
    store.remove(*store.find("shop/3"))
    assert list((store.path / "retests").iterdir())
    store.remove(*store.find("shop/2"))
    assert not list((store.path / "retests").iterdir())


def test_a_retest_loads_no_event_loop():
    script = "import sys, stillframe._api.retest; print({'asyncio', 'websockets'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_published_retest_is_not_said_to_have_failed(store, shop_runs, scripted_model, tmp_path):
    shop_runs()
    [name] = retest("shop", models=scripted_model().url, store=store).models[0].stored
    publish(name, out=tmp_path / "bundle", store=store)
    assert "1 of 1 attempt (1 with no outcome)." in verify(tmp_path / "bundle").notes[1]


def test_many_models_are_each_compared_with_the_first(cli, shop_runs, scripted_model):
    shop_runs()
    url = scripted_model().url
    shown = cli("retest", "shop", *(f"--model={url}#{name}" for name in "abcde")).stdout
    assert shown.count("cannot tell") == shown.count("cannot tell a and") == 4
