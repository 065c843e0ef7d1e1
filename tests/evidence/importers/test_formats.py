"""The versions and cases of each format that the samples lack."""

import gzip
import io
import json
import struct
import zipfile
import zlib

import pytest
import zstandard

from stillframe._core.evidence.analysis.attempts import attempt_of
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.limits import ARCHIVE, BODY, TooLarge
from stillframe._core.evidence.datamodel.entries import Message, header_value
from stillframe._core.evidence.importers.origin import (
    claimed_figures,
    events_with_source,
    origin_of,
)
from tests.fixtures.calls import whole_calls
from tests.fixtures.importing import PNG_BASE64, PNG_URL, events_of, totals


def zipped(members, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content if isinstance(content, bytes) else json.dumps(content))
    return data.getvalue()


def zipped_with_zstd(members):
    """Stored zstd frames, with the directory then changed to say what they are."""
    plain = [json.dumps(content).encode() for content in members.values()]
    packed = dict(zip(members, map(zstandard.compress, plain), strict=True))
    data = bytearray(zipped(packed, zipfile.ZIP_STORED))
    at = 0
    for content in plain:
        at = data.index(b"PK\1\2", at + 1)
        struct.pack_into("<H", data, at + 10, 93)
        struct.pack_into("<I", data, at + 16, zlib.crc32(content))
        struct.pack_into("<I", data, at + 24, len(content))
    return bytes(data)


def trajectory(*steps, **more):
    return {"schema_version": "ATIF-v1.7", "agent": {"name": "a"}, "steps": steps} | more


def test_atif_counts_embedded_subagents_and_no_step_without_a_call(imported):
    asks = {"source": "user", "message": [{"type": "text", "text": "go"}]}
    answers = {"source": "agent", "message": "ok", "metrics": {"prompt_tokens": 5}}
    handover = {"results": [{"subagent_trajectory_ref": [{"trajectory_id": "sub"}]}]}
    runs = imported(
        trajectory(
            asks,
            answers | {"observation": handover},
            {"source": "agent", "message": "scripted", "llm_call_count": 0},
            subagent_trajectories=[trajectory(asks, answers, trajectory_id="sub")],
            final_metrics={"total_prompt_tokens": 10},
        )
    )
    assert totals(runs) == (2, 0, 10, None)
    assert events_of(runs, "response")[1].source.place == "/subagent_trajectories/0/steps/1"
    assert claimed_figures(runs[0])[0].whole


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (trajectory({"message": "who?"}), "shape of ATIF .'source' is missing"),
        (trajectory({"source": "agent", "metrics": {"prompt_tokens": "many"}}), "after /steps/0"),
        (trajectory(schema_version="ATIF-v2.0"), "Upgrade stillframe"),
        ('{\n"log": {"entries": [\n', "line 2, column 21: this is not JSON"),
        ({"log": {"entries": []}}, "holds no run"),
        (b"PK\3\4 cut short", "zip cannot be read"),
        (gzip.compress(b"{}", mtime=0)[:-8] + bytes(8), "cannot be unpacked"),
        ('{"a":' * 600 + "1" + "}" * 600, "--max-depth"),
    ],
)
def test_a_broken_file_is_refused_with_its_place(imported, content, message):
    with pytest.raises(BadInput, match=message):
        imported(content)


MODEL_EVENT = {
    "event": "model",
    "model": "m",
    "input_refs": [[0, 1]],
    "output": {
        "choices": [{"message": {"role": "assistant", "content": "4"}}],
        "usage": {
            "input_tokens": 2,
            "input_tokens_cache_read": 8,
            "output_tokens": 1,
            "total_tokens": 11,
        },
    },
}
POOL = [{"role": "user", "content": "attachment://0"}]
SCORES = {"scores": {"judge": {"value": {"right": "C", "style": 7}}}}


