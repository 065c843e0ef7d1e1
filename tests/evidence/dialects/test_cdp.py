import itertools
import json
import time
import urllib.request

import pytest
from playwright.sync_api import sync_playwright
from websockets.sync.client import connect

from stillframe._core.evidence.datamodel.events import Effect, Note
from tests.evidence.dialects import pages
from tests.evidence.dialects.traffic import Tape, http


@pytest.fixture(scope="module")
def shop():
    with pages.served() as url:
        yield url


@pytest.fixture
def tape():
    return Tape()


@pytest.fixture
def address(chromium, tape):
    with urllib.request.urlopen(f"{chromium}/json/version") as reply:
        browser = json.load(reply)["webSocketDebuggerUrl"]
    with tape.relay(browser) as relayed:
        yield relayed


class Client:
    """Sends id 1 every time."""

    def __init__(self, socket, **session):
        self.socket, self.session = socket, session

    def __call__(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params} | self.session))
        return next(m for m in map(json.loads, self.socket) if "id" in m).get("result")

    def open(self, url):
        target = self("Target.createTarget", url="about:blank")["targetId"]
        tab = Client(self.socket, **self("Target.attachToTarget", targetId=target, flatten=True))
        tab.target = target
        tab("Emulation.setFocusEmulationEnabled", enabled=True)
        tab("Page.navigate", url=url)
        tab.wait()
        return tab

    def value(self, expression):
        return self("Runtime.evaluate", expression=expression, returnByValue=True)["result"].get(
            "value"
        )

    def wait(self):
        while not self.value("document.readyState == 'complete' && location.host"):
            time.sleep(0.02)

    def find(self, role, name):
        return next(
            node["backendDOMNodeId"]
            for node in self("Accessibility.getFullAXTree")["nodes"]
            if (node["role"]["value"], node.get("name", {}).get("value", "").strip())
            == (role, name)
        )

    def click_at(self, x, y, count=1):
        self("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
        for n, kind in itertools.product(range(count), ["mousePressed", "mouseReleased"]):
            self("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=n + 1)

    def click(self, node, count=1):
        self("DOM.scrollIntoViewIfNeeded", backendNodeId=node)
        quad = self("DOM.getBoxModel", backendNodeId=node)["model"]["content"]
        self.click_at((quad[0] + quad[4]) / 2, (quad[1] + quad[5]) / 2, count)

    def middle(self, index):
        """Found in a way that says nothing of the element, as by a model that sees pixels."""
        box = f"document.querySelectorAll('a span, input, button')[{index}].getBoundingClientRect()"
        return self.value(f"(box => [box.x + box.width / 2, box.y + box.height / 2])({box})")


@pytest.fixture
def browser(address):
    with connect(address, max_size=None, proxy=None) as socket:
        client = Client(socket)
        before = {info["targetId"] for info in client("Target.getTargets")["targetInfos"]}
        yield client
        for info in client("Target.getTargets")["targetInfos"]:
            if info["type"] == "page" and info["targetId"] not in before:
                client("Target.closeTarget", targetId=info["targetId"])


def test_a_click_is_one_effect_that_names_the_node_of_a_snapshot(browser, shop, tape):
    tab = browser.open(shop)
    tab.click(tab.find("button", "Far down"))
    assert tape.effects() == [
        ("open", None, "about:blank"),
        ("navigate", None, shop),
        ("click", 'button "Far down"', None),
    ]
    (snapshot,), click = tape.snapshots(), tape.events(Effect)[-1]
    assert (snapshot.url, snapshot.title) == (shop, "Shop")
    assert 'heading "Welcome"\nlink "Travel books"\n' in snapshot.text
    assert click.element in snapshot.elements
    assert b"mousePressed" in tape.entries[click.entries[0]].body
    assert click.tap == "TAP" and click.seconds > 0
    assert not tape.events(Note)


def test_a_double_click_is_one_effect(browser, shop, tape):
    tab = browser.open(shop)
    tab.click(tab.find("button", "Buy now"), count=2)
    assert tape.effects()[2:] == [("click", 'button "Buy now"', "double")]


def test_each_tab_has_its_own_page(browser, shop, tape):
    first, second = browser.open(shop), browser.open(f"{shop}travel")
    button, heading = first.find("button", "Buy now"), second.find("heading", "Travel books")
    first.click(button)
    second.click(heading)
    browser("Target.closeTarget", targetId=second.target)
    assert [snapshot.title for snapshot in tape.snapshots()] == ["Shop", "Travel"]
    assert tape.effects()[4:] == [
        ("click", 'button "Buy now"', None),
        ("click", 'heading "Travel books"', None),
        ("close", None, f"{shop}travel"),
    ]


def test_a_second_socket_to_an_iframe_reads_as_that_frame(browser, address, shop, tape):
    browser.open(f"{shop}framed")
    frame = next(it for it in browser("Target.getTargets")["targetInfos"] if it["type"] == "iframe")
    url = f"{address.split('/devtools')[0]}/devtools/page/{frame['targetId']}"
    with connect(url, proxy=None) as socket:
        inside = Client(socket)
        inside.wait()
        inside("DOM.focus", backendNodeId=inside.find("textbox", "Email"))
        inside("Input.insertText", text="ann@example.org")
    assert tape.snapshots()[0].url == shop.replace("127.0.0.1", "localhost")
    assert tape.effects()[-1] == ("type", 'textbox "Email"', "ann@example.org")


def test_a_dom_snapshot_names_what_lies_at_the_point_of_a_click(browser, shop, tape):
    tab = browser.open(shop)
    tab.value("scrollTo(0, 30)")
    tab("DOMSnapshot.captureSnapshot", computedStyles=[], includePaintOrder=True)
    for point in [tab.middle(2), tab.middle(3), tab.middle(0)]:
        tab.click_at(*point)
    assert tape.effects()[2:] == [
        ("scroll", None, "scrollTo(0, 30)"),
        ("click", 'textbox "Password"', None),
        ("click", 'button "Buy now"', None),
        ("click", 'link "Travel books"', None),
    ]
    assert [effect.element.secret for effect in tape.events(Effect)[3:]] == [True, False, False]
    assert "Welcome" in tape.snapshots()[0].text and "unseen" not in tape.snapshots()[0].text


def test_a_stale_layout_names_nothing(browser, shop, tape):
    tab = browser.open(shop)
    tab("DOMSnapshot.captureSnapshot", computedStyles=[])
    x, y = tab.middle(3)
    tab("Input.dispatchMouseEvent", type="mouseWheel", x=x, y=y, deltaX=0, deltaY=500)
    tab.click_at(x, y)
    assert tape.effects()[2:] == [("scroll", None, "0,500"), ("click", None, None)]


def test_typing_key_by_key_is_one_effect(browser, shop, tape):
    tab = browser.open(shop)
    root = tab("DOM.getDocument", depth=-1, pierce=True)["root"]["nodeId"]
    tab("DOM.focus", **tab("DOM.querySelector", nodeId=root, selector="#pass"))
    for key, text in [("p", "p"), ("£", "£"), (" ", " "), ("1", "1"), ("Enter", "\r")]:
        tab("Input.dispatchKeyEvent", type="keyDown", key=key)
        tab("Input.dispatchKeyEvent", type="char", text=text)
        tab("Input.dispatchKeyEvent", type="keyUp", key=key)
    assert tab.value("document.activeElement.value") == "p£ 1"
    assert tape.effects()[2:] == [
        ("type", 'textbox "Password"', "p£ 1"),
        ("press", 'textbox "Password"', "Enter"),
    ]
    assert tape.events(Effect)[2].element.secret


def test_scripts_that_read_are_snapshots_and_scripts_that_act_are_effects(browser, shop, tape):
    tab = browser.open(shop)
    tab("DOM.getDocument")
    tab.value("document.title")
    tab.value("document.body.innerText.includes('Welcome')")
    tab.value("document.querySelector('h1').innerText")
    tab.value("document.querySelector('#buy').click()")
    tab.value("document.querySelector('#none').click()")
    tab.value("document.querySelector('#email').value = 'x'")
    tab("Page.captureScreenshot", format="jpeg")
    text, picture = tape.snapshots()
    assert (text.text, text.url, text.title) == ("Welcome", shop, "Shop")
    assert picture.image.url.startswith("data:image/jpeg;base64,/9j/")
    assert [effect[:2] for effect in tape.effects()[2:]] == [
        ("click", "#buy"),
        ("click", "#none"),
        ("script", "#email"),
    ]
    assert tape.events(Effect)[3].error.startswith("TypeError")


def test_playwright_reads_as_what_its_user_wrote(address, shop, tape):
    with sync_playwright() as playwright:
        page = playwright.chromium.connect_over_cdp(address).contexts[0].new_page()
        page.goto(shop)
        page.content()
        page.inner_text("h1")
        page.locator("body").aria_snapshot()
        page.get_by_label("Email").fill("ann@example.org")
        page.locator("#pass").press_sequentially("pW1")
        page.keyboard.press("Control+a")
        page.select_option("#size", "Large")
        page.locator("#buy").hover()
        page.mouse.click(5, 500)
        page.locator("#buy").dispatch_event("click")
        page.query_selector("#far").click()
        page.screenshot()
        page.get_by_role("link", name="Travel books").click()
        page.goto(f"{shop}framed")
        page.frame_locator("iframe").locator("#buy").click()
        page.close()
    assert tape.effects() == [
        ("open", None, "about:blank"),
        ("navigate", None, shop),
        ("type", 'textbox "Email"', "ann@example.org"),
        ("type", 'textbox "pass"', "pW1"),
        ("press", 'textbox "pass"', "Control+a"),
        ("select", 'combobox "Size"', "Large"),
        ("click", None, None),
        ("click", 'button "Buy now"', None),
        ("click", 'button "Far down"', None),
        ("click", 'link "Travel books"', None),
        ("navigate", None, f"{shop}framed"),
        ("click", 'button "Buy now"', None),
        ("close", None, f"{shop}framed"),
    ]
    assert [effect.element.secret for effect in tape.events(Effect)[2:4]] == [False, True]
    html, text, tree, picture = tape.snapshots()
    assert (html.title, html.url, text.text) == ("Shop", shop, "Welcome")
    assert 'link "Travel books"' in map(str, tree.elements)
    assert picture.image
    assert not tape.events(Note)


def test_older_playwright_passes_its_scripts_as_arguments(tape):
    def call(source, values, handles, result):
        arguments = [{"objectId": "utility"}]
        arguments += [{"value": it} for it in [True, True, source, len(values), *values]]
        wrapper = "(utilityScript, ...args) => utilityScript.evaluate(...args)"
        arguments += [{"objectId": handle} for handle in handles]
        params = {"functionDeclaration": wrapper, "arguments": arguments}
        tape.command(pipe, "Runtime.callFunctionOn", params, {"result": result})

    pipe = tape.pipe()
    call("(r) => r.element", [], [], {"subtype": "node", "objectId": "7"})
    preview = {"value": 'JSHandle@<input type="password" placeholder="PIN"/>'}
    call('(injected, e) => "JSHandle@" + injected.previewNode(e)', [], ["7"], preview)
    fill = [{"a": [{"o": [{"k": "value", "v": "12"}]}]}]
    call("([injected, node]) => injected.fill(node, value)", fill, ["7"], {"value": "done"})
    assert tape.effects() == [("type", 'textbox "PIN"', "12")]


def test_pipelined_commands_with_one_id_get_their_replies_in_order(tape):
    pipe = tape.pipe()
    for method, params in [("Page.enable", {}), ("Page.navigate", {"url": "http://a/"})]:
        tape.say(pipe, "agent", json.dumps({"id": 1, "method": method, "params": params}) + "\0")
    tape.say(pipe, "service", {"id": 1, "result": {}})
    tape.say(pipe, "service", {"id": 1, "result": {"errorText": "net::ERR_FAILED"}})
    assert [(event.error, event.entries) for event in tape.events()] == [
        ("net::ERR_FAILED", (3, 5))
    ]


def test_a_refused_or_unanswered_command_keeps_its_event(tape):
    socket = tape.open()
    tape.say(socket, "agent", {"id": 1, "sessionId": "gone", "method": "Page.captureScreenshot"})
    tape.say(socket, "service", {"id": 1, "error": {"code": -32001, "message": "No session"}})
    tape.say(socket, "agent", {"id": 2, "method": "Page.navigate", "params": {"url": "http://a/"}})
    assert [(event.kind, event.error) for event in tape.events()] == [
        ("snapshot", "No session"),
        ("effect", "no reply was recorded"),
    ]


@pytest.mark.parametrize("had_events", [False, True])
def test_a_page_that_reports_no_navigation_loses_its_address_with_its_title(had_events, tape):
    socket = tape.open()
    tape.command(socket, "Page.navigate", {"url": "http://a/"}, {"loaderId": "1"})
    if had_events:
        frame = {"id": "", "url": "http://a/", "loaderId": "1"}
        tape.say(socket, "service", {"method": "Page.frameNavigated", "params": {"frame": frame}})
        tape.command(socket, "Page.disable")
    for title in "Login", "Login", "Account":
        source = f"<html><head><title>{title}</title></head></html>"
        tape.command(socket, "DOM.getOuterHTML", {}, {"outerHTML": source})
    assert [event.url for event in tape.events()[1:]] == ["http://a/", "http://a/", None]


def test_tabs_can_be_opened_and_closed_over_http(tape):
    tape.entries += http("/json/version", b"", {}, method="GET")
    tape.entries += http("/json/new?http%3A//a/", b"", {}, method="PUT")
    tape.entries += http("/json/close/A1", b"", "Target is closing", method="GET")
    assert tape.effects() == [("open", None, "http://a/"), ("close", None, None)]
    assert not tape.events(Note)
