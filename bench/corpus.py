"""Traffic to store: Chromium's replies on pages of the Python manual, and a scripted chat.

Run `python -m bench.corpus OUT.jsonl [RUNS]`. Each line has a `run`, a `kind` (cdp or model), a
`request` and a `response`. The runs, ten by default, read the same five pages and
one of their own.
"""

import json
import random
import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

MANUAL = Path("/usr/share/doc/python3/html")
BROWSERS = "chromium", "chromium-browser", "google-chrome"
LOOKS = {
    "Accessibility.getFullAXTree": {},
    "DOMSnapshot.captureSnapshot": {"computedStyles": ["display", "visibility"]},
}


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def exchanges(page, route, chance):
    devtools, chat = page.context.new_cdp_session(page), []
    for path in route:
        page.goto(path.as_uri())
        for _ in range(2):
            for method, params in LOOKS.items():
                number, result = chance.randrange(999), devtools.send(method, params)
                asked = {"id": number, "method": method, "params": params}
                yield "cdp", compact(asked), compact({"id": number, "result": result})
            links = page.locator("a").all_inner_texts()[:200]
            listing = "\n".join(f'[{n}] link "{text}"' for n, text in enumerate(links))
            chat.append({"role": "user", "content": listing})
            asked = compact({"model": "scripted", "messages": chat})
            chat.append({"role": "assistant", "content": f"click {chance.randrange(len(links))}"})
            yield "model", asked, compact({"choices": [{"message": chat[-1]}]})
            page.locator("input[name=q]:visible").first.fill(f"query {chance.random()}")


def write_corpus(out, runs=10):
    chance = random.Random(0)
    pages = [p for p in sorted(MANUAL.glob("library/*.html")) if 2e4 < p.stat().st_size < 9e4]
    chromium = next(filter(None, map(shutil.which, BROWSERS)), None)
    if not (pages and chromium):
        sys.exit(f"This needs Chromium and {MANUAL}. On Debian: apt install chromium python3-doc")
    usual = chance.sample(pages, 5)
    with sync_playwright() as playwright, Path(out).open("w") as file:
        browser = playwright.chromium.launch(executable_path=chromium)
        for run in range(int(runs)):
            route = [*usual[: run % 5], chance.choice(pages), *usual[run % 5 :]]
            with browser.new_page() as page:
                for kind, request, response in exchanges(page, route, chance):
                    row = {"run": run, "kind": kind, "request": request, "response": response}
                    print(json.dumps(row), file=file)


if __name__ == "__main__":
    write_corpus(*sys.argv[1:])
