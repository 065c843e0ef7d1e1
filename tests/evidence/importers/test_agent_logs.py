"""The logs of Claude Code and Codex, in each of their shapes."""

import json

import pytest

from stillframe._core.evidence.analysis.attempts import attempt_of
from stillframe._core.evidence.audit.one_run import findings
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.importers.origin import origin_of, record_of
from stillframe._core.evidence.importers.parsers.unlogged import LACKS_TOOL_RESULTS
from tests.fixtures.importing import PNG_BASE64, PNG_URL, events_of, totals

PAGE = """### Page state
- Page URL: http://shop/
- Page Snapshot:
```yaml
- <changed> link "Travel" [ref=e3]
```
### New console messages
- 3 in stock"""
PICTURE = {"type": "image", "source": {"media_type": "image/png", "data": PNG_BASE64}}
INIT = {"type": "system", "subtype": "init", "session_id": "s", "tools": [], "model": "opus"}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def text(words):
    return {"type": "text", "text": words}


def use(id, name, **arguments):
    return {"type": "tool_use", "id": id, "name": name, "input": arguments}


def said(id, block, parent=None, **message):
    usage = {"input_tokens": 1, "cache_read_input_tokens": 9, "output_tokens": 1}
    message = {"id": id, "model": "opus", "content": [block], "usage": usage} | message
    return {"type": "assistant", "message": message, "parent_tool_use_id": parent}


def got(id, content, **more):
    block = {"type": "tool_result", "tool_use_id": id, "content": content} | more
    return {"type": "user", "message": {"content": [block]}}


def result(**more):
    usage = {"input_tokens": 3, "cache_read_input_tokens": 27, "output_tokens": 70}
    ending = {"subtype": "success", "is_error": False, "result": "It has 3.", "usage": usage}
    return {"type": "result", "session_id": "s", "num_turns": 3} | ending | more


def verdicts(run):
    return [(check.by, check.ok) for check in run.summary.checks]


def actions(run):
    return [(e.action, e.element and str(e.element), e.value) for e in events_of([run], "effect")]


STREAM = [
    INIT,
    said("m1", text("I will look.")),
    said("m1", use("a", "mcp__playwright__browser_navigate", url="http://shop/")),
    got("a", [text(PAGE)]),
    said("m2", use("b", "mcp__playwright__browser_click", ref="e3", element="a link")),
    said("m2", use("c", "Bash", command="shot")),
    got("c", [text("saved"), PICTURE, PICTURE | {"source": {"url": "http://shop/2.png"}}]),
    got("b", "timed out", is_error=True),
    said("m3", text("It has 3.")),
    result(duration_ms=1500),
]


@pytest.mark.parametrize("content", [lines(*STREAM), STREAM], ids=["stream", "verbose"])
def test_blocks_of_one_answer_count_once_and_tools_become_effects(imported, content):
    [run] = imported(content)
    assert totals([run]) == (3, 3, 30, 70)
    assert actions(run) == [
        ("navigate", None, "http://shop/"),
        ("click", 'link "Travel"', None),
        ("Bash", None, '{"command":"shot"}'),
    ]
    assert [effect.error for effect in events_of([run], "effect")] == [None, "timed out", None]
    page, output, second = events_of([run], "snapshot")
    assert (page.url, output.text, output.image.url) == ("http://shop/", "saved", PNG_URL)
    assert second.image.url == "http://shop/2.png"
    assert "3 in stock" in events_of([run], "note")[0].text
    assert (verdicts(run), run.summary.seconds) == ([("harness", True)], 1.5)
    assert attempt_of(run).answer == "It has 3."


def test_a_harness_that_ends_in_error_fails_and_has_no_answer(imported):
    [run] = imported(lines(*STREAM[:-1], result(is_error=True, result="API Error: 529")))
    assert (verdicts(run), attempt_of(run).answer) == ([("harness", False)], "")


def test_a_run_that_reaches_its_limit_of_turns_is_unjudged(imported):
    [run] = imported(lines(*STREAM[:-1], result(subtype="error_max_turns")))
    assert (verdicts(run), attempt_of(run).unjudged_as) == ([], "error_max_turns")


def test_a_stream_that_is_cut_has_no_verdict_and_no_made_up_counts(imported):
    [run] = imported(lines(*STREAM[:6]))
    assert (run.summary.passed, totals([run])) == (None, (2, 3, 20, None))
    assert LACKS_TOOL_RESULTS in origin_of(run).lacks


@pytest.mark.parametrize(
    ("price", "last_call", "is_found"),
    [
        ("£51.77", [], False),
        ("£23.88", [], False),
        ("£99.13", [], True),
        ("£99.13", [said("m2", use("c", "WebFetch", url="http://shop/"))], False),
    ],
    ids=["console", "shell", "invented", "unlogged"],
)
def test_an_audit_seeks_facts_in_all_that_tools_gave(imported, price, last_call, is_found):
    answer = f"Price: {price}"
    [run] = imported(
        lines(
            *STREAM[:3],
            got("a", PAGE + " at £51.77"),
            said("m2", use("b", "Bash", command="node read-page.js")),
            *last_call,
            got("b", "£23.88"),
            said("m3", text(answer)),
            result(result=answer),
        )
    )
    assert any("no page" in str(finding) for finding in findings(run)) == is_found


