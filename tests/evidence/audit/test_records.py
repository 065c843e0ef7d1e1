"""Whether the files are the named ones, and whether the record is whole."""

import json
import shutil

import pytest

from stillframe._api.audit import audit
from stillframe._api.publish import Policy, publish
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.events import Note, Snapshot, to_entry
from stillframe._core.evidence.store.single_file import write_single_file
from tests.fixtures.bundles import chat, edit, fresh_sums

MAP = 'time = "ts"\n[run]\nby = "run"\n'


@pytest.fixture(autouse=True)
def _own_store(monkeypatch, store):
    monkeypatch.setenv("STILLFRAME_STORE", str(store.path))


def messages(result):
    return [finding.message for finding in result.findings]


def test_no_sample_raises_a_false_alarm(samples):
    for name in ("atif", "browser-use", "har", "inspect", "otel", "playwright", "vcr"):
        result = audit(samples / name)
        assert result.run_count >= len(list((samples / name).iterdir()))
        assert result.findings == []


def test_the_e2llm_log_is_the_one_that_its_checksums_name(cli, samples):
    out = cli("audit", samples / "e2llm/two_runs.log", "--by", "device").stdout
    assert "checksums name? Holds." in out and "3 other listed files" in out
    assert "7ae1d28a1e78254220fcead1f417d76e26296d595ab5d9f415c411f07a197a61" in out
    assert "58cf7d1c8a0994bb16649c159c29c59cdc899730e8ec1874736c826c6aae3490" in out
    assert "54% to 38%" in out and "SM-G991B" in out and "47 responses" in out
    assert len(messages(audit(samples / "e2llm"))) == 3


def test_a_line_taken_from_the_e2llm_log_shows_as_a_change_and_a_gap(samples, tmp_path):
    shutil.copyfile(samples / "e2llm/SHA256SUMS", tmp_path / "SHA256SUMS")
    lines = (samples / "e2llm/two_runs.log").read_bytes().splitlines(keepends=True)
    lines.remove(next(line for line in lines if b"[LEDGER 009]" in line))
    (tmp_path / "two_runs.log").write_bytes(b"".join(lines))
    changed, gap = audit(tmp_path / "two_runs.log").findings
    assert changed.message == "two_runs.log is not the file that SHA256SUMS names."
    assert (gap.message, gap.run) == ("There is a gap: seq 10 follows 8.", "two_runs/1")
    assert gap.step and gap.place.startswith("line ")


@pytest.mark.parametrize(
    ("rows", "told"),
    [
        ([("a", 1, 1), ("b", 2, 1), ("a", 3, 2), ("b", 4, 2)], None),
        ([("a", 1, 1), ("a", 2, 2), ("a", 4, 3)], "gap: seq 4 follows 2"),
        ([("a", 1, 1), ("a", 2, 2), ("a", 2, 2)], "duplicate of line 2"),
        ([("a", 1, 1), ("a", 2, 9), ("a", 3, 4)], "backwards, by 5.00 s"),
    ],
)
def test_gaps_duplicates_and_time_going_backwards(tmp_path, rows, told):
    (tmp_path / "map.toml").write_text(MAP)
    records = ({"run": run, "seq": seq, "ts": 1.7e9 + ts} for run, seq, ts in rows)
    (tmp_path / "log.jsonl").write_text("".join(json.dumps(it) + "\n" for it in records))
    found = audit(tmp_path / "log.jsonl", map=tmp_path / "map.toml").findings
    assert [(it.place, told in it.message) for it in found] == [("line 3", True)] * bool(told)


def test_a_run_counted_twice_is_found_but_rows_that_are_only_alike_are_not(tmp_path):
    (tmp_path / "plain.csv").write_text("task_id,ok\n7,yes\n7,yes\n")
    (tmp_path / "ids.csv").write_text("run_id,ok\n1,yes\n2,no\n1,yes\n")
    assert audit(tmp_path / "plain.csv", passed="ok").ok
    assert messages(audit(tmp_path / "ids.csv", passed="ok")) == ["It is a duplicate of ids/1."]


def test_the_same_action_twice_in_one_second_is_no_duplicate(tmp_path):
    (tmp_path / "map.toml").write_text(MAP)
    (tmp_path / "log.jsonl").write_text('{"run": 1, "ts": 1700000000, "do": "scroll"}\n' * 2)
    assert audit(tmp_path / "log.jsonl", map=tmp_path / "map.toml").ok


