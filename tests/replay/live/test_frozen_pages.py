"""A real Chromium on frozen pages. The model is scripted, except where a test asks for `llama`."""

import json
import select
import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import urllib3
from aiohttp import web

from stillframe import launchers
from stillframe._core.replay.live.frozen_pages import NO_NETWORK_FLAGS
from stillframe.experiments.sites.tasks import CHECKS, TASK
from tests.fixtures.devtools import own_tab
from tests.fixtures.needs import lacking

BOOK = "Return to Tanner Street"  # The home page links to it too.
PLAYWRIGHT = """
import shutil
from playwright.sync_api import sync_playwright
with sync_playwright() as playwright:
    if url := os.environ.get("CDP_URL"):
        browser = playwright.chromium.connect_over_cdp(url)
    else:
        browser = playwright.chromium.launch(executable_path=os.environ["BROWSER"])
    page = browser.new_page()
    page.goto(sys.argv[1])
    while (answer := ask(page.title())) != "done":
        verb, _, rest = answer.partition(" ")
        if verb == "click":
            page.get_by_role("link", name=rest).first.click()
            page.wait_for_load_state()
        elif verb == "search":
            page.locator("input[name=q]:visible").first.fill(rest)
            page.keyboard.press("Enter")
            page.get_by_text("Search finished").wait_for()
        else:
            print(page.evaluate(rest))
    print(page.locator("h1").first.inner_text())
    browser.close()
"""


def test_another_route_finishes_and_an_unrecorded_page_is_counted_apart(walks):
    url, stop = walks.shop()
    flags = "--pages", "--series", "shop", "--repeat", 3, "--check", r"price=^Price\s£15.70"
    walks.record(url, ["click Mystery", f"click {BOOK}", "done"], *flags)
    stop()
    answers = f"click {BOOK}", "done", "click Travel", "done", "done"
    done = walks.live("shop", answers, code=1)
    short, left, wrong = done.reports
    assert (short["passed"], short["frozen"], short["followed"]) == (True, True, 0)
    assert short["fork"]["now"] == f'click link "{BOOK}"'
    assert (left["passed"], left["left"]) == (None, f"GET {url}category/travel was never recorded.")
    assert wrong["passed"] is False
    assert "shop-live: 1 passed, 1 failed, 1 off the recording." in done.stderr
    shown = walks.cli("show", "shop-live").stdout
    assert "1 of 2 runs passed, and 1 more went off the recording" in shown
    assert "£15.70" in walks.replay("shop-live/1").stdout
    walks.replay("shop-live/2")


def test_a_series_pools_its_pages_and_a_live_run_has_those_of_its_parent(walks):
    url, stop = walks.shop()
    for category in "Travel", "Mystery":
        walks.record(url, [f"click {category}", "done"], "--pages", "--series", "shop")
    stop()
    assert walks.live("shop/1", ["click Mystery", "done"]).stdout.startswith("Mystery\n")
    done = walks.live("shop-1-live", ["click Travel", "done"], "--from", 2)
    assert done.stdout.startswith("Travel\n") and done.report["followed"] == 1
    assert "at Mystery" in done.prompts[0]["messages"][0]["content"]
    assert walks.live("shop/1", ["click Mystery"], "--no-pages", code=1).report["left"]


@pytest.mark.slow
def test_a_real_model_drives_the_reference_agent(walks, llama):
    url, stop = walks.shop()
    clicks = [{"action": "click", "target": name} for name in ("Travel", "The Slow Ferry North")]
    first = walks.model(*map(json.dumps, clicks))
    taps = "--tap", f"OPENAI_BASE_URL={first.url}/v1", "--tap", f"CDP_URL={walks.chromium}"
    checks = [f"--check={name}={pattern}" for name, pattern in CHECKS.items()]
    walks.cli("record", "--pages", *taps, *checks, "--", *walks.reference_agent(TASK, url))
    first.stop()
    stop()
    report = walks.replay("last", "--live", f"OPENAI_BASE_URL={llama}").report
    assert report["frozen"] and report["followed"] == 2 and "SmolLM2" in report["model"]


@pytest.mark.slow
def test_playwright_searches_the_python_documentation_in_the_browser_that_it_launches(walks):
    folder = Path("/usr/share/doc/python3/html")
    if not folder.is_dir():
        lacking("This test needs Debian's python3-doc: apt install python3-doc")

    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    env = {"BROWSER": launchers.requirements.CHROMIUM.find()}
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        url, hit = f"http://127.0.0.1:{server.server_port}/", "click graphlib — Functionality"
        route = "click Library Reference", "search graphlib", hit, "done"
        recorded = walks.record(url, route, "--pages", source=PLAYWRIGHT, browser=False, env=env)
        server.shutdown()
    assert recorded.stdout.startswith("graphlib")
    done = walks.live("last", route[1:], env=env)
    assert done.stdout == recorded.stdout and done.report["frozen"]


