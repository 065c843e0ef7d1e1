import json

import pytest

from stillframe._core.evidence.datamodel.pieces import Cutter, PieceParser
from tests.fixtures.long_runs import odd_bodies, page


def prompt(*texts, **fields):
    return json.dumps({**fields, "messages": [{"content": text} for text in texts]}).encode()


@pytest.mark.parametrize("seed", range(12))
def test_pieces_join_to_the_body_and_parse_as_it_does(seed):
    cutter, parser, parsed = Cutter(), PieceParser(), 0
    for body in odd_bodies(seed):
        cut = cutter.cut(body)
        assert b"".join(cut) == body
        assert cut == Cutter().cut(body)
        if len(cut) > 1 and (value := parser.parse(cut)):
            assert json.dumps(value) == json.dumps(json.loads(body))
            parsed += 1
    assert parsed


def test_what_comes_again_is_the_same_object_wherever_it_stands():
    cutter, parser = Cutter(), PieceParser()
    first = cutter.cut(prompt(page(1), page(2)))
    second = cutter.cut(prompt(page(2), page(3), seed=7))
    assert second[1] is first[3]
    assert parser.parse(second)["messages"][0] is parser.parse(first)["messages"][1]


def test_short_messages_are_cut_in_groups_that_stay_as_the_chat_grows():
    texts = [f"message {number} " * 10 for number in range(200)]
    short, long = Cutter().cut(prompt(*texts[:150])), Cutter().cut(prompt(*texts))
    assert 3 < len(short) < len(long) < 20
    assert long[: len(short) - 1] == short[:-1]


@pytest.mark.parametrize(
    "cut",
    [
        (b'{"a":{"b":', b"1", b"}}"),
        (b'{"a":', b"1,2", b"}"),
        (b'{"a":[', b"1],[2", b"]}"),
        (b'{"a":[1', b"", b"]}"),
        (b"{", b'"key"', b":1}"),
        (b"[", b"1", b"]"),
    ],
)
def test_a_body_that_was_cut_elsewhere_is_not_parsed_in_pieces(cut):
    assert PieceParser().parse(cut) is None
