"""A file that Chromium downloaded is kept in the run, put back in a replay, and never published."""

import base64

import pytest

from stillframe.launchers.requirements import CHROMIUM
from tests.fixtures.needs import lacking

pytestmark = pytest.mark.e2e

AGENT = """
from playwright.sync_api import sync_playwright
with sync_playwright() as playwright:
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND"]
    page = playwright.chromium.launch(executable_path=sys.argv[1], args=flags).new_page()
    page.set_content("<a download=sheet.csv>Sheet</a>")
    page.evaluate(
        "n => document.querySelector('a').href = URL.createObjectURL(new Blob(['xyz'.repeat(n)]))",
        int(sys.argv[2]),
    )
    with page.expect_download() as download:
        page.click("a")
    download.value.save_as("saved.csv")
"""


@pytest.fixture
def record(agents, cli):
    command = *agents.script(AGENT), CHROMIUM.find() or lacking("Chromium is not installed")
    return lambda repeats, *flags: cli("record", "--name", "a", *flags, "--", *command, repeats)


def test_a_download_is_put_back_and_stays_out_of_a_bundle(record, cli):
    record(20)
    saved = cli.folder / "saved.csv"
    saved.unlink()
    assert "as recorded" in cli("replay", "a").stderr
    assert saved.read_text() == "xyz" * 20

    cli("seal", "a")
    cli("publish", "a", "--out", "bundle")
    files = (path for path in (cli.folder / "bundle").rglob("*") if path.is_file())
    published = b"".join(path.read_bytes() for path in files)
    assert b"sheet.csv" in published
    assert b"xyzxyz" not in published and base64.b64encode(b"xyzxyz") not in published


def test_a_download_that_is_too_large_is_named_by_record_and_replay(record, cli):
    cli.env["STILLFRAME_MAX_BODY"] = "1"
    recorded = record(400_000).stderr
    assert "not captured whole" in recorded and "The download sheet.csv" in recorded
    assert "sheet.csv was not put back" in cli("replay", "a", code=1).stderr
