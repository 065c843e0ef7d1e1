import itertools
import json

import pytest

from stillframe._api.retest import why
from stillframe._core.evidence.base.errors import BadInput
from tests.fixtures.retest import chat, click, model_call, question


def misled(body):
    """Takes the tablet when it is on the page and the goal is given."""
    text = body["messages"][-1]["content"]
    return click("a2" if "Note 8.0" in text and "run 1" in text else "a1")


def test_it_finds_the_parts_that_a_decision_depends_on(cli, shop_runs, scripted_model):
    shop_runs()
    command = "why", "shop/1", "--step", 2, "--model", scripted_model(misled).url
    found = cli.json(*command)
    assert [(n["kind"], n["text"].strip()) for n in found["needed"]] == [
        ("candidate", 'a2: link "Note 8.0"'),
        ("line", "run 1 step 2"),
    ]
    assert (found["smallest"], found["held"], found["parts"]) == (True, 3, 5)
    shown = cli(*command).stdout
    assert 'decides: click link "Note 8.0" (recorded: click link "Note 8")' in shown
    assert 'without it: click link "Note 8"' in shown


def test_a_steady_model_is_asked_each_trial_once(store, shop_runs, scripted_model):
    shop_runs()
    model = scripted_model(misled)
    why("shop/1", step=2, model=model.url, store=store.path)
    trials = [json.dumps(body) for body in model.asked[3:-3]]
    assert len(trials) == len(set(trials)) > 0


def test_history_goes_a_call_and_its_result_at_a_time(store, stored, scripted_model):
    body = question("go")
    for number in range(40):
        call = {"id": f"c{number}", "function": {"name": "look", "arguments": "{}"}}
        body["messages"] += [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": f"page {number}."},
        ]
    stored(*model_call(1, body, chat(click("a1"))), name="long")
    model = scripted_model(lambda body: click("a1" if "page 17." in json.dumps(body) else "a2"))
    found = why("long", step=1, model=model.url, store=store.path)
    [needed] = found.needed
    assert needed.kind == "history" and "page 17." in needed.text
    assert found.calls == len(model.asked) < 25
    for asked in model.asked:
        calls = [call["id"] for turn in asked["messages"] for call in turn.get("tool_calls", ())]
        assert calls == [
            turn["tool_call_id"] for turn in asked["messages"] if turn["role"] == "tool"
        ]


def test_a_model_that_wavers_is_reported_as_noise(store, shop_runs, scripted_model):
    shop_runs()
    turns = itertools.cycle(["a1", "a2"])
    found = why(
        "shop/1",
        step=1,
        model=scripted_model(lambda body: click(next(turns))).url,
        store=store.path,
    )
    assert (found.noise, found.needed, found.calls) == ('click link "Note 8.0"', [], 3)


def test_one_lucky_answer_does_not_drop_a_part(store, shop_runs, scripted_model):
    shop_runs()
    guesses = itertools.cycle(["a2", "a1"])
    model = scripted_model(lambda body: click("a2" if "run 1" in str(body) else next(guesses)))
    [needed] = why("shop/1", step=1, model=model.url, store=store.path).needed
    assert needed.text == "run 1 step 1"


def test_errors_and_the_limit_on_calls_leave_the_result_open(store, shop_runs, scripted_model):
    shop_runs()
    model = scripted_model(lambda body: click("a1") if "Search" in str(body) else (400, {}))
    found = why("shop/1", step=1, model=model.url, store=store.path)
    assert (found.smallest, found.errors > 0) == (False, True)
    found = why("shop/1", step=1, model=scripted_model(misled).url, max_calls=9, store=store.path)
    assert (found.smallest, found.calls <= 9) == (False, True)


@pytest.mark.parametrize(
    ("step", "reply", "complaint"),
    [(9, "", "no prompt at step 9"), (1, (400, {}), "HTTP 400"), (1, "Hello to you.", "free text")],
)
def test_a_step_that_cannot_be_explained_says_why(
    store, shop_runs, scripted_model, step, reply, complaint
):
    shop_runs()
    with pytest.raises(BadInput, match=complaint):
        why("shop/1", step=step, model=scripted_model(lambda body: reply).url, store=store.path)
