"""What is sealed, and what `verify` says, depends on no config file and no plug-in."""

import subprocess

import pytest

from stillframe._api.publish import publish, seal, verify
from stillframe._core.evidence.base import config
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.seal.run_seal import RunSeal
from stillframe._core.evidence.store import Store
from tests.fixtures.bundles import call, chat, records
from tests.fixtures.needs import ROOT

CONFIG = '[tools]\nsnapshots = ["survey"]\n'
# The first release recorded `tool_call()` as the run "old", and sealed it under CONFIG.
OLD_STORE = ROOT / "tests/formats/sealed-under-config.tar.gz"
OLD_ROOT = "34a6e548a169ce636e106bc6ff0759a1c08e577e61381c41e961801ffc521cb2"


def tool_call():
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "survey"}}
    reply = {"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": "A shop"}]}}
    return [*call("/mcp", request, reply, tap="TOOLS"), *chat("go")]


@pytest.fixture
def enter_folder(tmp_path_factory, monkeypatch):
    """Change into a new folder, whose stillframe.toml has this text, or which has none."""
    monkeypatch.delenv(config.VARIABLE, raising=False)

    def enter(text):
        folder = tmp_path_factory.mktemp("project")
        if text is not None:
            (folder / "stillframe.toml").write_text(text)
        monkeypatch.chdir(folder)

    return enter


def test_a_run_seals_the_same_records_in_any_folder(stored, store, enter_folder):
    run = stored(*tool_call(), name="a")
    shown, sealed = [], []
    for text in None, CONFIG:
        enter_folder(text)
        shown.append([event.kind for event in run.events()])
        seal("a", store=store)
        sealed.append([record for record, _ in RunSeal(run).records()])
        (run.folder / "seal").unlink()
    assert shown[0] != shown[1]
    assert sealed[0] == sealed[1]


@pytest.mark.parametrize("text", [None, CONFIG, '[tools]\neffects = ["*"]', "not TOML"])
def test_a_seal_of_the_first_release_keeps_its_root_in_any_folder(enter_folder, tmp_path, text):
    subprocess.run(["tar", "-xzpf", OLD_STORE], cwd=tmp_path, check=True)
    store = Store(tmp_path / "store")
    enter_folder(text)
    assert verify("old", expect=OLD_ROOT, store=store).ok
    assert seal("old", store=store).root == OLD_ROOT
    bundle = publish("old", out=tmp_path / "out", store=store)
    assert verify(bundle.folder, expect=OLD_ROOT).ok
    assert records(bundle.folder)[0]["kind"] == "snapshot"


def test_storing_sealing_and_verifying_read_no_config_and_no_plug_in(
    stored, store, cli, monkeypatch
):
    stored(*tool_call(), name="published")
    cli("publish", "published", "--out", "out", "--html")

    def forbidden(*_, **__):
        pytest.fail("The user's config or plug-ins were consulted.")

    monkeypatch.setattr(Run, "events", forbidden)
    monkeypatch.setattr(config, "tool_kinds", forbidden)
    monkeypatch.setattr("importlib.metadata.entry_points", forbidden)
    run = stored(*tool_call(), name="a")
    assert run.summary.steps == 1
    assert verify("a", expect=seal("a", store=store).root, store=store).ok
    assert verify(store=store).ok
    assert verify(cli.folder / "out").ok
    # Only damage makes `verify` read a stored run's events, to name the step.
    journal = run.folder / "journal"
    journal.write_bytes(journal.read_bytes().replace(b"A shop", b"A ship"))
    assert verify("a", store=store).problems[0].step == 1
