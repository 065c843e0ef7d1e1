"""Logs whose bodies and pictures are in other files."""

import json

import pytest

from stillframe._core.evidence.importers.origin import origin_of
from stillframe._core.evidence.importers.parsers.unlogged import LACKS_PICTURES
from tests.fixtures.calls import whole_calls
from tests.fixtures.importing import PNG, PNG_URL, events_of


@pytest.mark.parametrize("name", ["network.har", "network.har.zip"])
def test_a_har_that_playwright_writes_with_attached_bodies(
    imported, chromium, site, tmp_path, name
):
    from playwright.sync_api import sync_playwright

    path = tmp_path / "har" / name
    with sync_playwright() as playwright:
        browser = playwright.chromium.connect_over_cdp(chromium)
        context = browser.new_context(record_har_path=path, record_har_content="attach")
        page = context.new_page()
        body = page.goto(site).body()
        page.evaluate("fetch('/', {method: 'POST', body: 'sent'}).then(reply => reply.text())")
        context.close()
    calls = list(whole_calls(imported(path)[0].entries()))
    assert calls[0].body == body
    assert [call.request_body for call in calls if call.method == "POST"] == [b"sent"]


@pytest.mark.parametrize("name", ["gone.html", "../outside", "{outside}", "link", ".env", "a\0b"])
def test_a_body_that_is_missing_or_out_of_bounds_is_named_and_not_read(imported, tmp_path, name):
    folder = tmp_path / "har"
    folder.mkdir()
    for private in tmp_path / "outside", folder / ".env":
        private.write_text("private")
    (folder / "link").symlink_to(tmp_path / "outside")
    name = name.format(outside=tmp_path / "outside")
    reply = {"status": 200, "content": {"size": 7, "_file": name}}
    entry = {"request": {"method": "GET", "url": "http://shop/"}, "response": reply}
    (folder / "a.har").write_text(json.dumps({"log": {"entries": [entry]}}))
    [run] = imported(folder / "a.har")
    assert next(whole_calls(run.entries())).body == b""
    assert name in origin_of(run).warnings[0]
    assert "1 reply's body" in origin_of(run).lacks


def test_browser_use_finds_screenshots_that_were_moved_with_it(imported, tmp_path):
    (tmp_path / "screenshots").mkdir()
    (tmp_path / "screenshots/step_1.png").write_bytes(PNG)
    paths = [rf"C:\Temp\agent_1\screenshots\step_{number}.png" for number in (1, 2)]
    steps = [{"model_output": None, "result": [], "state": {"screenshot_path": p}} for p in paths]
    [run] = imported({"history": steps})
    images = [snapshot.image for snapshot in events_of([run], "snapshot")]
    assert (images[0].url, images[1]) == (PNG_URL, None)
    assert LACKS_PICTURES in origin_of(run).lacks


def test_atif_keeps_the_picture_of_its_last_observation(imported, tmp_path):
    (tmp_path / "end.png").write_bytes(PNG)
    content = [{"type": "image", "source": {"media_type": "image/png", "path": "end.png"}}]
    step = {"source": "agent", "message": "", "observation": {"results": [{"content": content}]}}
    runs = imported({"schema_version": "ATIF-v1.6", "steps": [step]})
    assert [snapshot.image.url for snapshot in events_of(runs, "snapshot")] == [PNG_URL]
