import json
import pickle
import random
import stat
import zlib
from contextlib import closing

import pytest
import zstandard

from stillframe._api.publish import publish, seal, verify
from stillframe._core.evidence.datamodel.entries import Chunk, Damaged, Exit, Output, Request
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.store import Store, blobs, files, pack
from stillframe._core.evidence.store.check import check_run
from stillframe._core.evidence.store.files import FileLock
from stillframe._core.evidence.store.pack import folder_size
from tests.fixtures.bundles import chat


def page(seed, size=6000):
    return random.Random(seed).randbytes(size // 2).hex().encode()


def pages(*seeds, size=6000):
    return [Chunk(call=seed, body=page(seed, size)) for seed in seeds]


def reading(store):
    runs = Store(store.path).runs()
    return {run.header.label: (run.header, run.summary, list(run.entries())) for run in runs}


def on_disk(store):
    """All the bytes in a store, with whatever is compressed in it undone."""
    found = []
    for path in filter(lambda path: path.is_file(), store.path.rglob("*")):
        found.append(data := path.read_bytes())
        for part in data.split(zstandard.FRAME_HEADER)[1:]:
            unpacker = zstandard.ZstdDecompressor().decompressobj()
            found.append(unpacker.decompress(zstandard.FRAME_HEADER + part))
    return b"".join(found)


def block_files(store):
    return [store.layout.blocks / name for name in store.layout.blobs.block_names()]


def spoil(path, at=-40):
    data = bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)


def test_a_packed_store_reads_the_same(stored, store):
    lines = [Output(stream="stdout", body=b"line %d" % n) for n in range(3000)]
    odd = Request(method="GET", target="/\udcff")
    stored(*pages(1, 2), *lines, odd, *pages(3, 4, size=1_500_000), name="long")
    stored(*pages(2), name="short")
    before = reading(store)
    assert store.pack().damaged == []
    assert reading(store) == before
    assert not list(store.path.glob("blobs/*"))
    [run], entries = Store(store.path).find("long"), before["long"][2]
    for index in 3004, 0, 3003, 1500, 3002, 1, -1:
        assert run.entry(index) == entries[index]
    assert pickle.loads(pickle.dumps(run)).entry(0) == entries[0]
    assert run.is_packed()
    assert check_run(run) == []
    assert {stat.S_IMODE(path.stat().st_mode) for path in store.path.rglob("*")} == {0o600, 0o700}


@pytest.mark.parametrize("after_each", [False, True])
def test_pages_that_are_nearly_the_same_take_little_more_than_one(stored, store, after_each):
    deflated = 0
    for run in range(12):
        bodies = [b"%d %b" % (run, page(seed, 100_000)) for seed in range(4)]
        deflated += sum(len(zlib.compress(body)) for body in bodies)
        stored(*(Chunk(call=call, body=body) for call, body in enumerate(bodies)))
        if after_each:
            store.pack()
    assert store.pack().after == folder_size(store.path) < deflated / 10


def test_packing_changes_no_root(stored, store, tmp_path):
    stored(*chat("word " * 2000), series="s")
    root = seal("s", store=store.path).root
    store.pack()
    assert verify("s", expect=root, store=store.path).ok
    assert verify(publish("s", out=tmp_path / "out", store=store.path).folder, expect=root).ok


def test_a_second_pack_writes_no_block(stored, store):
    stored(*pages(1))
    store.pack()
    before = block_files(store)
    stored(*pages(1))
    store.pack()
    assert block_files(store) == before
    assert not list(store.path.glob("blobs/*"))


def test_a_reader_and_a_recorder_go_on_across_a_pack(stored, store):
    run = stored(*pages(1, 2, 3))
    entries = run.entries()
    assert next(entries) == run.entry(0) == pages(1)[0]
    with store.begin(Header()) as writer:
        writer.append(*pages(4))
        Store(store.path).pack()
        writer.append(*pages(1, 5))
        assert list(writer.finish(Exit()).entries())[:3] == pages(4, 1, 5)
    assert next(entries) == run.entry(1) == pages(2)[0]


def test_a_recorder_does_not_wait_for_a_sweep(store):
    with store.begin(Header()) as writer:
        with store.layout.blobs.lock_exclusive():
            writer.append(*pages(1))
        assert writer.finish(Exit()).entry(0) == pages(1)[0]


def test_a_body_that_is_named_again_while_it_is_being_freed_stays(stored, store):
    with store.begin(Header(name="new")) as writer:
        stored(*pages(1)).folder.rename(store.layout.drafts / "removed")

        def meanwhile(items, what, total):
            yield from items
            if what == "Reading":
                writer.append(*pages(1))

        store.pack(meanwhile)
    assert store.find("new")[0].entry(0) == pages(1)[0]


