"""The practice bookshop's pages, by path."""

import re
from html import escape

from stillframe.agent.practice.books import BOOKS, CATEGORIES, Book

_SHOP = "Dog-Ear Books"
_STYLE = """
body { margin: 0 auto; max-width: 56rem; padding: 1.5rem; font: 1.05rem/1.5 Georgia, serif;
  color: #2b2622; background: #faf6ef }
a { color: #8a3a1c }
header > a { font-size: 1.6rem; font-weight: bold; text-decoration: none }
nav { display: flex; flex-wrap: wrap; gap: .5rem 1.5rem; padding: .75rem 0;
  border-bottom: 2px solid #dccfb9 }
.shelf { display: grid; grid-template-columns: repeat(auto-fill, minmax(15rem, 1fr)); gap: 1rem }
article, dl { padding: 1rem; background: white; border: 1px solid #dccfb9; border-radius: 6px }
article p { margin: .25rem 0 0 }
dl { display: grid; grid-template-columns: 6rem 1fr; gap: .5rem }
dt { font-weight: bold } dd { margin: 0 }
footer { margin-top: 2rem; font-size: .9rem; color: #6b6157 }
"""


def facts(book: Book) -> dict[str, str]:
    """What a book's page says of it, by label."""
    return {
        "Author": book.author,
        "Price": book.price,
        "Rating": f"{book.rating} out of 5",
        "Stock": f"{book.stock} available" if book.stock else "Sold out",
    }


def _path(kind: str, name: str) -> str:
    return f"/{kind}/" + re.sub(r"[^a-z0-9]+", "-", name.lower())


def _link(kind: str, name: str) -> str:
    return f'<a href="{_path(kind, name)}">{escape(name)}</a>'


def _page(heading: str, content: str) -> str:
    categories = "".join(_link("category", category) for category in CATEGORIES)
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{escape(heading)} | {_SHOP}</title>
<style>{_STYLE}</style>
<header><a href="/">{_SHOP}</a><nav aria-label="Categories">{categories}</nav></header>
<main><h1>{escape(heading)}</h1>{content}</main>
<footer>A practice site for browser agents. The books are invented.</footer>
</html>"""


def _shelf(books: list[Book]) -> str:
    cards = "".join(
        f"<article>{_link('book', book.title)}<p>{escape(book.author)}, {book.price}</p></article>"
        for book in books
    )
    return f'<div class="shelf">{cards}</div>'


def _details(book: Book) -> str:
    rows = (f"<dt>{label}</dt><dd>{escape(value)}</dd>" for label, value in facts(book).items())
    return f"<dl>{''.join(rows)}</dl>"


NOT_FOUND = _page("Not found", "<p>There is no such page.</p>")
PAGES = {
    "/": _page("Welcome", "<p>Pick a category, or try one of these.</p>" + _shelf([*BOOKS[8::12]])),
    **{
        _path("category", name): _page(name, _shelf([b for b in BOOKS if b.category == name]))
        for name in CATEGORIES
    },
    **{_path("book", book.title): _page(book.title, _details(book)) for book in BOOKS},
}
