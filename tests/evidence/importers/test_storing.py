import errno
import json
import sys

import pytest

from stillframe._api.import_files import import_files, open_files
from stillframe._core.evidence.base.errors import BadInput, StillframeError
from stillframe._core.evidence.importers import file_run
from stillframe._core.evidence.importers.files import read_files, store_runs
from stillframe._core.evidence.importers.origin import describe_origin, origin_of
from stillframe._core.evidence.store import writer
from stillframe._core.evidence.store.check import check_run
from tests.fixtures.importing import kept_file


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "results.jsonl"
    path.write_text("".join(json.dumps({"ok": n > 0, "pad": "x" * 5000}) + "\n" for n in range(3)))
    return path


def contents(store):
    return {path: path.read_bytes() for path in store.path.rglob("*") if path.is_file()}


def test_the_command_names_runs_after_their_file(cli, store, table):
    assert "results: 3 runs" in cli("import", table, "--passed", "ok").stdout
    assert cli.json("import", table, "--passed", "ok")["runs"][1]["run"] == "results-2/2"
    assert "6 runs" in cli("import", table, table, "--passed", "ok", "--name", "both").stdout
    assert "is taken" in cli("import", table, "--passed", "ok", "--name", "both", code=2).stderr
    assert [run.summary.passed for run in store.find("results")] == [False, True, True]
    assert not [problem for run in store.runs() for problem in check_run(run)]
    first = store.find("results/1")[0]
    assert kept_file(first) == table.read_bytes()
    assert "Cannot be retested or replayed" in "\n".join(describe_origin(origin_of(first)))


def test_one_bad_file_of_several_stores_nothing(cli, store, table):
    assert "does not exist" in cli("import", table, "gone", "--passed", "ok", code=2).stderr
    assert not store.path.exists()


def test_a_full_disk_leaves_the_store_as_it_was(store, stored, table, monkeypatch):
    stored()
    before, write = contents(store), writer.RunBatch.write

    def fill_up(self, name, run):
        if run.header.position == 3:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(self, name, run)

    monkeypatch.setattr(writer.RunBatch, "write", fill_up)
    with pytest.raises(StillframeError, match="No space"):
        import_files(table, passed="ok", store=store)
    assert contents(store) == before


def test_a_file_that_changes_while_it_is_read_is_refused(store, table):
    with read_files([table], passed="ok") as runs, pytest.raises(BadInput, match="changed"):
        table.write_text("{}")
        store_runs(store, runs)
    assert not len(store)


def test_a_run_reads_the_same_in_a_store_and_out_of_one(store, table, tmp_path, monkeypatch):
    monkeypatch.setattr(file_run, "_MAX_BUFFERED_BYTES", 12_000)
    (map := tmp_path / "map.toml").write_text('[run]\npassed = "ok"')
    import_files(table, map=map, store=store)
    with open_files(table, map=map) as [run]:
        entries = list(run.entries())
        assert entries == [run.entry(index) for index in range(len(entries))]
        assert list(run.events()) == list(store.find("results")[0].events())
        assert run.summary == store.find("results")[0].summary


def test_a_cassette_is_replayed_to_the_real_client(cli, samples):
    cli("import", samples / "vcr/anthropic-gzip-tools.yaml", "--name", "tape")
    agent = f"""
import anthropic, json, os, yaml
tape = yaml.safe_load(open({str(samples / "vcr/anthropic-gzip-tools.yaml")!r}))
asked = json.loads(tape["interactions"][0]["request"]["body"])
client = anthropic.Anthropic(api_key="none", base_url=os.environ["ANTHROPIC_BASE_URL"])
print(client.messages.create(**asked).usage.output_tokens)
"""
    assert cli("replay", "tape", "--", sys.executable, "-c", agent).stdout == "152\n"
