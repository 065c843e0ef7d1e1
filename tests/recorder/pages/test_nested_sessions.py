"""An agent that wraps its CDP commands as pyppeteer does, on real Chromium."""

from stillframe._core.evidence.datamodel.entries import Message
from stillframe._core.evidence.datamodel.events import Effect, Note
from tests.fixtures.bundles import all_text

PASSWORD = 'zq"Heron\\é-4471'
COOKIE = "crumb-90817263"
FIELD = "<body style='margin: 0'><input type=password aria-label={} style='display: block'>"
AGENT = """
from urllib.request import urlopen
from websockets.sync.client import connect
ids, inbox = {}, []
def post(session, method, params):
    ids[session] = number = ids.get(session, 0) + 1
    text = json.dumps({"id": number, "method": method, "params": params})
    if session:
        post("", "Target.sendMessageToTarget", {"sessionId": session, "message": text})
    else:
        socket.send(text)
    return number
def wait(session, key, value):
    while not (found := [it for by, it in inbox if by == session and it.get(key) == value]):
        by, message = "", json.loads(socket.recv(30))
        if message.get("method") == "Target.receivedMessageFromTarget":
            by, message = message["params"]["sessionId"], json.loads(message["params"]["message"])
        assert message.get("id", 0) <= ids[by] and "sessionId" not in message, message
        inbox.append((by, message))
    return found[0]
def call(session, method, **params):
    return wait(session, "id", post(session, method, params))["result"]
def fill(y, text):
    for kind in "mousePressed", "mouseReleased":
        call(tab, "Input.dispatchMouseEvent", type=kind, x=20, y=y, button="left", clickCount=1)
    for key in text:
        call(tab, "Input.dispatchKeyEvent", type="keyDown", key=key, text=key)
        call(tab, "Input.dispatchKeyEvent", type="keyUp", key=key)
url = json.load(urlopen(os.environ["CDP_URL"] + "/json/version"))["webSocketDebuggerUrl"]
with connect(url, proxy=None, max_size=None, ping_interval=None) as socket:
    target = call("", "Target.createTarget", url="about:blank")["targetId"]
    tab = call("", "Target.attachToTarget", targetId=target)["sessionId"]
    call(tab, "Emulation.setFocusEmulationEnabled", enabled=True)
    call(tab, "Page.navigate", url=sys.argv[1])
    loaded = "new Promise(done => document.readyState == 'complete' ? done() : onload = done)"
    call(tab, "Runtime.evaluate", expression=loaded, awaitPromise=True)
    call(tab, "Page.captureScreenshot", quality=1, format="jpeg")
    fill(10, os.environ["WORD"])
    call(tab, "Runtime.evaluate", expression="JSON.stringify([document.activeElement.value])")
    fill(35, "wxyj")
    print(len(call(tab, "Network.getCookies")["cookies"]) > 0)
    call("", "Target.closeTarget", targetId=target)
    wait("", "method", "Target.detachedFromTarget")
    post(tab, "Page.reload", {})
    wait("", "id", ids[""])
"""


def test_nested_sessions_are_read_inspected_replayed_and_published_like_flat_ones(
    walks, store, tmp_path
):
    pages = {"/frame": FIELD.format("Inner")}
    site = walks.site(pages)
    pages["/"] = f"""{FIELD.format("Outer")}
        <iframe style="border: 0" src=http://localhost:{site.port}/frame></iframe>
        <script>document.cookie = "nested={COOKIE}; max-age=60"</script>"""
    env = {"WORD": PASSWORD}
    recorded = walks.record(site.url, ["done"], source=AGENT, env=env)
    run = store.find("last")[0]
    events = list(run.events())
    assert not [event for event in events if isinstance(event, Note) and event.by == "raw"]
    effects = [event for event in events if isinstance(event, Effect)]
    assert [(it.action, str(it.element), it.value) for it in effects if it.element] == [
        ("click", 'textbox "Outer"', None),
        ("type", 'textbox "Outer"', PASSWORD),
        ("click", 'textbox "Inner"', None),
        ("type", 'textbox "Inner"', "wxyj"),
    ]
    assert effects[-1].action == "navigate" and "session" in effects[-1].error
    bodies = [entry.body for entry in run.entries() if isinstance(entry, Message)]
    assert not [body for body in bodies if COOKIE.encode() in body]
    assert walks.replay("last", "--strict", env=env).stdout == recorded.stdout == "True\n"

    walks.cli("publish", "last", "--out", "out")
    walks.cli("verify", "out")
    published = all_text(tmp_path / "out")
    assert "Input.dispatchMouseEvent" in published
    hidden = "Heron", "wxyj", "Input.dispatchKeyEvent", "/9j/"
    assert not [text for text in hidden if text in published]
