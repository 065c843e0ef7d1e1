"""The recorder's own look at the page, on real browsers. The model is scripted."""

import shutil
import socket
import subprocess
import time
from base64 import b64decode

import pytest

from stillframe._core.evidence.datamodel.entries import Message
from stillframe._core.evidence.datamodel.events import Box, Effect, Note
from stillframe._core.evidence.decisions import with_contexts
from tests.fixtures.bundles import all_text
from tests.fixtures.needs import lacking

SECRET = "kestrel-4471"
STYLE = """<!doctype html><style>body { margin: 0; height: 3000px }
    .at { position: absolute; box-sizing: border-box; border: 0; padding: 0; margin: 0; left: 0 }
    .at { width: 100px; height: 20px }
    iframe.at { width: 300px; height: 60px; left: 50px }</style>"""
FORM = f"""{STYLE}<title>Form</title>
    <input class=at style="top: 0" type=password aria-label="Code">
    <button class=at style="top: 30px"><b>Sign</b> in</button>"""
DIALOG = """<button class=at style="top: 60px" onclick="alert(1)">Warn</button>"""


@pytest.fixture
def site(walks):
    pages = {"/form": FORM, "/dialog": FORM + DIALOG}
    site, neighbour = walks.site(pages), walks.site(pages)
    pages["/note"] = f"{FORM}<p class=at style='top: 90px'>ada@example.org</p><p hidden>Unseen</p>"
    pages["/"] = f"""{STYLE}
        <iframe class=at style="top: 0" src=/form></iframe>
        <iframe class=at style="top: 100px" src={neighbour.url}/form></iframe>
        <iframe class=at style="top: 200px" src=http://localhost:{site.port}/form></iframe>
        <div class=at style="top: 300px"><template shadowrootmode=open>
            <button style="width: 100px; height: 20px">Open</button></template></div>
        <div class=at style="top: 330px"><template shadowrootmode=closed>
            <input style="width: 90px" type=password title=Closed></template></div>
        <a class=at style="top: 2000px" href=#far>Far down</a>"""
    return site


def last_run(store):
    return store.find("last")[0]


def inputs(store):
    events = list(last_run(store).events())
    assert not [event for event in events if isinstance(event, Note) and event.by == "raw"]
    actions = ("click", "type", "press", "select", "script")
    return [event for event in events if isinstance(event, Effect) and event.action in actions]


def named(effects):
    return [(it.action, it.element and str(it.element), it.value) for it in effects]


TAB = """
from tests.fixtures.devtools import own_tab
def click(x, y):
    for kind in "mousePressed", "mouseReleased":
        tab.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)
def keys(text):
    for key in text:
        tab.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=key)
        tab.call("Input.dispatchKeyEvent", type="keyUp", key=key)
def run(script):
    return tab.call("Runtime.evaluate", expression=script, awaitPromise=True)["result"].get("value")
def painted():
    tab.call("Page.captureScreenshot", quality=1, format="jpeg")
with own_tab(os.environ["CDP_URL"]) as tab:
    tab.load(sys.argv[1])
"""


def test_bare_coordinates_name_elements_in_frames_shadow_roots_and_scrolled_pages(
    walks, site, store
):
    steps = """
    painted()
    for top in 0, 100, 200:
        click(60, top + 40)
    click(60, 210)
    keys("ab")
    click(10, 310)
    click(10, 340)
    keys("cd")
    run("scroll(0, 1900)")
    painted()
    click(10, 110)
    print(run("location.hash"))
    """
    recorded = walks.record(site.url, ["done"], source=TAB + steps)
    effects = inputs(store)
    assert named(effects) == [
        *[("click", 'button "Sign in"', None)] * 3,
        ("click", 'textbox "Code"', None),
        ("type", 'textbox "Code"', "ab"),
        ("click", 'button "Open"', None),
        ("click", 'textbox "Closed"', None),
        ("type", 'textbox "Closed"', "cd"),
        ("click", 'link "Far down"', None),
    ]
    boxes = [effect.element.box for effect in effects]
    assert boxes[:3] == [Box(50, top + 30, 100, 20) for top in (0, 100, 200)]
    assert boxes[-1] == Box(0, 100, 100, 20)
    assert [effect.value for effect in effects if effect.element.secret and effect.value] == [
        "ab",
        "cd",
    ]
    bodies = [entry.body for entry in last_run(store).entries() if isinstance(entry, Message)]
    assert not [body for body in bodies if b'"id":1073' in body or b'"type":"iframe"' in body]
    assert walks.replay("last", "--strict").stdout == recorded.stdout


