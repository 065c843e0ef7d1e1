import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stillframe._core.evidence.datamodel.events import (
    Effect,
    Element,
    Prompt,
    Response,
    Snapshot,
    Step,
    ToolCall,
    Turn,
)
from stillframe._core.evidence.decisions import (
    FAILURES,
    DecisionContext,
    agree,
    judge,
    parse_decision,
    with_contexts,
)

SYSTEM = 'Answer as {"action":"click","target":"<id>"} or {"action":"type","target":ID,"text":T}'
PAGE = """Task: find the price of the Note 8
a1: link "Note 8"
a2: link "Note 8.0"
a3: button "Add"
a4: button "Add"
i1: textbox "Search"
Price: £45.17"""
CLICK = '{"action":"click","target":"a1"}'
TYPE = '{"action":"type","target":"i1","text":"£45.17"}'


def context_of(*texts):
    turns = [Turn(role="system", text=SYSTEM), *(Turn(role="user", text=text) for text in texts)]
    return DecisionContext(Prompt(messages=tuple(turns)))


def to_response(answer):
    if isinstance(answer, ToolCall):
        return Response(tool_calls=(answer,))
    return Response(text=answer) if isinstance(answer, str) else answer


def judgement(new, recorded=CLICK, context=None):
    context = context or context_of(PAGE)
    return judge(
        parse_decision(to_response(new), context),
        parse_decision(to_response(recorded), context),
        context,
    )


@pytest.mark.parametrize(
    "answer",
    [
        '{ "target" : "a1",\n "action" : "CLICK" }',
        f"```json\n{CLICK}\n```",
        f'Not {{"action":"click","target":"a2"}}, which is a tablet. So: {CLICK}',
        f'```\n{CLICK}\n```\nOtherwise {{"action":"stop"}}.',
        f'{{"action":"stop"}}?</think>{CLICK}',
        '{"reasoning":"It is the phone.","action":"click","target":"Note 8","value":null}',
        '{"action":"click","target":"link \\"Note 8\\""}',
        '{"action":"click","target":"[a1]","text":"Note 8"}',
        '{"memory":"x","action":[{"click_element_by_index":{"index":"a1"},"done":null}]}',
        '<tool_call>{"name":"click","arguments":"{\\"id\\":\\"a1\\"}"}</tool_call>',
        '{"click":"a1"}',
        f"[{CLICK}]",
        ToolCall(name="browser_click", arguments={"element": "the phone", "ref": "a1"}),
        ToolCall(name="act", arguments={"action": "click", "target": "a1"}),
        ToolCall(name="batch_act", arguments={"steps": [{"action": "click", "target": "a1"}]}),
        Response(text=CLICK + " and then", finish="length"),
    ],
)
def test_spelling_does_not_count(answer):
    assert judgement(answer).kind == "agreed"


FAILED = [
    (Response(text='{"action":"click","tar', finish="length"), CLICK, "cut off", "ran out"),
    (
        Response(text="It is", finish="model_context_window_exceeded"),
        "It is red.",
        "cut off",
        "ran",
    ),
    (Response(text="It is red", finish="max_tokens"), "It is red.", "cut off", "ran out"),
    ('{"action":"click","target":"<id>"}', CLICK, "placeholder", 'copied "<id>"'),
    ('{"action":"type", "target":ID, "text":T}', CLICK, "placeholder", "copied {"),
    ("Find the price of the Note 8.", CLICK, "task echoed", "repeated the task"),
    (TYPE.replace("£45.17", "find the price of the Note 8"), TYPE, "task echoed", "repeated"),
    ('click("a1")', CLICK, "pseudo-code", 'recorded click link "Note 8"'),
    ("{'action': 'click', 'target': 'a1'}", CLICK, "pseudo-code", "broken JSON"),
    (ToolCall(name="click", arguments='{"id": "a1'), CLICK, "pseudo-code", "broken JSON"),
    ("I would open the first link of the page.", CLICK, "not JSON", "plain text"),
    ("a1", CLICK, "not JSON", "plain text"),
    ("", CLICK, "not JSON", "nothing"),
    (CLICK.replace("a1", "a99"), CLICK, "not on the page", '"a99"'),
    ("a99", "a1", "not on the page", '"a99"'),
    (CLICK.replace("click", "hover"), CLICK, "another action", 'chose hover link "Note 8"'),
    (f"[{CLICK},{TYPE}]", f"[{TYPE},{CLICK}]", "another action", "; type"),
    (CLICK, f"{CLICK}\n{TYPE}", "another action", "; type"),
    (
        CLICK.replace("a1", "a2"),
        CLICK,
        "another element",
        'chose link "Note 8.0", recorded link "Note 8"',
    ),
    ("a4", "a3", "another element", 'chose button "Add" (number 2), recorded button "Add"'),
    ("click [a2]", "click('a1')", "another element", "Note 8.0"),
    (TYPE.replace("£", "$"), TYPE, "changed value", '"$45.17", recorded "£45.17"'),
    ('{"price": 45.17}', '{"price": "£45.17"}', "changed value", "gave price 45.17"),
    ("45.17", "£45.17", "changed value", "45.17"),
    ('{"in_stock": true}', '{"in_stock": false}', "changed value", "in_stock"),
    (
        '{"done":{"text":"It costs $45.17."}}',
        '{"done":{"text":"The phone is £45.17."}}',
        "changed value",
        "$45.17",
    ),
]


@pytest.mark.parametrize(("new", "recorded", "kind", "detail"), FAILED)
def test_each_failure_is_named(new, recorded, kind, detail):
    found = judgement(new, recorded)
    assert found.kind == kind
    assert detail in found.detail