def test_removing_a_packed_run_deletes_what_only_it_held(stored, store):
    private = stored(*pages(1, 2), Output(stream="stdout", body=b"hunter2"))
    stored(*pages(2, 3), name="kept")
    store.pack()
    assert page(1) in on_disk(store)
    assert store.remove(private) is None
    assert page(1) not in on_disk(store)
    assert b"hunter2" not in on_disk(store)
    assert reading(store)["kept"][2][:2] == pages(2, 3)


def test_rm_says_when_it_could_not_free_and_pack_does_it_later(cli, stored, store):
    stored(*pages(1), name="private")
    with closing(files.FileLock(store.layout.blocks)):
        done = cli("rm", "private", "--json")
    assert "still on disk" in done.stderr
    assert json.loads(done.stdout)["freed"] is False
    assert page(1) in on_disk(store)
    assert "Packed" in cli("pack").stdout
    assert page(1) not in on_disk(store)


@pytest.mark.parametrize("at", [30, -40], ids=["table", "stream"])
def test_a_damaged_block_costs_only_its_runs(cli, stored, store, monkeypatch, at):
    monkeypatch.setattr(pack, "_REWRITE_BUDGET", 0)
    stored(*pages(1), name="hurt")
    store.pack()
    [block] = block_files(store)
    stored(*pages(2), name="whole")
    store.pack()
    spoil(block, at)
    [problem] = cli.json("verify", code=1)["problems"]
    assert problem["run"] == "hurt"
    assert block.name in problem["message"]
    assert reading(store)["whole"][2][0] == pages(2)[0]
    # Recording the same body again mends the run, and the next pack drops the block.
    stored(*pages(1))
    assert Store(store.path).pack().damaged == []
    assert not block.exists()
    assert verify(store=store.path).ok


def test_a_damaged_block_is_kept_while_a_run_needs_it(stored, store):
    private, hurt = stored(*pages(1)), stored(*pages(2))
    store.pack()
    [block] = block_files(store)
    spoil(block)
    store = Store(store.path)
    assert "is damaged" in store.remove(private)
    assert store.pack().damaged == [str(block)]
    assert store.remove(hurt) is None
    assert block_files(store) == []


def test_a_damaged_journal_is_left_as_it_is(stored, store):
    run = stored(*pages(1), Output(stream="stdout", body=b"x" * 100))
    spoil(journal := run.folder / "journal", -120)
    before = journal.read_bytes()
    assert store.pack().damaged == [str(journal)]
    assert journal.read_bytes() == before


def test_a_damaged_segment_costs_only_its_entries(stored, store):
    lines = [Output(stream="stdout", body=b"%d" % n) for n in range(3000)]
    run = stored(*lines)
    store.pack()
    spoil(run.folder / "journal", (run.folder / "journal").stat().st_size // 2)
    entries = list(run.entries())[:-1]
    assert sum(type(entry) is Damaged for entry in entries) == 1024
    assert all(type(a) is Damaged or a == b for a, b in zip(entries, lines, strict=True))


def test_the_index_is_only_a_hint(stored, store):
    stored(*pages(1, 2))
    store.pack()
    before, index = reading(store), (store.layout.blocks / "index").read_bytes()
    (store.layout.blocks / "index").unlink()
    assert reading(store) == before
    store.pack()
    assert (store.layout.blocks / "index").read_bytes() == index


def test_a_body_larger_than_a_block_gets_its_own(stored, store):
    large = Chunk(body=bytes(blobs.MAX_BLOCK_SIZE + 1))
    stored(*pages(1), large, name="run")
    store.pack()
    assert reading(store)["run"][2][:2] == [*pages(1), large]


def test_recording_packs_the_new_runs_once_that_is_due(cli, stored, store):
    stored(*pages(3), name="small")
    cli("record", "--", "true")
    assert not block_files(store)
    large = Chunk(body=random.Random(0).randbytes(3 << 20))
    stored(large, name="large")
    before = reading(store)
    assert store.needs_packing()
    cli("record", "--", "true")
    assert not store.needs_packing() and not list(store.layout.blobs.list_loose())
    assert reading(store).items() >= before.items()


def test_packing_by_itself_keeps_one_copy_and_leaves_the_rest_to_pack(stored, store):
    large = Chunk(body=random.Random(0).randbytes(3 << 20))
    for name in "first", "second":
        stored(large, *pages(3), name=name)
        store.pack_if_due()
    assert sum(path.stat().st_size for path in block_files(store)) < len(large.body) * 1.1
    before, hasty = reading(store), block_files(store)
    store.pack()
    assert reading(store) == before and not set(hasty) & set(block_files(store))


def test_packing_by_itself_never_waits_for_a_pack(stored, store):
    stored(Chunk(body=random.Random(0).randbytes(3 << 20)))
    with FileLock(store.layout.blocks):
        store.pack_if_due()
    assert store.needs_packing()
