"""A small series with its retest, and Chromium to open reports in. The models are scripted."""

import json

import pytest
from playwright.sync_api import sync_playwright

from stillframe._api.publish import Policy, publish
from stillframe._api.report import html
from stillframe._api.retest import retest
from stillframe._core.evidence.datamodel.entries import Exit
from stillframe._core.evidence.datamodel.events import (
    Box,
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
from tests.fixtures.reports import EMAIL, picture_url


def shopping(number, chosen, clicked):
    links = {
        name: Element(role="link", name=name, box=Box(40, 60, 100, 30))
        for name in ("Tea", "Coffee")
    }
    task = Turn(role="user", text=f"Task: Order for {EMAIL}")
    listing = Turn(role="user", text="\n".join(map(str, links.values())))
    answer, done = (
        json.dumps({"target": chosen}),
        ToolCall(name="done", arguments={"text": f"Bought {clicked}"}),
    )
    later = task, listing, Turn(role="assistant", text=answer), Turn(role="user", text="Go on")
    events = [
        Snapshot(url="http://shop.example/", title="Shop", elements=tuple(links.values())),
        Snapshot(image=Image(url=picture_url(400, 300)), time=0.5, seconds=0.25),
        Prompt(messages=(task, listing), time=1.0),
        Response(model="scripted", text=answer, time=3.0, seconds=2.0, input_tokens=40 - number),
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
def shop(store, scripted_model):
    """A series of three runs, of which the last clicks what was not chosen, and its retest."""
    for number, choices in enumerate([("Tea", "Tea"), ("Tea", "Tea"), ("Coffee", "Tea")]):
        with store.begin(Header(series="shop")) as writer:
            writer.append(*shopping(number, *choices))
            writer.finish(Exit(time=6.0 + 2 * number, code=number % 2))
    model = scripted_model(lambda _: '{"target": "Tea"}')
    [row] = retest("shop", models=f"{model.url}#other", noise=False, store=store.path).models
    return row


@pytest.fixture(scope="module")
def connected(chromium):
    with sync_playwright() as playwright:
        browser = playwright.chromium.connect_over_cdp(chromium)
        yield browser
        browser.close()


@pytest.fixture
def opened(chromium, connected):
    """Open a file, and fail if it asks for anything else, throws, or trips its security policy."""
    strays, pages = [], []

    def open(path, fragment="", **options):
        pages.append(page := connected.new_page(**options))
        own = path.as_uri(), "data:"
        page.on("request", lambda it: it.url.startswith(own) or strays.append(it.url))
        page.on("console", lambda message: strays.append(message.text))
        page.on("pageerror", lambda error: strays.append(error.stack))
        page.goto(path.as_uri() + fragment)
        page.locator("#view > *:not(noscript)").first.wait_for()
        return page

    yield open
    for page in pages:
        assert "This cannot be shown" not in page.text_content("#view")
        page.close()
    assert strays == []


@pytest.fixture
def exported(store, tmp_path):
    def write(*runs):
        (path := tmp_path / "report.html").write_text("".join(html(runs, store)), "utf-8")
        return path

    return write


@pytest.fixture
def bundled(store, tmp_path):
    """Publishes runs under a policy, and gives the bundle's report."""

    def write(*names, **policy):
        publish(*names, out=tmp_path / "out", policy=Policy(html=True, **policy), store=store.path)
        return tmp_path / "out/report.html"

    return write


@pytest.fixture(params=["export", "bundle"])
def report_of(request, store, exported, bundled):
    """Both kinds of report must show the same of the same runs."""
    if request.param == "export":
        return lambda name, *retests: exported(*store.find(name))
    return lambda *names: bundled(*names, off=("BINARY",))
