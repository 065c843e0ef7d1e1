import json

from websockets.sync.client import connect

from evidence.events import Effect, Note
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


def test_firefox_reads_as_snapshots_and_effects(bidi_url):
    def call(method, **params):
        socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        return next(m for m in map(json.loads, socket) if "id" in m).get("result")

    def script(expression, **options):
        options |= {"target": {"context": tab}, "awaitPromise": True}
        return call("script.evaluate", expression=expression, **options)["result"]

    def locate(kind, value):
        locator = {"type": kind, "value": value}
        return call("browsingContext.locateNodes", context=tab, locator=locator)["nodes"][0]

    def perform(*sources):
        call("input.performActions", context=tab, actions=sources)

    tape = Tape()
    with pages.served() as shop, tape.relay(bidi_url) as url, connect(url, proxy=None) as socket:
        call("session.new", capabilities={})
        call("session.subscribe", events=["browsingContext"])
        tab = call("browsingContext.create", type="tab")["context"]
        call("browsingContext.navigate", context=tab, url=shop, wait="complete")
        script("document.readyState")
        script("document.title")
        script("document.body.innerText")
        perform(mouse(locate("css", "#pass")))
        perform(keyboard(*typed("p£")))
        perform(keyboard({"type": "keyDown", "value": "\ue008"}, *typed("w")))
        call("input.releaseActions", context=tab)
        assert script("document.activeElement.value")["value"] == "p£W"
        perform(keyboard({"type": "keyDown", "value": "\ue009"}, *typed("a\ue009\ue007")))
        buy = script("document.all.buy", serializationOptions={"maxDomDepth": 1})
        perform(mouse(buy, clicks=2))
        call("browsingContext.captureScreenshot", context=tab)
        perform(mouse(locate("accessibility", {"role": "link", "name": "Travel books"})))
        call("browsingContext.navigate", context="nowhere", url=shop)
        call("browsingContext.close", context=tab)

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


def test_one_run_can_hold_two_browsers():
    tape = Tape()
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
