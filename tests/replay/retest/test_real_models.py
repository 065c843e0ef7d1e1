"""A real series, retested with its site, its browser and its model stopped."""

import json

import pytest

from stillframe import find, launchers, retest
from stillframe._core.evidence.datamodel.events import Prompt, Response, ToolCall, Turn
from stillframe._core.replay.retest.client import RetryPolicy, send_prompt
from stillframe._core.replay.retest.endpoint import endpoint
from tests.fixtures.recorded_requests import PATHS, REQUESTS, reply
from tests.fixtures.retest import click, model_call


def test_one_command_gives_the_table_for_two_real_models(
    cli, llama, model_file, other_model_file, chromium
):
    def targets(series):
        events = (event for run in find(series, store=store) for event in run.events())
        return [json.loads(it.text)["target"] for it in events if isinstance(it, Response)]

    store = cli.folder / ".stillframe"
    with launchers.start_llama_server(model_file) as first:
        parts = "--model", first, "--browser", chromium
        cli("experiment", "stars", "--repeat", 2, "--no-baselines", *parts)
    with launchers.start_llama_server(other_model_file) as second:
        report = cli.json("retest", "stars", "--model", llama, "--model", second)
    assert [row["model"] for row in report["models"]] == [model_file.stem, "small"]
    # The candidates are shuffled, so nothing here counts on so small a model choosing well.
    recorded = targets("stars")
    for row in report["models"]:
        same = sum(map(str.__eq__, targets(row["stored"][0]), recorded))
        assert (row["agreed"], row["decisions"], row["errors"]) == (same, len(recorded), 0)
    assert report["noise_floor"]["trials"] == len(recorded)  # The first has the file's hash.
    shown = cli.json("show", "stars@small/1")["provenance"]["services"]["MODEL"]
    assert len(shown["model_sha256"]) == 64


@pytest.mark.parametrize(
    "dialect", ["openai-chat", "openai-completions", "openai-responses", "anthropic", "llama.cpp"]
)
def test_llama_server_takes_a_prompt_in_each_dialect(llama, dialect):
    turns = (
        Turn(role="system", text="You operate a browser."),
        Turn(role="user", text="Open Travel."),
        Turn(role="assistant", tool_calls=(ToolCall(name="look", arguments={}),)),
        Turn(role="tool", text='link "Travel"'),
    )
    prompt = Prompt(messages=turns, settings={"max_tokens": 4, "temperature": 0})
    response = send_prompt(endpoint(llama, dialect=dialect), prompt, RetryPolicy()).response
    assert response.error is None
    assert 0 < response.output_tokens <= 4


@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic"])
def test_llama_server_takes_what_was_recorded_in_any_dialect(llama, store, stored, dialect):
    calls = [
        model_call(number, body, reply(name, click("a1")), PATHS[name])
        for number, (name, body) in enumerate(REQUESTS.items())
    ]
    stored(*(entry for call in calls for entry in call), name="run")
    model = endpoint(llama, dialect=dialect)
    [row] = retest("run", models=model, images=False, jobs=1, store=store).models
    assert [example.detail for example in row.examples if example.kind == "error"] == []
    assert row.decisions == len(REQUESTS)
    [row] = retest("run", models=model, store=store).models
    # The model has no vision. Each translated request shows its image to the server all the same.
    hinted = {e.step for e in row.examples if e.detail.endswith("Try --no-images")}
    assert hinted >= {step for step, name in enumerate(REQUESTS, 1) if name != dialect}
