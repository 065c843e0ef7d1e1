"""Makes report.png from the demo recording: python docs/pictures/report.py. Needs Chromium."""

from io import BytesIO
from pathlib import Path

from PIL import Image
from playwright.sync_api import Browser, sync_playwright

from stillframe import launchers
from stillframe._api.report import html
from stillframe.demo import load_shipped_run

HEIGHT, GAP = 900, 16


def picture(browser: Browser, width: int, scheme: str, start: str) -> Image.Image:
    page = browser.new_page(viewport={"width": width, "height": HEIGHT}, color_scheme=scheme)
    page.set_content("".join(html([load_shipped_run()])))
    page.add_style_tag(content="html { scrollbar-width: none }")
    page.locator(start).evaluate("it => it.scrollIntoView()")
    return Image.open(BytesIO(page.screenshot()))


with launchers.start_chromium() as url, sync_playwright() as playwright:
    chromium = playwright.chromium.connect_over_cdp(url)
    desktop = picture(chromium, 820, "light", "body")
    phone = picture(chromium, 375, "dark", "#run-1-step-2")

both = Image.new("RGB", (desktop.width + GAP + phone.width, HEIGHT), "white")
both.paste(desktop)
both.paste(phone, (desktop.width + GAP, 0))
small = both.quantize(256, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE)
small.save(Path(__file__).with_suffix(".png"), optimize=True)
