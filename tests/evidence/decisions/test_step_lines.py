import pytest

from stillframe._core.evidence.datamodel.events import (
    Effect,
    Element,
    Image,
    Prompt,
    Response,
    Snapshot,
    Step,
    ToolCall,
    Turn,
)
from stillframe._core.evidence.decisions.step_lines import list_lines
from stillframe._core.evidence.step_index.summary import describe_step

IMAGE = Image(url="data:image/png;base64,AAAA")
PROMPT = Prompt(messages=(Turn(role="user", text='[7] link "Travel"'),))


def lines(*events):
    return [line.text for line in list_lines(Step(1, events))]


def test_repeated_snapshots_of_a_page_are_one_line():
    assert lines(
        Snapshot(how="source", url="http://a/", text="<p>Hi"),
        Snapshot(how="tree", title="Shop", elements=(Element(role="link"),)),
        Snapshot(how="screenshot", image=IMAGE),
    ) == ['"Shop" http://a/, 1 element, a screenshot (3 snapshots)']


@pytest.mark.parametrize(
    "between",
    [
        Snapshot(url="http://b/"),
        Snapshot(url="http://a/", error="timeout"),
        Snapshot(url="http://a/", tap="another browser"),
        Effect(action="click"),
    ],
)
def test_another_page_an_error_or_an_effect_keeps_snapshots_apart(between):
    assert len(lines(Snapshot(url="http://a/"), between, Snapshot(url="http://a/"))) == 3


@pytest.mark.parametrize(
    "response",
    [
        Response(text='{"thinking": "It is there.", "action": [{"click": {"index": 7}}]}'),
        Response(text='I will open it.\n```python\nclick("7")\n```'),
        Response(tool_calls=(ToolCall(name="browser_click", arguments={"ref": "7"}),)),
    ],
)
def test_a_response_shows_its_decoded_action(response):
    assert lines(PROMPT, response)[1] == 'click link "Travel"'
    assert describe_step(Step(1, (PROMPT, response))) == 'click link "Travel"'


@pytest.mark.parametrize(
    "text",
    ["The price is not here.", '{"verdict": false}', "£45.17", 'driver.find("#buy").click()'],
)
def test_an_answer_that_is_no_plain_action_is_shown_as_written(text):
    assert lines(PROMPT, Response(text=text))[1] == text


def test_a_prompt_counts_its_images():
    prompt = Prompt(messages=(Turn(role="user", text="Look", images=(IMAGE,)),))
    assert lines(prompt) == ["Look (1 message, 1 image)"]


def test_an_answer_that_quotes_an_element_is_shown_as_given_unless_an_effect_follows():
    answer = Response(text="Travel")
    assert lines(PROMPT, answer)[1] == "Travel"
    assert lines(PROMPT, answer, Effect(action="click"))[1] == 'link "Travel"'
