import pytest

from stillframe._core.evidence.datamodel.entries import Exit
from stillframe._core.evidence.datamodel.events import Turn
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.step_index.folding import choose_folded, fold_step
from stillframe._core.evidence.step_index.stored import open_steps, read_and_index
from stillframe._core.evidence.store.blobs import BlobReader
from tests.fixtures.long_runs import long_chat


@pytest.mark.parametrize(
    ("sizes", "folded"),
    [
        ([], []),
        ([900_000], []),
        ([150_000, 10, 900_000], []),
        ([900_000, 10], [0]),
        ([10, 150_000, 10, 150_000, 10, 10, 10], [1, 2, 3]),
        ([150_000, 150_000, 10, 10], [0, 1]),
    ],
)
def test_only_a_very_long_history_is_folded_and_its_short_ends_stay(sizes, folded):
    turns = [Turn(role="user", text="x" * size) for size in sizes]
    assert list(choose_folded(len(turns), turns.__getitem__)) == folded


def test_folded_messages_are_not_read_from_the_store(store, monkeypatch):
    with store.begin(Header(name="long")) as writer:
        writer.append(*long_chat(20, lambda number: f"Page {number} " + "word " * 20_000))
        run = writer.finish(Exit(code=0), read=read_and_index)
    expected = [fold_step(step) for step in run.steps()]
    reads, get = [], BlobReader.get
    monkeypatch.setattr(BlobReader, "get", lambda *given: reads.append(given) or get(*given))
    with open_steps(run) as steps:
        assert steps.reader.load_folded(steps.places[-1]).folded == range(37)
        assert 0 < len(reads) < 8
        assert list(map(steps.reader.load_folded, steps.places)) == expected
