"""Final answers, the judge, the self-check, coordinates and pooled routes, through the command."""

import json

import pytest

from stillframe._core.evidence.datamodel.events import (
    Box,
    Check,
    Effect,
    Element,
    Prompt,
    Response,
    Snapshot,
    Turn,
    to_entry,
)
from tests.fixtures.retest import PAGE, chat, click, goal_of, model_call, question

SHIPPED = "The order was shipped on 3 May."
REWORDED = "It left the warehouse on May 3."


def done(text):
    return json.dumps({"action": "done", "text": text})


def step(number, goal, answer, *, page=None, effect=None):
    turns = Turn(role="system", text="Act."), Turn(role="user", text=f"{PAGE}\n{goal}")
    events = [
        page and Snapshot(step=number, url=f"http://shop.test/{page}", text=page),
        Prompt(step=number, dialect="openai-chat", messages=turns),
        Response(step=number, text=answer),
        effect and Effect(step=number, action="click", element=effect),
    ]
    return [to_entry(event) for event in events if event]


def verdict(ok):
    return to_entry(Check(name="found", ok=ok, by="script"))


@pytest.fixture
def order(stored):
    calls = [
        *model_call(1, question("open"), chat(click("a1"))),
        *model_call(2, question("answer"), chat(done(SHIPPED))),
    ]
    stored(*calls, verdict(True), name="order")


def answering(text):
    return lambda body: done(text) if goal_of(body) == "answer" else click("a1")


@pytest.mark.usefixtures("order")
@pytest.mark.parametrize(
    ("text", "final", "agreed", "compared"),
    [
        ("The order was shipped on May 3rd", "agreed", 2, 2),
        ("The answer is a banana", "differed", 1, 2),
        (REWORDED, "not_compared", 1, 1),
    ],
)
def test_the_final_answer_is_counted_apart(cli, scripted_model, text, final, agreed, compared):
    [row] = cli.json("retest", "order", "--model", scripted_model(answering(text)).url)["models"]
    assert row["final_answers"] == {"agreed": 0, "differed": 0, "not_compared": 0} | {final: 1}
    for rate in row["agreement"], row["right"]:
        assert (rate["successes"], rate["trials"]) == (agreed, compared)


@pytest.mark.usefixtures("order")
def test_what_was_not_compared_does_not_pass_a_gate(cli, scripted_model):
    model = scripted_model(answering(REWORDED))
    result = cli("retest", "order", "--model", model.url, "--fail-under", "100%", code=1)
    assert "Final answers: 0 agreed, 0 differed, 1 not compared." in result.stdout


@pytest.mark.usefixtures("order")
@pytest.mark.parametrize(
    ("reply", "final", "labelled"),
    [
        ("SAME", "agreed", 2),
        ("<think>same?</think>They clash.\n**Different.**", "differed", 2),
        ("They are not the same.", "not_compared", 0),
        ((400, {"error": {"message": "no such model"}}), "not_compared", 0),
    ],
)
def test_a_judge_settles_what_the_rules_cannot(cli, scripted_model, reply, final, labelled):
    model, judge = scripted_model(answering(REWORDED)), scripted_model(lambda body: reply)
    command = "retest", "order", "--model", f"{model.url}#m", "--repeat", "2"
    [row] = cli.json(*command, "--judge", f"{judge.url}#referee")["models"]
    assert (row["final_answers"][final], row["model_labelled"]) == (2, labelled)
    [asked] = judge.asked
    assert all(text in asked["messages"][-1]["content"] for text in (SHIPPED, REWORDED))
    stored = json.dumps(cli.json("show", "order@m", "--step", "2"))
    assert "referee" in stored
    assert ("no such model" if isinstance(reply, tuple) else reply[-4:]) in stored


@pytest.mark.usefixtures("order")
def test_a_judge_cannot_overrule_a_changed_date(cli, scripted_model):
    model = scripted_model(answering(SHIPPED.replace("3", "4")))
    judge = scripted_model(lambda body: "SAME")
    [row] = cli.json("retest", "order", "--model", model.url, "--judge", judge.url)["models"]
    assert (row["final_answers"]["differed"], judge.asked) == (1, [])


@pytest.mark.usefixtures("order")
def test_the_key_of_the_judge_goes_to_it_alone(cli, scripted_model):
    model, judge = scripted_model(answering(REWORDED)), scripted_model(lambda body: "SAME")
    key = {"JUDGE_KEY": "sk-referee-0123456789"}
    options = "--judge", judge.url, "--key-env", "judge=JUDGE_KEY"
    assert (
        "Model-labelled" in cli("retest", "order", "--model", model.url, *options, env=key).stdout
    )
    assert judge.requests[0][1]["Authorization"] == f"Bearer {key['JUDGE_KEY']}"
    assert all("Authorization" not in headers for _, headers in model.requests)


def test_a_recorded_answer_that_cannot_be_read_is_not_asked(cli, stored, scripted_model):
    broken = model_call(1, question("first"), chat('{"action":"click","tar'))
    stored(*broken, *model_call(2, question("second"), chat(click("a1"))), name="torn")
    model = scripted_model()
    [row] = cli.json("retest", "torn", "--model", model.url)["models"]
    assert (row["agreed"], row["decisions"], row["unreadable"], row["errors"]) == (1, 1, 1, 0)
    assert [goal_of(body) for body in model.asked] == ["second"]


def test_coordinates_go_by_the_box_or_else_by_a_stated_distance(cli, stored, scripted_model):
    def at(x):
        return json.dumps({"action": "click", "x": x, "y": 215})

    button = Element(role="button", name="Save", box=Box(100, 200, 80, 30))
    steps = [
        *step(1, "105", at(175), effect=button),
        *step(2, "182", at(178), effect=button),
        *step(3, "182", at(178)),
    ]
    stored(*steps, name="points")
    model = scripted_model(lambda body: at(int(goal_of(body))))
    [row] = cli.json("retest", "points", "--model", model.url)["models"]
    assert (row["agreed"], row["by_distance"], row["examples"][0]["step"]) == (2, 1, 2)
    assert "within 8 pixels" in cli("retest", "points", "--model", model.url).stdout


def test_right_pools_the_passing_runs_of_one_task_on_one_page(cli, stored, scripted_model):
    def run(task, page, chosen, passed):
        entries = step(1, f"Task: {task}", click(chosen), page=page)
        stored(*entries, verdict(passed), series="routes")

    run("buy a phone", "home", "a1", True)  # Right, by the next run's route.
    run("buy a phone", "home", "a3", True)
    run("buy a phone", "home", "a2", False)  # Right too, though this run failed.
    run("buy a phone", "offers", "a1", True)
    run("buy a tablet", "home", "a2", True)
    model = scripted_model(lambda body: click("a3"))
    [row] = cli.json("retest", "routes", "--model", model.url)["models"]
    assert (row["agreed"], row["right"]["successes"], row["right"]["trials"]) == (1, 3, 5)


def test_the_steps_of_a_form_on_one_page_are_not_pooled(cli, stored, scripted_model):
    steps = [
        *step(1, "Task: buy", click("a1"), page="form"),
        *step(2, "", click("a3"), page="form"),
    ]
    stored(*steps, verdict(True), name="form")
    model = scripted_model(lambda body: click("a3"))
    [row] = cli.json("retest", "form", "--model", model.url)["models"]
    assert (row["right"]["successes"], row["right"]["trials"]) == (1, 2)
