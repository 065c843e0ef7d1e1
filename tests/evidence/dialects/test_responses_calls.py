"""The Responses API in the background and on a socket. test_vendor_clients.py has the client."""

import json

from stillframe._core.evidence.datamodel.entries import End, Message, Reply, Request
from stillframe._core.evidence.datamodel.steps import group_into_steps, number_events
from stillframe._core.evidence.dialects import read_events
from tests.evidence.dialects.traffic import http, sse
from tests.fixtures.bundles import all_text
from tests.fixtures.vendors import response_events, response_object

FAILURE = {"type": "error", "error": {"message": "Too long"}}


def begin(reply, text="Hi", call=1, **end):
    return http("/v1/responses", {"input": text, "background": True}, reply, call=call, **end)


def poll(id, reply, call=2, **options):
    return http(f"/v1/responses/{id}", b"", reply, method="GET", call=call, **options)


def create(text, **fields):
    return {"type": "response.create", "input": text} | fields


def socket(*events):
    def sender(event):
        return "agent" if event["type"] in ("response.create", "response.steer") else "service"

    messages = [Message(by=sender(event), body=json.dumps(event).encode()) for event in events]
    return [Request(method="GET", target="/v1/responses"), Reply(status=101), *messages, End()]


def steps(entries):
    """The question, the answer and the error of each step."""
    return [
        (step.prompt.messages[0].text, step.response.text, step.response.error)
        for step in group_into_steps(number_events(read_events(entries)))
    ]


def kinds(entries):
    return [event.kind for event in read_events(entries)]


def test_background_responses_that_end_out_of_order_keep_their_prompts():
    entries = [
        *begin(response_object("a", "queued"), "First"),
        *begin(response_object("b", "queued"), "Second"),
        *poll("a", response_object("a", "in_progress")),
        *poll("b", response_object("b", text="Two")),
        *poll("a", response_object("a", text="One")),
        *poll("a", response_object("a", text="One")),
    ]
    assert steps(entries) == [("First", "One", None), ("Second", "Two", None)]
    assert "note" not in kinds(entries)


def test_a_response_that_was_never_fetched_or_was_cancelled_is_an_error():
    queued = begin(response_object("a", "queued"))
    [(_, _, error)] = steps(queued)
    assert error == "the recording does not hold the end of this background response"
    cancel = http("/v1/responses/a/cancel", b"", response_object("a", "cancelled"))
    assert steps(queued + cancel) == [("Hi", "", "the response is cancelled")]


def test_a_poll_that_failed_or_is_of_an_unknown_response_is_a_note():
    entries = [
        *begin(response_object("a", "queued")),
        *poll("a", {}, status=500),
        *poll("z", response_object("z")),
        *poll("a", response_object("a", text="One")),
    ]
    assert kinds(entries) == ["prompt", "note", "note", "response"]


def test_events_that_a_resumed_stream_repeats_count_once():
    events = response_events("a", "O", "n", "e")
    entries = begin(sse(*events[:3]), error="reset") + poll("a", sse(*events[2:4]))
    assert steps(entries)[0][1] == "One"


def test_each_lane_of_a_socket_answers_in_order():
    one, two = response_events("a", "O", "ne"), response_events("b", "Tw", "o", stream_id="x")
    mixed = [event for pair in zip(two, one, strict=True) for event in pair]
    asked = create("1"), create("2", stream_id="x"), create("3")
    entries = socket(*asked, *mixed, *response_events("c", "Thr", "ee")[:2])
    assert steps(entries) == [
        ("1", "One", None),
        ("2", "Two", None),
        ("3", "Thr", "the socket closed before the answer ended"),
    ]


def test_an_error_on_a_socket_ends_one_response_only():
    failed = {"type": "response.failed", "response": response_object("a", "failed")}
    first = response_events("a")[0], FAILURE, failed
    entries = socket(create("1"), create("2"), *first, *response_events("b", "Two"))
    assert steps(entries) == [("1", "", "Too long"), ("2", "Two", None)]


def test_a_message_that_belongs_to_no_response_is_a_note():
    assert kinds(socket(FAILURE, {"type": "response.steer"})) == ["note", "note"]


def test_a_secret_split_across_a_sockets_lanes_or_a_resumed_stream_is_hidden(published):
    secret = response_events("a", "Type ", "tang", "erine-", "orchard")
    other = response_events("b", "1", "2", "3", "4", stream_id="x")
    mixed = [event for pair in zip(secret, other, strict=True) for event in pair]
    for entries in (
        socket(create("1"), create("2", stream_id="x"), *mixed),
        begin(sse(*secret[:3]), error="reset") + poll("a", sse(*secret[3:5])),
        begin(sse(*secret[:4]), error="reset") + poll("a", sse(*secret[3:])),
    ):
        text = all_text(published(*entries, hide=("tangerine-orchard",)))
        assert "tang" not in text and "erine" not in text