def test_a_result_alone_does_not_say_that_there_was_no_action(imported):
    runs = imported(lines(result(), result(session_id="t", subtype="error_during_execution")))
    assert [run.summary.passed for run in runs] == [True, False]
    assert not attempt_of(runs[0]).lists_actions
    assert record_of(runs[0])["usage"]["output_tokens"] == 70


def test_partial_messages_give_each_answer_its_count_and_subagents_are_read_in_place(imported):
    def streamed(id, block, tokens, parent=None):
        start = {"type": "message_start", "message": said(id, block)["message"] | {"content": []}}
        end = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}
        events = start, end | {"usage": {"output_tokens": tokens}}
        first, last = (
            {"type": "stream_event", "event": e, "parent_tool_use_id": parent} for e in events
        )
        return first, said(id, block, parent), last

    [run] = imported(
        lines(
            INIT,
            *streamed("m1", use("t", "Task", prompt="look"), 30),
            *streamed("sub", text("I saw 3."), 5, parent="t"),
            got("t", "I saw 3."),
            *streamed("m2", text("It has 3."), 40),
            result(),
        )
    )
    assert [response.output_tokens for response in events_of([run], "response")] == [30, 5, 40]


def test_a_transcript_has_a_task_and_times_but_no_verdict(imported):
    typed = {"type": "user", "message": {"content": "Count the books"}}
    conversation = [
        typed | {"isMeta": True, "message": {"content": "Caveat"}},
        typed,
        said("x", text("Overloaded"), model="<synthetic>") | {"isApiErrorMessage": True},
        said("m1", text("It has 3."), stop_reason="end_turn"),
    ]
    stamped = [
        line | {"parentUuid": None, "uuid": str(n), "timestamp": f"2026-01-01T00:00:0{n}Z"}
        for n, line in enumerate(conversation)
    ]
    [run] = imported(lines({"type": "summary", "leafUuid": "3"}, *stamped, *stamped))
    attempt = attempt_of(run)
    assert (attempt.task, attempt.answer) == ("Count the books", "It has 3.")
    assert (run.summary.passed, run.summary.seconds, totals([run])) == (None, 3, (1, 0, 10, 1))


def test_the_tools_of_other_browsers(imported):
    chrome = "mcp__claude-in-chrome__"
    tabs = '\n\nTab Context:\n- Executed on tabId: 7\n- Available tabs:\n  • tabId 7: "In" ("http://a/")'
    batch = [
        {"name": "computer", "input": {"action": "left_click", "ref": "ref_2"}},
        {"name": "computer", "input": {"action": "type", "text": "tulip"}},
        {"name": "computer", "input": {"action": "screenshot"}},
    ]
    calls = [
        (f"{chrome}read_page", {}, 'textbox "Key" [ref_2] type="password"' + tabs),
        (f"{chrome}browser_batch", {"actions": batch}, [PICTURE]),
        ("mcp__c__take_snapshot", {}, '## Latest page snapshot\nuid=1_1 button "Pay"'),
        ("mcp__c__click", {"uid": "1_1"}, "Clicked"),
        ("mcp__p__browser_fill_form", {"no": "fields"}, "Invalid arguments"),
    ]
    records = [INIT]
    for name, arguments, output in calls:
        records += said(name, use(name, name, **arguments)), got(name, output)
    [run] = imported(lines(*records))
    assert actions(run) == [
        ("click", 'textbox "Key"', None),
        ("type", 'textbox "Key"', "tulip"),
        ("click", 'button "Pay"', None),
        ("mcp__p__browser_fill_form", None, '{"no":"fields"}'),
    ]
    assert events_of([run], "effect")[1].element.secret
    screenshot = events_of([run], "snapshot")[1]
    assert (screenshot.url, screenshot.image.url) == ("http://a/", PNG_URL)


CALL = {"server": "playwright", "tool": "browser_navigate", "arguments": {"url": "http://shop/"}}
MCP_RESULT = {
    "content": [text(PAGE), {"type": "image", "mimeType": "image/png", "data": PNG_BASE64}]
}


def codex_items(key="type", message="agent_message"):
    def item(stage, id, kind, **fields):
        return {"type": f"item.{stage}", "item": {"id": id, key: kind} | fields}

    return [
        {"type": "thread.started", "thread_id": "t"},
        {"type": "turn.started"},
        item("completed", "0", "reasoning", text="Look"),
        item("started", "1", "mcp_tool_call", **CALL),
        item("completed", "1", "mcp_tool_call", **CALL, result=MCP_RESULT, error=None),
        item(
            "completed", "2", "command_execution", command="ls", aggregated_output="no", exit_code=2
        ),
        item("completed", "3", message, text="It has 3."),
        {"type": "turn.completed", "usage": {"input_tokens": 30, "output_tokens": 6}},
    ]


