"""Reads the manual's pages: their blocks, commands, inline code, links and anchors."""

import re
from typing import NamedTuple

from markdown_it import MarkdownIt

from tests.fixtures.needs import ROOT

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
RUNNABLE = {"sh", "console", "python"}
DATA = {"csv", "json", "markdown", "text", "toml"}


class Command(NamedTuple):
    language: str
    text: str
    shown: tuple[str, ...] = ()
    """The lines of output that the page gives."""

    @property
    def exit_code(self):
        stated = re.search(r"#.*\bexits (\d+)", self.text)
        return int(stated[1]) if stated else 0


def _tokens(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text("utf-8"))


def _inline(page):
    return [child for token in _tokens(page) for child in token.children or ()]


def blocks(page):
    return [token for token in _tokens(page) if token.type in ("fence", "code_block")]


def commands(page):
    for block in blocks(page):
        joined = re.sub(r"\\\n\s*", "", block.content)
        if block.info == "python":
            yield Command("python", block.content)
        elif block.info == "sh":
            yield from (Command("sh", line) for line in joined.splitlines() if line.strip())
        elif block.info == "console":
            before, *exchanges = re.split(r"(?m)^\$ ", joined)
            assert not before, f"{page}: a console block begins with `$ COMMAND`"
            for text, *shown in map(str.splitlines, exchanges):
                yield Command("sh", text, tuple(filter(None, shown)))


def spans(page):
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def links(page):
    linking = (token for token in _inline(page) if token.type in ("link_open", "image"))
    return [token.attrs.get("href") or token.attrs["src"] for token in linking]


def anchors(page):
    """As GitHub makes them."""
    tokens = _tokens(page)
    titles = (tokens[at + 1].content for at, it in enumerate(tokens) if it.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
