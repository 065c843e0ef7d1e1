"""Makes report.png: ./dev run python docs/pictures/report.py

It records the demo's task anew with stills, so it needs Chromium, llama.cpp and the demo's model.
"""

from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from books import record_books
from PIL import Image
from playwright.sync_api import Browser, sync_playwright

from stillframe import export, launchers

HEIGHT, GAP = 940, 16


def record_report(folder: Path) -> Path:
    record_books(folder)
    export("books", format="html", out=folder / "books.html", store=folder)
    return folder / "books.html"


def picture(browser: Browser, address: str, width: int, scheme: str) -> Image.Image:
    page = browser.new_page(viewport={"width": width, "height": HEIGHT}, color_scheme=scheme)
    page.context.new_cdp_session(page).send("Emulation.setScrollbarsHidden", {"hidden": True})
    page.goto(address)
    page.wait_for_selector(".stage .outline")
    page.wait_for_selector(".frame .outline")
    return Image.open(BytesIO(page.screenshot()))


with TemporaryDirectory() as scratch:
    report = record_report(Path(scratch, "store")).as_uri()
    with launchers.start_chromium() as url, sync_playwright() as playwright:
        chromium = playwright.chromium.connect_over_cdp(url)
        desktop = picture(chromium, f"{report}#run-1-step-2", 1080, "light")
        phone = picture(chromium, f"{report}#run-1-step-1", 375, "dark")

both = Image.new("RGB", (desktop.width + GAP + phone.width, HEIGHT), "white")
both.paste(desktop)
both.paste(phone, (desktop.width + GAP, 0))
small = both.quantize(256, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
small.save(Path(__file__).with_suffix(".png"), optimize=True)
