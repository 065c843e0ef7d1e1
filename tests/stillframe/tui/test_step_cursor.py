import pytest

from stillframe._core.evidence.datamodel.entries import Exit
from stillframe._core.evidence.run import Header
from stillframe.tui.step_cursor import LAST_STEP, StepCursor
from stillframe.tui.step_index import StepIndex
from tests.fixtures.viewer import asking


@pytest.fixture
def steps(shop):
    """The index of a run of three steps, with none of them read yet."""
    return StepIndex(shop())


def test_it_waits_for_a_step_that_is_yet_to_be_read(steps):
    cursor, reading = StepCursor(steps, start=2), steps.read()
    next(reading)
    cursor.go_to(cursor.pending)
    assert (cursor.current, cursor.is_waiting()) == (None, True)
    next(reading)
    assert not cursor.is_waiting()
    cursor.go_to(cursor.pending)
    assert (cursor.number, cursor.pending) == (2, None)


def test_moves_beyond_what_is_read_add_up(steps):
    cursor = StepCursor(steps)
    next(steps.read())
    for _ in range(3):
        cursor.move(1)
    assert (cursor.number, cursor.pending) == (1, 3)


def test_it_stops_at_both_ends_of_a_finished_run(steps):
    cursor = StepCursor(steps)
    list(steps.read())
    cursor.mark_fully_read()
    cursor.go_to(LAST_STEP)
    cursor.move(1)
    assert (cursor.number, cursor.is_following) == (3, False)
    cursor.go_to(1)
    cursor.move(-1)
    assert cursor.number == 1


def test_it_follows_a_run_to_the_last_steps_that_came_as_it_ended(store):
    with store.begin(Header(name="live")) as writer:
        writer.append(*asking(1, "One?", "Yes."))
        cursor = StepCursor(StepIndex(store.find("live")[0]), start=LAST_STEP)
        list(cursor.steps.read())
        cursor.mark_fully_read()
        writer.append(*asking(2, "Two?", "Yes."), *asking(3, "Three?", "Yes."))
        writer.finish(Exit(code=0))
    for _ in cursor.steps.read():
        cursor.go_to(LAST_STEP)
        assert cursor.is_following
    cursor.go_to(LAST_STEP)
    assert (cursor.number, cursor.is_following) == (3, False)
