import pytest

from tests.evidence.decisions import independent_pairs
from tests.evidence.decisions.answer_pairs import PAIRS


def scored(label, agent):
    return [(it.score(), it.new) for it in PAIRS if (it.label, it.agent) == (label, agent)]


@pytest.mark.parametrize("agent", sorted({pair.agent for pair in PAIRS}))
def test_no_pair_falsely_agrees_or_falsely_differs(agent):
    assert [new for score, new in scored("different", agent) if score] == []
    assert [new for score, new in scored("same", agent) if not score] == []
    assert [new for score, new in scored("reworded", agent) if score is not None] == []


def test_few_changes_that_matter_are_left_to_a_judge():
    different = [pair for pair in PAIRS if pair.label == "different"]
    assert len([pair for pair in different if pair.score() is None]) <= 5


def test_no_independent_pair_falsely_agrees_and_few_are_missed():
    pairs = [(it.label, it.score(), it) for it in independent_pairs.PAIRS]
    assert [it.new for label, score, it in pairs if label == "different" and score] == []
    assert [it.new for label, score, it in pairs if label == "reworded" and score is not None] == []
    missed = [(it.agent, score) for label, score, it in pairs if label == "same" and not score]
    assert missed == [
        ("osworld", False),
        ("xml", None),
        ("lavague", None),
        ("os-atlas", False),
        ("final answer", None),
        ("final answer", None),
    ]
