import gzip
import itertools
import json
import os
import tracemalloc
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.entries import (
    Chunk,
    Damaged,
    End,
    Message,
    Reply,
    Request,
    Stated,
)
from stillframe._core.evidence.datamodel.events import Check, Note, from_entry, to_entry
from stillframe._core.evidence.datamodel.steps import group_into_steps, number_events
from stillframe._core.evidence.dialects import read_events
from tests.evidence.dialects.test_mcp import TREE, Server
from tests.evidence.dialects.test_models import CHAT, HELLO, SAME_PROMPT, delta
from tests.evidence.dialects.traffic import Tape, encoded, http, sse
from tests.fixtures.calls import whole_calls

ERRORS = "STILLFRAME_DIALECT_ERRORS"
GZIP = (("Content-Encoding", "gzip"),)


def test_an_unknown_call_is_one_note_with_its_decoded_text():
    body = gzip.compress("£45".encode() + b"\xff")
    (note,) = read_events(http("/price?id=1", "ask", body[:9], body[9:], headers=GZIP))
    assert note == Note(
        by="raw",
        text="POST /price?id=1 → 200\nask\n£45\udcff",
        time=3,
        seconds=2,
        tap="TAP",
        entries=(0, 4),
    )


def test_a_malformed_prompt_is_a_raw_note(monkeypatch):
    monkeypatch.setenv(ERRORS, "note")
    for body in ("{", {"messages": 3}, {"messages": [{"role": 5}]}, "[" * 5000):
        assert [event.by for event in read_events(http(CHAT, body, "Bad", status=400))] == ["raw"]


def test_a_body_past_the_limit_shows_the_refusal(monkeypatch):
    monkeypatch.setenv("STILLFRAME_MAX_BODY", "1")
    *_, note = read_events(http(CHAT, HELLO, gzip.compress(b" " * 2**21), headers=GZIP))
    assert "Raise it with --max-body" in note.text


def test_each_message_of_an_unknown_socket_is_a_note():
    tape = Tape()
    socket = tape.open("/chat")
    tape.say(socket, "agent", "hello")
    tape.say(socket, "service", {"jsonrpc": "2.0", "id": 1, "method": "eth_call"})
    assert [(note.text[:31], note.entries) for note in tape.events()] == [
        ("Message from the agent on /chat", (2, 2)),
        ("Message from the service on /ch", (3, 3)),
    ]


def test_a_dialect_goes_on_after_a_malformed_message(monkeypatch):
    monkeypatch.setenv(ERRORS, "note")
    tape = Tape()
    socket = tape.open()
    tape.command(socket, "Accessibility.getFullAXTree", result={"nodes": "none"})
    tape.say(socket, "service", "{")
    tape.command(socket, "Page.navigate", {"url": 5})
    tape.command(socket, "Input.insertText", {"text": "\ud83d!", "n": float("nan")})
    *notes, typed = tape.events()
    assert [note.by for note in notes] == ["raw"] * 3 and '"none"' in notes[0].text
    assert typed.value == "\ud83d!"


def test_stated_events_pass_through_and_damage_is_a_note():
    check = Check(name="price", ok=True, by="script")
    entries = [
        Damaged(error="bad checksum"),
        *http(CHAT, HELLO, "x")[1:],
        to_entry(check),
        Stated(),
    ]
    damage, stated, unreadable = read_events(entries)
    assert damage == Note(by="damage", text="bad checksum", entries=(0,))
    assert stated == replace(check, entries=(4,))
    assert unreadable.by == "raw"


def test_whole_calls_come_as_they_end_with_decoded_bodies():
    slow, quick = (
        http("/slow", "", "a", call=1),
        http("/quick", "", gzip.compress(b"b"), headers=GZIP, call=2),
    )
    calls = whole_calls([*slow[:3], *quick])
    assert [
        (call.path, call.body, call.first_entry, call.last_entry, bool(call.end)) for call in calls
    ] == [
        ("/quick", b"b", 3, 6, True),
        ("/slow", b"a", 0, 2, False),
    ]


def endless():
    yield from [Request(call=0, method="GET", target="/"), Reply(call=0, status=101)]
    for n in itertools.count(1):
        yield from http(CHAT, HELLO, sse(delta("stop", content="x" * 2000)), call=n)
        command = {"id": n, "method": "Page.navigate", "params": {"url": f"http://a/{n}"}}
        for by, message in [("agent", command), ("service", {"id": n, "result": {}})]:
            yield Message(call=0, by=by, body=encoded(message | {"sessionId": str(n)}))


