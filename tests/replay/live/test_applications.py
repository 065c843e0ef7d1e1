"""What applications need of a browser besides replies, recorded and then frozen in Chromium."""

import asyncio
import json
import wave
from io import BytesIO

from aiohttp import web

from stillframe import launchers
from stillframe._core.replay.live.reply_headers import adapt_headers
from tests.fixtures.devtools import own_tab

SESSION, XSRF = "c0ffee41d7a95b32e8", "9f3b71aa20c4e6d85b"


def printed(done):
    return [json.loads(line) for line in done.stdout.splitlines() if line[:1] in '["{']


def test_cookies_and_credentials_work_as_they_did_with_no_secret_stored(walks):
    async def enter(_):
        moved = web.HTTPFound("/home")
        moved.set_cookie("member", "yes")
        moved.set_cookie("theme", "dark", path="/home")
        moved.set_cookie("session", SESSION, httponly=True)
        moved.set_cookie("_xsrf", XSRF)
        raise moved

    async def shared(request):
        allowed = {"Origin": request.headers["Origin"], "Credentials": "true"}
        headers = {f"Access-Control-Allow-{name}": value for name, value in allowed.items()}
        return web.Response(text="shared", headers=headers)

    async def item(request):
        is_tab = "html" in request.headers["Accept"]
        text, kind = ("<h1>Item</h1>", "text/html") if is_tab else ("[1]", "application/json")
        return web.Response(text=text, content_type=kind, headers={"Vary": "Accept"})

    home = "<h1>Home</h1><a href=/item>Item</a>"
    site = walks.site({"/": enter, "/home": home, "/data": "ok", "/shared": shared, "/item": item})
    text = ".then(reply => reply.text())"
    answers = [
        "run document.cookie.split('; ').sort()",
        f"run await fetch('/data?check=' + document.cookie.match(/_xsrf=(\\w+)/)[1]){text}",
        f"run await fetch('http://localhost:{site.port}/shared', {{credentials: 'include'}}){text}",
        f"run await fetch('/item'){text}",
        "click Item",
        "done",
    ]
    try:
        walks.record(site.url, [answers[0].replace("run", "run void"), *answers[1:]], "--pages")
    finally:
        with own_tab(walks.chromium) as tab:
            tab.call("Network.clearBrowserCookies")
    site.stop()
    stored = walks.agents.stored_bytes()
    assert SESSION.encode() not in stored and XSRF.encode() not in stored
    har = json.loads(walks.cli("export", "last", "--as", "har").stdout)["log"]["entries"]
    headers = [header for entry in har for header in entry["response"]["headers"]]
    assert {"name": "Access-Control-Allow-Credentials", "value": "true"} in headers
    done = walks.live("last", answers)
    assert printed(done) == [["_xsrf=REDACTED", "member=yes", "theme=dark"], "ok", "shared", "[1]"]
    assert done.stdout.endswith("Item\n")


def test_a_cookie_lives_as_long_as_it_did():
    def served(cookie):
        return adapt_headers((("Set-Cookie", cookie),), recorded_at=946684800)[0][1]

    assert served("a=1; Expires=Sat, 01 Jan 2000 01:00:00 GMT").endswith("; Max-Age=3600")
    assert served("a=; expires=Thu, 01-Jan-1970 00:00:00 GMT").endswith("; Max-Age=0")
    assert served("a=1; Expires=soon") == "a=1; Expires=soon"


CHAT = """<h1>Chat</h1><script>
const socket = new WebSocket('/chat?session=' + crypto.randomUUID(), 'v1');
socket.binaryType = 'arraybuffer';
const next = source => new Promise(go => source.onmessage = event => go(event.data));
const greeting = next(socket);
let calls = 0;
async function say(text) {
  const id = crypto.randomUUID();
  socket.send(new TextEncoder().encode(JSON.stringify({tag: id, text})));
  const reply = JSON.parse(new TextDecoder().decode(await next(socket)));
  return [reply.tag == id, reply.text, socket.protocol];
}
async function logIn(password) {
  socket.send(JSON.stringify({jsonrpc: '2.0', id: ++calls, method: 'login', params: {password}}));
  return [JSON.parse(await next(socket)).id == calls];
}
const inWorker = () => next(new Worker('/w.js'));
</script>"""


