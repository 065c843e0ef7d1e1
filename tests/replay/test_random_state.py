"""A recorded or replayed block seeds `random`, and then gives the caller's state back."""

import os
import random
from contextlib import suppress
from urllib.request import urlopen

import pytest

import stillframe
from stillframe._core.evidence.datamodel.entries import End, Facts, Reply, Request
from stillframe._core.evidence.run import Tap


@pytest.mark.parametrize("error", [None, ZeroDivisionError])
def test_the_callers_random_numbers_go_on_after_a_block(store, error):
    def draw():
        numbers.append(random.random())
        if error:
            raise error

    numbers = []
    before = random.getstate()
    with suppress(ZeroDivisionError), stillframe.record(store=store) as block:
        draw()
    assert random.getstate() == before
    with suppress(ZeroDivisionError), stillframe.replay(block.run):
        draw()
    assert random.getstate() == before
    assert numbers[0] == numbers[1] != random.random()


def test_numpy_is_left_alone(store):
    numpy = pytest.importorskip("numpy")
    numpy.random.seed(42)
    with stillframe.record(store=store) as block:
        drawn = [numpy.random.random()]
    with stillframe.replay(block.run):
        drawn.append(numpy.random.random())
    drawn.append(numpy.random.random())
    assert drawn == list(numpy.random.RandomState(42).random(3))


def test_a_block_of_the_first_release_draws_the_same_numbers(stored):
    # The seed and the number are from a run that the first release recorded.
    run = stored(
        Facts.of("clock", {"seed": 1340083425, "marks": {}, "utc_offset": 0}),
        Request(call=1, tap="API", method="POST", target="/r", body=b"0.666046530417235"),
        Reply(call=1, status=204),
        End(call=1),
        taps=(Tap(name="API", url="http://127.0.0.1:1"),),
    )
    with stillframe.replay(run):
        urlopen(os.environ["API"] + "/r", str(random.random()).encode()).close()