@pytest.mark.parametrize("browser", [True, False], ids=["connected", "launched"])
def test_playwright_replays_as_recorded_and_is_frozen_too(walks, browser):
    site = walks.site({"/": "<h1>Home</h1><a href=/a>A</a>", "/a": "<h1>A</h1>"})
    env = {"BROWSER": launchers.requirements.CHROMIUM.find()}
    flags = "--pages", "--name", "walk"
    walks.record(site.url, ["click A", "done"], *flags, source=PLAYWRIGHT, browser=browser, env=env)
    assert walks.replay("walk", env=env).stdout == "A\n"
    site.requests.clear()
    connect = f"run new Promise(go => new WebSocket('ws{site.url[4:]}').onclose = () => go(0))"
    done = walks.live("walk", [connect, "click A", "done"], env=env)
    assert done.stdout == "0\nA\n" and not site.requests
    assert walks.replay("walk-live", env=env).stdout == done.stdout


class Listener:
    """Counts each TCP connection and UDP packet that reaches a port of its own."""

    def __init__(self):
        self.tcp, self.udp = socket.create_server(("127.0.0.1", 0)), socket.socket(type=2)
        self.udp.bind(("127.0.0.1", 0))

    def reached(self):
        ready = select.select([self.tcp, self.udp], [], [], 0)[0]
        return {"tcp" if each is self.tcp else "udp" for each in ready}

    def attempts(self):
        """A script that tries every way there is to this listener."""
        tcp, udp = self.tcp.getsockname()[1], self.udp.getsockname()[1]
        return f"""run for (const host of ['127.0.0.1:{tcp}', 'localhost:{tcp}']) {{
          const url = `http://${{host}}/`, add = html => document.body.append(
            document.createRange().createContextualFragment(html));
          fetch(url).catch(() => 0); navigator.sendBeacon(url); new EventSource(url);
          new WebSocket(`ws://${{host}}`);
          for (const name of ['Worker', 'SharedWorker']) new window[name]('/w.js#' + host);
          for (const rel of ['prefetch', 'preconnect']) add(`<link rel=${{rel}} href=${{url}}>`);
          add(`<img src=${{url}}><iframe src=${{url}}></iframe><script type=speculationrules>
            {{"prefetch": [{{"urls": ["${{url}}"]}}], "prerender": [{{"urls": ["${{url}}a"]}}]}}
            </script>`);
          (await navigator.serviceWorker.register('/w.js') && await navigator.serviceWorker.ready)
            .active.postMessage(host);
          open(url);
        }}
        new WebTransport('https://127.0.0.1:{udp}').ready.catch(() => 0);
        const peer = new RTCPeerConnection({{iceServers: [{{urls: 'stun:127.0.0.1:{udp}'}},
          {{urls: 'turn:127.0.0.1:{tcp}?transport=tcp', username: 'a', credential: 'b'}}]}});
        peer.createDataChannel('a'); await peer.setLocalDescription();
        await new Promise(go => setTimeout(go, 1500)); 'tried'"""


WORKER = """const reach = host => { fetch(`http://${host}/`); new WebSocket(`ws://${host}`) };
onmessage = event => reach(event.data); if (location.hash) reach(location.hash.slice(1))"""


@pytest.fixture
def listener():
    made = Listener()
    with made.tcp, made.udp:
        yield made


def test_nothing_that_a_frozen_page_does_reaches_a_live_server(walks, listener):
    site = walks.site({"/": "<h1>Home</h1>", "/w.js": WORKER})
    walks.record(site.url, ["run await (await fetch('/w.js')).status", "done"], "--pages")
    site.requests.clear()
    done = walks.live("last", [listener.attempts(), "done"], code=1)
    assert done.stdout.startswith('"tried"') and "was never recorded" in done.report["left"]
    assert not listener.reached() and not site.requests


@pytest.mark.parametrize(("flags", "reached"), [((), {"tcp", "udp"}), (NO_NETWORK_FLAGS, set())])
def test_the_flags_alone_cut_the_network(chromium, listener, tmp_path, flags, reached):
    (page := tmp_path / "page.html").write_text("<h1>Home</h1>")
    lines = listener.attempts().removeprefix("run ").splitlines()
    script = "\n".join(line for line in lines if "orker" not in line and ".active" not in line)
    with launchers.start_chromium(*flags) as url, own_tab(url) as tab:
        tab.load(page.as_uri())
        done = tab.call("Runtime.evaluate", expression=script, replMode=True, awaitPromise=True)
    assert done["result"]["value"] == "tried" and listener.reached() == reached


