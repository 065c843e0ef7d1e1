"""Other people's logs, retested on a server that repeats their answers."""

from collections import Counter

import pytest

from stillframe import open_files
from tests.fixtures.repeating_model import retest_on_own_answers


@pytest.mark.parametrize("folder", ["vcr", "atif", "inspect", "otel"])
def test_every_askable_step_is_scored_and_agrees(samples, store, folder):
    not_askable = Counter()
    for path in (samples / folder).iterdir():
        with open_files(path) as runs:
            prompts = sum(bool(step.prompt) for run in runs for step in run.steps())
            row = retest_on_own_answers(runs, store)
        not_askable.update(row.not_askable)
        assert row.agreed == row.decisions == prompts - sum(row.not_askable.values()), path.name
    one_span = {"the source lacks the definitions of the tools": 1}
    assert not_askable == (one_span if folder == "otel" else {})


def test_webvoyager_is_askable_only_without_its_placeholder_images(samples, store):
    files = (samples / "sets/webvoyager").glob("*/interact_messages.json")
    with open_files(*files, map="webvoyager") as runs:
        as_it_is = retest_on_own_answers(runs, store)
        text_only = retest_on_own_answers(runs, store, images=False)
    assert (as_it_is.decisions, sum(as_it_is.not_askable.values())) == (0, 8)
    assert (text_only.agreed, text_only.decisions) == (6, 6)
    assert text_only.not_askable == {"the source omits the observation": 2}
