import gzip
import json
import lzma

import pytest
import zstandard

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.importers.origin import origin_of, record_of
from stillframe._core.evidence.importers.parsers import values
from tests.fixtures.importing import events_of

EACH = '[run]\neach = true\npassed = "ok"\nseconds = "wall time"\n'
TABLE = "task,ok,wall_time\ncafé,true,1.5\nb,false,20.25\n"
LINES = '{"task":"café","ok":true,"wall_time":1.5}\n{"task":"b","ok":false,"wall_time":20.25}\n'
SAVED = {
    "clean": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "two marks": lambda text: f"\ufeff{text}".encode("utf-8-sig"),
    "joined files": lambda text: text.replace("\n", "\n\ufeff").encode("utf-8-sig"),
    "utf-32": lambda text: text.encode("utf-32"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-be"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
    "no last newline": lambda text: text.strip().encode(),
    "title": lambda text: f"Results, March\n\n{text}".encode(),
    "letter case": lambda text: text.replace("ok", "OK").replace("wall_t", "Wall T").encode(),
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
    "xz": lambda text: lzma.compress(text.encode()),
    "zstd": lambda text: zstandard.compress(text.encode()),
}


def outcomes(runs):
    return [(record_of(run)["task"], run.summary.passed, run.summary.seconds) for run in runs]


@pytest.mark.parametrize("text", [TABLE, LINES], ids=["csv", "jsonl"])
@pytest.mark.parametrize("saved", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(imported, text, saved):
    runs = imported(SAVED[saved](text), EACH)
    assert outcomes(runs) == [("café", True, 1.5), ("b", False, 20.25)]


@pytest.mark.parametrize(
    "text",
    [
        "sep=;\ntask;ok;wall_time\ncafé;PASS;1,5\nb;Fail;20,25\n",
        "```json\n[\n" + LINES.replace("}\n{", "},\n{") + "]\n```\n",
        "task\tok\twall_time\n\t\t(s)\ncafé\tyes\t1500 ms\nb\tno\t0:20.25\n",
        "task,ok,wall_time\n,pass/fail,s\ncafé,1,1.5\nb,0,20.25\n",
        "Results,,\n,,\ntask,ok,wall_time\ncafé,1,1.5\ntask,ok,wall_time\nb,0,20.25\nTotal,1,21.75\n",
        '{"note": "x", "results": [{"task": "café", "ok": "✓", "wall_time": "1.5"},'
        '{"task": "b", "ok": 0, "wall_time": 20.25}]}',
    ],
)
def test_other_separators_and_spellings(imported, text):
    map = 'records = "results"\n' * text.startswith("{") + EACH
    assert outcomes(imported(text, map)) == [("café", True, 1.5), ("b", False, 20.25)]


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-26T21:33:00Z",
        "2026-03-26 23:33:00+02:00",
        "2026/03/26 21:33",
        "26.03.2026 21:33:00",
        "3/26/2026 9:33 PM",
        "Thu, 26 Mar 2026 20:33:00 -0100",
        "March 26, 2026 21:33",
        "1774560780000",
        1774560780,
    ],
)
def test_spellings_of_a_time(text):
    assert values.parse_time(text) == 1774560780


@pytest.mark.parametrize(
    ("text", "map", "message"),
    [
        ("at,ok\n01/02/2026,yes\n", 'time = "at"\n', "line 2: 01/02/2026 could have the day"),
        ("at,ok\n46107.5,yes\n", 'time = "at"\n', "could be seconds or a spreadsheet's day"),
        ("ok;wall_time\nyes;1,234\n", EACH, "line 2: 1,234 could be 1234 or 1.234"),
        ("ok,wall_time\nmaybe,1\n", EACH, "line 2: 'maybe' is neither a pass nor a fail"),
        ("ok,wall_time\nyes,1\nno,2,3\n", EACH, "line 3: it has 3 cells"),
        ('ok,note\nyes,"open\nno,b\nno,c\n', EACH, "line 2: a quote is never closed"),
        ("ok,ok\nyes,no\n", EACH, "2 columns are named ok"),
        ('{"ok":true}\n{"ok":\n{"ok":true}\n', EACH, "line 2: this is not a JSON object"),
        ('{"good":true}\n{"good":true}\n', EACH, r"(?s)has ok\. Its fields are.*good"),
        (LINES, "[run]\npased = 'ok'\n", "unknown field `pased`"),
        (LINES, "[[event]]\nkind = 'effect'\ntext = 'a'\n", "has `text`"),
        ("a\nb\n", "[run]\nends = '('\n", "is not valid"),
        ("\n \n", EACH, "it is empty"),
        (b"\x80\x04\x95\0\0pickle", EACH, "neither text nor"),
    ],
)
def test_what_is_unclear_is_refused_by_name(imported, store, text, map, message):
    with pytest.raises(BadInput, match=message):
        imported(text, map)
    assert not store.path.exists()


