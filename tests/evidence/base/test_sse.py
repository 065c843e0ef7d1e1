import pytest

from stillframe._core.evidence.base import sse


def data_of(text):
    return [event.values("data") for event in sse.parse(text)]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_blank_line_ends_an_event(end):
    assert data_of("data: a\ndata: b\n\n\n\ndata: c\n\n".replace("\n", end)) == [["a", "b"], ["c"]]


def test_one_space_after_the_colon_is_not_part_of_the_value():
    assert data_of("data:a\ndata:  b: c\ndata\ndata : d\n\n") == [["a", " b: c", ""]]


def test_only_a_leading_byte_order_mark_is_dropped():
    assert data_of("\ufeffdata: a\n\n\ufeffdata: b\n\n") == [["a"], []]


def test_other_line_breaks_of_unicode_are_data():
    assert data_of("data: a\u2028b\x85c\x0bd\n\n") == [["a\u2028b\x85c\x0bd"]]


def test_comments_unknown_fields_and_an_unfinished_event_are_kept():
    events = sse.parse(": ping\n\nerror: 1\ndata: cut")
    assert [event.lines for event in events] == [[": ping"], ["error: 1", "data: cut"]]


def test_replacing_data_keeps_every_other_byte():
    stream = b"id: a\r\ndata: a\r\n: data: a\n\ndata:b\rdata: c"
    changed = sse.replace_data(stream, bytes.upper)
    assert changed == b"id: a\r\ndata: A\r\n: data: a\n\ndata:B\rdata: C"
