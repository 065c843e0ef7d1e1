"""Playwright, in the browser at CDP_URL if that is set, and otherwise in one that it launches."""

import os
import shutil
import sys

from choosing import GOALS, choose
from playwright.sync_api import sync_playwright

with sync_playwright() as playwright:
    if url := os.environ.get("CDP_URL"):
        browser = playwright.chromium.connect_over_cdp(url)
    else:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page()
    page.goto(sys.argv[1])
    for goal in GOALS:
        name = choose(goal, page.get_by_role("link").all_inner_texts())
        page.get_by_role("link", name=name, exact=True).first.click()
        page.wait_for_load_state()
    print(page.inner_text("main"))
    browser.close()