@pytest.mark.parametrize(
    "sample",
    [
        {
            "samples/1_epoch_1.json": SCORES
            | {"events": [MODEL_EVENT], "events_data": {"messages": POOL}}
            | {"attachments": {"0": "attachment://1", "1": "never"}}
        },
        {
            "samples/1_epoch_1/sample.json": SCORES,
            "samples/1_epoch_1/events/0.json": [MODEL_EVENT],
            "samples/1_epoch_1/events/stats.json": {},
            "samples/1_epoch_1/messages/0.json": POOL,
            "samples/1_epoch_1/attachments/0.json": ["attachment://1", "never"],
        },
    ],
    ids=["pooled", "chunked"],
)
def test_an_unfinished_inspect_log_in_zstd(imported, sample):
    runs = imported(zipped_with_zstd({"_journal/start.json": {"eval": {"task": "t"}}} | sample))
    assert totals(runs) == (1, 0, 10, 1)
    assert events_of(runs, "prompt")[0].messages[0].text == "attachment://1"
    assert [(check.name, check.ok) for check in runs[0].summary.checks] == [("right", True)]
    assert "samples may be missing" in origin_of(runs[0]).warnings[0]


def test_archives_obey_their_limits(imported, monkeypatch):
    large = {"header.json": b" " * (2 << 20)}
    monkeypatch.setenv(BODY.variable, "1")
    with pytest.raises(TooLarge, match="--max-body"):
        imported(zipped(large))
    monkeypatch.setattr(type(ARCHIVE), "value", 1 << 20)
    for content in zipped(large), gzip.compress(large["header.json"]):
        with pytest.raises(TooLarge, match="--max-unpacked"):
            imported(content)


def test_browser_use_with_several_actions_a_step(imported):
    actions = [{"input": {"index": 4, "text": "hi"}}, {"click": {"index": 5}}]
    field = {"node_name": "INPUT", "attributes": {"type": "password", "name": "pw"}}
    done = {"is_done": True, "success": True, "judgement": {"verdict": False}}
    steps = [
        ({"action": actions}, [{}], [field, None]),
        (None, [{"error": "not JSON"}], []),
        ({"action": [{"done": {"text": "x"}}]}, [done], [None]),
    ]
    history = [
        {"model_output": output, "result": result, "state": {"interacted_element": touched}}
        | {"metadata": {"step_start_time": 1e9 + n, "step_end_time": 1e9 + n + 1}}
        for n, (output, result, touched) in enumerate(steps)
    ]
    [run] = imported({"history": history})
    assert totals([run]) == (2, 3, None, None)
    [typed] = events_of([run], "effect")
    assert (typed.action, typed.value, typed.element.secret) == ("type", "hi", True)
    assert [(check.by, check.ok) for check in run.summary.checks] == [
        ("agent", True),
        ("judge", False),
    ]
    assert (run.summary.steps, run.summary.seconds) == (3, 3)


def test_nothing_in_a_file_is_run(imported, tmp_path):
    mark = tmp_path / "ran"
    action = f"{{'go': {{'url': open({str(mark)!r}, 'w'), 'kind': <Node.TEXT: 3>}}}}"
    runs = imported(f"AgentHistoryList(all_results=[], all_model_outputs=[{action}])")
    assert totals(runs)[1] == 1
    imported(CASSETTE % f"!!python/object/apply:os.mkdir [{mark}]")
    assert not mark.exists()


CASSETTE = """interactions:
- request: {method: POST, uri: 'http://u:p@localhost:1/a', headers: {}, body: %s}
  response: {status_code: 200, content: plain, headers: {Content-Encoding: [gzip]}}
"""


def test_an_old_cassette_with_a_file_as_its_body(imported):
    [run] = imported(CASSETTE % "!!python/object/new:_io.BytesIO {state: !!python/tuple [hi, 0]}")
    [call] = whole_calls(run.entries())
    assert (call.request.body, call.body) == (b"hi", b"plain")
    assert not header_value(call.reply.headers, "content-encoding")
    assert [tap.url for tap in run.header.taps] == ["http://localhost:1"]


def test_yaml_aliases_cannot_multiply(imported):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(TooLarge, match="aliases"):
        imported(CASSETTE % "x" + "a0: &a0 lol\n" + "\n".join(levels))