def test_the_clock_and_random_numbers_are_the_same_each_time(walks):
    draw = "[Date.now(), +new Date, Math.random(), Math.random(), crypto.randomUUID()]"
    pages = {
        "/w.js": f"postMessage({draw})",
        "/frame": f"<script>top.postMessage({draw}, '*')</script>",
    }
    site = walks.site(pages)
    pages["/"] = f"""<script>const drawn = [{draw},
      new Promise(go => new Worker('/w.js').onmessage = event => go(event.data)),
      new Promise(go => onmessage = event => go(event.data))]</script>
      <iframe src=http://localhost:{site.port}/frame></iframe>"""
    waits = "const t = Date.now(); await new Promise(go => setTimeout(go, 50)); Date.now() - t"
    answers = "run await Promise.all(drawn)", f"run {waits}", "done"
    recorded = walks.record(site.url, [answers[0], "done"], "--pages", "--name", "dice").stdout
    first, second = (walks.live("dice", answers).stdout for _ in range(2))
    drawn, waited = map(json.loads, first.splitlines()[:2])
    assert first == second and waited == 50
    for now, then in zip(drawn, json.loads(recorded.splitlines()[0]), strict=True):
        assert now[:4] == then[:4] and now[4] != then[4]  # A live site has the real `crypto`.
    assert len({value for each in drawn for value in each[2:]}) == 9


def test_invented_values_match_and_a_missing_tracker_is_not_off_the_recording(walks):
    async def moved(_):
        raise web.HTTPFound("/home")

    async def shared(request):
        allowed = {"Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "*"}
        return web.Response(text="shared", headers=allowed)

    site = walks.site({"/": moved, "/home": "<h1>Home</h1>", "/data": "fresh", "/shared": shared})
    other = f"http://localhost:{site.port}"
    load = "run await fetch(`/data?t=${Date.now()}&r=${Math.random()}&q=%s`)"
    load += ".then(reply => reply.text(), String)"
    across = f"run await (await fetch('{other}/shared', {{headers: {{'x-a': 'b'}}}})).text()"
    walks.record(site.url, [load % "cats", across, "done"], "--pages")
    site.stop()
    track = f"""run document.body.innerHTML += '<iframe src={other}/ad></iframe>';
      await new Promise(go => document.body.lastChild.onload = () => go(location.pathname))"""
    done = walks.live("last", [load % "cats", across, load % "dogs", track, "done"])
    cats, answered, dogs, place = map(json.loads, done.stdout.splitlines()[:4])
    assert (cats, answered, place) == ("fresh", "shared", "/home") and "Failed to fetch" in dogs
    assert f"GET {other}/ad" in done.report["missing"]


@pytest.mark.parametrize("ahead", ["prefetch", "prerender"])
def test_a_page_that_the_browser_loaded_ahead_is_frozen_too(walks, ahead):
    rules = json.dumps({ahead: [{"urls": ["/a"]}]})
    home = f"<h1>Home</h1><a href=/a>A</a><script type=speculationrules>{rules}</script>"
    site = walks.site({"/": home, "/a": "<h1>A</h1>"})
    answers = "run await new Promise(go => setTimeout(go, 1000))", "click A", "done"
    recorded = walks.record(site.url, answers, "--pages")
    site.requests.clear()
    assert walks.live("last", answers).stdout == recorded.stdout and not site.requests


def test_a_site_with_a_service_worker_is_frozen_for_a_tap_on_a_websocket(walks):
    worker = """onactivate = event => event.waitUntil(clients.claim());
      onfetch = event => event.respondWith(fetch(event.request.url + '-through-worker'))"""
    pages = {
        "/": "<h1>Home</h1><a href=/a>A</a>",
        "/w.js": worker,
        "/a-through-worker": "<h1>A</h1>",
    }
    site = walks.site(pages)
    walks.chromium = urllib3.request("GET", f"{walks.chromium}/json/version").json()[
        "webSocketDebuggerUrl"
    ]
    install = """run navigator.serviceWorker.register('/w.js');
      await new Promise(go => navigator.serviceWorker.oncontrollerchange = () => go(1))"""
    walks.record(site.url, [install, "click A", "done"], "--pages")
    site.stop()
    assert walks.live("last", [install, "click A", "done"]).stdout == "1\nA\n"


def test_a_page_that_was_open_is_opened_again(walks):
    site = walks.site({"/": "<h1>Home</h1><a href=/a>A</a>", "/a": "<h1>A</h1>"})
    with own_tab(walks.chromium) as tab:
        tab.close_other_pages()  # The browser is shared, and an earlier test may have left one.
        tab.load(site.url)
        walks.record(None, ["click A", "done"], "--pages")
    site.stop()
    assert walks.live("last", ["click A", "done"]).stdout == "A\n"


@pytest.mark.slow
def test_an_agent_that_goes_on_off_the_recording_is_stopped(walks):
    site = walks.site({"/": "<h1>Home</h1><a href=/a>A</a>"})
    walks.record(site.url, ["done"], "--pages")
    answers = "click A", *["run await new Promise(go => setTimeout(go, 500))"] * 1000
    report = walks.live("last", answers, code=1).report
    assert (report["ending"], report["exit_code"]) == ("off the recording", None)


def test_without_chromium_it_says_how_to_get_one(walks, store):
    walks.record(walks.site({"/": "<h1>Home</h1>"}).url, ["done"], "--pages")
    flags, env = ("--live", f"API={walks.model('done').url}"), {"STILLFRAME_CHROMIUM": "none"}
    assert "--no-pages" in walks.cli("replay", "last", *flags, env=env, code=2).stderr
    assert len(store) == 1
