"""Other people's libraries, recorded on real services and replayed with those stopped.

Each recipe is replayed STILLFRAME_REPLAYS times. docs/recipes.md gives the command for ten.
"""

import os
import shutil
import sys
from contextlib import ExitStack

import pytest

from stillframe import launchers
from stillframe.experiments.sites.bookshop import serve_bookshop
from stillframe.launchers.requirements import CHROMIUM
from tests.fixtures.firefox import firefox
from tests.fixtures.needs import ROOT, lacking

RECIPES = ROOT / "docs" / "recipes"
REPLAYS = int(os.environ.get("STILLFRAME_REPLAYS", "1"))
CLICKS = ["Travel", "The Slow Ferry North"]

pytestmark = pytest.mark.timeout(600)


def program(name):
    return shutil.which(name) or lacking(f"{name} is not installed. `./dev test` installs it.")


@pytest.fixture
def recipe(cli, model_file):
    """Records a command, stops the services, replays it, and returns what `show` gives."""
    for hint in launchers.find_missing():
        lacking(hint)

    def record_and_replay(*command, **browsers):
        with ExitStack() as running:
            model = running.enter_context(launchers.start_llama_server(model_file))
            site = running.enter_context(serve_bookshop())
            env = {name: running.enter_context(start()) for name, start in browsers.items()}
            env |= {"OPENAI_BASE_URL": model, "ANTHROPIC_BASE_URL": model.removesuffix("/v1")}
            env |= {"OPENAI_API_KEY": "none", "ANTHROPIC_API_KEY": "none"}
            cli.env["XDG_CONFIG_HOME"] = str(cli.folder)
            recorded = cli("record", "--", *(site if w == "SITE" else w for w in command), env=env)
        assert "not captured whole" not in recorded.stderr
        for _ in range(REPLAYS):
            assert cli("replay", "last").stdout == recorded.stdout
        return cli.json("show", "last")

    return record_and_replay


def clicked(run):
    effects = [event for event in run["events"] if event.get("action") == "click"]
    return [effect["element"]["name"] for effect in effects]


def test_the_openai_and_anthropic_libraries(recipe):
    run = recipe(sys.executable, RECIPES / "vendor_clients.py")
    answers = [event["text"] for event in run["events"] if event["kind"] == "response"]
    assert (run["totals"]["responses"], run["totals"]["errors"]) == (4, 0)
    assert all(answer in run["stdout"] for answer in answers)


@pytest.mark.parametrize(
    "browsers",
    [{"CDP_URL": launchers.start_chromium}, {}],
    ids=["connect", "launch"],
)
def test_playwright(recipe, browsers):
    run = recipe(sys.executable, RECIPES / "playwright_agent.py", "SITE", **browsers)
    assert clicked(run) == CLICKS


def test_browser_use(recipe):
    python = program(ROOT / ".tools/browser-use/bin/python")
    run = recipe(python, RECIPES / "browser_use_agent.py", "SITE", CDP_URL=launchers.start_chromium)
    assert {"snapshot", "prompt", "response", "effect"} <= {e["kind"] for e in run["events"]}


def test_playwright_mcp_over_stdio(recipe):
    server = [program("playwright-mcp"), "--headless", "--isolated", "--no-sandbox"]
    server += "--executable-path", CHROMIUM.find()
    run = recipe(sys.executable, RECIPES / "mcp_client.py", "SITE", *server)
    assert clicked(run) == CLICKS


def test_bidi_on_firefox(recipe):
    run = recipe(sys.executable, RECIPES / "bidi_agent.py", "SITE", BIDI_URL=firefox)
    assert clicked(run) == CLICKS
    assert run["provenance"]["services"]["BIDI_URL"]["version"].startswith("firefox/")


def test_two_browsers_in_one_run(recipe):
    both = f"'{sys.executable}' '{RECIPES}'/$agent.py $0"
    command = "sh", "-ec", f"for agent in bidi_agent playwright_agent; do {both}; done", "SITE"
    run = recipe(*command, BIDI_URL=firefox, CDP_URL=launchers.start_chromium)
    assert clicked(run) == CLICKS * 2


def test_node(recipe):
    run = recipe(program("node"), RECIPES / "node_agent.mjs")
    assert run["events"][1]["text"] + "\n" == run["stdout"]
