import shutil
from pathlib import Path

import pytest

from stillframe._core.evidence.datamodel.events import Effect, Note, Snapshot
from stillframe._core.evidence.dialects import read_events
from stillframe._core.evidence.store import Store
from stillframe._core.redact.capture.credentials import Scrubber
from stillframe.launchers.process import run_server
from stillframe.launchers.requirements import CHROMIUM
from tests.evidence.dialects.pages import QUIET_CHROMIUM, served
from tests.evidence.dialects.traffic import http
from tests.fixtures.cli import Cli
from tests.fixtures.needs import lacking

AGENT = Path(__file__).with_name("selenium_agent.py")
OFFLINE = {"SE_AVOID_STATS": "true", "SE_OFFLINE": "true"}
SESSION = {"value": {"sessionId": "s", "capabilities": {}}}


@pytest.fixture(scope="module")
def recorded(libraries_python, tmp_path_factory):
    """The command line, in a folder where real Selenium and helium were recorded."""
    if not shutil.which("chromedriver"):
        lacking("chromedriver is not installed. On Debian: apt install chromium-driver")
    cli = Cli(tmp_path_factory.mktemp("selenium"))
    driver = run_server(["chromedriver", "--port=0"], r"successfully on port (\d+)\.")
    with served() as cli.site, driver as port:
        agent = libraries_python, AGENT, cli.site, CHROMIUM.find(), "--headless", *QUIET_CHROMIUM
        cli("record", "--", *agent, env=OFFLINE | {"WEBDRIVER_URL": f"http://127.0.0.1:{port}"})
    return cli


@pytest.fixture(scope="module")
def run(recorded):
    return Store(recorded.store).find("last")[0]


def of_kind(run, kind):
    return [event for event in run.events() if isinstance(event, kind)]


def test_seleniums_and_heliums_actions_are_named_effects(recorded, run):
    effects = [
        (effect.action, effect.element and str(effect.element), effect.value)
        for effect in of_kind(run, Effect)
    ]
    windows = [value for action, _, value in effects if action == "switch"]
    assert effects == [
        ("navigate", None, recorded.site),
        ("clear", 'textbox "Email"', None),
        ("type", 'textbox "Email"', "ann"),
        ("press", 'textbox "Email"', "Control+a"),
        ("type", 'textbox "Email"', "bo"),
        ("type", 'textbox "Password"', "tangerine"),
        ("press", 'textbox "Password"', "Tab"),
        ("click", 'button "Buy now"', "double"),
        ("click", 'textbox "Email"', None),
        ("type", 'textbox "Email"', "hi"),
        ("drag", 'button "Buy now"', '[id="email"]'),
        ("scroll", None, "0,50"),
        ("click", 'button "Buy now"', None),
        ("accept", None, "Ann"),
        ("click", 'link "Travel books"', None),
        ("click", None, None),  # The element is stale.
        ("navigate", None, "back"),
        ("open", None, None),
        ("switch", None, windows[0]),
        ("navigate", None, recorded.site + "form"),
        ("submit", '[name="q"]', None),
        ("close", None, None),
        ("switch", None, windows[1]),
        ("navigate", None, recorded.site),
        ("clear", 'textbox "Password"', None),
        ("type", 'textbox "Password"', "marmalade"),
        ("press", 'textbox "Password"', "Enter"),
        ("hover", '"welcome"', None),
        ("click", 'button "Buy now"', None),
        ("scroll", None, "window.scrollBy(0, 300);"),
    ]


def test_finds_atoms_and_session_calls_give_no_notes(run):
    assert not of_kind(run, Note)


def test_only_the_click_on_a_stale_element_has_an_error(run):
    (failed,) = [event for event in run.events() if getattr(event, "error", None)]
    assert failed.action == "click" and failed.error.startswith("stale element reference")


def test_source_text_and_screenshots_are_snapshots(recorded, run):
    source, text, *_, script, screenshot = snapshots = of_kind(run, Snapshot)
    assert (source.url, source.title, "<h1>Welcome" in source.text) == (recorded.site, "Shop", True)
    assert (text.how, text.text) == ("GET /element/text", "Buy now")
    assert "Name?" in [snapshot.text for snapshot in snapshots]
    # The agent clicked a link, and did not ask where that led.
    assert (script.url, script.title, "£45.17" in script.text) == (None, None, True)
    assert screenshot.image.url.startswith("data:image/png;base64,iVBOR")


def test_the_new_session_gives_the_browsers_version(run):
    (service,) = run.provenance().services.values()
    assert service.kind == "browser" and service.version.startswith("chrome/")


def test_publishing_hides_the_passwords_and_the_screenshot(recorded, run):
    recorded("publish", "last", "--out", "bundle")
    paths = (recorded.folder / "bundle").rglob("*.jsonl")
    published = "".join(path.read_text("utf-8") for path in paths)
    assert "Travel books" in published
    for hidden in "tangerine", "marmalade", of_kind(run, Snapshot)[-1].image.url[100:160]:
        assert hidden not in published


def test_cookies_and_credentials_are_not_stored_and_the_run_replays(recorded, run):
    stored = b"".join(entry.body for entry in run.entries())
    assert b"basket" in stored and b"quince" not in stored and b"greengage" not in stored
    recorded("replay", "last", env=OFFLINE)


def test_a_cookie_is_masked_wherever_its_reply_is_cut():
    body = b'{"value":[{"name":"a","value":"pl\\"um"}]}'
    for cut in range(len(body)):
        entries = http("/session/s/cookie", "", body[:cut], body[cut:], method="GET")
        masked = b"".join(entry.body for entry in map(Scrubber().scrub_entry, entries))
        assert masked == b'{"value":[{"name":"a","value":"REDACT"}]}'


def test_a_driver_behind_a_prefix_is_read_and_its_housekeeping_is_not():
    entries = [
        *http("/wd/hub/status", "", {"value": {"ready": True}}, method="GET"),
        *http("/wd/hub/session", {}, SESSION),
        *http("/wd/hub/session/s/url", {"url": "http://a/"}, {"value": None}),
        *http("/shutdown", "", "", method="GET"),
    ]
    (effect,) = read_events(entries)
    assert (effect.value, effect.entries, effect.seconds) == ("http://a/", (8, 11), 2)


@pytest.mark.parametrize(
    "entries",
    [
        http("/session", {}, {"value": {"error": "session not created"}}, status=500),
        http("/session/s/webauthn/authenticator", {}, {"value": "1"}),
        http("/session/7/url", {"url": "http://a/"}, {"saved": True}),
        http("/status", "", {"ok": True}, method="GET"),
    ],
    ids=["no session", "unknown command", "another API's session", "another API's status"],
)
def test_what_failed_or_is_unknown_stays_a_note(entries):
    assert [event.kind for event in read_events(entries)] == ["note"]


def test_a_command_that_the_driver_never_answers_is_an_effect_with_an_error():
    entries = http("/session", {}, SESSION) + http("/session/s/element/e/click", {}, error="reset")
    assert [(event.action, event.error) for event in read_events(entries)] == [("click", "reset")]
