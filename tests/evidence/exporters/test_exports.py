"""Each export is put to its format's own reader, and then read back."""

import gzip
import json

import pytest
from atif import Trajectory

from stillframe._core.evidence.analysis.attempts import attempt_of
from stillframe._core.evidence.datamodel.entries import Chunk, End, Message, Reply, Request
from stillframe._core.evidence.datamodel.events import (
    Check,
    Effect,
    Image,
    Note,
    Prompt,
    Response,
    ToolCall,
    Turn,
    to_entry,
)
from stillframe._core.evidence.exporters.export import export_text, export_to
from stillframe._core.evidence.run import Tap
from tests.fixtures.calls import whole_calls
from tests.fixtures.importing import PNG, PNG_URL, events_of, totals

SAMPLES = [
    "vcr/anthropic-parallel-parsed-body.yaml",
    "vcr/openai-chat-tools-no-id.yaml",
    "inspect/browser.json",
    "atif/terminus2-summarization.cont-1.json",
    "otel/smolagents-research.json",
    "playwright/trace-v8-1.59.zip",
    "har/with-bom.har",
    "e2llm/two_runs.log",
]


def conversations(runs):
    return [[(t.role, t.text) for t in prompt.messages] for prompt in events_of(runs, "prompt")]


@pytest.mark.parametrize("format", ["atif", "jsonl"])
@pytest.mark.parametrize("name", SAMPLES)
def test_an_export_keeps_prompts_totals_and_outcome(samples, imported, name, format):
    runs = imported(samples / name)
    text = "".join(export_text(runs, format))
    if format == "atif":
        assert len([Trajectory.model_validate_json(line) for line in text.splitlines()]) == len(
            runs
        )
    again = imported(text)
    assert totals(again) == totals(runs)
    assert list(map(attempt_of, again)) == list(map(attempt_of, runs))
    assert conversations(again) == conversations(runs)
    assert [run.summary.passed for run in again] == [run.summary.passed for run in runs]


def test_atif_takes_odd_calls_and_failed_ones(stored):
    asked = Prompt(messages=(Turn(role="user", text="go"),))
    events = [
        Effect(step=1, action="navigate", value="u"),
        *(asked, Response(step=1, error="HTTP 503")),
        Response(step=2, tool_calls=(ToolCall(name="f", arguments="{not json"),)),
        Check(step=2, name="c", ok=False, by="script"),
    ]
    line = "".join(export_text([stored(*map(to_entry, events))], "atif"))
    steps = Trajectory.model_validate_json(line).steps
    assert "503" in steps[0].message
    assert [step.tool_calls[0].arguments for step in steps[1:]] == [
        {"value": "u"},
        {"input": "{not json"},
    ]


@pytest.mark.parametrize("is_piped", [False, True])
def test_a_screenshot_in_atif_is_never_a_path_that_does_not_exist(
    stored, imported, tmp_path, is_piped
):
    turn = Turn(role="user", text="go", images=(Image(url=PNG_URL),))
    runs = [stored(to_entry(Prompt(step=1, messages=(turn,))), to_entry(Response(step=1)))]
    path = tmp_path / "run.json"
    if is_piped:
        path.write_text("".join(export_text(runs, "atif")))
    else:
        export_to(path, runs, "atif")
    message = Trajectory.model_validate_json(path.read_text()).steps[0].message
    if is_piped:
        assert message == "go"
    else:
        picture = tmp_path / message[1].source.path
        assert (picture.read_bytes(), picture.stat().st_mode & 0o077) == (PNG, 0)
    [prompt] = events_of(imported(path), "prompt")
    assert [image.url for image in prompt.messages[0].images] == [PNG_URL]


@pytest.fixture
def traffic(stored):
    page = (("Content-Type", "text/html; charset=utf-8"), ("Content-Encoding", "gzip"))
    return stored(
        Request(call=1, tap="SITE", method="GET", target="/a?q=1"),
        Reply(call=1, status=200, headers=page),
        Chunk(call=1, body=gzip.compress("<h1>£5</h1>".encode())),
        End(call=1),
        Request(call=2, tap="SITE", method="POST", target="/b", body=b"\xff"),
        End(call=2, error="refused"),
        Request(call=3, tap="SITE", method="GET", target="/socket"),
        Reply(call=3, status=101),
        Message(call=3, by="agent", binary=True, body=b"\0\xff"),
        name="site",
        taps=(Tap(name="SITE", url="http://127.0.0.1:8/base"),),
    )


def test_playwright_serves_a_page_from_a_har(traffic, chromium, tmp_path):
    from playwright.sync_api import sync_playwright

    export_to(tmp_path / "site.har", [traffic], "har")
    with sync_playwright() as playwright:
        context = playwright.chromium.connect_over_cdp(chromium).new_context()
        context.route_from_har(tmp_path / "site.har", not_found="abort")
        page = context.new_page()
        page.goto("http://127.0.0.1:8/a?q=1")
        assert page.inner_text("h1") == "£5"
        context.close()


def test_a_har_keeps_bodies_errors_and_messages(traffic, imported):
    def calls(run):
        return [
            (c.request.target, c.request.body, c.body, c.error) for c in whole_calls(run.entries())
        ]

    [again] = imported("".join(export_text([traffic], "har")))
    assert calls(again) == calls(traffic)
    assert [e.body for e in again.entries() if isinstance(e, Message)] == [b"\0\xff"]


def test_the_command_warns_and_writes_strict_json(cli, stored):
    note = Note(text="\x1b[2J\x9b\ud83d NaN", data=float("nan"))
    stored(to_entry(note), name="odd")
    result = cli("export", "odd", "--as", "jsonl")
    assert "not redacted" in result.stderr
    assert result.stdout.strip().isprintable()
    line = json.loads(result.stdout, parse_constant=pytest.fail)
    assert (line["text"], line["data"]) == (note.text, "NaN")


def test_a_refused_export_leaves_the_older_file(cli, stored):
    stored(name="quiet")
    (out := cli.folder / "out").write_text("older")
    assert "no HTTP traffic" in cli("export", "quiet", "--as", "har", "--out", out, code=2).stderr
    assert "jsonl, atif" in cli("export", "quiet", "--as", "pdf", "--out", out, code=2).stderr
    assert [path.read_text() for path in cli.folder.glob("out*")] == ["older"]
