import pytest

from stillframe._core.evidence.datamodel.entries import Exit
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.step_index import stored as index
from stillframe._core.evidence.step_index.stored import find_step, read_and_index, read_steps
from stillframe._core.evidence.store import StoredRun
from stillframe.tui.step_index import StepIndex
from tests.fixtures.long_runs import long_chat


@pytest.fixture
def run(store):
    with store.begin(Header(name="long")) as writer:
        writer.append(*long_chat(20))
        return writer.finish(Exit(code=0), read=read_and_index)


def test_any_step_opens_without_reading_the_journal(run, monkeypatch):
    steps = list(run.steps())
    assert run.summary.steps == len(steps) == 20
    monkeypatch.delattr(StoredRun, "_read_chain")
    assert [find_step(run, number) for number in (20, 1, 7)] == [steps[19], steps[0], steps[6]]
    assert StepIndex(run).load_step(19) == steps[19]
    assert find_step(run, 21) is None


def test_the_index_holds_no_second_copy(run, store):
    total = sum(path.stat().st_size for path in store.path.rglob("*") if path.is_file())
    assert (run.folder / "steps").stat().st_size < total / 20


@pytest.mark.parametrize("at", [3, 30, 300, -20, None])
def test_a_damaged_index_is_not_used(run, cli, at):
    shown = cli("show", "long", "--step", 20).stdout
    data = bytearray((run.folder / "steps").read_bytes())
    if at is None:
        del data[-5:]
    else:
        data[at] ^= 1
    (run.folder / "steps").write_bytes(data)
    assert find_step(run, 20) is None
    assert cli("show", "long", "--step", 20).stdout == shown


def test_other_dialects_make_it_anew(run, monkeypatch):
    monkeypatch.setattr(index, "_hash_code", lambda: b"a later release")
    assert find_step(run, 3) is None
    list(StepIndex(run).read())
    assert find_step(run, 3) == list(run.steps())[2]


def test_the_viewer_still_finds_damage_that_came_later(run):
    data = bytearray(run.journal_path.read_bytes())
    data[len(data) // 2] ^= 1
    run.journal_path.write_bytes(data)
    steps = StepIndex(run)
    assert not any(summary.is_damaged for summary in steps.summaries)
    list(steps.read())
    assert any(summary.is_damaged for summary in steps.summaries)


def test_all_steps_are_read_without_the_dialects(run, monkeypatch):
    steps = list(run.steps())
    monkeypatch.delattr(StoredRun, "cut_entries")
    assert list(read_steps(run)) == steps


@pytest.mark.parametrize("damaged", ["journal", "blob"])
def test_all_steps_show_damage_that_came_later(run, damaged):
    last_blob = run.blobs.loose_path(list(run.blob_uses())[-1].address)
    path = run.journal_path if damaged == "journal" else last_blob
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    steps = list(read_steps(run))
    assert steps == list(run.steps())
    assert any(getattr(it, "by", None) == "damage" for step in steps for it in step.events)
