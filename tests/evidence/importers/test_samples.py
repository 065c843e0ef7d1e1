"""Other people's files give the figures that were counted in them by other means."""

import json
from collections import Counter
from hashlib import sha256
from statistics import mean

import pytest

from stillframe._api.import_files import open_files
from stillframe._core.evidence.analysis.attempts import attempt_of
from stillframe._core.evidence.importers.origin import (
    claimed_figures,
    events_with_source,
    origin_of,
    record_of,
)
from stillframe._core.evidence.store.check import check_run
from tests.fixtures.calls import whole_calls
from tests.fixtures.importing import events_of, kept_file, totals


@pytest.fixture
def each(samples, imported):
    def of(folder):
        listed = json.loads((samples / "facts.json").read_text())
        names = [name for name in listed if name.startswith(folder)]
        assert names
        for name in names:
            runs = imported(samples / name)
            assert sha256(kept_file(runs[0])).hexdigest() == listed[name]["sha256"]
            assert {origin_of(run).sha256 for run in runs} == {listed[name]["sha256"]}
            assert not check_run(runs[0])
            assert all(event.source.place for event in events_with_source(runs[0]))
            yield listed[name]["facts"], runs

    return of


def figures(facts):
    return facts["model_calls"], facts["tool_calls"], facts["input_tokens"], facts["output_tokens"]


def test_atif(each):
    for facts, runs in each("atif/"):
        assert totals(runs) == figures(facts)
        assert runs[0].summary.passed is None
        claims = claimed_figures(runs[0])
        assert [claim.value for claim in claims] == facts.get("claim", {}).get("claimed", [])
        if facts["copied_context_steps"]:
            assert not any(claim.whole for claim in claims)


def test_inspect(each):
    for facts, runs in each("inspect/"):
        # The sample with a mock model reports no usage, which its facts sum to 0.
        assert tuple(figure or 0 for figure in totals(runs)) == figures(facts)
        assert len(runs) == facts["samples"]
        claimed = {claim.figure: claim.value for claim in claimed_figures(runs[0])}
        tokens = [claimed.get(figure, 0) for figure in ("input_tokens", "output_tokens")]
        assert tokens == facts["header_tokens"]
        [claim] = facts["claims"]
        assert claimed[claim["source"].removeprefix("results.")] == claim["claimed"]
        assert mean(run.summary.passed for run in runs) == claim["recomputed"]
        prompts = events_of(runs, "prompt")
        assert all(prompt.messages for prompt in prompts)
        assert "attachment://" not in repr(prompts)


def test_an_inspect_click_names_its_element(samples, imported):
    click = events_of(imported(samples / "inspect/browser.json"), "effect")[1]
    assert (click.action, click.element.id, click.element.role) == ("click", "151", "link")


def test_cassettes(each):
    for facts, runs in each("vcr/"):
        assert totals(runs) == figures(facts)
        responses = events_of(runs, "response")
        assert [call.name for r in responses for call in r.tool_calls] == facts["tools"]
        assert [response.finish for response in responses] == facts["finish"]
        assert len(list(whole_calls(runs[0].entries()))) == facts["interactions"]


def test_har(each):
    for facts, [run] in each("har/"):
        calls = list(whole_calls(run.entries()))
        assert Counter(str(call.status) for call in calls) == facts["statuses"]
        assert sum(bool(call.body) for call in calls) == facts["entries_with_body"]


def test_spans(each):
    for facts, runs in each("otel/"):
        responses, calls, *tokens = totals(runs)
        assert [responses, *tokens] == [
            facts[name] for name in ("model_calls", "input_tokens", "output_tokens")
        ]
        assert facts["tool_calls_in_model_output"] in (calls, None)
        assert len(events_of(runs, "effect")) == facts["tool_spans"]
        assert events_of(runs, "prompt")[0].messages
        assert sum(record_of(run)["spans"] for run in runs) == facts["spans"]


