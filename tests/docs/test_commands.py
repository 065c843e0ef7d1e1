"""Each page's commands, pasted in order. The models are scripted, and the browser is real."""

import re
import shutil

import pytest

from stillframe import launchers
from tests.docs import manual
from tests.docs.manual import PAGES, Command
from tests.docs.unrun import ELSEWHERE, PATTERNS, is_unrun
from tests.fixtures.needs import ROOT, lacking

BOOKS = "stillframe experiment books --repeat 2 --no-baselines --model http://127.0.0.1:8080/v1"
SAMPLES = {
    "trajectory.json": "atif/openhands-hello.json",
    "logs/popularity.eval": "inspect/popularity.eval",
    "trace.zip": "playwright/trace-v8-1.59.zip",
    "results.jsonl": "adhoc/axi-results.jsonl",
    "claims.toml": "adhoc/axi-report-claims.toml",
}
FOLLOWS = {"docs/replay.md": "docs/record.md"}
# These pages show what real models did, so only these words of their output are compared.
EXCERPTS = {
    "docs/retest.md": ["AGREED", "RIGHT", "COMMONEST FAILURE", "stored as books@smol-q2"],
    "docs/live.md": ["Made shop-live", "The pages were frozen.", "followed the recorded path"],
}


def to_run(page):
    earlier = to_run(FOLLOWS[page]) if page in FOLLOWS else []
    return earlier + [command for command in manual.commands(page) if not is_unrun(command)]


@pytest.fixture(scope="session")
def books(new_reader):
    """A store with the series that docs/local-models.md makes, and that the other pages use."""
    reader = new_reader()
    code, output = reader.paste(Command("sh", f"{BOOKS} --browser http://127.0.0.1:9222"))
    assert code == 0, output
    return reader.folder / ".stillframe"


@pytest.fixture
def reader(request, new_reader, page):
    """With what this page uses and does not make."""
    reader, text = new_reader(), "\n".join(command.text for command in to_run(page))
    if re.search(r"(?<![/\w])books\b", text) and "experiment books" not in text:
        shutil.copytree(request.getfixturevalue("books"), reader.folder / ".stillframe")
    for name, sample in SAMPLES.items():
        if name.partition("/")[0] in text:
            (reader.folder / name).parent.mkdir(exist_ok=True)
            shutil.copy(request.getfixturevalue("samples") / sample, reader.folder / name)
    if "stillframe.agent.parts" in text:
        is_real = "parts closest-name" not in text
        for hint in launchers.find_missing(server=is_real, model=is_real):
            lacking(hint)
    return reader


@pytest.mark.parametrize("page", [page for page in PAGES if to_run(page)])
def test_a_page_works_as_pasted(page, reader):
    for command in to_run(page):
        code, output = reader.paste(command)
        told = f"{command.text}\n{output}"
        assert code == command.exit_code, told
        if command.shown and page in EXCERPTS:
            for words in EXCERPTS[page]:
                assert words in "\n".join(command.shown) and words in output, told
        elif command.shown:
            assert command.shown == tuple(filter(None, output.splitlines())), told


@pytest.mark.parametrize("page", PAGES)
def test_every_block_says_whether_it_is_to_run(page):
    assert {block.info for block in manual.blocks(page)} <= manual.RUNNABLE | manual.DATA


def test_no_row_of_the_unrun_commands_is_stale():
    texts = [command.text for page in PAGES for command in manual.commands(page)]
    assert not [it for it in PATTERNS if not any(re.match(it, text) for text in texts)]
    assert not [it for it in ELSEWHERE if not (ROOT / "tests" / it).is_file()]


def test_every_recipe_has_its_test():
    tests = (ROOT / "tests/recipes/test_recipes.py").read_text("utf-8")
    text = "\n".join(command.text for page in PAGES for command in manual.commands(page))
    for name in re.findall(r"docs/recipes/(\S+)", text):
        assert f'RECIPES / "{name}"' in tests