def test_har_calls_overlap_as_they_did_and_lose_their_credentials(imported):
    def entry(url, second, took, **more):
        sent = [{"name": "Cookie", "value": "id=s3cr3t-value"}, {"name": ":path", "value": "/"}]
        return {
            "startedDateTime": f"2026-01-01T00:00:0{second}Z",
            "time": took * 1000,
            "request": {"method": "GET", "url": url, "headers": sent},
            "response": {"status": 200, "content": {"text": "/w==", "encoding": "base64"}},
        } | more

    failed = entry("https://b.test/é", 1, 1, response={"status": 0, "_error": "net::ERR"})
    [run] = imported(
        {"log": {"entries": [failed, entry("https://a.test/", 0, 5), entry("data:,", 2, 0)]}}
    )
    calls = [(c.request.target, c.body, c.error) for c in whole_calls(run.entries())]
    assert calls == [("/%C3%A9", b"", "net::ERR"), ("/", b"\xff", "")]
    assert [e.source.place for e in events_with_source(run)] == ["/log/entries/0", "/log/entries/1"]
    assert "s3cr3t" not in repr([e for e in run.entries() if hasattr(e, "call")])
    assert "credentials" in origin_of(run).warnings[0]


def netstring(value):
    if isinstance(value, dict | list):
        items = value if isinstance(value, list) else [x for pair in value.items() for x in pair]
        data, kind = b"".join(map(netstring, items)), "]" if isinstance(value, list) else "}"
    else:
        kind = {bytes: ",", str: ";", int: "#", float: "^", bool: "!"}.get(type(value), "~")
        text = str(value).lower() if kind == "!" else "" if value is None else str(value)
        data = value if kind == "," else text.encode()
    return b"%d:%b%b" % (len(data), data, kind.encode())


def test_mitmproxy_flows_with_a_socket_and_a_torn_end(imported):
    def flow(began, response, socket=None):
        request = {"method": b"GET", "scheme": b"https", "host": "10.0.0.1", "port": 443}
        request |= {"path": b"/", "headers": [[b"Host", b"a.test"]], "timestamp_start": began}
        return netstring(
            {"version": 21, "type": "http", "request": request}
            | {"response": response, "websocket": socket}
        )

    encoded = {"headers": [[b"Content-Encoding", b"gzip"]], "content": gzip.compress(b"hi")}
    socket = {"messages": [[2, True, b"\0", 1.5, False, False]], "close_code": 1000}
    flows = flow(2.0, {"status_code": 200} | encoded) + flow(1.0, {"status_code": 101}, socket)
    [run] = imported(flows + flows[:50])
    assert [(c.status, c.body, c.end.code) for c in whole_calls(run.entries())] == [
        (101, b"", 1000),
        (200, b"hi", None),
    ]
    assert [(e.by, e.binary) for e in run.entries() if isinstance(e, Message)] == [("agent", True)]
    assert run.header.taps[0].url == "https://a.test"
    assert "torn" in origin_of(run).warnings[0]


GEN_AI = {
    "gen_ai.operation.name": "chat",
    "gen_ai.usage.output_tokens": 3,
    "gen_ai.input.messages": '[{"role": "user", "parts": [{"type": "text", "content": "go"}]}]',
    "gen_ai.output.messages": '[{"role":"assistant","parts":[{"type":"tool_call","name":"f"}]}]',
}
PHOENIX = {
    "openinference": {"span": {"kind": "LLM"}},
    "llm": {
        "token_count": {"completion": 3},
        "input_messages": [{"message": {"role": "user", "content": "go"}}],
        "output_messages": [
            {"message": {"tool_calls": [{"tool_call": {"function": {"name": "f"}}}]}}
        ],
    },
}
CONSOLE = {"context": {"trace_id": "0x1", "span_id": "0x2"}, "start_time": "2026-01-01T00:00:00Z"}
TAGS = [{"key": key, "value": value} for key, value in GEN_AI.items()]


@pytest.mark.parametrize(
    "content",
    [
        2 * (json.dumps(CONSOLE | {"attributes": GEN_AI}, indent=4) + "\n"),
        {"data": [CONSOLE | {"attributes": PHOENIX}]},
        {"data": [{"spans": [{"traceID": "1", "spanID": "2", "startTime": 17e14, "tags": TAGS}]}]},
        [{"traceId": "1", "id": "2", "timestamp": 17e14, "duration": 5, "tags": GEN_AI}],
    ],
    ids=["console", "phoenix", "jaeger", "zipkin"],
)
def test_other_envelopes_of_spans(imported, content):
    runs = imported(content)
    assert totals(runs) == (1, 1, None, 3)
    assert events_of(runs, "prompt")[0].messages[0].text == "go"


