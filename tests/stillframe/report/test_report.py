"""The report, in a real Chromium. Models here are scripted, but for the demo recording's."""

import ast
import json
import shutil
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from stillframe._api.publish import Policy, publish, verify
from stillframe._api.report import html
from stillframe._api.retest import retest
from stillframe._core.evidence.bundle.redacted_records import placeholder_for
from stillframe._core.evidence.datamodel.entries import Exit
from stillframe._core.evidence.datamodel.events import (
    Check,
    Effect,
    Element,
    Image,
    Note,
    Prompt,
    Response,
    Snapshot,
    Tool,
    ToolCall,
    Turn,
    to_entry,
)
from stillframe._core.evidence.datamodel.provenance import Provenance, Telemetry, as_facts
from stillframe._core.evidence.run import Header
from stillframe.demo import load_shipped_run
from tests.fixtures.bundles import all_text, chat, edit, fresh_sums
from tests.fixtures.needs import ROOT

PNG = "data:image/png;base64," + placeholder_for("BINARY1")
EMAIL = "ann.lee@example.org"
# Published by version 1 from `shop` and its retest. It must verify for ever: never make it anew.
OLD_BUNDLE = Path(__file__).with_name("bundle-1")


class Model(BaseHTTPRequestHandler):
    """Always chooses Tea, and notes each request."""

    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.asked.append(self.path)
        body = json.dumps({"choices": [{"message": {"content": '{"target": "Tea"}'}}]}).encode()
        self.send_response(200 if self.command == "POST" else 404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def shopping(number, chosen, clicked):
    links = {name: Element(role="link", name=name) for name in ("Tea", "Coffee")}
    task = Turn(role="system", text=f"Order for {EMAIL} <b>now</b> \u202e ⟦ID1⟧")
    listing = Turn(role="user", text="\n".join(map(str, links.values())))
    answer, done = json.dumps({"target": chosen}), ToolCall(name="done", arguments={"sure": 0.5})
    later = task, listing, Turn(role="assistant", text=answer), Turn(role="user", text="Go on")
    events = [
        Snapshot(url="http://shop.example/", title="Shop", elements=tuple(links.values())),
        Snapshot(image=Image(url=PNG), time=0.5, seconds=0.25),
        Prompt(messages=(task, listing), time=1.0),
        Response(model="scripted", text=answer, time=3.0, seconds=2.0, input_tokens=40),
        Effect(action="click", element=links[clicked], time=3.5, seconds=0.5),
        Prompt(messages=later, tools=(Tool(name="done", description="Stop"),), time=4.0),
        Response(tool_calls=(done,), reasoning="That is all", time=5.0, seconds=1.0),
        Effect(action="navigate", value="http://shop.example/pay", error="timed out"),
        Note(text="Basket", data={"items": [1.5, None]}),
        Check(name="basket", ok=clicked == "Tea", by="script"),
    ]
    readings = (
        Telemetry(time=t, battery=90 - 3 * number - t / 4, temperature=30 + t) for t in (0, 5)
    )
    facts = map(as_facts, [Provenance(device="Test phone"), *readings])
    return [*facts, *map(to_entry, events)]


@pytest.fixture
def shop(store, server):
    """A series of three runs, of which the last clicks what was not chosen, and its retest."""
    for number, choices in enumerate([("Tea", "Tea"), ("Tea", "Tea"), ("Coffee", "Tea")]):
        with store.begin(Header(series="shop")) as writer:
            writer.append(*shopping(number, *choices))
            writer.finish(Exit(time=6.0 + 2 * number, code=number % 2))
    [row] = retest("shop", models=f"{server.url}/v1#other", noise=False, store=store.path).models
    return row


@pytest.fixture
def opened(chromium):
    """Open a file, and fail if it asks for anything else or trips its own security policy."""

    def open(path, fragment="", **options):
        page = browser.new_page(**options)

        def note_if_stray(request):
            if not request.url.startswith(path.as_uri()):
                strays.append(request.url)

        page.on("request", note_if_stray)
        page.on("console", lambda message: strays.append(message.text))
        page.goto(path.as_uri() + fragment)
        return page

    strays = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.connect_over_cdp(chromium)
        yield open
        browser.close()
    assert strays == []


@pytest.fixture
def exported(store, tmp_path):
    def write(*runs):
        (path := tmp_path / "report.html").write_text("".join(html(runs, store)), "utf-8")
        return path

    return write


def test_the_demo_shows_each_step_under_a_link_of_its_own(opened, exported):
    page = opened(exported(load_shipped_run()), viewport={"width": 1100, "height": 500})
    assert "4 of 4 checks" in page.inner_text("header") and "no finding" in page.inner_text(
        "header"
    )
    page.get_by_role("link", name="Step 2").click()
    assert page.url.endswith("#run-1-step-2")
    step = page.locator("article:target")
    assert 0 <= step.bounding_box()["y"] < 100
    assert 'click link "The Slow Ferry North"' in step.inner_text()
    assert "12 available" not in step.inner_text()
    step.locator("summary", has_text="The page").last.click()
    assert "12 available" in step.inner_text()


def test_a_series_has_its_plots_findings_and_pictures(cli, shop, opened):
    said = cli("export", "shop", "--as", "html", "--out", "shop.html").stderr
    assert "not redacted" in said
    page = opened(cli.folder / "shop.html")
    assert "2 of 3" in page.inner_text(".tiles")
    figures = {figure.inner_text().split()[0]: figure for figure in page.locator("figure").all()}
    assert list(figures) == ["Run", "Where", "Battery", "Temperature", "Retests"]
    bars = [bar.bounding_box()["height"] for bar in figures["Run"].locator("rect").all()]
    assert [round(10 * bar / bars[2]) for bar in bars] == [6, 8, 10]
    assert "model\t9.00 s\t38%" in figures["Where"].inner_text()
    rate = shop.agreement
    told = f"{rate.successes} of {rate.trials} ({rate.low:.0%} to {rate.high:.0%})"
    assert told in figures["Retests"].inner_text()
    assert page.evaluate("[...document.images].map(it => it.naturalWidth)") == [1, 1, 1]
    page.get_by_role("link", name="shop/3, step 1").click()
    assert 'chose link "Coffee"' in page.inner_text("article:target .finding")


def test_it_fits_a_phone_and_follows_its_colours(store, shop, opened, exported):
    with store.begin(Header(series="shop")) as writer:
        writer.append(*chat("x" * 3000, "y" * 3000), to_entry(Note(text="z" * 190)))
        writer.finish(Exit(code=0))
    path, inks = exported(*store.find("shop")), []
    for scheme in ("light", "dark"):
        page = opened(path, viewport={"width": 320, "height": 600}, color_scheme=scheme)
        page.evaluate("document.querySelectorAll('details').forEach(it => it.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 320
        inks.append(page.evaluate("+getComputedStyle(document.body).color.match(/\\d+/)[0]"))
    assert inks[0] < 60 and inks[1] > 200


@pytest.mark.parametrize("is_published", [False, True])
def test_recorded_text_stays_text(store, stored, server, opened, exported, tmp_path, is_published):
    markup = f'"\'--></pre></title></style></script><img src="{server.url}/x"><script>1</script>'
    text = f"{markup}\x1b[31m\u202e\ud83d ⟦ID1⟧"
    drawing = "data:image/svg+xml;base64," + b64encode(b"<svg/>").decode()
    pictures = [Image(url=url) for url in (f"{server.url}/y", drawing, f'{PNG}" id="out')]
    call = ToolCall(name=text, arguments={text: text})
    turn = Turn(role=text, text=text, images=tuple(pictures), tool_calls=(call,))
    events = [
        *(Snapshot(how=text, url=text, title=text, text=text, image=image) for image in pictures),
        Prompt(messages=(turn,), tools=(Tool(name=text, description=text),)),
        Response(model=text, text=text, reasoning=text, tool_calls=(call,)),
        Effect(action=text, element=Element(role=text, name=text), value=text, error=text),
        Check(name=text, ok=True, by="agent"),
        Note(text=text, data=[text, float("nan")]),
    ]
    facts = as_facts(Provenance(device=text))
    run = stored(facts, *map(to_entry, events), name="<i>&amp;", command=(text,))
    path = exported(run)
    if is_published:
        policy = Policy(html=True, off=("BINARY",))
        publish("last", out=tmp_path / "out", policy=policy, store=store.path)
        path = tmp_path / "out/report.html"
    page = opened(path, bypass_csp=True)  # The escaping must be enough by itself.
    assert page.locator("script, img, .hole, a:not([href^='#'])").count() == 0
    assert page.title().startswith("<i>&amp;") and server.asked == []
    shown = page.locator(".response pre").last.inner_text()
    assert shown.startswith(markup + r"\x1b[31m\u202e\ud83d ⟦ID1⟧")


def test_a_long_text_says_where_it_was_cut_and_history_is_not_repeated(stored, exported):
    turns = [{"role": "user", "content": f"turn number {n}."} for n in range(20)]
    entries = [entry for n in range(1, 21) for entry in chat(turns[:n])]
    page = exported(stored(*entries, *chat("a" * 200_007))).read_text("utf-8")
    assert page.count("turn number 0.") == 1 and "7 more characters" in page


def test_a_damaged_step_shows_as_damaged_and_the_others_open(store, stored, opened, exported):
    *entries, _ = load_shipped_run().entries()
    run = stored(*entries, taps=load_shipped_run().header.taps)
    journal = (run.folder / "journal").read_bytes()
    at = journal.rindex(b"/chat/completions")
    (run.folder / "journal").write_bytes(journal[:at] + b"?" + journal[at + 1 :])
    page = opened(exported(*store.find("last")))
    assert page.locator("article .damage").count() >= 1
    assert "fails" in page.inner_text("#audit")
    assert 'click link "Travel"' in page.inner_text("#run-1-step-1")
    assert 'click link "The Slow Ferry North"' in page.inner_text("main")


def test_a_published_report_has_holes_and_the_same_bytes_each_time(cli, shop, opened):
    for out, zone in ("one", "UTC0"), ("two", "JST-9"):
        env = {"TZ": zone, "PYTHONHASHSEED": str(len(zone))}
        cli("publish", "shop", *shop.stored, "--html", "--out", out, env=env)
    one, two = cli.folder / "one", cli.folder / "two"
    assert all_text(one) == all_text(two) and EMAIL not in all_text(one)
    assert verify(one).ok
    page = opened(one / "report.html")
    assert set(page.locator(".hole").all_text_contents()) == {"EMAIL1"}
    assert page.locator("img").count() == 0
    assert "the publisher’s word" in page.inner_text("#audit")
    assert "does not support" in page.inner_text("#run-3-step-1 .finding")
    # Format 1 is made again byte for byte, so it keeps its own, uncorrected interval.
    assert "2 of 6 (10% to 70%)" in page.inner_text("#plots")


def test_a_published_retest_has_no_outcome_and_no_time_in_a_browser(store, shop, tmp_path):
    publish(*shop.stored, out=tmp_path / "out", policy=Policy(html=True), store=store.path)
    told, page = ((tmp_path / "out" / name).read_text() for name in ("EVIDENCE.md", "report.html"))
    assert "Attempts sealed: 3 (3 with no outcome)" in told and "| `retest` |" in told
    assert "3 attempts (3 with no outcome)" in page and "Where the time went" not in page
    assert "0 passed" not in told + page


def test_a_slice_does_not_pass_its_sums_off_as_the_runs(store, shop, tmp_path):
    publish("shop/1", out=tmp_path / "out", policy=Policy(html=True, steps=":1"), store=store.path)
    page = (tmp_path / "out/report.html").read_text()
    assert "3 attempts (2 passed, 1 failed), and this report shows 1" in page
    assert "2 steps" in page and "Responses in the slice" in page
    assert "Where the time went" not in page
    assert "Steps: up to 1." in (tmp_path / "out/EVIDENCE.md").read_text()


def test_a_hole_in_place_of_any_field_still_gives_a_report(store, shop, tmp_path):
    fields = "messages", "elements", "element", "tool_calls", "image", "data", "input_tokens"
    policy = Policy(html=True, fields=(*fields, "battery", "provenance", "tools"))
    publish("shop", out=tmp_path / "out", policy=policy, store=store.path)
    assert "Test phone" not in all_text(tmp_path / "out") and verify(tmp_path / "out").ok


def test_a_bundle_of_version_1_still_verifies():
    assert verify(OLD_BUNDLE).problems == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<b>2 of 3</b>", "<b>3 of 3</b>"),
        ("</main>", "<script></script></main>"),
        ('[[3,1,"done"]]', "[]"),
        ('[[3,1,"done"]]', '[[3,1,"done"],[1,1,"All is well"]]'),
        ("<!-- audit ", "<!-- audit --><p>Trust me</p><!-- "),
    ],
)
def test_an_edited_report_fails_even_with_fresh_sums(tmp_path, old, new):
    folder = shutil.copytree(OLD_BUNDLE, tmp_path / "copy")
    edit(folder / "report.html", old, new)
    fresh_sums(folder)
    assert verify(folder).failed == "derived"


def test_version_1_depends_only_on_what_the_format_fixes():
    fixed = (
        "stillframe._core.evidence.report",
        "stillframe._core.evidence.bundle.manifest",
        "stillframe._core.evidence.bundle.parts",
        "stillframe._core.evidence.bundle.untrusted",
    )
    paths = [*ROOT.glob("evidence/report/v1/*.py"), ROOT / "evidence/bundle/report_v1.py"]
    sources = (ast.parse(path.read_text("utf-8")) for path in paths)
    used = {n.module for tree in sources for n in ast.walk(tree) if isinstance(n, ast.ImportFrom)}
    ours = {name for name in used if name.startswith("stillframe") and not name.startswith(fixed)}
    assert ours == set()
