import pytest

from stillframe._core.evidence.bundle.cut_bodies import BodyCutter
from stillframe._core.evidence.bundle.redacted_records import fill_holes
from stillframe._core.evidence.seal.values import value_to_body

PAGE = {"role": "user", "content": "£5 for ⟦EMAIL1⟧\n" * 500}


@pytest.mark.parametrize("layout", [{}, {"indent": 0}, {"indent": 2}, {"after": "\n"}])
@pytest.mark.parametrize("fills_holes", [True, False])
def test_the_pieces_join_to_the_body(layout, fills_holes):
    record = {"json": {"⟦KEY1⟧": "⟦KEY2⟧", "messages": [1, PAGE, {}, PAGE], "tools": []}} | layout
    whole = value_to_body(fill_holes(record) if fills_holes else record)
    assert b"".join(BodyCutter(fills_holes).cut(record)) == whole


def test_a_message_that_comes_again_is_written_once():
    cutter = BodyCutter(fills_holes=True)
    first, second = (cutter.cut({"json": {"messages": [PAGE] * n}}) for n in (1, 2))
    assert first[1] is second[1] is second[3]
