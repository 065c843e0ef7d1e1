"""How much faster a recipe replays than it ran, with a real model in the loop.

Run it as `./dev run python -m bench.recipes [MODEL.gguf]`. Takes about two minutes.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from bench.measuring import STILLFRAME
from stillframe import launchers
from stillframe.experiments.sites.bookshop import serve_bookshop
from stillframe.launchers.requirements import CHROMIUM

RECIPES = Path(__file__).resolve().parents[1] / "docs" / "recipes"


def seconds(command, *arguments, env, folder):
    """From the start of the session to the agent's end, as stillframe reports it."""
    words = [*STILLFRAME, command, "--json", *arguments]
    done = subprocess.run(words, env=os.environ | env, cwd=folder, capture_output=True, check=True)
    return json.loads(done.stderr.splitlines()[-1])["runs"][0]["seconds"]


def start_up(module):
    code = f"import time; t = time.monotonic(); import {module}; print(time.monotonic() - t)"
    return float(subprocess.check_output([sys.executable, "-c", code]))


def main():
    model_file = sys.argv[1] if len(sys.argv) > 1 else launchers.ensure_small_model()
    server = ["playwright-mcp", "--headless", "--isolated", "--no-sandbox"]
    server += ["--executable-path", CHROMIUM.find()]
    print("| recipe | recorded | replayed | faster by | importing its library |")
    print("|---|---:|---:|---:|---:|")
    with launchers.start_chromium() as browser, serve_bookshop() as site:
        for name, library, command, env in [
            ("`openai` and `anthropic`", "openai, anthropic", ["vendor_clients.py"], {}),
            (
                "Playwright, `connect_over_cdp`",
                "playwright.sync_api",
                ["playwright_agent.py", site],
                {"CDP_URL": browser},
            ),
            ("Playwright, `launch()`", "playwright.sync_api", ["playwright_agent.py", site], {}),
            (
                "Playwright MCP",
                "mcp",
                ["mcp_client.py", site, *STILLFRAME, "mcp", "--", *server],
                {},
            ),
        ]:
            # A new server each time, so that no prompt is in its cache.
            with tempfile.TemporaryDirectory() as folder:
                with launchers.start_llama_server(model_file) as model:
                    env |= {"OPENAI_BASE_URL": model, "ANTHROPIC_BASE_URL": model[: -len("/v1")]}
                    env |= {"OPENAI_API_KEY": "none", "ANTHROPIC_API_KEY": "none"}
                    agent = sys.executable, RECIPES / command[0], *command[1:]
                    live = seconds("record", "--", *agent, env=env, folder=folder)
                again = median(seconds("replay", "last", env={}, folder=folder) for _ in range(3))
            figures = f"{live:.1f} s | {again:.2f} s | {live / again:.1f}×"
            print(f"| {name} | {figures} | {start_up(library):.2f} s |", flush=True)


if __name__ == "__main__":
    main()
