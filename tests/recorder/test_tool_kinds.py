"""A run keeps the tool kinds that were configured when it was recorded."""

import pytest

import stillframe
from stillframe._core.evidence.base.tool_kinds import TOPIC

CONFIG = '[tools]\nsnapshots = ["read_*"]\neffects = "click"\n'
KINDS = {"snapshots": ["read_*"], "effects": ["click"]}


def test_a_recording_and_a_live_replay_keep_the_tool_kinds(service, agents, cli, store):
    (cli.folder / "stillframe.toml").write_text(CONFIG)
    agents.record(service.url, "ask('hello')")
    cli("replay", "last", "--live", f"API={service.url}")
    assert [run.facts(TOPIC) for run in store.runs()] == [[KINDS], [KINDS]]


def test_a_block_keeps_the_tool_kinds(store, tmp_path, monkeypatch):
    (tmp_path / "stillframe.toml").write_text(CONFIG)
    monkeypatch.chdir(tmp_path)
    with stillframe.record(store=store) as block:
        pass
    assert block.run.facts(TOPIC) == [KINDS]


@pytest.mark.parametrize("config", [None, "[tools]\n", "[tools\n"], ids=["none", "empty", "broken"])
def test_without_usable_tool_kinds_a_run_is_recorded_and_has_none(cli, store, config):
    if config:
        (cli.folder / "stillframe.toml").write_text(config)
    assert "stillframe.toml" not in cli("record", "--json", "--", "true").stderr
    assert [run.facts(TOPIC) for run in store.runs()] == [[]]
