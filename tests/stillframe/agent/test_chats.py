import pytest

from stillframe.agent.goals.chats import find_reply
from stillframe.agent.page import TextLine, VisiblePage

OLD = ["Hello there", "Good day to you."]
FOOTER = "Bots can make mistakes."


@pytest.mark.parametrize(
    ("sent", "shown", "reply"),
    [
        ("Hi Bo", ["You 9:41", "Hi Bo", "Helpful Bot 9:42 AM", "Well met.", "9:42"], "Well met."),
        ("Hi Bo", ["Hi Bo", "Helpful Bot Pro", "Take:", "Apples", "Pears"], "Take: Apples Pears"),
        ("Hi Bo", ["Hi Bo", "You said Hi Bo.", "Why?"], "You said Hi Bo. Why?"),
        ("Hi Bo", ["You: Hi Bo", "Bot: Well met."], "Well met."),
        ("Hi **Bo**\n\nAll `good`?", ["Hi Bo", "All good?", "Yes."], "Yes."),
        ("Hello there", OLD, "Good day to you."),
        ("Hi Bo", ["Hi Bo", "The bot is typing…"], ""),
        ("Hi Bo", ["Hi Bo", "Hi Bo"], ""),
    ],
)
def test_a_reply_is_the_new_text_below_the_message(sent, shown, reply):
    before, after = (
        VisiblePage(lines=[*map(TextLine, [*OLD, *new, FOOTER])]) for new in ([], shown)
    )
    assert find_reply(after, before, sent) == reply
