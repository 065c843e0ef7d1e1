"""`record --pages`, on a real Chromium."""

import asyncio
import json

import pytest
from aiohttp import web

from stillframe._core.evidence.datamodel.entries import PAGES
from stillframe._core.recorder.pages.credentials import mask_json_reply, mask_request_body
from tests.fixtures.bundles import all_text
from tests.fixtures.calls import whole_calls


def pages_of(store):
    calls = whole_calls(store.find("last")[0].entries())
    return {call.request.target: call for call in calls if call.request.tap == PAGES}


def test_frames_tabs_workers_and_redirects_are_kept_and_the_run_replays(walks, store):
    async def moved(_):
        raise web.HTTPFound("/home")

    pages = {"/": moved, "/data": "£1", "/worker.js": "fetch('/late').then(() => postMessage(1))"}
    site = walks.site(pages)
    other = f"http://localhost:{site.port}"  # Another site, so its frame has a process of its own.
    pages |= {
        "/home": f"<h1>Home</h1><iframe src={other}/frame></iframe>",
        "/frame": "<script src=/in-frame.js></script>",
        "/tab": "<script src=/in-tab.js></script>",
        "/in-tab.js": "opener.postMessage(1); close()",
    }
    answers = [
        "run await new Promise(go => { onmessage = () => go(1); open('/tab') })",
        "run await new Promise(go => { new Worker('/worker.js').onmessage = () => go(1) })",
        "run await (await fetch('/data')).text()",
        "done",
    ]
    recorded = walks.record(site.url, answers, "--pages")
    site.stop()
    kept = pages_of(store)
    asked = {str(request.url) for request in site.requests if request.path != "/favicon.ico"}
    assert len(asked) == 9 and asked <= kept.keys()
    assert kept[f"{site.url}/"].status == 302 and kept[f"{site.url}/data"].body == "£1".encode()
    assert "note" not in {event["kind"] for event in walks.cli.json("show", "last")["events"]}
    assert walks.replay("last", "--strict").stdout == recorded.stdout
    har = json.loads(walks.cli("export", "last", "--as", "har").stdout)
    assert f"{other}/frame" in {entry["request"]["url"] for entry in har["log"]["entries"]}


def test_a_login_is_stored_without_its_credentials_and_still_works_when_frozen(walks):
    secrets = "cookie-4f9a1c77e2b0", "pw-81c3e5d0aa47", "granted-0b7d2e91c6f3a5", "sig-77aa01c3"

    async def login(request):
        assert (await request.post())["password"] == secrets[1]
        response = web.json_response({"access_token": secrets[2], "name": "Ada"})
        response.set_cookie("session", secrets[0])
        return response

    async def account(request):
        assert request.cookies["session"] == secrets[0]
        return web.Response(text=request.headers["Authorization"][:6])

    script = """async function logIn() {
      const body = new URLSearchParams({user: 'ada', password: 'pw-81c3' + 'e5d0aa47'});
      const me = await (await fetch('/login', {method: 'POST', body})).json();
      const headers = {Authorization: 'Bearer ' + me.access_token};
      return me.name + await (await fetch('/account?token=sig-' + '77aa01c3', {headers})).text();
    }"""
    site = walks.site({"/": f"<script>{script}</script>", "/login": login, "/account": account})
    answers = "run await logIn()", "done"
    assert '"AdaBearer"' in walks.record(site.url, answers, "--pages").stdout
    site.stop()
    assert '"AdaBearer"' in walks.live("last", answers).stdout
    stored = walks.agents.stored_bytes()
    assert b"user=ada" in stored and not [word for word in secrets if word.encode() in stored]


def test_pages_are_published_with_their_holes(walks, tmp_path):
    site = walks.site({"/": "<h1>Home</h1><!-- ada@example.org, in a comment -->"})
    walks.record(site.url, ["done"], "--pages")
    walks.cli("publish", "last", "--out", "out")
    walks.cli("verify", "out")
    assert "ada@example.org" not in all_text(tmp_path / "out")


def test_a_stream_reaches_the_page_at_once_and_live_media_is_said_to_be_lacking(walks):
    async def events(request):
        response = web.StreamResponse(headers={"Content-Type": request.query["type"]})
        await response.prepare(request)
        await response.write(b"data: first\n\n")
        await asyncio.sleep(100)

    site = walks.site({"/": "<h1>Home</h1>", "/events": events})
    listen = """run await fetch('/events?type=audio/mpeg'); await new Promise(
      go => new EventSource('/events?type=text/event-stream').onmessage = e => go(e.data))"""
    done = walks.record(site.url, [listen, "done"], "--pages")
    assert '"first"' in done.stdout and "lack 1 body" in done.stderr
    assert f"the first from {site.url}/events" in done.stderr


def test_a_run_with_no_chromium_says_how_to_get_pages(agents, service):
    said = agents.record(service.url, "ask('one')", "--pages").stderr
    assert "No pages were captured" in said and "--tap CDP_URL=" in said and "Firefox" in said


def test_a_service_that_is_not_chromium_still_gets_the_agents_request(agents, service):
    done = agents.record(service.url, "print(call('/json/version')[0])", "--pages")
    assert done.stdout == "200\n" and "The pages of API were not captured" in done.stderr


@pytest.mark.parametrize(
    ("body", "stored"),
    [
        (b"user%5Bpassword%5D=a+b&q=pass", b"user%5Bpassword%5D=REDACTED&q=pass"),
        (rb'{"newPassword": "a\"b", "key": "k"}', b'{"newPassword": "REDACTED", "key": "k"}'),
        (b'; name="password"\r\n\r\nab\r\n--', b'; name="password"\r\n\r\nREDACTED\r\n--'),
        (b"pageToken=2&passengers=3", b"pageToken=2&passengers=3"),
    ],
)
def test_only_the_credentials_in_a_body_are_mask_request_body(body, stored):
    assert mask_request_body(body) == stored


def test_the_words_of_a_page_are_not_taken_for_a_credential():
    texts = b'{"password": "Type your password, 8 letters or more"}'
    assert mask_json_reply(texts) == texts