def test_every_kind_of_failure_has_a_case():
    assert {kind for _, _, kind, _ in FAILED} == set(FAILURES)


def test_a_batch_agrees_in_any_style():
    calls = (
        ToolCall(name="click", arguments={"target": "a1"}),
        ToolCall(name="fill", arguments={"ref": "i1", "value": "£45.17", "submit": False}),
    )
    assert judgement(Response(tool_calls=calls), f'{{"actions":[{CLICK},{TYPE}]}}').kind == "agreed"


@pytest.mark.parametrize(
    "recorded", ["Hello! I will look for it now.", '{"summary":"I found the phone. It is cheap."}']
)
def test_free_text_agrees_only_with_the_same_words(recorded):
    assert judgement(recorded, recorded).kind == "agreed"
    assert judgement("Good morning, let me see.", recorded).kind == "not compared"
    assert judgement(CLICK, recorded).kind == "another action"


def test_a_composed_message_in_other_words_is_not_compared_but_a_dictated_one_differs():
    hello, hi = (TYPE.replace("£45.17", t) for t in ("Hello, how are you?", "Hi, are you well?"))
    assert judgement(hi, hello).kind == "not compared"
    assert (
        judgement(hi, hello, context_of(PAGE, "Send: Hello, how are you?")).kind == "changed value"
    )


@pytest.mark.parametrize("hidden", ["⟦PASSWORD1⟧", "REDACTED"])
def test_a_value_that_the_recording_hides_is_not_compared(hidden):
    recorded = TYPE.replace("£45.17", hidden)
    assert judgement(TYPE, recorded).kind == "not compared"
    assert judgement(TYPE.replace("i1", "a3"), recorded).kind == "another element"


def test_a_program_is_never_run(tmp_path):
    program = f"open({str(tmp_path / 'ran')!r}, 'w').close()"
    assert judgement(program, program).kind == "agreed"
    assert not (tmp_path / "ran").exists()


def test_an_id_from_an_earlier_page_is_not_its_namesake_on_this_one():
    context = context_of('a9: link "Note 8"', PAGE)
    assert judgement(CLICK.replace("a1", "a9"), CLICK, context).kind == "another element"


@pytest.mark.parametrize("new", [Response(error="HTTP 500"), Response(text="No", finish="refusal")])
def test_an_error_is_never_a_wrong_answer(new):
    assert judgement(new).kind == "error"


@pytest.mark.parametrize(
    ("listing", "id", "shown"),
    [
        ('link "Travel"', "", 'link "Travel"'),
        ('a12: link "Travel"', "a12", 'link "Travel"'),
        ('  - link "Travel" [active] [ref=e12] [cursor=pointer]:', "e12", 'link "Travel"'),
        ('uid=1_12 link "Travel"', "1_12", 'link "Travel"'),
        ("\t[12] link 'Travel'", "12", 'link "Travel"'),
        ('link "Travel" (a12)', "a12", 'link "Travel"'),
        ("*[12]<button type=submit>Travel />", "12", 'button "Travel"'),
        ("[12]<button />\n\tTravel", "12", 'button "Travel"'),
        ("12[:]<button>Travel</button>", "12", 'button "Travel"'),
        ("0: Travel", "0", '"Travel"'),
        ("a12 | Travel", "a12", '"Travel"'),
        ('Pick: [{"id": "a12", "role": "link", "text": "Travel"}]', "a12", 'link "Travel"'),
        ('<li><a id="a12" href="/t">Travel</a></li>', "a12", 'link "Travel"'),
    ],
)
def test_candidates_are_read_from_each_kind_of_listing(listing, id, shown):
    [found] = next(context_of(f"Elements:\n{listing}\nGoal: travel").listings()).candidates
    assert (found.element.id, str(found)) == (id, shown)


def test_an_element_with_another_id_after_a_fresh_snapshot_is_the_same_choice():
    fresh = 'a1: link "Note 8.0"\na7: link "Note 8"'
    then, now = context_of(PAGE), context_of(PAGE, fresh)
    recorded = parse_decision(to_response(CLICK), then)
    assert agree(parse_decision(to_response(CLICK.replace("a1", "a7")), now), recorded, then)
    assert not agree(parse_decision(to_response(CLICK), now), recorded, then)


def test_an_id_that_the_prompt_does_not_explain_is_named_by_the_last_snapshot():
    def page(name):
        return Snapshot(elements=(Element(id="a1", role="link", name=name),))

    click = Prompt(), to_response(CLICK), Effect(action="click")
    steps = [Step(1, (page("Home"), *click, page("Next"))), Step(2, click)]
    chosen = [str(parse_decision(step.response, context)) for step, context in with_contexts(steps)]
    assert chosen == ['click link "Home"', 'click link "Next"']


WORDS = st.sampled_from(["action", "click", "target", "a1", "name", "arguments", "text", "", "{"])
VALUES = st.recursive(
    WORDS | st.integers() | st.booleans() | st.none() | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)
UNSCORED = ("not answered when recorded", "recorded answer unreadable")
ANSWERS = VALUES.map(json.dumps) | st.text('{}[]()":, a1\nclick`', max_size=20)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(ANSWERS, ANSWERS)
def test_any_two_answers_get_a_judgement_and_none_fails_against_itself(new, recorded):
    assert judgement(new, recorded).kind in {*FAILURES, "agreed", "not compared", *UNSCORED}
    assert judgement(new, new).kind in ("agreed", *UNSCORED)


def test_responses_with_only_remarks_agree_only_when_repeated():
    recorded = '{"thought":"The phone is in stock."}'
    assert judgement('{"thought":"I cannot find it."}', recorded).kind == "not compared"
    assert judgement(recorded, recorded).kind == "agreed"
