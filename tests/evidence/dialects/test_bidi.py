import json

import pytest
from websockets.sync.client import connect

from stillframe._core.evidence.datamodel.events import Effect, Note
from tests.evidence.dialects import pages
from tests.evidence.dialects.traffic import Tape


def keyboard(*actions):
    return {"type": "key", "id": "keys", "actions": list(actions)}


def typed(text):
    return [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]


def mouse(node, clicks=1):
    origin = {"type": "element", "element": {"sharedId": node["sharedId"]}}
    press = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
    move = {"type": "pointerMove", "x": 0, "y": 0, "origin": origin}
    return {"type": "pointer", "id": "mouse", "actions": [move, *press * clicks]}


class Client:
    """A session with one tab."""

    def __init__(self, socket):
        self.socket = socket
        self("session.new", capabilities={})
        self("session.subscribe", events=["browsingContext"])
        self.tab = self("browsingContext.create", type="tab")["context"]

    def __call__(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        return next(m for m in map(json.loads, self.socket) if "id" in m).get("result")

    def load(self, url):
        self("browsingContext.navigate", context=self.tab, url=url, wait="complete")

    def script(self, expression, **options):
        options |= {"target": {"context": self.tab}, "awaitPromise": True}
        return self("script.evaluate", expression=expression, **options)["result"]

    def locate(self, kind, value, **options):
        options |= {"context": self.tab, "locator": {"type": kind, "value": value}}
        return self("browsingContext.locateNodes", **options)["nodes"][0]

    def perform(self, *sources):
        self("input.performActions", context=self.tab, actions=sources)


@pytest.fixture
def tape():
    return Tape()


@pytest.fixture
def shop():
    with pages.served() as url:
        yield url


@pytest.fixture
def firefox(firefox_url, tape):
    with tape.relay(firefox_url) as url, connect(url, proxy=None) as socket:
        client = Client(socket)
        yield client
        client("browsingContext.close", context=client.tab)
        client("session.end")


def test_firefox_reads_as_snapshots_and_effects(firefox, shop, tape):
    script, locate, perform, tab = firefox.script, firefox.locate, firefox.perform, firefox.tab
    firefox.load(shop)
    script("document.readyState")
    script("document.title")
    script("document.body.innerText")
    perform(mouse(locate("css", "#pass")))
    perform(keyboard(*typed("p£")))
    perform(keyboard({"type": "keyDown", "value": "\ue008"}, *typed("w")))
    firefox("input.releaseActions", context=tab)
    assert script("document.activeElement.value")["value"] == "p£W"
    perform(keyboard({"type": "keyDown", "value": "\ue009"}, *typed("a\ue009\ue007")))
    buy = script("document.all.buy", serializationOptions={"maxDomDepth": 1})
    perform(mouse(buy, clicks=2))
    firefox("browsingContext.captureScreenshot", context=tab)
    perform(mouse(locate("accessibility", {"role": "link", "name": "Travel books"})))
    firefox("browsingContext.navigate", context="nowhere", url=shop)
    firefox("browsingContext.close", context=tab)

    assert tape.effects()[:-1] == [
        ("open", None, None),
        ("navigate", None, shop),
        ("click", 'textbox "pass"', None),
        ("type", 'textbox "pass"', "p£W"),
        ("press", 'textbox "pass"', "Control+a"),
        ("press", 'textbox "pass"', "Enter"),
        ("click", 'button "Buy now"', "double"),
        ("click", 'link "Travel books"', None),
        ("navigate", None, shop),
    ]
    *_, refused, closed = effects = tape.events(Effect)
    assert effects[3].element.secret and "nowhere" in refused.error and closed.action == "close"
    text, _, picture, _ = tape.snapshots()
    assert (text.url, text.title) == (shop, "Shop") and "Welcome" in text.text
    assert picture.image.url.startswith("data:image/png;base64,iVBOR")
    assert not tape.events(Note)


def test_nodes_of_any_depth_are_a_document_with_its_shadow_trees(firefox, shop, tape):
    firefox.load(f"{shop}shadow")
    for shadows in "none", "all":
        options = {"maxDomDepth": None, "includeShadowTree": shadows}
        firefox.locate("css", ":root", serializationOptions=options)
    light, whole = tape.snapshots()
    assert (light.text, whole.text) == ("Harbour", "Harbour\nAt nine\nSend")
    assert (whole.url, whole.title) == (f"{shop}shadow", "Chat")
    elements = [*map(str, whole.elements)]
    assert elements == ['heading "Harbour"', 'button "Send"', 'textbox "Message"']
    firefox.perform(mouse({"sharedId": whole.elements[1].id}))
    assert tape.effects()[-1] == ("click", 'button "Send"', None)


def test_a_script_that_inserts_its_argument_is_typing(firefox, shop, tape):
    firefox.load(f"{shop}shadow")
    field = firefox.locate("css", "[contenteditable]")
    firefox.perform(mouse(field))
    for command in "insertText", "insertHTML":
        firefox(
            "script.callFunction",
            functionDeclaration=f"text => document.execCommand('{command}', false, text)",
            this={"sharedId": field["sharedId"]},
            arguments=[{"type": "string", "value": "£5"}],
            target={"context": firefox.tab},
            awaitPromise=False,
        )
    assert firefox.script("document.activeElement.textContent")["value"] == "£5£5"
    text, other = tape.effects()[-2:]
    assert text == ("type", 'textbox "Message"', "£5") and other[0] == "script"


def test_one_run_can_hold_two_browsers(tape):
    chromium, firefox = tape.open(tap="CDP_URL"), tape.open("/session", tap="BIDI_URL")
    tape.command(chromium, "Page.navigate", {"url": "http://a/"})
    tape.command(
        firefox,
        "browsingContext.navigate",
        {"context": "", "url": "http://b/"},
        {"url": "http://b/"},
    )
    tape.command(chromium, "Page.captureScreenshot", result={"data": ""})
    tape.command(firefox, "browsingContext.captureScreenshot", {"context": ""}, {"data": ""})
    assert [(snapshot.tap, snapshot.url) for snapshot in tape.snapshots()] == [
        ("CDP_URL", "http://a/"),
        ("BIDI_URL", "http://b/"),
    ]