def test_a_trace_that_playwright_writes_today(imported, chromium, site, tmp_path):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        context = playwright.chromium.connect_over_cdp(chromium).new_context()
        context.tracing.start(snapshots=True, title="Open a link")
        page = context.new_page()
        page.goto(site)
        link = page.locator("a").last.inner_text()
        page.locator("a").last.click()
        context.tracing.stop(path=tmp_path / "trace.zip")
        context.close()
    [run] = imported(tmp_path / "trace.zip")
    assert [effect.action for effect in events_of([run], "effect")] == ["open", "navigate", "click"]
    assert attempt_of(run).task == "Open a link"
    # Only the first snapshot of a page holds its nodes. The others refer to them.
    pages = [snapshot for snapshot in events_of([run], "snapshot") if snapshot.url == site]
    assert len(pages) > 2
    assert all(link in [element.name for element in seen.elements] for seen in pages)


def test_a_trace_tells_what_went_into_a_password_field(imported, chromium, tmp_path):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        context = playwright.chromium.connect_over_cdp(chromium).new_context()
        context.tracing.start(snapshots=True)
        page = context.new_page()
        page.set_content(
            "<input id=a><input id=b type=password><input id=c type=password>"
            "<input id=d autocomplete=one-time-code>"
        )
        page.fill("#a", "ann lee")
        page.evaluate("b.type = 'text'")
        page.fill("#b", "tulip garden")
        page.focus("#c")
        page.keyboard.type("rose hedge")
        page.focus("#d")
        for key in "4809":
            page.keyboard.press(key)
        context.tracing.stop(path=tmp_path / "trace.zip")
        context.close()
    effects = events_of(imported(tmp_path / "trace.zip"), "effect")
    typed = {each.value: each.element.secret for each in effects if each.action == "type"}
    assert typed == {"ann lee": False, "tulip garden": True, "rose hedge": True}
    assert [each.element.secret for each in effects if each.action == "press"] == [True] * 4


def test_browser_use_s_own_first_navigation_is_no_answer_of_the_model(imported):
    first = {
        "model_output": {"next_goal": "Initial navigation", "action": [{"navigate": {"url": "u"}}]},
        "result": [{}],
        "state": {"url": "u", "title": "Initial Actions"},
        "metadata": {"step_number": 0},
    }
    last = {
        "model_output": {"action": [{"done": {"text": "It has 3."}}]},
        "result": [{"is_done": True, "success": True, "extracted_content": "It has 3."}],
        "state": {"url": "u", "title": "Shop"},
        "state_message": "<user_request>\nCount the books\n</user_request>",
        "metadata": {"step_number": 1},
    }
    [run] = imported({"history": [first, last]})
    assert totals([run])[:2] == (1, 1)
    assert [event.kind for event in run.events()][:3] == ["effect", "snapshot", "response"]
    assert (attempt_of(run).task, attempt_of(run).answer) == ("Count the books", "It has 3.")


@pytest.mark.parametrize("begins_scorer", ["span_begin", "step"])
def test_inspect_s_graders_and_cache_hits_are_not_the_agent_s_calls(imported, begins_scorer):
    asked = MODEL_EVENT | {"input_refs": None, "input": [{"role": "user", "content": "2+2?"}]}
    shot = {
        "event": "tool",
        "function": "computer",
        "result": [{"type": "image", "image": PNG_URL}],
    }
    scorers = [
        {"event": begins_scorer, "type": "scorer", "name": name} for name in ("mine", "match")
    ]
    sample = {
        "id": 7,
        "input": [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "2+2?"}],
        "output": MODEL_EVENT["output"],
        "scores": {"mine": {"value": "C"}, "match": {"value": "I"}},
    }
    samples = [
        sample
        | {
            "epoch": epoch,
            "events": [asked | {"cache": cache}, shot, scorers[0], asked, scorers[1]],
        }
        for epoch, cache in ((1, "write"), (2, "read"))
    ]
    stats = {"model_usage": {"m": {"input_tokens": 30, "output_tokens": 3}}}
    runs = imported({"eval": {"task": "t"}, "samples": samples, "stats": stats})
    assert (totals(runs), len(events_of(runs, "prompt"))) == ((2, 0, 10, 1), 2)
    assert [check.by for check in runs[0].summary.checks] == ["judge", "script"]
    assert not any(figure.whole for figure in claimed_figures(runs[0]))
    attempts = {(each.task_id, each.task, each.answer) for each in map(attempt_of, runs)}
    assert attempts == {("7", "2+2?", "4")}
    assert events_of(runs, "snapshot")[0].image.url == PNG_URL