def test_a_socket_answers_what_the_page_sends_and_nothing_else(walks):
    async def chat(request):
        socket = web.WebSocketResponse(protocols=["v1"])
        await socket.prepare(request)
        await socket.send_str("hello")
        async for message in socket:
            asked = json.loads(message.data)
            if "id" in asked:
                await socket.send_json({"jsonrpc": "2.0", "id": asked["id"], "result": 1})
            else:
                asked["text"] = asked["text"].upper()
                await socket.send_bytes(json.dumps(asked).encode())
        return socket

    worker = "new WebSocket('/chat').onmessage = event => postMessage(event.data)"
    site = walks.site({"/": CHAT, "/chat": chat, "/w.js": worker})
    answers = ["run await greeting", "run await say('a')", "run await logIn('pw-' + 71 * 71)"]
    answers += ["run await inWorker()", "done"]
    recorded = walks.record(site.url, answers, "--pages", "--name", "chat")
    site.stop()
    assert printed(recorded) == ["hello", [True, "A", "v1"], [True], "hello"]
    assert walks.replay("chat", "--strict").stdout == recorded.stdout
    skip_an_id = "run void calls++"
    assert printed(walks.live("chat", [skip_an_id, *answers])) == printed(recorded)
    assert b"pw-5041" not in walks.agents.stored_bytes()
    wrong = [*answers[:2], "run void logIn('guess')", *answers[3:]]
    assert "other values: password" in walks.live("chat", wrong, code=1).report["left"]


