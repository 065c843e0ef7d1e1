"""Real screenshots. What must be covered is red on the page, and what must stay is green."""

import json
from base64 import b64encode
from io import BytesIO

import cv2
import pytest
from PIL import Image, ImageChops
from playwright.sync_api import sync_playwright

from stillframe import Draft, Policy
from stillframe._core.evidence.base import ocr
from stillframe._core.evidence.datamodel.entries import Facts
from stillframe._core.evidence.datamodel.events import Image as RecordedImage
from stillframe._core.evidence.datamodel.events import Snapshot, to_entry
from stillframe._core.evidence.datamodel.inspections import SECRET_FIELDS_TOPIC
from stillframe._core.redact.pictures import search
from tests.fixtures.bundles import all_text, chat, socket
from tests.fixtures.pictures import as_file, drawn, steps_with

TOKEN = "ghp_Il10O0a8Bq5Sz2Zx7Kw3Nm9Pv4Rt6Yu1Ec0D"
PAGE = f"""<!doctype html><style>body {{ font: 16px/24px sans-serif; margin: 120px 20px }}
b, input {{ color: red; font-weight: normal }} i {{ color: #080; font-style: normal }}</style>
<i>Your account</i><br>Write to <b>ann.lee@shop.test</b> at any time<br>
<i>The plan is paid until March, by giro</i><br>
<div style="width: 230px; word-break: break-all">Token <b>{TOKEN}</b></div>
<input type=password value=hunter22> <input value=ann.lee@shop.test><br>
<iframe height=50 srcdoc="<font color=red>bob@shop.test</font>"></iframe><br>
<canvas id=c width=300 height=30></canvas><br><i>Thank you for your order</i>
<script>pen = c.getContext("2d"); pen.font = "16px sans-serif"; pen.fillStyle = "red"
pen.fillText("7fk2-9xq4-m3zt-81vd", 5, 20)</script><div style="height: 300px"></div>"""


@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        yield playwright.chromium.connect_over_cdp(chromium)


@pytest.fixture
def looked_at(browser):
    """The traffic of a look at the page: its layout, a script, and then a screenshot."""

    def look(scale=1, between="", **screenshot):
        size = {"width": 560, "height": 420}
        with browser.new_context(viewport=size, device_scale_factor=scale) as context:
            page = context.new_page()
            page.set_content(PAGE)
            page.evaluate("scrollTo(0, 90)")
            session = context.new_cdp_session(page)
            layout = session.send("DOMSnapshot.captureSnapshot", {"computedStyles": []})
            page.evaluate(between)
            file = page.screenshot(**screenshot)
        clip = screenshot.get("clip")
        asked = {"clip": clip | {"y": clip["y"] + 90}} if clip else {}
        return socket(
            ("agent", {"id": 1, "method": "DOMSnapshot.captureSnapshot", "params": {}}),
            ("service", {"id": 1, "result": layout}),
            ("agent", {"id": 2, "method": "Page.captureScreenshot", "params": asked}),
            ("service", {"id": 2, "result": {"data": b64encode(file).decode()}}),
        ), Image.open(BytesIO(file)).convert("RGB")

    return look


@pytest.fixture
def no_ocr(monkeypatch):
    monkeypatch.setattr(ocr, "available", lambda: False)


def count_pixels(image, channel):
    """How many pixels have much more of one colour than of the others."""
    own, *others = sorted(enumerate(image.split()), key=lambda it: it[0] != channel)
    excess = ImageChops.subtract(own[1], ImageChops.lighter(others[0][1], others[1][1]))
    return sum(excess.histogram()[100:])


def assert_covered(folder, recorded, number=1):
    shown = Image.open(folder / f"runs/1/pictures/{number}.png")
    assert count_pixels(recorded, 0) > 100 and count_pixels(shown, 0) == 0
    assert count_pixels(shown, 1) == count_pixels(recorded, 1) > 100


def outcomes(store, **policy):
    policy = Policy(pictures=True, **policy)
    return Draft(next(store.runs()), policy=policy, store=store.path).pictures()


@pytest.mark.e2e
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scale": 2},
        {"full_page": True},
        {"clip": {"x": 10, "y": 20, "width": 500, "height": 330}},
    ],
    ids=str,
)
def test_recorded_boxes_are_enough(looked_at, published, no_ocr, options):
    entries, recorded = looked_at(**options)
    assert_covered(published(*entries, pictures=True), recorded)


@pytest.mark.e2e
def test_a_smaller_copy_in_a_prompt_has_the_same_boxes(looked_at, published, no_ocr):
    entries, recorded = looked_at(scale=2)
    smaller = recorded.resize((640, 400), Image.LANCZOS)
    folder = published(*entries, *steps_with(as_file(smaller))[-4:], pictures=True)
    assert_covered(folder, smaller, 2)


