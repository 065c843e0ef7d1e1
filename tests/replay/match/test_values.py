"""The parts of binding that need no agent: the search for draws, times, guesses and streams."""

import json
import random
import uuid
from datetime import UTC, datetime

import pytest

from stillframe._core.evidence.base import aws_event_stream
from stillframe._core.evidence.datamodel.entries import Request
from stillframe._core.recorder.draws.crossed import DrawFinder
from stillframe._core.recorder.draws.feed import Draw, DrawFeed
from stillframe._core.replay.match.values.align import Change, find_changes
from stillframe._core.replay.match.values.drawn import DrawPairs
from stillframe._core.replay.match.values.shapes import ShapeGuesser, period
from stillframe._core.replay.match.values.timestamps import Present, are_both_present
from stillframe._core.replay.match.volatile import Bindings

NOON = datetime(2026, 3, 4, 12, 0, 30, tzinfo=UTC).timestamp()
DAY = 86_400
OLD, NEW = b"0b8f1c52-7a34-4e19-9d60-5f2a8c7e3b41", b"d93e6a07-21c8-4b5f-8e74-c10b9f6d2a35"


@pytest.mark.parametrize(
    ("kind", "source", "write"),
    [
        ("uuid", "", lambda digits: f"{uuid.UUID(digits)}-a"),
        ("uuid", "", lambda digits: f"tab{digits[:4]} {digits[-5:]}face"),
        ("uuid", "", lambda digits: f"{digits[:8]}0, {digits[-8:]}, {digits}"),
        ("uuid", "", lambda digits: f"a{digits[-6:]} {str(uuid.UUID(digits))[:13].upper()}"),
        ("bytes", "", lambda digits: f"{digits[:9]}{digits[:12]}f"),
        ("number", "randint(0,9999)", lambda number: f"code {number}, or {int(number):04}"),
    ],
)
def test_any_two_draws_are_paired_whatever_they_have_in_common(tmp_path, kind, source, write):
    def draw():
        if kind == "number":
            return str(generator.randrange(10 ** generator.randint(1, 4)))
        return "".join(generator.choices("0a1f", k=3)) + generator.randbytes(15).hex()[1:]

    generator = random.Random(1)
    feed = DrawFeed(tmp_path)
    for _ in range(100):
        then, now = draw(), draw()
        finder = DrawFinder(feed)
        feed._draws.clear()
        (tmp_path / "draws").write_text(f"process\t\t\t\n{kind}\tplan\t{source}\t{then}\n")
        finder.observe([Request(method="POST", target="/", body=write(then).encode())])
        current = [Draw(kind, "plan", 0, source, now)]
        pairs = DrawPairs(finder.finish().pieces, lambda start, draws=current: draws[start:])
        changes = find_changes(write(then).encode(), write(now).encode(), pairs.explain)
        assert changes is not None, (then, now)
        assert pairs.is_current(now.encode())
    feed.close()


def test_ten_bytes_are_known_as_the_end_of_a_ulid():
    draw = Draw("bytes", "plan", 0, "", "4e199d605f2a8c7e3b41")
    assert DrawPairs([], lambda start: [draw][start:]).is_current(b"9RCSTR2Z5A67WET1")


def test_a_uuid_is_known_as_shortuuid_writes_it():
    draw = Draw("uuid", "plan", 0, "", uuid.UUID(OLD.decode()).hex)
    assert DrawPairs([], lambda start: [draw][start:]).is_current(b"45EsyVtPkrQHSjazTV4bx3")


@pytest.mark.parametrize(
    ("then", "another"),
    [
        ("2026-03-04", "2026-03-05"),
        ("2026-03-04T12:00:30.5Z", "2026-03-04T12:00:30.6Z"),
        ("2026-03-04 14:00", "2026-03-04 14:01"),
        (str(int(NOON * 1000) + 550), str(int(NOON * 1000) + 552)),
        ("2:00:30 PM", "2:00:30 AM"),
        ("Wednesday, March 4, 2026", "March 4, 2025"),
        ("04.03.2026", "05.03.2026"),
        ("20260304_120030", "20260304_120031"),
    ],
)
def test_a_timestamp_must_show_a_reading(then, another):
    present = Present([NOON - 3600, NOON + 0.55], utc_offset=7200)
    assert present.find_formats(then)
    assert not present.find_formats(another)


