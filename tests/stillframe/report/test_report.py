"""The report's page, in a real Chromium. Models here are scripted, but for the demo recording's."""

import json
import re
import stat
from base64 import b64encode
from pathlib import Path
from random import Random

import msgspec
import pytest
from playwright.sync_api import expect
from websockets.sync.client import connect

from stillframe._core.evidence.analysis.statistics import clustered_rate, conservative_rate
from stillframe._core.evidence.datamodel.entries import Exit, Facts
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
from stillframe._core.evidence.datamodel.provenance import Provenance, as_facts
from stillframe._core.evidence.decisions.failures import FAILURES
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.store import StoredRun
from stillframe.demo import load_shipped_run
from tests.fixtures.bundles import chat
from tests.fixtures.reports import picture_url, settled, unfolded


def column(page, name):
    return page.locator(f"td.{name}").all_inner_texts()


def test_keys_and_links_lead_through_the_steps_of_the_demo(opened, exported):
    page = opened(exported(load_shipped_run()))
    assert "4 of 4 checks held" in page.inner_text("#view")
    page.keyboard.press("j")
    expect(page.locator(".effects").first).to_contain_text("click link “The Slow Ferry North”")
    assert page.url.endswith("#run-1-step-2")
    before, after = page.locator(".reader").all_inner_texts()
    assert "The Slow Ferry North" in before and "12 available" in after
    assert page.locator("figure").count() == 0
    assert all("\n" in card.strip() for card in page.locator(".card").all_inner_texts())
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".effects").first).to_contain_text("click link “Travel”")


def test_the_table_can_be_sorted_and_filtered(shop, report_of, opened):
    page = opened(report_of("shop", *shop.stored))
    expect(page.locator("td.answer")).to_have_text(["Bought Tea"] * 3)
    assert all(task.startswith("Order for ") for task in column(page, "task"))
    assert column(page, "verdict")[1].split("\n") == ["✗ failed", "by a script · exit 1"]
    assert "2 of 3\n\n67%, with a 95% interval of 21% to 94%" in page.inner_text(".tiles")
    page.get_by_role("button", name="Tokens").click()
    assert column(page, "tokens") == ["38 in", "39 in", "40 in"]
    page.get_by_role("button", name="Passed 2").click()
    assert column(page, "run") == ["shop/3", "shop/1"]
    page.get_by_placeholder("Filter the table").fill("tea SHOP/1")
    assert column(page, "run") == ["shop/1"]


def test_a_finding_leads_to_its_step(store, shop, opened, exported):
    page = opened(exported(*store.find("shop")))
    page.get_by_role("link", name="step 1").click()
    expect(page.locator(".step .problem")).to_contain_text('chose link "Coffee"')
    assert page.url.endswith("#run-3-step-1")


def test_the_plots_have_the_intervals_and_counts_of_retest(shop, report_of, opened):
    page = settled(opened(report_of("shop", *shop.stored), "#plots"))
    plots = {text.split("\n")[0]: text for text in page.locator(".plot").all_inner_texts()}
    rate, agreed = shop.agreement, plots["RETESTS: THE SAME CHOICE AS RECORDED"]
    assert f"{rate.successes} of {rate.trials} ({rate.low:.0%} to {rate.high:.0%})" in agreed
    assert f"{shop.not_compared} not compared" in agreed
    assert "The model\n9.00 s" in plots["WHERE THE TIME WENT"] and "BATTERY" in plots
    bars = [bar.bounding_box()["height"] for bar in page.locator(".bars a").all()]
    assert [round(10 * bar / bars[2]) for bar in bars] == [6, 8, 10]


def test_the_page_counts_as_python_does(opened, exported):
    page, random = opened(exported(load_shipped_run())), Random(1)
    assert page.evaluate("FAILURE_KINDS") == list(FAILURES)
    sizes = [[random.randint(0, most) for _ in range(n)] for most in (1, 2, 9) for n in range(30)]
    samples = [[(random.randint(0, tried), tried) for tried in sample] for sample in sizes]
    samples += [[(2, 2), (5, 5)], [(0, 3)]]
    for name, estimate in (
        ("clusteredRate", clustered_rate),
        ("conservativeRate", conservative_rate),
    ):
        rates = page.evaluate(f"samples => JSON.parse(samples).map({name})", json.dumps(samples))
        for sample, rate in zip(samples, rates, strict=True):
            assert rate == pytest.approx(msgspec.to_builtins(estimate(sample)))