@pytest.mark.e2e
@pytest.mark.parametrize("change", ["scrollBy(0, 24)", "scrollBy(0, 6)", "scrollBy(0, -6)"])
def test_boxes_do_not_count_once_the_page_has_moved(looked_at, stored, store, no_ocr, change):
    stored(*looked_at(between=change)[0])
    [outcome] = outcomes(store)
    assert (outcome.state, outcome.reason) == ("hidden", search.NEEDS_OCR)


@pytest.mark.e2e
def test_ocr_covers_a_page_that_has_moved_and_reads_it_once(
    looked_at, published, store, monkeypatch
):
    entries, recorded = looked_at(
        between="document.querySelector('input').remove(); scrollBy(0, 9)"
    )
    assert_covered(published(*entries, pictures=True), recorded)
    monkeypatch.setattr(ocr, "read_lines", None)
    assert [it.searched for it in outcomes(store, hide=("giro",))] == [("ocr",)]


def test_what_only_pixels_have_is_covered_and_hidden_in_text_too(published):
    page = drawn("Scan this", "Password: tulip-Gable-77", size=(420, 240))
    code = cv2.QRCodeEncoder.create().encode("otpauth://totp/ann?secret=JBSWY3DPEHPK3PXP")
    code = Image.fromarray(code).resize((3 * len(code),) * 2, Image.NEAREST)
    page.paste(code, (260, 90))
    image = RecordedImage(url="data:image/png;base64," + b64encode(as_file(page)).decode())
    entries = to_entry(Snapshot(image=image)), *chat("Go on", "I typed tulip-Gable-77 there")
    folder = published(*entries, pictures=True)
    shown = Image.open(folder / "runs/1/pictures/1.png")
    assert ocr.find_qr_codes(page) and not ocr.find_qr_codes(shown)
    assert (255, 255, 255) not in [it for _, it in shown.crop((95, 38, 195, 52)).getcolors()]
    assert shown.crop((0, 0, 420, 32)).tobytes() == page.crop((0, 0, 420, 32)).tobytes()
    assert "Gable" not in all_text(folder)


@pytest.mark.parametrize(
    ("size", "clip", "scroll", "expected"),
    [
        ((400, 120), None, 0, (20, 30, 100, 20)),
        ((800, 240), None, 500, (40, 60, 200, 40)),
        ((400, 900), None, 500, (20, 530, 100, 20)),
        ((200, 60), (10, 520, 200, 60), 500, (10, 10, 100, 20)),
    ],
)
def test_a_secret_field_is_covered_where_the_recorder_saw_it(
    stored, store, no_ocr, size, clip, scroll, expected
):
    asked = {"clip": dict(zip(["x", "y", "width", "height"], clip, strict=True))} if clip else {}
    *before, reply, end = socket(
        ("agent", {"id": 1, "method": "Page.captureScreenshot", "params": asked}),
        ("service", {"id": 1, "result": {"data": b64encode(as_file(drawn(size=size))).decode()}}),
    )
    seen = {"viewport": [400, 120], "scroll": [0, scroll], "fields": [{"box": [20, 30, 100, 20]}]}
    stored(*before, Facts(topic=SECRET_FIELDS_TOPIC, body=json.dumps(seen).encode()), reply, end)
    assert [it.state for it in outcomes(store)] == ["hidden"]  # Its other text was not searched.
    [kept] = outcomes(store, keep=("BINARY1",))
    assert (kept.state, kept.regions) == ("covered", (expected,))


def test_a_cover_does_not_give_a_short_number_away(stored, store):
    stored(*steps_with(as_file(drawn("Photo 416", "Photo 417", "Photo 418", "Locker 417"))))
    [picture] = outcomes(store, hide=("417",))
    assert picture.regions and all(y > 75 for _, y, _, _ in picture.regions)


def test_a_picture_of_a_hidden_site_stays_hidden_in_later_prompts(stored, store):
    first, second = as_file(drawn("Balance")), as_file(drawn("Books"))
    entries = steps_with(first, second)
    bank, shop = (to_entry(Snapshot(url=f"https://{it}.example/")) for it in ("bank", "shop"))
    stored(bank, *entries[:9], shop, *entries[9:])
    found = outcomes(store, hosts=("bank.example",))
    assert sorted((it.state, it.reason) for it in found) == [
        ("hidden", "it is from a hidden site"),
        ("shown", ""),
    ]


def test_the_review_lists_what_only_a_picture_still_shows(stored, store):
    lines = "Ingrid Valdemarsen", "4716 0388 5124 7791", "ann@shop.test", "Quillon Marine"
    stored(*steps_with(as_file(drawn(*lines)), text="Quillon Marine"))
    draft = Draft("last", policy=Policy(pictures=True), store=store)

    def list_from_pictures():
        values = (it for row in draft.review().rows for it in row.values)
        return [it.value for it in values if it.place.kind == "picture"]

    # The card has a wrong check digit, as if misread, and is covered like the address.
    assert list_from_pictures() == ["Ingrid Valdemarsen"]
    draft.policy = draft.policy.hiding("Ingrid Valdemarsen")
    assert list_from_pictures() == []
