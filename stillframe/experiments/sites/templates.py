"""Renders the practice sites' HTML from the templates in this package."""

from html import escape
from pathlib import Path
from string import Template

_FOLDER = Path(__file__).parent


def read_asset(name: str) -> str:
    """The text of a file in this package."""
    return (_FOLDER / name).read_text(encoding="utf-8")


def render(template: str, /, **values: object) -> str:
    """A template with HTML in place of each $word. Nothing is escaped."""
    return Template(read_asset(template)).substitute(values)


def render_link(href: str, text: str) -> str:
    return f'<a href="{escape(href)}">{escape(text)}</a>'


def render_page(title: str, body: str, stylesheet: str = "") -> str:
    """A whole document. `stylesheet` names the site's own, which is added to the shared one."""
    style = read_asset("page.css")
    if stylesheet:
        style += read_asset(stylesheet)
    return render("page.html", title=escape(title), style=style, body=body)