@pytest.mark.parametrize(
    ("recorded", "same", "other"),
    [
        (b"2026-03-04", b"2026-03-05", b"05/03/2026"),
        (b"04/03/2026", b"05/03/2026", b"03/05/2026"),
        (b"2026-03-04 14:00", b"2026-03-05 14:00", b"2026-03-05 12:00"),
    ],
)
def test_both_times_must_have_one_format_and_zone(recorded, same, other):
    then, now = Present([NOON], 7200), Present([NOON + DAY], 7200)
    assert are_both_present(recorded, then, same, now)
    assert not are_both_present(recorded, then, other, now)


@pytest.mark.parametrize(
    ("recorded", "current", "kinds"),
    [
        (b"/page?_=a1", b"/page?_=b22", ["cachebuster"]),
        (b"save /tmp/x1/a.pdf", b"save /tmp/y22/a.pdf", ["path"]),
        (b"save /tmp/x1/a.pdf", b"save /tmp/y22/b.pdf", None),
        (b"shot_20260304_120040.png", b"shot_20260305_120031.png", ["time"]),
        (b"shot_20260304_120040.png", b"shot_20260305_110031.png", None),
        (OLD + b" " + OLD, NEW + b" " + NEW, ["uuid", "uuid"]),
        (OLD + b" " + OLD, NEW + b" " + OLD, None),
        (OLD, b"11111111-2222-4333-8444-55555555555a", None),
    ],
)
def test_what_is_guessed_by_its_shape(recorded, current, kinds):
    task = b"ORDER=11111111-2222-4333-8444-55555555555A"
    now = [period(NOON + DAY, NOON + DAY, 0)]
    guesser = ShapeGuesser(task, period(NOON, NOON + 10, 0), lambda: now)
    changes = find_changes(recorded, current, lambda *at: guesser.explain(*at, lambda _: False))
    assert (changes and [change.kind for change in changes]) == kinds


def bound(*changes):
    bindings = Bindings({})
    for change in changes:
        bindings.bind(Change(*change, lead=0))
    return bindings


def test_a_date_in_an_answer_is_left_alone_and_so_is_part_of_a_longer_value():
    bindings = bound(
        ("time", b"2026-12-25", b"2027-01-09"),
        ("number", b"43211", b"50999"),
        ("folder", b"/srv/app", b"/home/a"),
    )
    answer = b"shipped on 2026-12-25 for 0.43211, order 143211, x.com/srv/app and /srv/apple"
    assert bindings.to_current(answer) == answer
    assert bindings.to_current(b"file:///srv/app/a:43211") == b"file:///home/a/a:50999"


def test_a_uuid_is_rewritten_however_the_service_spells_it_and_among_many():
    many = [("id", b"old-%d-x" % number, b"new") for number in range(300)]
    bindings = bound(("uuid", OLD, NEW), *many)
    answer = b" ".join([OLD.upper(), OLD.replace(b"-", b""), b"old-7-x"])
    assert bindings.to_current(answer) == b" ".join([NEW.upper(), NEW.replace(b"-", b""), b"new"])


def test_a_value_is_rewritten_across_the_deltas_of_interleaved_blocks_in_bedrocks_stream():
    pieces = [(0, "job-1"), (1, "234"), (0, "23"), (0, "45 ok")]
    payloads = ({"contentBlockIndex": index, "delta": {"text": text}} for index, text in pieces)
    stream = b"".join(aws_event_stream.encode({}, json.dumps(it).encode()) for it in payloads)
    rewritten = bound(("volatile", b"job-12345", b"job-9876543")).stream_to_current(stream)
    assert aws_event_stream.with_fresh_checksums(rewritten) == rewritten
    messages, _ = aws_event_stream.parse(rewritten)
    texts = [json.loads(message.payload)["delta"]["text"] for message in messages]
    assert texts == ["job-9", "234", "87", "6543 ok"]