def token_count(calls):
    last = {"input_tokens": 10, "output_tokens": 2}
    total = {key: calls * tokens for key, tokens in last.items()}
    return {"type": "token_count", "info": {"last_token_usage": last, "total_token_usage": total}}


MCP_END = {
    "type": "mcp_tool_call_end",
    "call_id": "a",
    "invocation": CALL,
    "result": {"Ok": MCP_RESULT},
}


def codex_events():
    events = [
        {"type": "task_started"},
        {"type": "mcp_tool_call_begin", "call_id": "a", "invocation": CALL},
        MCP_END,
        token_count(1),
        {"type": "exec_command_begin", "call_id": "b", "command": ["ls"]},
        {"type": "exec_command_end", "call_id": "b", "stdout": "", "stderr": "no", "exit_code": 2},
        token_count(2),
        {"type": "agent_message_delta", "delta": "It"},
        {"type": "agent_message", "message": "It has 3."},
        token_count(3),
        {"type": "task_complete"},
    ]
    settings = {"workdir": "/", "provider": "openai", "approval": "never", "sandbox": "read-only"}
    return [settings, {"prompt": "Count"}, *({"id": "0", "msg": event} for event in events)]


def codex_rollout(mcp_events_come_first=False):
    def item(kind, **fields):
        return {"type": "response_item", "payload": {"type": kind} | fields}

    def message(role, words):
        return item("message", role=role, content=[{"type": "input_text", "text": words}])

    def event(payload):
        return {"type": "event_msg", "payload": payload}

    tool = {"namespace": "mcp__playwright__", "name": "browser_navigate"}
    call = [
        item("function_call", call_id="a", arguments=json.dumps(CALL["arguments"]), **tool),
        event(MCP_END),
    ]
    failure = json.dumps({"output": "no", "metadata": {"exit_code": 2}})
    return [
        {"type": "session_meta", "payload": {"id": "t", "cwd": "/"}},
        event({"type": "task_started"}),
        message("user", "<environment_context>…</environment_context>"),
        message("user", "Count"),
        *(reversed(call) if mcp_events_come_first else call),
        item("function_call_output", call_id="a", output=json.dumps(MCP_RESULT["content"])),
        *[event(token_count(1))] * 2,
        item("function_call", call_id="b", name="shell", arguments='{"command": ["ls"]}'),
        event(token_count(2)),
        item("function_call_output", call_id="b", output=failure),
        event({"type": "agent_message", "message": "It has 3."}),
        message("assistant", "It has 3."),
        event(token_count(3)),
        event({"type": "task_complete"}),
    ]


@pytest.mark.parametrize(
    ("records", "task"),
    [
        (codex_items(), None),
        (codex_items("item_type", "assistant_message"), None),
        (codex_events(), "Count"),
        (codex_rollout(), "Count"),
        (codex_rollout(mcp_events_come_first=True), "Count"),
    ],
    ids=["items", "early items", "events", "rollout", "early rollout"],
)
def test_each_shape_of_codex_gives_the_same_run(imported, records, task):
    [run] = imported(lines(*records))
    assert totals([run]) == (3, 2, 30, 6)
    effects = [(effect.action, effect.error) for effect in events_of([run], "effect")]
    assert effects == [("navigate", None), ("shell", "no")]
    page, output = events_of([run], "snapshot")
    assert (page.url, page.image.url, output.text) == ("http://shop/", PNG_URL, "no")
    attempt = attempt_of(run)
    assert (attempt.task, attempt.answer, verdicts(run)) == (task, "It has 3.", [("harness", True)])


def test_joined_codex_logs_are_runs_that_end_each_in_its_own_way(imported):
    _, *steps, end = codex_items()
    search = {"type": "item.completed", "item": {"id": "9", "type": "web_search", "query": "q"}}
    endings = [end], [{"type": "turn.failed", "error": {"message": "quota"}}], [search]
    records = []
    for number, ending in enumerate(endings):
        records += {"type": "thread.started", "thread_id": str(number)}, *steps, *ending
    runs = imported(lines(*records))
    assert [run.summary.passed for run in runs] == [True, False, None]
    assert [LACKS_TOOL_RESULTS in origin_of(run).lacks for run in runs] == [False, False, True]


@pytest.mark.parametrize(
    "record",
    [
        {"type": "result", "session_id": "s", "result": "ok"},
        {"type": "system", "subtype": "init", "session_id": "s"},
        {"type": "user", "sessionId": "s", "parentUuid": None, "message": {"parts": []}},
        {"id": "1", "timestamp": "2026-01-01", "instructions": "Buy it", "site": "shop"},
        {"id": "1", "msg": {"type": "login"}},
    ],
)
def test_a_log_that_only_looks_alike_is_not_taken(imported, record):
    with pytest.raises(BadInput, match="none of"):
        imported(lines(record, record))