@pytest.mark.parametrize(
    "save",
    [
        lambda kind, fields: {"type": kind} | fields,
        lambda kind, fields: {"type": kind, "data": fields},
        lambda kind, fields: {"lc": 1, "id": ["langchain", f"{kind}Message"], "kwargs": fields},
    ],
    ids=["model_dump", "messages_to_dict", "dumpd"],
)
def test_langchain_s_messages_keep_their_roles(imported, save):
    calls = {"tool_calls": [{"name": "f", "args": {"a": 1}, "id": "c"}]}
    given = {"system": {}, "human": {}, "ai": calls, "tool": {"tool_call_id": "c"}}
    messages = [save(kind, {"content": kind} | more) for kind, more in given.items()]
    runs = imported({"sent": messages}, '[[event]]\nkind = "prompt"\nmessages = "sent"\n')
    turns = events_of(runs, "prompt")[0].messages
    assert [turn.role for turn in turns] == ["system", "user", "assistant", "tool"]
    assert (turns[2].text, turns[2].tool_calls[0].arguments, turns[3].answers) == (
        "ai",
        {"a": 1},
        "c",
    )


@pytest.mark.parametrize(
    ("kind", "asked", "answered"),
    [
        ({"gen_ai.operation.name": "chat"}, "gen_ai.input.messages", "gen_ai.output.messages"),
        ({"openinference.span.kind": "LLM"}, "input.value", "output.value"),
        (
            {"langfuse.observation.type": "generation"},
            "langfuse.observation.input",
            "langfuse.observation.output",
        ),
    ],
)
def test_spans_whose_messages_are_items_of_the_responses_api(imported, kind, asked, answered):
    call = {"type": "function_call", "call_id": "c", "name": "f", "arguments": '{"a": 1}'}
    returned = {"type": "function_call_output", "call_id": "c", "output": "sunny"}
    said = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "Hm"}],
    }
    attributes = kind | {
        asked: json.dumps([{"role": "user", "content": "go"}, call, returned]),
        answered: json.dumps([{"type": "reasoning", "summary": [{"text": "Why"}]}, said, call]),
        "langfuse.observation.usage_details": '{"input": 5, "input_cached_tokens": 2, "output": 3}',
    }
    prompt, response = imported(CONSOLE | {"attributes": attributes})[0].events()
    assert [turn.role for turn in prompt.messages] == ["user", "assistant", "tool"]
    assert prompt.messages[1].tool_calls == response.tool_calls != ()
    assert (prompt.messages[2].text, response.text, response.reasoning) == ("sunny", "Hm", "Why")
    assert (response.input_tokens, response.output_tokens) == (7, 3)


def test_spans_keep_pictures_stop_sequences_and_the_agent_s_task(imported):
    parts = [
        {"type": "blob", "modality": "image", "mime_type": "image/png", "content": PNG_BASE64},
        {"type": "blob", "modality": "image", "content": PNG_BASE64},
        {"type": "uri", "modality": "image", "uri": "http://shop/a.png"},
        {"type": "blob", "modality": "audio", "content": "AAAA"},
    ]
    chat = GEN_AI | {
        "gen_ai.input.messages": json.dumps([{"role": "user", "parts": parts}]),
        "gen_ai.request.stop_sequences": ["END"],
    }
    agent = {
        "openinference.span.kind": "AGENT",
        "input.value": '{"task": "Count"}',
        "output.value": "3",
    }
    outer = {"context": {"trace_id": "0x1", "span_id": "0x3"}, "attributes": agent}
    [run] = imported([CONSOLE | outer, CONSOLE | {"attributes": chat}])
    [prompt] = events_of([run], "prompt")
    urls = [image.url for image in prompt.messages[0].images]
    assert (urls, prompt.settings) == ([PNG_URL, PNG_URL, "http://shop/a.png"], {"stop": ["END"]})
    assert (attempt_of(run).task, attempt_of(run).answer) == ("Count", "3")
