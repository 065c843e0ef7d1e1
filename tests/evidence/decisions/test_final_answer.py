import pytest

from stillframe._core.evidence.datamodel.events import Response, ToolCall
from stillframe._core.evidence.decisions.final_answer import final_answer


def to_response(answer):
    return Response(tool_calls=(answer,)) if isinstance(answer, ToolCall) else Response(text=answer)


@pytest.mark.parametrize(
    "answer",
    [
        "It is 42 [net].",
        "<think>Click [5]?</think>It is 42 [net].",
        '{"action": "done", "text": "It is 42 [net]."}',
        '{"memory": "x", "action": [{"done": {"text": "It is 42 [net].", "success": true}}]}',
        '{"answer": "It is 42 [net].", "confidence": 0.9}',
        "Thought: I have it.\n\nAction: ANSWER; It is 42 [net].",
        "Thought: I have it.\nAction: ANSWER; [It is 42 [net].]",
        "In summary, the next action I will perform is ```stop [It is 42 [net].]```",
        "Thought: I have it.\nFinal Answer: It is 42 [net].",
        "Thought: I have it.\n<code>\nprint({'a': 1})\nfinal_answer('It is 42 [net].')\n",
        '<action>\nsend_msg_to_user("It is 42 [net].")\n</action>',
        "Thought: I have it.\nAction: finished(content='It is 42 [net].')",
        ToolCall(name="finish", arguments={"message": "It is 42 [net]."}),
        ToolCall(name="submit", arguments={"answer": "It is 42 [net]."}),
    ],
)
def test_the_answer_is_found_in_each_notation(answer):
    assert final_answer(to_response(answer)) == "It is 42 [net]."


def test_an_answer_may_have_several_lines_or_fields():
    assert final_answer(Response(text="Action: ANSWER; Two:\n1. Up\n2. Heat")) == (
        "Two:\n1. Up\n2. Heat"
    )
    call = ToolCall(name="final_result", arguments={"price": 3, "type": "book"})
    assert final_answer(to_response(call)) == '{"price":3,"type":"book"}'


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "Thought: The answer is below.\nAction: Scroll [WINDOW]; down",
        "Thought: It is loading.\nAction: Wait",
        "click('12')",
        '{"action": "done"}',
        '{"action": "done", "text": "It is',
        '{"reasoning": "The page greets the user.", "verdict": true}',
        "```py\nfinal_answer(total)\n```",
        ToolCall(name="submit", arguments={"form": "login"}),
    ],
)
def test_a_response_that_gives_no_answer_has_none(answer):
    assert final_answer(to_response(answer)) is None