def test_a_stream_gives_what_a_write_caused_only_after_that_write(walks):
    saved, pushed = asyncio.Event(), asyncio.Event()

    async def events(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(b"data: empty\n\n")
        await saved.wait()
        await response.write(b"id: 7\ndata: one\ndata: item\n\n")
        await asyncio.sleep(100)

    async def save(_):
        saved.set()
        await pushed.wait()  # So the push comes before the reply.
        return web.Response()

    async def lines(request):
        response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
        await response.prepare(request)
        await response.write(b"1\n2\n")
        return response

    async def seen(_):
        pushed.set()
        return web.Response(content_type="image/gif")

    page = """<h1>List</h1><script>const got = [], source = new EventSource('/events');
      const next = () => new Promise(go => source.onmessage = event => go(got.push(event.data)));
      const first = next()</script>"""
    site = walks.site({"/": page, "/events": events, "/save": save, "/lines": lines, "/seen": seen})
    write = """run await Promise.all(
      [next().then(() => fetch('/seen')), fetch('/save', {method: 'POST'})]); got"""
    read = "run await first; await (await fetch('/lines')).text()"
    recorded = walks.record(site.url, [read, write, "done"], "--pages", "--name", "list")
    site.stop()
    assert printed(recorded) == ["1\n2\n", ["empty", "one\nitem"]]
    assert printed(walks.live("list", [read, write, "done"])) == printed(recorded)
    wait = "run next(); await new Promise(go => setTimeout(go, 1200)); got"
    assert printed(walks.live("list", [read, wait, "done"]))[1] == ["empty"]


def test_a_page_invents_the_same_again_and_the_live_site_gets_fresh_values(walks):
    page = """<h1>Home</h1><a href=/>Again</a><script>
      const r = Math.floor(Math.random() * 1e9), at = Date.now().toString(36);
      const notice = fetch(`/notice?r=${r}&at=${at}`).then(reply => reply.text())</script>"""
    site = walks.site({"/": page, "/notice": "closed today"})
    look = "run [await notice, r, Intl.DateTimeFormat().resolvedOptions().timeZone]"
    answers = look, "click Again", look, "done"
    recorded = walks.record(site.url, answers, "--pages")
    site.stop()
    first, second = printed(recorded)
    assert first[1] != second[1]
    assert printed(walks.live("last", answers, env={"TZ": "Asia/Kathmandu"})) == [first, second]


def test_what_the_browser_had_before_is_restored_if_asked_for(walks):
    worker = """onactivate = event => event.waitUntil(clients.claim());
      onfetch = event => {
        if (event.request.url.endsWith('/kept')) event.respondWith(new Response('kept')) }"""
    site = walks.site({"/": "<h1>Home</h1>", "/w.js": worker})
    before = f"""document.cookie = 'theme=dark'; document.cookie = 'sid={SESSION}';
      localStorage.user = JSON.stringify({{name: 'Ada', token: '{XSRF}'}});
      navigator.serviceWorker.register('/w.js');
      new Promise(go => navigator.serviceWorker.oncontrollerchange = () => go(1))"""
    kept = "run await (await fetch('/kept')).text()"
    with own_tab(walks.chromium) as tab:
        tab.load(site.url)
        tab.call("Runtime.evaluate", expression=before, awaitPromise=True)
        tab.call("Network.setCookie", name="other", value="elsewhere", domain="unused.test")
        tab.load("data:,")
        try:
            walks.record(site.url, [kept, kept, "done"], "--pages", "--storage", "--name", "with")
            walks.record(site.url, ["done"], "--pages", "--name", "without")
        finally:
            tab.call("Network.clearBrowserCookies")
    site.stop()
    stored = walks.agents.stored_bytes()
    assert not [word for word in (SESSION, XSRF, "elsewhere") if word.encode() in stored]
    look = "run [document.cookie.split('; ').sort(), JSON.parse(localStorage.user ?? 0)]"
    assert printed(walks.live("with", [look, kept, "done"])) == [
        [["sid=REDACTED", "theme=dark"], {"name": "Ada", "token": "REDACTED"}],
        "kept",
    ]
    assert printed(walks.live("without", [look, "done"])) == [[[""], 0]]
    assert "--pages" in walks.cli("record", "--storage", "--", "true", code=2).stderr


DOWNLOADER = """
from playwright.sync_api import sync_playwright
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=os.environ["BROWSER"])
    page = browser.new_page(timezone_id="Asia/Tokyo")
    page.goto(sys.argv[1])
    ask("Go on?")
    for name in "Export", "Table":
        with page.expect_download() as download:
            page.get_by_text(name).click()
        print(download.value.path().read_text())
    with page.expect_popup() as popup:
        page.get_by_text("Help").click()
    print(popup.value.locator("h1").inner_text(), popup.value.evaluate("drawn"))
    page.wait_for_function("document.querySelector('audio').readyState")
    print(page.evaluate("[document.querySelector('audio').duration, new Date(0).getHours()]"))
    browser.close()
"""


def test_downloads_pop_ups_and_media(walks):
    async def export(_):
        return web.Response(text="a,b", headers={"Content-Disposition": "attachment"})

    async def sound(_):
        with wave.open(file := BytesIO(), "wb") as writer:
            writer.setparams((1, 1, 8000, 0, "NONE", ""))
            writer.writeframes(bytes(16000))
        return web.Response(body=file.getvalue(), content_type="audio/wav")

    home = """<a href=/export>Export</a> <a href=/table download>Table</a>
      <button onclick="window.open('/help')">Help</button><audio src=/sound preload=auto></audio>"""
    pages = {"/": home, "/export": export, "/table": "c,d", "/sound": sound}
    site = walks.site(pages | {"/help": "<script>drawn = Math.random()</script><h1>Manual</h1>"})
    env = {"BROWSER": launchers.requirements.CHROMIUM.find()}
    recorded = walks.record(site.url, ["yes"], "--pages", source=DOWNLOADER, browser=False, env=env)
    site.stop()
    assert recorded.stdout.startswith("a,b\nc,d\nManual 0.") and "[2, 9]" in recorded.stdout
    assert walks.live("last", ["yes"], env=env).stdout == recorded.stdout
