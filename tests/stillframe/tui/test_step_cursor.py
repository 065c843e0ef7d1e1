import pytest

from stillframe.tui.step_cursor import LAST_STEP, StepCursor
from stillframe.tui.step_index import StepIndex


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
