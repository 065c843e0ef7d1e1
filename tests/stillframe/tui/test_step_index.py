import tracemalloc

import pytest

from stillframe._core.evidence.datamodel.events import (
    Effect,
    Element,
    Prompt,
    Response,
    Snapshot,
    Step,
    Turn,
)
from stillframe._core.evidence.decisions import Candidate
from stillframe._core.evidence.decisions.chosen_element import (
    find_chosen_element,
    find_element_span,
)
from stillframe.tui.step_index import StepIndex
from stillframe.tui.text_diff import diff_lines, diff_turns
from tests.fixtures.viewer import asking


def test_any_step_comes_back_as_it_was_read(shop):
    steps = StepIndex(run := shop(ok=False))
    summaries = list(steps.read())
    assert [steps.load_step(index) for index in (2, 1, 0)] == list(run.steps())[::-1]
    assert [summary.input_tokens for summary in summaries] == [100, 200, 300]
    assert [bool(summary.failure) for summary in summaries] == [False, False, True]
    assert [n for index in range(3) for n in steps.entry_indexes(index)] == list(range(20))


def test_the_first_step_is_there_before_the_rest_is_read_and_memory_stays_flat(shop):
    run = shop(*(entry for n in range(1, 41) for entry in asking(n, "word " * 100_000, "ok")))
    steps = StepIndex(run)
    reading = steps.read()
    next(reading)
    assert (len(steps.summaries), steps.load_step(0).response.text) == (1, "ok")
    tracemalloc.start()
    try:
        assert len(list(reading)) == 39
        assert tracemalloc.get_traced_memory()[1] < 8_000_000  # The run is 20 MB.
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ('[112] link "Add"\n  [12] link "Add"', '[12] link "Add"'),
        ('- link "Add" [ref=120]\n- link "Add" [ref=12]', '- link "Add" [ref=12]'),
        ('link "Add more"\nlink "Add"', 'link "Add"'),
        ("<a>Address</a>\n<a>Add</a>", "<a>Add</a>"),
        ("[12]<a>\n\tAdd", "[12]<a>"),
        ("12 people live at this Address", None),
    ],
)
def test_the_chosen_line_is_found_however_the_page_lists_it(text, line):
    place = find_element_span(Candidate(Element(id="12", role="link", name="Add")), text)
    assert (place and text[slice(*place)]) == line


def test_of_two_namesakes_the_one_that_was_clicked_is_chosen():
    first, second = (Element(id=id, role="button", name="Add") for id in "xy")
    page = Snapshot(text='button "Add"\nbutton "Add"', elements=(first, second))
    step = Step(1, (page, Effect(action="click", element=second)))
    assert find_element_span(find_chosen_element(step, page), page.text) == (13, 25)


def test_with_no_effect_the_response_tells_what_was_chosen():
    prompt = Prompt(messages=(Turn(role="user", text='a1: link "One"\na2: link "Two"'),))
    step = Step(1, (prompt, Response(text='{"action": "click", "target": "a2"}')))
    assert find_chosen_element(step, None).element.name == "Two"


@pytest.mark.parametrize("size", [10, 5000])
def test_a_difference_keeps_every_line_of_a_short_page_and_a_long_one(size):
    old = [str(number) for number in range(size)]
    new = [*old[:3], "new", *old[4:]]
    found = list(diff_lines("\n".join(old), "\n".join(new)))
    assert [line for change, lines in found if change != "removed" for line in lines] == new
    assert {c: lines for c, lines in found if c != "same"} == {"added": ["new"], "removed": ["3"]}


def test_history_that_a_prompt_repeats_is_not_new():
    rules, first, second = (Turn(role="user", text=text) for text in ("rules", "one", "two"))
    found = diff_turns(Prompt(messages=(rules, first)), Prompt(messages=(rules, first, second)))
    assert list(found) == [None, None, (second, "")]
