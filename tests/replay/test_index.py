import tracemalloc

from stillframe._core.evidence.datamodel.entries import Chunk, End, Reply, Request
from stillframe._core.replay import questions
from stillframe._core.replay.index import Index
from stillframe._core.replay.tape import Tape
from stillframe._core.replay.volatile import Bindings, Period


def request(number):
    return Request(call=number, tap="T", method="GET", target=f"/{number % 1500}")


def held_after_replaying(stored, calls):
    """The bytes that Python holds. SQLite's own are bounded by its cache."""
    each = ((request(n), Reply(call=n, status=200), Chunk(call=n), End(call=n)) for n in calls)
    run = stored(*(entry for call in each for entry in call))
    tracemalloc.start()
    try:
        tape = Tape(Index(run), Bindings(Period(0, 0, 0), b"", {}, strict=True))
        for number in calls:
            call = tape.begin("T", questions.of_request(request(number), None))
            assert {tape.index.entry(index).call for index, _ in tape.due(call)} == {number}
        assert tape.awaited is None
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def test_a_call_costs_a_replay_only_a_few_bytes(stored):
    short, long = (held_after_replaying(stored, range(calls)) for calls in (300, 2300))
    assert (long - short) / 2000 < 60
