import os
import random
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.entries import (
    Chunk,
    Damaged,
    End,
    Exit,
    Output,
    Reply,
    Request,
)
from stillframe._core.evidence.datamodel.events import Check, to_entry
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.store import Store, frames
from stillframe._core.evidence.store.check import check_run
from stillframe._core.evidence.store.journal import write_head
from stillframe._core.evidence.store.writer import CompleteRun

PAGE = random.Random(0).randbytes(3000).hex().encode()
CALL = [
    Request(call=1, tap="T", method="GET", target="/page", headers=(("X", "\xff"),)),
    Reply(call=1, status=200),
    Chunk(call=1, body=PAGE),
    End(call=1),
    Output(stream="stdout", body=b"\xff done"),
    to_entry(Check(name="found", ok=False, by="agent")),
]


def files_of(store):
    return sorted(p for p in store.path.rglob("*") if p.is_file() and p.name != ".gitignore")


def reading(store):
    return [(run.header, run.summary, list(run.entries())) for run in store.runs()]


def test_a_run_reads_back_as_written(stored, store):
    stored(*CALL, name="é x", command=("agent", "\udcff"))
    [run] = store.find("é x")
    assert list(run.entries()) == [*CALL, Exit(time=1.0, code=0)]
    assert run.header.command == ("agent", "\udcff")
    assert run.entry(2) == CALL[2]
    assert run.summary.passed is False
    assert check_run(run) == []


def test_a_run_is_the_same_bytes_whether_recorded_or_added_whole(stored, store, monkeypatch):
    monkeypatch.setattr("secrets.token_hex", lambda size: "ab" * size)
    recorded = stored(*CALL, command=("agent", "\udcff"))
    store.add([CompleteRun(recorded.header, recorded.entries(), recorded.summary)])
    _, added = store.runs()
    for name in "journal", "head":
        assert (added.folder / name).read_bytes() == (recorded.folder / name).read_bytes()


def test_a_body_is_stored_once_and_goes_with_its_last_run(stored, store):
    first, second = stored(*CALL), stored(*CALL)
    [blob] = store.path.glob("blobs/*/*")
    store.remove(first)
    assert check_run(second) == []
    store.remove(second)
    assert not blob.exists()


def test_removing_frees_the_blobs_while_another_run_is_recorded(stored, store):
    old = stored(*CALL)
    with store.begin(Header()) as writer:
        assert store.remove(old) is None
        assert not list(store.path.glob("blobs/*/*"))
        with pytest.raises(BadInput, match="is being recorded"):
            store.remove(*store.find("last"))
        writer.append(*CALL)
        assert check_run(writer.finish(Exit(code=0))) == []


def test_a_child_process_does_not_keep_a_finished_run_locked(store):
    writer = store.begin(Header())
    [folder] = (store.path / "runs").iterdir()
    locks = [n for n in range(3, 1024) if is_open_on(n, folder)]
    # As any child has them, between its fork and its exec.
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=locks):
        store.remove(writer.finish(Exit(code=0)))
    assert locks
    assert not folder.exists()


def is_open_on(descriptor, path):
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except OSError:
        return False


def test_entries_read_in_any_order_past_damage_and_a_pack(stored, store):
    lines = [Output(stream="stdout", body=b"%d " % n * (n % 90)) for n in range(1100)]
    whole, harmed = stored(*lines), stored(*lines)
    journal = harmed.folder / "journal"
    journal.write_bytes(journal.read_bytes().replace(b"500 500", b"501 500", 1))
    order = random.Random(0).sample(range(len(lines)), len(lines))
    for _ in "loose", "packed":
        assert [whole.entry(n) for n in order] == [lines[n] for n in order]
        assert [n for n in order if harmed.entry(n) != lines[n]] == [500]
        store.pack()


def test_the_store_is_private(stored, store):
    stored(*CALL)
    modes = {stat.S_IMODE(path.stat().st_mode) for path in [store.path, *store.path.rglob("*")]}
    assert modes == {0o600, 0o700}
    assert (store.path / ".gitignore").read_text() == "*\n"


