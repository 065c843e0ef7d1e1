"""What the pages of all practice sites share."""

from html import escape
from pathlib import Path
from string import Template

_FOLDER = Path(__file__).parent


def read(name: str) -> str:
    """A file of this package."""
    return (_FOLDER / name).read_text(encoding="utf-8")


def fill(name: str, /, **values: object) -> str:
    """A file of this package, with HTML in place of each $word."""
    return Template(read(name)).substitute(values)


def link(href: str, name: str) -> str:
    return f'<a href="{escape(href)}">{escape(name)}</a>'


def page(title: str, body: str, style: str = "") -> str:
    """A whole document. `style` names the site's own style sheet."""
    sheets = read("page.css") + (style and read(style))
    return fill("page.html", title=escape(title), style=sheets, body=body)