@pytest.mark.parametrize(
    ("size", "outlines"),
    [
        ((400, 300), [[0.1, 0.2, 0.25, 0.1]]),
        ((800, 600), [[0.1, 0.2, 0.25, 0.1]]),
        ((400, 900), []),
    ],
    ids=["one pixel for each", "two for each", "a whole long page"],
)
def test_the_element_is_outlined_where_it_was(stored, opened, exported, size, outlines):
    link = Element(role="link", name="Tea", box=Box(40, 60, 100, 30))
    events = [
        Snapshot(image=Image(url=picture_url(*size)), time=1.0),
        Effect(action="click", element=link),
        Effect(action="click", element=link),  # The first click has led to another page.
    ]
    viewport = Facts.of("secret fields", {"viewport": [400, 300]}, 0.5)
    page = settled(opened(exported(stored(viewport, *map(to_entry, events)))))
    page.wait_for_function("() => document.querySelector('.stage img').complete")
    expect(page.locator(".stage .outline")).to_have_count(len(outlines))
    x, y, width, height = page.locator(".stage img").bounding_box().values()
    for outline, expected in zip(page.locator(".stage .outline").all(), outlines, strict=True):
        left, top, across, down = outline.bounding_box().values()
        found = [(left - x) / width, (top - y) / height, across / width, down / height]
        assert found == pytest.approx(expected, abs=0.01)


def test_a_run_and_its_retest_open_where_they_part(shop, report_of, opened):
    page = opened(report_of("shop", *shop.stored), "#run-3")
    page.get_by_role("link", name="Beside shop@other/3").click()
    expect(page.locator("h1")).to_have_text("They part at step 1")
    expect(page.locator(".response dd")).to_have_text(["Coffee", "Tea"])
    assert "another element" in page.inner_text(".pane")


def test_view_web_writes_a_private_file_and_hands_it_to_the_browser(cli, stored, opened):
    for name, last in ("one", "Tea"), ("other", "Coffee"):
        stored(*chat("Go", "click Shop"), *chat("Go on", f"click {last}"), name=name)
    env = {"TMPDIR": str(cli.folder), "DISPLAY": "", "WAYLAND_DISPLAY": "", "BROWSER": ""}
    done = cli("view", "one", "--web", "--against", "other", env=env)
    path = Path(done.stdout.strip())
    assert stat.S_IMODE(path.stat().st_mode) == 0o600 and "No browser" in done.stderr
    page = opened(path)
    expect(page.locator("h1")).to_have_text("They part at step 2")
    expect(page.locator(".response .text")).to_have_text(["click Tea", "click Coffee"])
    done = cli("view", "one", "--web", "--step", "2", env=env | {"BROWSER": "echo %s"})
    name, address = done.stdout.split()
    assert address == Path(name).as_uri()
    expect(opened(Path(name)).locator("h2")).to_have_text("Step 2 of 2")
    whole_store = opened(Path(cli("view", "--web", env=env).stdout.strip()))
    assert column(whole_store, "run") == ["one", "other"]


