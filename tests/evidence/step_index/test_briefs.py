import pytest

from stillframe._core.evidence.datamodel.entries import Exit
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.run_brief import load_brief
from stillframe._core.evidence.step_index.briefs import (
    BriefReader,
    read_and_cache,
    read_brief,
    read_from_index,
)
from tests.fixtures.long_runs import long_chat
from tests.fixtures.viewer import asking


@pytest.fixture
def run(store):
    with store.begin(Header(name="long")) as writer:
        writer.append(*long_chat(20), *asking(99, "And now?", "It costs £5."))
        return writer.finish(Exit(code=0), read=read_and_cache)


def test_the_cache_and_the_index_give_what_a_full_reading_does(run):
    whole = BriefReader(run).read(run.events())
    assert whole.attempt.task and whole.tokens
    assert whole.attempt.answer == "It costs £5."
    assert load_brief(run) == whole
    assert read_from_index(run) == whole


@pytest.mark.parametrize("length", [0, 10, 30, -1])
def test_a_damaged_cache_is_made_again(run, length):
    brief, path = load_brief(run), run.folder / "brief"
    path.write_bytes(path.read_bytes()[:length])
    assert load_brief(run) is None
    assert read_brief(run) == brief == load_brief(run)