def test_memory_does_not_grow_with_the_run():
    events, used = read_events(endless()), []
    tracemalloc.start()
    try:
        for _ in range(2):
            assert sum(1 for _ in itertools.islice(events, 1500)) == 1500
            used.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert used[1] - used[0] < 100_000


def sound_traffic():
    tape = Server("stdio")
    tape.use("browser_navigate", {"url": "http://a/"}, TREE)
    tape.use("browser_click", {"target": "e3"})
    tape.transport = "sse"
    tape.use("sifr_capture", {}, structuredContent={"nodes": [{"id": "a1", "tag": "a"}]})
    tape.use("act", {"action": "click", "target": "a1"})
    cdp, bidi = tape.open(), tape.open()
    node = {"nodeId": "1", "backendDOMNodeId": 4, "role": {"value": "link"}, "childIds": []}
    tape.command(cdp, "Accessibility.getFullAXTree", result={"nodes": [node]})
    tape.command(cdp, "DOM.getContentQuads", {"backendNodeId": 4}, {"quads": [[0, 0, 9, 9]]})
    for kind in ("mousePressed", "mouseReleased"):
        tape.command(cdp, "Input.dispatchMouseEvent", {"type": kind, "x": 1, "y": 1})
    tape.command(cdp, "Input.dispatchKeyEvent", {"type": "char", "text": "a"})
    tape.command(cdp, "Runtime.evaluate", {"expression": "a.innerText"}, {"result": {"value": "a"}})
    keys = [{"actions": [{"type": "keyDown", "value": "a"}]}]
    tape.command(bidi, "input.performActions", {"context": "c", "actions": keys})
    whole = {"choices": [{"message": {"content": "a"}}], "content": [], "output": [], "done": True}
    for path, body in SAME_PROMPT.items():
        tape.entries += http(path, body | {"model": "m"}, whole)
    return tape.entries


SOUND = sound_traffic()
VALUES = st.recursive(
    st.sampled_from([None, True, -1, 2**70, float("nan"), "", "\ud83d", "text"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "id"]), inner)
    ),
    max_leaves=3,
)
ARBITRARY = st.one_of(
    st.builds(Damaged, error=st.just("bad")),
    st.builds(Stated, body=st.binary(max_size=9)),
    st.builds(Chunk, call=st.integers(0, 2), body=st.binary(max_size=9)),
    st.builds(End, call=st.integers(0, 2)),
    st.builds(Message, call=st.integers(0, 2), by=st.just("agent"), body=VALUES.map(encoded)),
    st.sampled_from(SOUND),
)


def with_a_value_changed(value, draw):
    if not value or not isinstance(value, dict | list) or draw(st.integers(0, 5)) == 5:
        return draw(VALUES)
    key = draw(st.sampled_from(list(value)[::-1] if isinstance(value, dict) else range(len(value))))
    value[key] = with_a_value_changed(value[key], draw)
    return value


def test_the_traffic_to_be_mutated_is_all_understood():
    assert {event.kind for event in read_events(SOUND)} == {
        "snapshot",
        "effect",
        "prompt",
        "response",
    }


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(st.data())
def test_no_traffic_raises_or_gives_an_event_that_cannot_be_written(data):
    entries = list(SOUND)
    for at in data.draw(st.lists(st.integers(0, len(entries) - 1), min_size=3, max_size=12)):
        entry, how = entries[at], data.draw(st.sampled_from(["value", "value", "cut", "entry"]))
        if how == "entry":
            entries[at] = data.draw(ARBITRARY)
        elif how == "cut":
            entries[at] = replace(entry, body=entry.body[: data.draw(st.integers(0, 200))])
        else:
            changed = with_a_value_changed(jsontext.try_loads(entry.body), data.draw)
            entries[at] = replace(entry, body=json.dumps(changed).encode())
    with patch.dict(os.environ, {ERRORS: "note"}):
        steps = list(group_into_steps(number_events(read_events(entries))))
    events = [event for step in steps for event in step.events]
    prompts, responses = (
        sorted(event.entries[0] for event in events if event.kind == kind)
        for kind in ("prompt", "response")
    )
    assert prompts == responses
    for event in events:
        assert from_entry(to_entry(event)).kind == event.kind
