import pytest

from stillframe.agent.actions import BrowserAction
from stillframe.agent.model.response import parse_actions

CLICK = BrowserAction("click", "A {b}")


@pytest.mark.parametrize(
    "answer",
    [
        '{"action": "click", "target": "A {b}"}',
        'Sure, it\'s "this:\n```json\n{"action": "click", "target": "A {b}"}\n```',
        '<think>{"action": "click", "target": "No"}</think>{"Action": "CLICK", "target": "A {b}"}',
        "{action: 'click', target: 'A {b}',}",
        '{"actions": [{"action": "click", "element": "A {b}"}]}',
        '{"tool": "click", "args": {"target": "A {b}"}}',
        '[{"name": "act", "arguments": "{\\"action\\": \\"click\\", \\"target\\": \\"A {b}\\"}"}]',
        '[{"type": "tool_use", "name": "click", "input": {"target": "A {b}"}}]',
    ],
)
def test_one_action_in_many_spellings(answer):
    assert parse_actions(answer) == [CLICK]


def test_objects_side_by_side_are_a_turn_of_five_at_most():
    answer = "\n".join(f'{{"action": "click", "target": "{at}"}}' for at in range(7))
    assert [action.target for action in parse_actions(answer)] == [*"01234"]


@pytest.mark.parametrize(
    "answer",
    ["", "I would click it.", '{"action": "click", "target": "Note 8', "{" * 1500 + "}" * 1500],
)
def test_what_is_cut_off_or_no_json_is_no_action(answer):
    assert parse_actions(answer) == []