def test_view_web_pairs_the_tasks_of_two_logs(cli, opened):
    for name, passes in ("a", (0, 1, 2)), ("b", (0,)):
        rows = [{"task_id": f"t{n}", "ok": n in passes} for n in range(4)]
        (cli.folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    env = {"TMPDIR": str(cli.folder), "BROWSER": "true"}
    done = cli("view", "a.jsonl", "--against", "b.jsonl", "--passed", "ok", "--web", env=env)
    page = opened(Path(done.stdout.strip()))
    expect(page.locator(".plots")).to_contain_text("Only a.jsonl2")
    assert "3 of 4 (30% to 95%)" in page.inner_text(".plots")


def test_a_prompt_shows_what_is_new_and_search_finds_the_rest(stored, report_of, opened):
    turns = [{"role": "user", "content": f"Turn {n}. " + "word " * 300} for n in range(12)]
    lines = [f"line {n}" for n in range(9)]
    entries = [entry for n in range(1, 13) for entry in chat(turns[:n])]
    entries += [*chat("\n".join(lines)), *chat("\n".join([*lines, "one more"]))]
    stored(*entries, *chat("a " * 20_000 + "needle"), name="long")
    page = settled(opened(path := report_of("long"), "#run-1-step-12"))
    assert re.findall(r"Turn \d+", page.inner_text(".step")) == ["Turn 11"]
    assert len(set(re.findall(r"Turn \d+", unfolded(page)))) == 12
    assert path.read_text("utf-8").count("Turn 5. ") == 1
    page.goto(path.as_uri() + "#run-1-step-14")
    expect(page.locator(".lines")).to_have_text("9 lines that the last prompt had tooone more")
    page.keyboard.press("/")
    page.keyboard.type("turn 5.")
    expect(page.locator(".results a")).to_have_text(["step 6"])
    page.fill("#search", "NEEDLE")
    page.get_by_role("link", name="step 15").click()
    expect(page.locator(".step mark")).to_have_text("needle")


def test_it_fits_a_phone_and_follows_its_colours(store, shop, opened, exported):
    with store.begin(Header(series="shop")) as writer:
        writer.append(*chat("x" * 3000, "y" * 3000), to_entry(Note(text="z" * 190)))
        writer.finish(Exit(code=0))
    path = exported(*store.find("shop"))
    page = opened(path, viewport={"width": 320, "height": 600}, color_scheme="dark")
    for address in "#runs", "#plots", "#audit", "#run-1", "#run-4", "#compare-1-4", "#search=x":
        page.goto(path.as_uri() + address)
        unfolded(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= 320, address
    ink = "+getComputedStyle(document.body).color.match(/\\d+/)[0]"
    assert page.evaluate(ink) > 200
    page.keyboard.press("t")
    assert page.evaluate(ink) < 60


def store_hostile_runs(stored, url):
    """Returns how their text must be shown."""
    markup = f'"\'--></pre></title></style></script><!--<script><img src="{url}/x">'
    text = f"{markup}\x1b[31m\u202e\ud83d\U000e0041 ⟦ID1⟧ ⟦=1⟧"
    drawing = "data:image/svg+xml;base64," + b64encode(b"<svg/>").decode()
    pictures = [Image(url=it) for it in (f"{url}/y", drawing, "⟦pictures/1.png⟧")]
    attributes = {"onclick": text, "href": url, "style": text, "__proto__": {"constructor": 1}}
    call = ToolCall(name=text, arguments={text: attributes})
    turn = Turn(role=text, text=text, images=tuple(pictures), tool_calls=(call,))
    events = [
        *(Snapshot(how=text, url=text, title=text, text=text, image=image) for image in pictures),
        Prompt(messages=(turn, Turn(role="user", text=text)), tools=(Tool(name=text),)),
        Response(model=text, text=text, reasoning=text, tool_calls=(call,)),
        Effect(action=text, element=Element(role=text, name=text), value=text, error=text),
        Check(name=text, ok=True, by="agent"),
        Note(text=text, data=[text, float("nan"), 2**64 + 1]),
    ]
    facts = as_facts(Provenance(device=text))
    for position in 1, 2:
        stored(facts, *map(to_entry, events), series="<i>&amp;", command=(text, str(position)))
    return markup + r"\x1b[31m\u202e\ud83d\U000e0041 ⟦ID1⟧ ⟦=1⟧"


def test_recorded_text_stays_text(stored, service, opened, report_of):
    shown = store_hostile_runs(stored, service.url)
    path = report_of("<i>&amp;")
    page = opened(path, bypass_csp=True)  # The page must be safe without its policy too.
    for address in "#runs", "#search=script", "#compare-1-2", "#audit", "#run-1":
        page.goto(path.as_uri() + address)
        text = unfolded(page)
        strangers = "script, img, i, .hole, [onclick], a[href]:not([href^='#'])"
        assert page.locator("#view").locator(strangers).count() == 0
        assert not re.search("[\x1b\u202e\U000e0041]", text + page.title())
    assert page.text_content(".response > .text") == shown and str(2**64 + 1) in text
    assert page.title().startswith("<i>&amp;/1") and service.requests == []


def test_the_policy_stops_a_script_and_a_request_that_got_into_the_file(
    connected, service, exported
):
    path = exported(load_shipped_run())
    with path.open("a") as file:
        file.write(f'<script>window.ran = true</script><img src="{service.url}/x">')
    page = connected.new_page()
    page.goto(path.as_uri())
    expect(page.locator("h2")).to_contain_text("Step 1")
    assert page.evaluate("window.ran") is None and service.requests == []
    page.close()


def test_firefox_shows_a_step_too(firefox_url, store, stored, service, exported):
    shown = store_hostile_runs(stored, service.url)
    address = exported(*store.find("<i>&amp;")).as_uri() + "#run-2"
    read = """(async () => {
        while (!document.querySelector(".response > .text")) await pause();
        return document.querySelector(".response > .text").textContent;
    })()"""
    with connect(firefox_url, max_size=None, proxy=None) as socket:

        def call(method, **params):
            socket.send(json.dumps({"id": 1, "method": method, "params": params}))
            return next(it for it in map(json.loads, socket) if "id" in it)["result"]

        call("session.new", capabilities={})
        try:
            tab = {"context": call("browsingContext.create", type="tab")["context"]}
            call("browsingContext.navigate", url=address, wait="complete", **tab)
            answer = call("script.evaluate", expression=read, target=tab, awaitPromise=True)
            call("browsingContext.close", **tab)
        finally:
            call("session.end")
    assert answer["result"]["value"] == shown and service.requests == []


def test_a_damaged_step_shows_as_damaged_and_the_others_open(store, stored, opened, exported):
    *entries, _ = load_shipped_run().entries()
    run = stored(*entries, taps=load_shipped_run().header.taps)
    journal = (run.folder / "journal").read_bytes()
    at = journal.rindex(b"/chat/completions")
    (run.folder / "journal").write_bytes(journal[:at] + b"?" + journal[at + 1 :])
    page = settled(opened(exported(*store.find("last"))))
    assert "damaged or changed" in page.inner_text("#notice")
    assert "click link “Travel”" in page.inner_text(".step")
    page.keyboard.press("f")
    expect(page.locator(".step")).to_contain_text("Damaged: ")


def test_an_export_reads_the_events_of_each_run_once(store, shop, exported, monkeypatch):
    reads, events = [], StoredRun.events
    monkeypatch.setattr(StoredRun, "events", lambda run: reads.append(run.header.id) or events(run))
    exported(*store.find("shop"))
    assert sorted(reads) == sorted(run.header.id for run in store.runs())
