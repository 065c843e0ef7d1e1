"""The first release stored a credential in clear if its name contained max, page or next."""

import sys

import pytest

from stillframe._core.evidence.datamodel.entries import PAGES, End, Facts, Reply, Request
from stillframe._core.evidence.run import Tap
from stillframe._core.redact.capture.credentials import Scrubber
from stillframe._core.replay.live.archive import PageArchive, RunPages

KEY = "mm-0123456789abcdefghij"
UUID = "0f8fad5b-d9cb-469f-a165-70867728950e"
IN_QUERY = f"/v?videos_api_key={KEY}&api_key=REDACTED"
IN_HEADER = (("X-Minimax-Api-Key", KEY),)


@pytest.fixture
def old_run(stored):
    def put(target, body="hi", headers=(), arguments=()):
        return stored(
            Request(
                call=1, tap="API", method="POST", target=target, headers=headers, body=body.encode()
            ),
            Reply(call=1, status=204),
            End(call=1),
            taps=(Tap(name="API", url="http://127.0.0.1:1"),),
            command=(sys.executable, "agent.py", *arguments),
        )

    return put


@pytest.mark.parametrize("key", [KEY, "a-newer-key-9876543210"])
def test_a_key_in_the_query_still_matches(old_run, agents, key):
    old_run(IN_QUERY)
    assert agents.replay(f"call('/v?videos_api_key={key}&api_key=other', b'hi')").report["ok"]


def test_a_volatile_value_beside_it_is_still_bound(old_run, agents):
    old_run(IN_QUERY, body=UUID)
    done = agents.replay(f"import uuid; call({IN_QUERY!r}, str(uuid.uuid4()).encode())")
    assert [binding["kind"] for binding in done.report["bindings"]] == ["uuid"]


def test_a_key_from_a_header_still_matches_in_the_body(old_run, agents):
    old_run("/v", body=KEY, headers=IN_HEADER)
    assert agents.replay(f"call('/v', b'{KEY}', **dict({IN_HEADER}))").report["ok"]


def test_a_key_from_the_command_still_matches_in_the_body(old_run, agents):
    old_run("/v", body=KEY, arguments=("--minimax-api-key", KEY))
    assert agents.replay("call('/v', sys.argv[2].encode())").report["ok"]


def test_another_change_is_still_a_miss_which_does_not_show_the_key(old_run, agents):
    old_run(IN_QUERY)
    done = agents.replay(f"call({IN_QUERY!r}, b'bye')", code=1)
    assert "bye" in done.stderr
    assert KEY not in done.stderr


def test_a_frozen_page_with_a_key_in_its_url_is_still_found(stored):
    request = Request(call=1, tap=PAGES, method="GET", target=f"http://shop.test{IN_QUERY}")
    run = stored(Facts.of("pages", {"tap": "CDP"}), request, Reply(call=1, status=200), End(call=1))
    archive = PageArchive([RunPages(run)], b"", Scrubber().scrub_entry)
    assert archive.take_call(request).status == 200