def test_groups_do_not_mind_letter_case(tmp_path):
    (path := tmp_path / "t.csv").write_text("Model,ok\nQwen,1\nsmol,1\nqwen,0\n")
    groups = audit(path, passed="ok", by="MODEL").groups
    assert [(it.name, it.run_count) for it in groups] == [("Qwen", 2), ("smol", 1)]


def test_a_torn_line_is_a_finding_and_the_rest_counts(tmp_path):
    (tmp_path / "log.jsonl").write_text('{"ok":true}\n{"ok":false}\n{"ok":tr')
    result = audit(tmp_path / "log.jsonl", passed="ok")
    assert (result.run_count, result.passed, result.answers["whole"]) == (2, 1, "fails")


def test_a_step_taken_from_a_trajectory_is_a_gap(samples, tmp_path):
    trajectory = json.loads((samples / "atif/nemo-example06.json").read_text())
    del trajectory["steps"][2]
    (tmp_path / "t.json").write_text(json.dumps(trajectory))
    assert "step_id 4 follows 2" in messages(audit(tmp_path / "t.json"))[0]


def test_a_folder_says_which_files_it_left_out(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"ok":true}\n{"ok":true}\n')
    (tmp_path / "b.jsonl").write_text('{"ok":true}\n{"ok":true}\n{"ok"\n{"ok":false}\n')
    (tmp_path / "settings.json").write_text('{"seed":1}')
    result = audit(tmp_path, passed="ok")
    assert result.run_count == 2 and "b.jsonl" in messages(result)[0] and len(result.findings) == 1
    assert any("settings.json" in remark.message for remark in result.remarks)


def test_a_series_that_lost_a_run_says_so(cli, stored, tmp_path):
    for code in (0, 1, 0):
        stored(*chat("hello"), series="tries", code=code)
    publish("tries", out=tmp_path / "best", policy=Policy(runs="3:3"))
    assert "shows 1 of 3 attempts (2 passed, 1 failed)" in cli("audit", "best").stdout
    cli("rm", "tries/2")
    assert messages(audit("tries")) == ["There is a gap: the series tries lacks run 2."]
    assert audit("tries/3").ok


def test_damage_in_the_store_is_a_finding(stored):
    journal = stored(*chat("hello"), name="run").folder / "journal"
    journal.write_bytes(journal.read_bytes()[:-30])
    answers = audit("run").answers
    assert answers["files"] == answers["whole"] == "fails"


def test_an_edited_bundle_fails_whether_or_not_it_can_still_be_read(published):
    folder = published(*chat("hello"))
    edit(folder / "claims.toml", "equals = 1", "equals = 10")
    fresh_sums(folder)
    result = audit(folder)
    assert [finding.about for finding in result.findings] == ["files", "numbers"]
    (folder / "runs/1/events.jsonl").write_text("[")
    assert audit(folder).answers["files"] == "fails"


def test_a_mistake_names_the_next_move(stored, tmp_path):
    (tmp_path / "log.csv").write_text("phone,ok\na,yes\n")
    stored(name="books")
    for target, options, told in [
        (tmp_path / "log.csv", {"passed": "ok", "by": "fone"}, "Try one of: .*phone"),
        (tmp_path / "log.csv", {}, "--map"),
        (tmp_path / "lost.csv", {}, "no run, file or folder"),
        ("boks", {}, "Did you mean books"),
        ("books", {"passed": "ok"}, "only for other tools"),
    ]:
        with pytest.raises(BadInput, match=told):
            audit(target, **options)


def test_a_frames_file_is_audited_as_a_run(stored, tmp_path):
    write_single_file(stored(*chat("go"), series="s"), path := tmp_path / "one.frames")
    result = audit(path)
    assert (result.run_count, result.ok, result.answers["files"]) == (1, True, "holds")


@pytest.mark.parametrize("target", ["s", "out"])
def test_the_hint_opens_the_run_that_has_the_finding(stored, cli, target):
    for price in "£1.00", "£2.00":
        page = Snapshot(url="http://shop.test/", text="Price: £1.00")
        stored(to_entry(page), *chat("go"), to_entry(Note(text=f"price: {price}")), series="s")
    cli("publish", "s", "--out", "out")
    said = cli("audit", target, code=1).stdout
    assert f"FINDING {target}/2, step 1" in said and f"stillframe view {target}/2 --step 1" in said
    assert cli("grep", "£2.00", target).stdout.startswith(f"{target}/2  step 1")
