"""Settings that a model refuses. The servers are scripted, in the manner of the vendors' errors."""

import json

import pytest

from stillframe import endpoint, retest
from tests.fixtures.recorded_requests import PATHS, REQUESTS, SIGNATURE, reply
from tests.fixtures.retest import chat, click, goal_of, model_call, question

SETTINGS = {"max_tokens": 50, "temperature": 0, "seed": 1}


def refusal(message, status=400):
    return status, {"error": {"message": message}}


def reasoning_model(body):
    if "max_tokens" in body:
        return refusal(
            "Unsupported parameter: 'max_tokens' is not supported with this model. "
            "Use 'max_completion_tokens' instead."
        )
    if "temperature" in body:
        return refusal("Unsupported value: 'temperature' does not support 0 with this model.")
    return click("a1")


@pytest.fixture
def three_steps(stored):
    calls = (model_call(n, question(f"step {n}") | SETTINGS, chat(click("a1"))) for n in (1, 2, 3))
    stored(*(entry for call in calls for entry in call), name="run")


def test_a_refused_setting_is_adapted_once_and_listed(store, three_steps, scripted_model):
    server = scripted_model(reasoning_model)
    [row] = retest("run", models=server.url, jobs=1, store=store).models
    assert (row.agreed, len(server.asked)) == (3, 2 + 3)
    assert server.asked[-1] == question("step 3") | {"seed": 1, "max_completion_tokens": 50}
    assert row.lost == {
        "the setting max_tokens, which the model refuses (sent as max_completion_tokens)": 3,
        "the setting temperature, which the model refuses": 3,
    }


def test_the_setting_of_a_variant_is_never_dropped(store, three_steps, scripted_model):
    url = scripted_model(reasoning_model).url
    _, row = retest("run", models=url, variants="temperature=0.7", store=store).models
    assert row.errors == 3 and "'temperature' does not support" in row.examples[0].detail


@pytest.mark.parametrize(
    "error", ["The seed of your prompt is unsafe.", "Input and max_tokens exceed the context limit"]
)
def test_an_error_that_only_mentions_a_setting_changes_no_other_step(
    store, three_steps, scripted_model, error
):
    server = scripted_model(lambda b: refusal(error) if goal_of(b) == "step 1" else click("a1"))
    [row] = retest("run", models=server.url, jobs=1, store=store).models
    assert (row.agreed, row.errors, row.lost) == (2, 1, {})
    assert server.asked[-1] == question("step 3") | SETTINGS


UNSIGNED = json.loads(json.dumps(REQUESTS["gemini"]))
del UNSIGNED["contents"][1]["parts"][0]["thought_signature"]


@pytest.mark.parametrize(
    ("dialect", "fields", "refused", "error", "listed"),
    [
        ("anthropic", {"max_tokens": 99999}, "99999", "max_tokens: 99999 > 8192", "sent as 8192"),
        (
            "anthropic",
            {"temperature": 0, "top_p": 1},
            "top_p",
            "`temperature` and `top_p` cannot both be specified for this model.",
            "setting top_p",
        ),
        (
            "anthropic",
            {},
            SIGNATURE,
            "Invalid `signature` in `thinking` block",
            "earlier reasoning",
        ),
        ("openai-responses", {}, "rs_1", "Item with id 'rs_1' not found.", "earlier reasoning"),
        (
            "openai-responses",
            {"reasoning": {"effort": "low"}},
            "effort",
            "Unsupported parameter: 'reasoning.effort' is not supported with this model.",
            "setting reasoning.effort",
        ),
        ("ollama-chat", {"think": True}, "think", '"m" does not support thinking', "setting think"),
        (
            "bedrock",
            {"inferenceConfig": {"topP": 1, "maxTokens": 4}},
            "topP",
            "This model doesn't support the topP field.",
            "setting inferenceConfig.topP",
        ),
        (
            "gemini",
            UNSIGNED,
            '{"name": "look"}}',
            "Function call is missing a thought_signature in functionCall parts.",
            "written anew",
        ),
    ],
    ids=lambda value: str(value)[:16],
)
def test_each_api_s_refusal_is_understood(
    store, stored, scripted_model, dialect, fields, refused, error, listed
):
    answer = reply(dialect, click("a1"))
    stored(*model_call(1, REQUESTS[dialect] | fields, answer, PATHS[dialect]), name="run")
    server = scripted_model(lambda body: refusal(error) if refused in json.dumps(body) else answer)
    [row] = retest("run", models=endpoint(server.root, dialect=dialect), store=store).models
    assert (row.agreed, len(server.asked)) == (1, 2)
    assert any(listed in what for what in row.lost)
