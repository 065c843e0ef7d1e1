import json

import pytest

from stillframe import Effect, Element, Note, Snapshot, verify
from stillframe._core.evidence.datamodel.events import to_entry
from stillframe._core.redact.leak_scan import find_leaks
from tests.fixtures.bundles import call, records, socket

BY_CHANCE = [
    "[116]<a>\n[117]<input>",
    "- link [ref=e117]",
    "uid=1_117 link",
    '{"click": {"index": 117}}',
    json.dumps({"arguments": json.dumps({"index": 117})}),
    "click('117')",
    "Step 117:",
    "117: import os\n118: import re",
    "116, 117, 118",
    "Previous 116 | 117 | 118 Next",
    "Inbox\n116\n117\n118",
    "color: rgb(117, 117, 117); width: 117px",
    "http://10.0.0.117/",
    "browser_use.utils.wrapper:117",
    "3f9a117b20c4",
    '{"id":117,"method":"DOM.enable"}',
]
SECRET = [
    "CVC 117",
    "CVC: [117]",
    "cvc117",
    "[116] 117 [118]",
    '[116]<input name="cvc" value="117">\n[118]<a>',
    "Security code\n117\nPay",
    '{"index": 4, "text": "117"}',
    "fill('12', '117')",
    "customer id: 117",
    "PO Box 117, Ref: 117, card x117",
    "card.cvc:117",
    "?cvc=117&x=1",
]


def test_a_short_number_is_hidden_in_text_except_where_it_counts_something(published):
    out = published(*(to_entry(Note(text=text)) for text in BY_CHANCE + SECRET), hide=("117",))
    texts = [note["text"] for note in records(out)]
    assert texts[: len(BY_CHANCE)] == BY_CHANCE
    assert [text for text in texts[len(BY_CHANCE) :] if "117" in text] == []


def test_a_protocols_own_numbers_stay_and_the_pages_are_hidden(published):
    own = [
        {"id": 117, "method": "DOM.getNodeForLocation", "params": {"x": 117, "y": 2.117}},
        {"id": 117, "result": {"nodes": [{"nodeId": "117", "childIds": ["116", "117"]}]}},
        {"id": 118, "result": {"model": {"content": [8, 117, 90, 117, 90, 140, 8, 140]}}},
        {"method": "Network.loadingFinished", "params": {"requestId": "5012.117"}},
    ]
    pages = [
        {"id": 1, "method": "Input.insertText", "params": {"text": "117"}},
        {"id": 2, "result": {"result": {"type": "number", "value": 117, "description": "117"}}},
        {"id": 3, "result": {"result": {"value": {"user": {"id": 117}, "pins": [117]}}}},
    ]
    out = published(
        to_entry(Snapshot(elements=(Element(id="117", name="117"),))),
        *socket(*(("agent", message) for message in own + pages)),
        *call("/pay", {"cvc": 117, "customer_id": "117"}),
        hide=("117",),
    )
    bodies = [entry["json"] for entry in records(out, "entries") if "json" in entry]
    assert bodies[: len(own)] == own
    assert "117" not in json.dumps(bodies[len(own) :])
    [element] = records(out)[0]["elements"]
    assert (element["id"], element["name"]) == ("117", "⟦SECRET1⟧")
    assert verify(out).ok


def test_a_typed_code_is_no_messages_number_but_a_value_to_hide_may_be(published):
    page = to_entry(Snapshot(url="/inbox?id=117", title="Message 117", text="Your code: 117"))
    typed = to_entry(Effect(action="type", element=Element(secret=True), value="117"))
    snapshot, effect = records(published(page, typed))
    assert (snapshot["url"], snapshot["title"]) == ("/inbox?id=117", "Message 117")
    assert "117" not in snapshot["text"] + effect["value"]
    assert "117" not in json.dumps(records(published(page, hide=("117",))))


def test_a_hole_has_no_proof_in_common_with_the_same_text_shown_as_an_id(published):
    out = published(
        to_entry(Snapshot(elements=(Element(id="117"),))), to_entry(Note(text="117")), hide=("117",)
    )
    note = next(row for row in records(out, "proofs") if row["kind"] == "note")
    # A text hole would be proved by the passage's hash, which the shown id lets anyone work out.
    assert isinstance(note["proof"], list)


@pytest.mark.parametrize("text", SECRET[:2] + SECRET[3:])
def test_the_last_scan_still_finds_the_secret_among_coincidences(tmp_path, text):
    lines = [json.dumps({"text": it}) for it in [*BY_CHANCE, text]]
    (tmp_path / "events.jsonl").write_text("\n".join(lines))
    assert find_leaks(tmp_path, {"117": True}, ()) == {"117": "events.jsonl"}
