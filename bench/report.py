"""How soon the HTML report can be read in Chromium: `python -m bench.report`.

A time is from the start of loading until the view is painted, with its picture. It is the median of
five, each in a new tab. Exits 1 if a target is missed.
"""

import argparse
import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from bench.long_runs import LONG, TRAFFIC, agent_command, service_urls
from bench.measuring import HEADING, Row, stillframe
from bench.taps import running
from stillframe import launchers
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.store import Store
from stillframe.demo import load_shipped_run

TRIES = 5
# It runs in the page, so that its clock does not count the way to Playwright and back.
_WATCH = """
window.painted = new Promise((resolve) => {
  const look = () => {
    const found = document.querySelector(SELECTOR);
    if (found && found.complete !== false) requestAnimationFrame(() => resolve(performance.now()));
    else requestAnimationFrame(look);
  };
  look();
});
"""
_TABLE = "tbody tr:nth-child(20) td.task div"
_PICTURE = ".stage img"
# What is opened, the file and its address, what must be there, and the bound in seconds.
VIEWS = [
    (f"the table of {LONG} runs", "series.html", _TABLE, 1),
    ("the same, in a bundle", "series/report.html", _TABLE, 1),
    (f"the first of {LONG} steps", "long.html", _PICTURE, 1),
    ("the same, in a bundle", "long/report.html", ".step", 1),
    ("a link to the last of them", f"long.html#run-1-step-{LONG}", _PICTURE, None),
]


def make_reports():
    with running([sys.executable, TRAFFIC, "serve"], r"//(.+)\n") as url:
        taps = [f"--tap={name}={value}" for name, value in service_urls(url).items()]
        stillframe("record", "--name", "long", *taps, "--", *agent_command(LONG))
    demo = load_shipped_run()
    *entries, end = demo.entries()
    for _ in range(LONG):
        with Store().begin(Header(series="series", taps=demo.header.taps)) as writer:
            writer.append(*entries)
            writer.finish(end)
    for name in "series", "long":
        stillframe("export", name, "--as", "html", "--out", f"{name}.html")
        stillframe("publish", name, "--html", "--out", name)


def seconds_to_paint(browser, address, selector):
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.add_init_script(_WATCH.replace("SELECTOR", repr(selector)))
    page.goto(f"{Path.cwd().as_uri()}/{address}", wait_until="commit")
    milliseconds = page.evaluate("painted")
    page.close()
    return milliseconds / 1000


def rows(browser):
    for what, address, selector, target in VIEWS:
        size = Path(address.partition("#")[0]).stat().st_size / 1e6
        seconds = median(seconds_to_paint(browser, address, selector) for _ in range(TRIES))
        yield Row(f"{what} ({size:,.0f} MB)", seconds, 1, "s", "a bound", target)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", metavar="DIR", type=Path, help="make the reports here, once")
    options = parser.parse_args()
    os.environ.pop("STILLFRAME_STORE", None)
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        with chdir(folder):
            if not Path("long.html").exists():
                make_reports()
            with launchers.start_chromium() as url, sync_playwright() as playwright:
                print(HEADING)
                for row in rows(playwright.chromium.connect_over_cdp(url)):
                    print(row, flush=True)
                    missed |= row.is_missed
    sys.exit(missed)


if __name__ == "__main__":
    main()
