"""The example bundles, checked as a stranger would."""

import json
import re
import subprocess
import sys

import pytest

from tests.fixtures.needs import ROOT

MANUAL = (ROOT / "docs/experiments.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["books", "relay"])
def test_an_example_verifies_under_its_announced_root_and_its_story_holds(cli, name):
    bundle = ROOT / "examples" / name
    [root] = re.findall(rf"verify examples/{name} --expect (\w+)", MANUAL)
    cli("verify", bundle, "--expect", root)
    verifier = [sys.executable, ROOT / "docs/verify_bundle.py", bundle]
    assert root in subprocess.check_output(verifier, encoding="utf-8")
    assert {*cli.json("audit", bundle)["answers"].values()} == {"holds"}
    assert f"examples/{name}/bundle.json" in (ROOT / "SHA256SUMS").read_text(encoding="utf-8")


def test_the_sweep_verifies_and_gives_the_figures_of_the_manual_and_the_readme(cli):
    bundle = ROOT / "examples/sweep"
    [root] = re.findall(r"verify examples/sweep --expect (\w+)", MANUAL)
    verifier = [sys.executable, ROOT / "docs/verify_bundle.py", bundle, "--expect", root]
    subprocess.run(verifier, check=True, capture_output=True)
    rows = cli.json("table", bundle, "--out", "table")["models"]
    assert (cli.folder / "table/table.md").read_text("utf-8").partition("\n\n")[0] in MANUAL
    readme = (ROOT / "README.md").read_text("utf-8")
    figures = re.search(r"(?m)^\| right choices of 20 \|(.*)", readme)[1]
    assert re.findall(r"\d+", figures) == [str(row["agreed"]) for row in rows]


def test_the_relay_hides_its_chat_ids():
    text = "".join(path.read_text("utf-8") for path in (ROOT / "examples/relay").rglob("*.jsonl"))
    assert {*re.findall(r"-chat\.localhost:\d+/[ct]/(.)", text)} == {"⟦"}


def test_the_books_example_replays(cli):
    run = ROOT / "examples/books/runs/1/run.json"
    _, *arguments = json.loads(run.read_text(encoding="utf-8"))["header"]["command"]
    assert (
        "price: £"
        in cli("replay", ROOT / "examples/books", "--", sys.executable, *arguments).stdout
    )
