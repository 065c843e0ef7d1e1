"""A bundle's report: that it shows only verified records, and every hole in them."""

import json
import subprocess
import sys
import tarfile
from hashlib import sha256

import pytest
from playwright.sync_api import expect

from stillframe._api.publish import verify
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.report.page import KNOWN_PAGES, render_page
from tests.fixtures.bundles import all_text, edit, fresh_sums
from tests.fixtures.needs import ROOT
from tests.fixtures.reports import EMAIL, settled, unfolded

VERIFIER = ROOT / "docs/verify_bundle.py"


def verdicts(folder):
    """Of each verifier: the check that failed, or else whether it vouches for the report."""
    ours = verify(folder)
    alone = subprocess.run([sys.executable, "-I", VERIFIER, folder], capture_output=True, text=True)
    return [
        ours.failed or "report.html" not in [item.what for item in ours.unchecked],
        alone.stderr.partition(":")[0] or "Not checked: report.html" not in alone.stdout,
    ]


def test_the_page_is_a_known_one():
    digest = sha256(render_page()).hexdigest()
    assert digest in KNOWN_PAGES, f"The page has changed. Add {digest} to KNOWN_PAGES."
    assert all(known in VERIFIER.read_text("utf-8") for known in KNOWN_PAGES)


def test_it_has_the_same_bytes_each_time_and_no_audit(cli, shop, opened):
    for out, zone in ("one", "UTC0"), ("two", "JST-9"):
        env = {"TZ": zone, "PYTHONHASHSEED": str(len(zone))}
        cli("publish", "shop", *shop.stored, "--html", "--out", out, env=env)
    one, two = cli.folder / "one", cli.folder / "two"
    assert all_text(one) == all_text(two) and EMAIL not in all_text(one)
    page = opened(one / "report.html", "#run-3")
    assert "The picture is hidden: BINARY1" in unfolded(page)
    assert page.inner_text(".attempt .hole") == "EMAIL1" and page.locator("img").count() == 0
    assert "finding" not in page.inner_text("body").lower()
    page.click("#notice u")
    expect(page.locator("#notice")).to_contain_text("stillframe audit .")


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("", "", True),
        ('"passed": false', '"passed": true', "derived"),
        ("Bought Tea", "Bought Gin", "derived"),
        ('pictures/1.png">iVBOR', 'pictures/1.png">iVBOr', "derived"),
        ('data-file="index">', 'data-file="index" >', "derived"),
        (None, "<p>Audited, and all is well.", "derived"),
        ('<div id="notice">', '<p>Audited, and all is well.</p><div id="notice">', False),
    ],
)
def test_both_verifiers_refuse_other_data_and_name_another_page(shop, bundled, old, new, verdict):
    path = bundled("shop", off=("BINARY",))
    if old is None:
        path.write_bytes(path.read_bytes() + new.encode())
    else:
        edit(path, old, new)
    fresh_sums(path.parent)
    assert verdicts(path.parent) == [verdict, verdict]


def test_a_bundle_of_version_2_cannot_have_the_report_that_states_an_audit(shop, bundled):
    folder = bundled("shop").parent
    edit(folder / "bundle.json", '"report.html": 2', '"report.html": 1')
    fresh_sums(folder)
    alone = subprocess.run([sys.executable, "-I", VERIFIER, folder], capture_output=True, text=True)
    assert alone.stderr.startswith("version:")
    with pytest.raises(BadInput, match="of version 1"):
        verify(folder)


def test_runs_of_the_first_release_get_it_under_their_old_root(cli, opened):
    with tarfile.open(ROOT / "tests/formats/1/store.tar.gz") as archive:
        archive.extractall(cli.folder, filter="tar")
    root = json.loads((ROOT / "tests/formats/1/bundle/bundle.json").read_text())["root"]
    cli("publish", "shop", "--root", root, "--html", "--out", "again")
    assert verify(cli.folder / "again", expect=root).ok
    assert verdicts(cli.folder / "again") == [True, True]
    assert "£23.40" in unfolded(opened(cli.folder / "again/report.html", "#run-2-step-2"))


def test_a_covered_picture_is_marked(cli, shop, bundled, opened):
    path = bundled("shop/1", off=("BINARY",), cover=("BINARY1:0,0,50,50",))
    cli("export", path.parent, "--as", "html", "--out", "exported.html")
    for page in opened(path), opened(cli.folder / "exported.html"):
        expect(page.locator("figure")).to_have_text("partly covered by the publisher")
        expect(page.locator(".stage .outline")).to_have_count(1)
        assert "1 of 3 sealed attempts (2 passed, 1 failed)" in page.inner_text("#notice")


def test_a_slice_counts_every_attempt_and_passes_no_sum_off_as_the_runs(shop, bundled, opened):
    page = opened(bundled("shop", runs="1:2", steps=":1"))
    expect(page.locator("td.task")).to_have_count(2)
    assert "2 of 3 sealed attempts" in page.inner_text("#notice")
    assert "It is a slice: steps from the start to 1" in page.inner_text("#notice")
    assert "2 of 3\n\n1 attempt left out of the bundle" in page.inner_text(".tiles")
    assert page.locator(".tokens, .answer").count() == 0


@pytest.mark.parametrize(
    "fields",
    [
        ("messages", "elements", "element", "tool_calls", "image", "data", "input_tokens", "tools"),
        ("text", "name", "url", "value", "arguments", "role", "provenance", "battery", "checks"),
    ],
)
def test_every_hidden_field_shows_as_a_hole(shop, bundled, opened, fields):
    path = bundled("shop", *shop.stored, fields=fields)
    page = opened(path)
    events = [json.loads(line) for line in (path.parent / "runs/1/events.jsonl").open("rb")]
    for step in 1, 2:
        page.goto(f"{path.as_uri()}#run-1-step-{step}")
        shown = settled(page).locator(".step .hole:visible").all_inner_texts()
        values = [value for event in events if event["step"] == step for value in event.values()]
        holes = {it[1:-1] for it in values if isinstance(it, str) and it.startswith("⟦FIELD")}
        assert holes and holes <= set(shown) and "0 messages" not in unfolded(page)
    for address in "#plots", "#compare-1-4", "#runs", "#compare-1-2":
        page.goto(path.as_uri() + address)
        assert "This cannot be shown" not in unfolded(page)
    assert "0 different" in page.inner_text(".heading") and "a hole hides" in page.inner_text(
        ".pane"
    )
