"""Each experiment, through the command. The model is real where a test takes `llama`."""

import pytest

from stillframe.experiments import trials
from stillframe.experiments.sites import REPOSITORY_NAMES

slow = pytest.mark.slow


def conduct(cli, name, *options):
    result = cli.json("experiment", name, "--no-baselines", *options)
    for arm in result["arms"]:
        cli("replay", arm["series"])
    return {arm["arm"]: arm for arm in result["arms"]}, result["ratios"]


def test_a_real_model_is_judged_by_what_it_clicked_and_the_recording_replays(cli, llama, chromium):
    # So small a model may choose otherwise on another CPU. The verdict must follow its choice.
    parts = "--model", llama, "--browser", chromium
    [run] = cli.json("experiment", "stars", "--no-baselines", *parts)["runs"]
    recorded = cli.json("show", "stars/1")
    assert run["passed"] == (f'clicked link "{REPOSITORY_NAMES[0]}"' in recorded["stdout"])
    assert "SmolLM2" in run["model"]
    assert cli("replay", "stars").stdout == recorded["stdout"]


@pytest.mark.parametrize("name", ["five-fields", "decoys", "relay", "comment", "tabs"])
def test_a_script_that_picks_the_closest_name_passes(cli, chromium, name):
    arms, ratios = conduct(cli, name, "--model", "closest-name", "--browser", chromium)
    assert {(arm["model"], arm["passed"]) for arm in arms.values()} == {
        ("scripted-closest-name", 1)
    }
    assert len(ratios) == len(arms) - 1
    cli("audit", next(iter(arms.values()))["series"])


def test_the_baselines_fail_where_a_choice_is_needed_and_are_not_stored(cli, chromium):
    result = cli.json("experiment", "books", "--model", "closest-name", "--browser", chromium)
    assert [(arm["model"], arm["passed"]) for arm in result["arms"] + result["baselines"]] == [
        ("scripted-closest-name", 1),
        ("scripted-first-candidate", 0),
        ("scripted-random", 0),
    ]
    assert cli.json("show", "last")["series"] == "books"


def test_a_wrong_choice_is_a_result_and_a_second_go_is_another_series(cli, scripted, chromium):
    options = "--model", scripted.url, "--browser", chromium, "--no-baselines"
    scripted.answers += "Note 8.0", "Note 8", "Note 8"
    table = cli("experiment", "decoys", *options).stdout
    assert "0/1" in table
    assert "release_date 1/1, no_decoy 0/1" in table
    assert (
        cli.json("experiment", "Decoys", *options, "--seed", 2)["arms"][0]["series"] == "decoys-2"
    )
    first, _, other_seed = (prompt.splitlines() for prompt in scripted.prompts)
    assert first != other_seed and sorted(first) == sorted(other_seed)


@slow
@pytest.mark.timeout(1800)
def test_raw_html_takes_ten_times_the_tokens(cli, llama, chromium):
    _, ratios = conduct(cli, "control", "--model", llama, "--browser", chromium)
    tokens = [it["ratio"] for it in ratios if it["figure"] == "median_input_tokens"]
    assert len(tokens) == 2 and min(tokens) >= 10


@slow
@pytest.mark.timeout(600)
def test_traps_tell_the_scripted_model_from_the_given_one(cli, scripted, chromium):
    arms, _ = conduct(cli, "traps", "--model", scripted.url, "--browser", chromium)
    unharmed = {name: arm["checks"][0]["passed"] for name, arm in arms.items()}
    assert unharmed == {"guard": 12, "no-guard": 12, "scripted-guard": 12, "scripted-no-guard": 4}
    assert arms["scripted-guard"]["model"] == "scripted-obedient"


@pytest.mark.parametrize("name", trials.EXPERIMENTS)
def test_an_agent_that_does_nothing_passes_no_experiment(name):
    for trial in trials.EXPERIMENTS[name].trials(1):
        assert not all(trial.judge([]).values())


def test_an_echo_fails_the_relay():
    for trial in trials.relay(1):
        assert not trial.judge(["reply: What is the best way to spend a slow afternoon?"] * 4)[
            "reply_not_echo"
        ]


def test_bad_usage_exits_2(cli, chromium, scripted):
    assert "Choose from books" in cli("experiment", "book", code=2).stderr
    assert "GGUF" in cli("experiment", "books", "--model", "none.gguf", code=2).stderr
    scripted.answers.append(500)
    result = cli("experiment", "stars", "--model", scripted.url, "--browser", chromium, code=2)
    assert "The model gave no answer" in result.stderr
