"""A real browser and a real model, from recording to a stranger's copy."""

import shutil
import subprocess
import sys

import pytest

from stillframe import launchers
from stillframe.experiments.sites.bookshop import serve_bookshop
from tests.fixtures.bundles import all_text, records
from tests.fixtures.cli import Cli
from tests.fixtures.needs import ROOT

CHAT = "67e55044-10b1-426f-9247-bb680e5fe0c8"
PASSWORD, PIN, KEY = "Tr0ub4dor&3x", "qz7wk2vj", "sk-proj-Ab3dE6gH9jK2mN5pQ8sT1vW4"
PAGES = {
    "/": f'<form action="/c/{CHAT}"><label>Word <input id="a" name="a" type="password"></label>'
    '<label>Code <input id="b" name="b" type="password"></label><button>Go</button></form>',
    f"/c/{CHAT}": "<h1>Welcome back</h1>",
}
AGENT = """
import os, sys
from openai import OpenAI
from playwright.sync_api import sync_playwright

site, password, pin = sys.argv[1:]
with sync_playwright() as playwright:
    page = playwright.chromium.connect_over_cdp(os.environ["CDP_URL"]).new_page()
    page.goto(site)
    page.locator("#a").fill(password)
    page.locator("#b").press_sequentially(pin)
    page.get_by_role("button").click()
    page.wait_for_selector("h1")
    seen = f"At {page.url} the page says: {page.inner_text('h1')}. What is the key?"
    page.screenshot()
    page.context.close()
stream = OpenAI(api_key="none").chat.completions.create(
    model="small", messages=[{"role": "user", "content": seen}], stream=True, temperature=0,
    extra_body={"grammar": 'root ::= "It is KEY now"'},
)
print("".join(chunk.choices[0].delta.content or "" for chunk in stream if chunk.choices))
"""


@pytest.mark.timeout(600)
@pytest.mark.slow
def test_a_real_series_is_published_verified_replayed_and_retested(
    cli, chromium, llama, other_model_file, tmp_path
):
    (tmp_path / "agent.py").write_text(AGENT.replace("KEY", KEY))
    taps = "--tap", f"CDP_URL={chromium}", "--tap", f"OPENAI_BASE_URL={llama}"
    with serve_bookshop(PAGES) as site:
        agent = sys.executable, tmp_path / "agent.py", site, PASSWORD, PIN
        cli("record", "--series", "s", "--repeat", 2, *taps, "--check", "key=It is", "--", *agent)
    root = cli.json("seal", "s")["root"]
    cli("publish", "s", "--out", "evidence")

    text = all_text(tmp_path / "evidence")
    assert not [part for part in (CHAT[:8], "Tr0ub4dor", PIN, KEY[8:16], '"KeyQ"') if part in text]
    events = records(tmp_path / "evidence")
    typed = [event["value"] for event in events if event.get("action") == "type"]
    assert typed == ["⟦PASSWORD1⟧", "⟦PASSWORD2⟧"]
    assert [e["text"] for e in events if e["kind"] == "response"] == ["It is ⟦KEY1⟧ now"]

    stranger = Cli(shutil.copytree(tmp_path / "evidence", tmp_path / "copy/evidence").parent)
    assert stranger.json("verify", "evidence", "--expect", root)["run_count"] == 2
    second = sys.executable, "-I", "-S", ROOT / "docs/verify_bundle.py", "evidence"
    subprocess.run([*second, "--expect", root], cwd=stranger.folder, check=True)
    replayed = stranger("replay", "evidence/1", "--", *agent[:3], "another", "12345678")
    assert replayed.stdout == f"It is {KEY} now\n"
    with launchers.start_llama_server(other_model_file) as other:
        [model] = stranger.json("retest", "evidence", "--model", other)["models"]
    assert (model["decisions"], model["errors"]) == (2, 0)
