"""What the manual points at is there: pages, headings, files, commands and flags."""

import re
from itertools import takewhile

import pytest
from typer.main import get_command

from stillframe.cli.app import build_app
from tests.docs import manual
from tests.docs.manual import PAGES
from tests.fixtures.needs import ROOT

# Flags of other programs, which the manual names on their own.
FOREIGN = {
    "--remote-debugging-port",
    "--remote-debugging-pipe",
    "--user-data-dir",
    "--only",
    "--report",
    "--scale",
    "--noproxy",
    "--no-sandbox",
    "--minimax-api-key",
    "--output-format",
    "--include-partial-messages",
}


@pytest.fixture(scope="module")
def flags():
    """Those of each command, from the real parser."""
    return {
        name: {flag for it in command.params for flag in (*it.opts, *it.secondary_opts)}
        for name, command in get_command(build_app()).commands.items()
    }


def mistakes(text, flags):
    """In `stillframe show --raw`, and in the short forms `show --raw` and `--raw`."""
    if text.startswith(("--", *(f"{name} " for name in flags))):
        text = f"stillframe {'ANY ' * text.startswith('--')}{text}"
    for line in re.findall(r"(?:^|[ (])stillframe ([^|&;]*)", text.partition(" # ")[0]):
        name, *words = line.split()
        known = set().union(FOREIGN, *flags.values()) if name == "ANY" else flags.get(name)
        if known is None:
            yield name
            continue
        for word in takewhile("--".__ne__, words):
            if (flag := re.match(r"\[?(--?[a-zA-Z][\w-]*)", word)) and flag[1] not in known:
                yield flag[1]


@pytest.mark.parametrize("page", PAGES)
def test_commands_and_flags_are_the_parsers(page, flags):
    pasted = [it.text for it in manual.commands(page) if it.language == "sh"]
    # The store's files begin with a line that looks like a command.
    inline = [it for it in manual.spans(page) if it != "stillframe KIND VERSION"]
    assert not [(it, wrong) for it in pasted + inline for wrong in mistakes(it, flags)]


@pytest.mark.parametrize(
    ("text", "wrong"),
    [("stillframe shew a", "shew"), ("ls [--raw]", "--raw"), ("--rare N", "--rare")],
)
def test_a_wrong_command_or_flag_is_noticed(text, wrong, flags):
    assert [*mistakes(text, flags)] == [wrong]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for link in manual.links(page):
        if not link.startswith("https://"):
            path, _, anchor = link.partition("#")
            target = ((ROOT / page).parent / path if path else ROOT / page).resolve()
            assert target.exists(), link
            assert not anchor or anchor in manual.anchors(target), link


def test_the_readme_leads_to_every_page():
    assert {*PAGES[1:]} <= {*manual.links("README.md")}


def test_the_map_names_files_that_exist():
    text = (ROOT / "docs/development.md").read_text("utf-8")
    table = text.partition("| package |")[2].partition("\n\n")[0]
    rows = re.findall(r"(?m)^\| (?:`(\w+)` )?\|.*\| (.*) \|$", table)
    package = None
    for named, files in rows:
        package = named or package
        for name in re.findall(r"`(.*?)`", files):
            assert (ROOT / package / name).exists(), f"{package}/{name}"
    assert package == "stillframe"
