import tracemalloc

from stillframe._core.evidence.datamodel.entries import Chunk, End, Reply, Request
from stillframe._core.replay.match.index import TrafficIndex
from stillframe._core.replay.match.matcher import RequestMatcher
from stillframe._core.replay.match.request_key import http_key
from stillframe._core.replay.match.volatile import Bindings


def request(number):
    return Request(call=number, tap="T", method="GET", target=f"/{number % 1500}")


def held_after_replaying(stored, calls):
    """The bytes that Python holds. SQLite's own are bounded by its cache."""
    each = ((request(n), Reply(call=n, status=200), Chunk(call=n), End(call=n)) for n in calls)
    run = stored(*(entry for call in each for entry in call))
    tracemalloc.start()
    try:
        matcher = RequestMatcher(TrafficIndex(run), Bindings({}, strict=True))
        for number in calls:
            call = matcher.match_request("T", http_key(request(number), None))
            assert {matcher.index.entry(index).call for index in matcher.take_reply(call)} == {
                number
            }
        assert matcher.first_pending is None
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def test_a_call_costs_a_replay_only_a_few_bytes(stored):
    short, long = (held_after_replaying(stored, range(calls)) for calls in (300, 2300))
    assert (long - short) / 2000 < 60