def test_playwright(each):
    for facts, runs in each("playwright/"):
        notes = events_of(runs, "note")
        calls = [(e.source.place, e.error) for e in events_of(runs, "effect")]
        calls += [(note.source.place, note.data["error"]) for note in notes if note.data]
        for name, trace in facts["traces"].items():
            errors = [error for place, error in calls if place.startswith(name)]
            assert len(errors) == trace["calls"]
            assert sum(map(bool, errors)) == trace["calls_without_after"] + trace["errors"]
        frames = [snapshot for snapshot in events_of(runs, "snapshot") if snapshot.image]
        assert [frame.image.url[:27] for frame in frames] == ["data:image/jpeg;base64,/9j/"]
        assert ".spec.ts" in attempt_of(runs[0]).task_id
        snapshots = [snapshot for snapshot in events_of(runs, "snapshot") if not snapshot.image]
        assert len(snapshots) == sum(trace["dom_snapshots"] for trace in facts["traces"].values())
        assert sum(note.by == "raw" for note in notes) == facts["network_entries"]


def test_browser_use(each):
    for facts, runs in each("browser-use/"):
        assert totals(runs)[1:] == (facts["tool_calls"], None, None)
        results = [note.data for note in events_of(runs, "note")]
        assert any(result["is_done"] for result in results) == facts["is_done"]
        assert sum(bool(result["error"]) for result in results) == facts.get("error_results", 0)
        assert runs[0].summary.passed is facts["self_reported_success"]
        if "tools" in facts:
            calls = [call.name for r in events_of(runs, "response") for call in r.tool_calls]
            assert Counter(calls) == facts["tools"]
            assert runs[0].summary.steps == facts["steps"]
            assert events_of(runs, "effect")[1].element.name.startswith("Alle akzeptieren")


def test_a_table_of_results_through_the_map_that_is_offered(samples, cli, store):
    facts = json.loads((samples / "facts.json").read_text())["adhoc/axi-results.jsonl"]["facts"]
    path = samples / "adhoc/axi-results.jsonl"
    refusal = cli("import", path, code=2)
    assert "grade.task_success" in refusal.stderr
    (cli.folder / "map.toml").write_text(refusal.stdout)
    assert "537 of 560 passed" in cli("import", path, "--map", "map.toml").stdout
    runs = store.find("axi-results")
    assert totals(runs)[2:] == (facts["input_tokens"], facts["output_tokens"])
    for condition, known in facts["by_condition"].items():
        own = [run.summary for run in runs if record_of(run)["condition"] == condition]
        assert (len(own), sum(summary.passed for summary in own)) == (80, known["passed"])
        assert round(mean(summary.seconds for summary in own), 1) == known["avg_seconds"]


def test_a_verdict_alone_makes_each_record_a_run(samples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with open_files(samples / "adhoc/axi-results.jsonl", passed="grade.task_success") as runs:
        assert (len(runs), sum(run.summary.passed for run in runs)) == (560, 537)
        assert runs[2].header.label == "axi-results/3"
        assert record_of(runs[0])["usage"]["wall_clock_seconds"] == 7.769
    assert not list(tmp_path.iterdir())


def test_webvoyager(samples, imported):
    runs = imported(samples / "adhoc/webvoyager-github-0.json", "webvoyager")
    assert totals(runs) == (5, 5, None, None)
    assert [len(step.prompt.messages) for step in runs[0].steps()] == [2, 4, 6, 8, 10]
    [call] = events_of(runs, "response")[1].tool_calls
    assert (call.name, call.arguments) == ("Type", "[0]; climate change data visualization")


def test_two_joined_logs_split_into_the_published_runs(samples, imported):
    runs = imported(samples / "e2llm/two_runs.log")
    assert [origin_of(run).part_sha256 for run in runs] == [
        "7ae1d28a1e78254220fcead1f417d76e26296d595ab5d9f415c411f07a197a61",
        "58cf7d1c8a0994bb16649c159c29c59cdc899730e8ec1874736c826c6aae3490",
    ]
    assert [Counter(r.model for r in events_of([run], "response")) for run in runs] == [
        {"executor": 8, "reasoner": 8},
        {"executor": 16, "reasoner": 15},
    ]
    ends = [(record_of(run)["plan_subtotal_usd"], record_of(run)["cart_count"]) for run in runs]
    assert ends == [(190.98, 2), (143.86, 4)]
    batteries = [[reading.battery for reading in run.telemetry()] for run in runs]
    assert [(levels[0], levels[-1]) for levels in batteries] == [(54, 48), (48, 38)]
    assert runs[0].provenance().device == "SM-G991B"
    assert "Mini 12 camera" in events_of(runs, "response")[0].text
    assert origin_of(runs[0]).can == ("viewed", "audited", "published")