def test_a_page_that_does_not_answer_leaves_the_effect_unnamed_and_the_agent_going(
    walks, site, store
):
    steps = """
    def post(method, **params):
        tab._socket.send(json.dumps({"id": 0, "method": method, "params": params} | tab._session))
    post("Runtime.evaluate", expression="alert(1)")
    tab._event("Page.javascriptDialogOpening")
    click(10, 40)
    tab.call("Page.handleJavaScriptDialog", accept=True)
    run("1")
    click(10, 40)
    try:
        tab.call("Input.dispatchMouseEvent", type="mousePressed")
    except RuntimeError:
        print("refused")
    """
    source = TAB + steps
    walks.cli.env["STILLFRAME_DIALECT_ERRORS"] = "note"
    assert walks.record(f"{site.url}/form", ["done"], source=source).stdout == "refused\n"
    events = walks.cli.json("show", "last")["events"]
    clicks = [event["element"] for event in events if event.get("action") == "click"]
    assert [element and element["name"] for element in clicks] == [None, "Sign in"]


def test_stills_and_typed_secrets_are_hidden_when_published(walks, site, store, tmp_path):
    steps = """
    ask("What now?")
    click(10, 10)
    keys(os.environ["WORD"])
    run("document.querySelector('input').value = '" + os.environ["WORD"][::-1] + "'")
    ask("And now?")
    """
    env = {"WORD": SECRET}
    walks.record(f"{site.url}/note", ["done"], "--stills", source=TAB + steps, env=env)
    steps = list(last_run(store).steps())
    still = steps[0].still
    assert (still.how, still.title, still.url) == ("stillframe", "Form", f"{site.url}/note")
    assert [(str(it), it.box.y // 30) for it in still.elements] == [
        ("viewport", 0),
        ('textbox "Code"', 0),
        ('button "Sign in"', 1),
        ('text "ada@example.org"', 3),
    ]
    picture = still.image.url.partition(",")[2]
    assert b64decode(picture).startswith(b"\xff\xd8") and steps[1].still
    assert not [it for step, context in with_contexts(steps) for it in context.snapshots]
    assert not steps[0].snapshots
    walks.replay("last", "--strict", env=env)

    walks.cli("publish", "last", "--out", "out")
    walks.cli("verify", "out")
    published = all_text(tmp_path / "out")
    assert "Sign in" in published and '"text":"k"' not in published
    hidden = SECRET, SECRET[::-1], "ada@example.org", picture[900:960]
    assert not [text for text in hidden if text in published]

    (tmp_path / "policy.toml").write_text('hosts = ["127.0.0.1"]')
    walks.cli("publish", "last", "--out", "no-site", "--policy", "policy.toml")
    assert "Sign in" not in all_text(tmp_path / "no-site")


def test_a_live_replay_on_the_recorded_browser_does_not_differ_for_lack_of_a_look(walks, site):
    source = TAB + "    ask('What now?')\n    click(10, 40)"
    walks.record(f"{site.url}/form", ["go"], "--name", "first", source=source)
    assert walks.live("first", ["go"], "--name", "second").report["fork"] is None
    walks.cli("diff", "first", "second")


def test_stills_without_a_browser_are_said_to_be_lacking(agents, service):
    assert "No still was taken at 1 of" in agents.record(service.url, "ask('a')", "--stills").stderr


def test_playwright_is_named_over_its_pipe_in_each_tab(walks, site, store):
    source = f"""
    from playwright.sync_api import sync_playwright
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path={shutil.which("chromium")!r})
        first, second = browser.new_page(), browser.new_page()
        first.goto(sys.argv[1])
        second.goto(sys.argv[1] + "/form")
        first.frame_locator("iframe >> nth=2").locator("input").fill("abc")
        second.mouse.click(10, 40)
        second.query_selector("button").evaluate("button => button.click()")
        ask("What now?")
    """
    walks.record(site.url, ["done"], "--pages", "--stills", source=source, browser=False)
    effects = inputs(store)
    assert named(effects) == [
        ("type", 'textbox "Code"', "abc"),
        *[("click", 'button "Sign in"', None)] * 2,
    ]
    assert [effect.element.box[:2] for effect in effects] == [(50, 200), (0, 30), (0, 30)]
    assert next(last_run(store).steps()).still.title == "Form"


def test_bidi_is_named_on_the_agents_own_socket(walks, site, store, firefox_url):
    source = """
    from websockets.sync.client import connect
    from tests.evidence.dialects.test_bidi import Client, keyboard, typed
    with connect(os.environ["BIDI_URL"], proxy=None) as firefox:
        tab = Client(firefox)
        try:
            tab.load(sys.argv[1])
            press = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
            for y in 40, 210, 10:
                move = {"type": "pointerMove", "x": 60, "y": y}
                tab.perform({"type": "pointer", "id": "mouse", "actions": [move, *press]})
            tab.perform(keyboard(*typed("ab")))
            ask("What now?")
        finally:
            tab("session.end")
    """
    flags = "--stills", "--tap", f"BIDI_URL={firefox_url}"
    walks.record(site.url, ["done"], *flags, source=source, browser=False)
    effects = inputs(store)
    assert named(effects) == [
        ("click", 'button "Sign in"', None),
        ("click", None, None),
        ("click", 'textbox "Code"', None),
        ("type", 'textbox "Code"', "ab"),
    ]
    assert effects[0].element.box == Box(50, 30, 100, 20) and effects[3].element.secret
    assert 'link "Far down"' not in map(str, next(last_run(store).steps()).still.elements)


@pytest.fixture
def chromedriver():
    if not shutil.which("chromedriver"):
        lacking("chromedriver is not installed.")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen(["chromedriver", f"--port={port}", "--silent"]) as driver:
        try:
            while driver.poll() is None:
                with socket.socket() as attempt:
                    if not attempt.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            driver.terminate()


SELENIUM = """
import os, sys, urllib.request
from selenium import webdriver
options = webdriver.ChromeOptions()
options.debugger_address = sys.argv[1].removeprefix("http://")
driver = webdriver.Remote(os.environ["DRIVER"], options=options)
driver.switch_to.new_window("tab")
driver.get(sys.argv[2])
field = driver.find_element("tag name", "input")
field.send_keys("ab")
actions = webdriver.ActionChains(driver, duration=0)
actions.w3c_actions.pointer_action.move_to_location(10, 40).click()
actions.click(field).perform()
urllib.request.urlopen(os.environ["API"] + "/chat/completions", b'{"messages": []}').read()
driver.find_elements("tag name", "button")[1].click()
try:
    field.click()
except Exception as error:
    print(type(error).__name__)
driver.close()
"""


def test_classic_webdriver_is_asked_without_dismissing_a_dialog(
    walks, site, store, chromedriver, libraries_python
):
    taps = "--tap", f"DRIVER={chromedriver}", "--tap", f"API={walks.model('go').url}"
    command = libraries_python, "-c", SELENIUM, walks.chromium, f"{site.url}/dialog"
    done = walks.cli("record", "--stills", *taps, "--", *command, env={"SE_AVOID_STATS": "true"})
    assert done.stdout == "UnexpectedAlertPresentException\n"
    seen = [facts["elements"] for facts in last_run(store).facts("inspection")]
    names = [[element and element["name"] for element in elements] for elements in seen]
    assert names == [["Code"], ["Sign in", "Code"], ["Warn"], [None]]
    assert seen[0][0]["secret"] and seen[0][0]["box"] == [0, 0, 100, 20]
    assert next(last_run(store).steps()).still.image.url.startswith("data:image/png")


STAGEHAND = """
const { Stagehand } = require("@browserbasehq/stagehand");
(async () => {
  const version = await (await fetch(process.env.CDP_URL + "/json/version")).json();
  const stagehand = new Stagehand({
    env: "LOCAL", verbose: 0, disablePino: true,
    model: { modelName: "openai/unused", apiKey: "none", baseURL: process.env.API },
    localBrowserLaunchOptions: { cdpUrl: version.webSocketDebuggerUrl },
  });
  await stagehand.init();
  const page = await stagehand.context.newPage();
  await page.goto(process.argv[1]);
  await page.locator("xpath=//input").fill("abc");
  await page.locator("xpath=//button").click();
  await page.close();
  process.exit(0);
})();
"""


def test_the_library_that_stagehand_sends_with_each_call_is_no_effect(
    walks, site, store, node_modules
):
    taps = "--tap", f"CDP_URL={walks.chromium}", "--tap", f"API={walks.model('go').url}"
    command = "node", "-e", STAGEHAND, f"{site.url}/form"
    walks.cli("record", *taps, "--", *command, env={"NODE_PATH": str(node_modules)})
    assert named(inputs(store)) == [
        ("type", 'textbox "Code"', "abc"),
        ("click", 'button "Sign in"', None),
    ]