def test_a_map_settles_what_is_ambiguous(imported):
    map = f'time = "at"\ndates = "%d/%m/%Y"\ndecimal = ","\n{EACH}'
    [run] = imported("at;ok;wall_time\n01/02/2026;yes;1,234\n", map)
    assert (run.header.started, run.summary.seconds) == (values.parse_time("2026-02-01"), 1.234)
    assert values.parse_time("46054.5", "spreadsheet") == values.parse_time("2026-02-01 12:00")


@pytest.mark.parametrize("text", [LINES + '{"task":"c","o', TABLE + "c,tr"])
def test_a_torn_last_line_is_reported_and_the_rest_is_read(imported, text):
    runs = imported(text, EACH)
    assert len(runs) == 2
    assert "is torn" in origin_of(runs[0]).warnings[0]


def test_a_line_in_windows_1252_is_reported_and_does_not_spoil_the_others(imported):
    data = "task,ok\n日本,yes\n".encode() + "“£5”,no\n".encode("cp1252")
    runs = imported(data, passed="ok")
    assert [record_of(run)["task"] for run in runs] == ["日本", "“£5”"]
    assert "Windows-1252" in origin_of(runs[0]).warnings[0]


def test_a_record_torn_within_a_character_is_only_called_torn(imported):
    runs = imported(f'{LINES}{{"task":"日'.encode()[:-1], EACH)
    [warning] = origin_of(runs[0]).warnings
    assert "is torn" in warning


def test_a_missing_verdict_is_not_a_fail(imported):
    runs = imported("task,ok\na,yes\nb,n/a\nc,\n", passed="ok")
    assert [run.summary.passed for run in runs] == [True, None, None]
    assert runs[0].summary.seconds is None


EVENTS = """
time = "t"
[run]
by = "run"
passed = { field = "status", equals = ["done"] }
[[event]]
kind = "snapshot"
when = { type = "page" }
url = "url"
[[event]]
kind = "prompt"
when = { type = "llm" }
messages = "messages"
[[event]]
kind = "response"
when = { type = "llm" }
text = "answer"
seconds = { field = "ms", scale = 0.001 }
[[event]]
kind = "effect"
when = { type = ["click", "type"] }
action = "type"
"""


def test_interleaved_runs_are_parted_and_their_steps_numbered(imported):
    ask = {"type": "LLM", "messages": [{"role": "user", "content": "go"}], "answer": "a", "ms": 500}
    page, click = {"type": "page", "url": "u"}, {"type": "click"}
    own = [page, ask, page, click, page, ask, {"status": "done"}]
    records = [{"run": run, "t": 1e9 + t} | each for t, each in enumerate(own) for run in "ab"]
    first, second = imported("\n".join(map(json.dumps, records)), EVENTS)
    assert [[event.kind for event in step.events] for step in second.steps()] == [
        ["snapshot", "prompt", "response", "snapshot", "effect"],
        ["snapshot", "prompt", "response", "note", "check"],
    ]
    response = events_of([second], "response")[0]
    assert (response.time, response.seconds, response.source.place) == (1, 0.5, "line 4")
    assert response.source.record == records[3]
    assert (first.summary.passed, first.summary.seconds, first.header.started) == (True, 6, 1e9)
    assert "retested" in origin_of(first).can


def test_json_as_python_writes_it_is_kept(imported):
    line = '{"type":"llm","run":1,"answer":"\\ud83d","loss":NaN,"id":%d}\n' % 2**70  # noqa: UP031
    [response, _] = events_of(imported(line * 2, EVENTS), "response")
    record = response.source.record
    assert (response.text, str(record["loss"]), record["id"]) == ("\ud83d", "nan", 2**70)


def test_a_text_log_is_cut_where_runs_begin(imported):
    map = """
time = { pattern = '^(\\S+)' }
[run]
begins = 'START'
exit_code = { pattern = 'exit (\\d+)' }
[[event]]
kind = "response"
when = 'said (?P<text>\\w+) in (?P<output_tokens>\\d+)'
"""
    text = "10:00:00 START\n10:00:02 \x1b[1msaid\x1b[0m hi in 7\n10:00:03 exit 0\n"
    runs = imported(text + "10:01:00 START\n10:01:09 exit 3\n", map)
    assert [(run.summary.passed, run.summary.seconds) for run in runs] == [(True, 3), (False, 9)]
    [response] = events_of(runs, "response")
    assert (response.text, response.source.record["output_tokens"]) == ("hi", 7)


def test_a_field_or_rule_that_finds_nothing_is_reported(imported):
    [run] = imported(LINES, 'time = "when"\n[[event]]\nkind = "note"\nwhen = { task = "z" }\n')
    assert origin_of(run).warnings == (
        "No record has the map's field when.",
        "[[event]] 1 of the map matches no record.",
    )
