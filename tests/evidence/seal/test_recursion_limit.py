"""Deep records need a raised recursion limit, and the caller must get its own back."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from stillframe._api.publish import publish, seal, verify
from stillframe._core.evidence.base.cluster import _run_on_worker, _version
from stillframe._core.evidence.base.errors import Damage
from stillframe._core.evidence.bundle.run import open_bundle_runs
from stillframe._core.evidence.datamodel.events import Note, to_entry
from tests.fixtures.bundles import chat

LIMIT = 1001


def deep_note():
    value = "ann@shop.test"
    for _ in range(490):
        value = [value]
    return to_entry(Note(by="agent", text="deep", data=value))


@pytest.fixture(autouse=True)
def low_limit():
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(LIMIT)
    yield
    sys.setrecursionlimit(before)


@pytest.fixture
def bundle(stored, cli):
    """Published by another process, so that nothing has touched this one's limit."""
    for _ in range(2):
        stored(*chat("hello"), deep_note(), series="s")
    cli("publish", "s", "--out", "out")
    return cli.folder / "out"


@pytest.mark.parametrize("run_count", [1, 3], ids=["workers for batches", "workers for runs"])
def test_sealing_gives_the_limit_back(stored, store, monkeypatch, run_count):
    monkeypatch.setattr("stillframe._core.evidence.seal.records._BATCH_SIZE", 100)
    for _ in range(run_count):
        stored(*chat("hello"), deep_note(), series="s")
    assert verify("s", expect=seal("s", store=store).root, store=store).ok
    assert sys.getrecursionlimit() == LIMIT


def test_a_seal_that_fails_gives_the_limit_back(stored, store):
    journal = stored(*chat("hello"), name="a").folder / "journal"
    journal.write_bytes(journal.read_bytes().replace(b"hello", b"jello"))
    with pytest.raises(Damage):
        seal("a", store=store)
    assert sys.getrecursionlimit() == LIMIT


def test_threads_that_seal_at_once_give_the_limit_back(stored, store):
    ids = [stored(deep_note()).header.id for _ in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda run: seal(run, store=store).root, ids))) == 8
    assert sys.getrecursionlimit() == LIMIT


def test_publishing_gives_the_limit_back(stored, store, tmp_path):
    stored(*chat("hello"), deep_note(), name="a")
    publish("a", out=tmp_path / "out", store=store)
    assert sys.getrecursionlimit() == LIMIT


def test_verifying_a_bundle_gives_the_limit_back(bundle):
    assert verify(bundle).ok
    assert sys.getrecursionlimit() == LIMIT


def test_the_reader_of_a_bundle_keeps_its_limit_between_records(bundle):
    run, _ = open_bundle_runs(bundle)
    for records in run.events(), run.entries():
        assert {sys.getrecursionlimit() for _ in records} == {LIMIT}


def test_a_cluster_worker_gets_its_limit_back():
    assert _run_on_worker(_version(), {}, pickle.dumps(sys.getrecursionlimit)) > LIMIT
    assert sys.getrecursionlimit() == LIMIT