def test_runs_are_found_by_name_id_series_and_place(stored, store):
    named = stored(name="one")
    series = [stored(series="s") for _ in range(3)]
    store.remove(series[1])

    def ids(reference):
        return [run.header.id for run in store.find(reference)]

    assert ids("one") == ids(named.header.id[:8].upper()) == [named.header.id]
    assert ids("s") == [series[0].header.id, series[2].header.id]
    assert ids("s/3") == ids("last") == [series[2].header.id]
    for unknown in "s/2", "", "one/0":
        with pytest.raises(BadInput, match="no run"):
            store.find(unknown)
    with pytest.raises(BadInput, match="Did you mean one"):
        store.find("oen")


@pytest.mark.parametrize(
    "header",
    [{"name": "one"}, {"series": "one"}, {"name": "s"}, {"name": "last"}, {"series": "a/b"}],
)
def test_a_taken_or_impossible_name_is_refused(stored, store, header):
    stored(name="one")
    stored(series="s")
    with pytest.raises(BadInput, match=r"is taken|cannot be a name"):
        store.begin(Header(**header))
    assert len(store) == 2


def test_writers_at_once_get_their_own_places(stored, store):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: stored(*CALL, series="s"), range(16)))
    runs = store.find("s")
    assert [run.header.position for run in runs] == list(range(1, 17))
    assert not any(map(check_run, runs))


def test_a_folder_of_other_files_is_not_taken_over(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(BadInput, match="other files"):
        Store(tmp_path).begin(Header())


def test_a_newer_store_is_refused(stored, store):
    stored()
    (store.path / "format").write_text("stillframe store 99\n")
    with pytest.raises(BadInput, match="Upgrade stillframe"):
        Store(store.path)


@pytest.mark.parametrize("tail", [b"", frames.encode_frame(b"torn")[:-1], bytes(100)])
def test_a_torn_tail_is_an_unfinished_run(store, tail):
    with store.begin(Header()) as writer:
        writer.append(*CALL)
        [run] = store.find("last")
        assert run.summary.ending == "recording"
        before = {path: path.read_bytes() for path in run.folder.iterdir()}
    for path, content in before.items():
        path.write_bytes(content + tail * (path.name == "journal"))
    [run] = store.find("last")
    assert (run.summary.ending, run.summary.passed) == ("unfinished", None)
    assert list(run.entries()) == CALL
    assert check_run(run) == []


def test_damage_costs_one_entry_and_the_rest_stays_readable(stored):
    run = stored(*CALL)
    journal = run.folder / "journal"
    journal.write_bytes(journal.read_bytes().replace(b"/page", b"/pagf"))
    damaged, *rest = run.entries()
    assert isinstance(damaged, Damaged)
    assert rest[:-1] == CALL[1:]
    assert [problem.step for problem in check_run(run)] == [1]


def test_an_edit_with_fresh_checksums_breaks_the_chain(stored):
    run = stored(*CALL)
    journal = run.folder / "journal"
    with journal.open("rb") as file:
        edited = file.readline() + b"".join(
            frames.encode_frame(payload.replace(b"done", b"fine"))
            for _, payload in frames.scan_frames(file)
        )
    journal.write_bytes(edited)
    assert "hash chain" in check_run(run)[0].message


def test_an_outcome_edited_in_the_head_is_caught(stored, store):
    run = stored(*CALL)
    write_head(run.folder, replace(run.head, summary=replace(run.summary, checks=())))
    assert "another outcome" in check_run(*store.find("last"))[0].message


def test_recording_a_body_again_mends_its_blob(stored, store):
    first = stored(*CALL)
    next(store.path.glob("blobs/*/*")).write_bytes(b"")
    assert check_run(first)
    stored(*CALL)
    assert check_run(first) == []


def harmed(content, rng):
    for position in rng.sample(range(len(content)), min(len(content), 300)):
        flipped = bytearray(content)
        flipped[position] ^= 1 << rng.randrange(8)
        yield bytes(flipped)
        yield content[:position]


def test_any_flipped_bit_or_cut_is_reported_or_changes_nothing(stored, store):
    stored(*CALL, name="run")
    whole, rng = reading(store), random.Random(1)
    for path in files_of(store):
        content = path.read_bytes()
        for changed in harmed(content, rng):
            path.unlink()  # ext4 flushes a file that is written over, which is slow.
            path.write_bytes(changed)
            try:
                reported = any(map(check_run, Store(store.path).runs()))
            except BadInput:  # The version number itself was hit.
                reported = True
            assert reported or reading(store) == whole, path
        path.write_bytes(content)
