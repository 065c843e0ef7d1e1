"""The practice bookshop's pages, by path."""

import re
from collections.abc import Sequence
from html import escape

from stillframe.agent.practice.bookshop.books import BOOKS, CATEGORIES, Book
from stillframe.agent.practice.bookshop.weather import WEATHER
from stillframe.agent.practice.layout import fill, link, page

_PER_PAGE = 20


def facts(book: Book) -> dict[str, str]:
    """What a book's page says of it, by label."""
    return {
        "Author": book.author,
        "Price": book.price,
        "Rating": f"{book.rating} out of 5",
        "Stock": f"{book.stock} available" if book.stock else "Sold out",
        "Product code": book.code,
    }


def search(words: str) -> str:
    found = [book for book in BOOKS if words.lower() in f"{book.title} {book.author}".lower()]
    return _page("Search results", _shelf(found) if found else "<p>No book matches.</p>")


def _path(kind: str, name: str) -> str:
    return f"/{kind}/" + re.sub(r"[^a-z0-9]+", "-", name.lower())


def _page(heading: str, content: str, category: str = "") -> str:
    trail = [link("/", "Home"), escape(heading)]
    if category:
        trail.insert(1, link(_path("category", category), category))
    body = fill(
        "bookshop/shop.html",
        heading=escape(heading),
        content=content,
        trail="".join(f'<li class="breadcrumb-item">{step}</li>' for step in trail),
        categories="\n".join(
            f'<li class="category-list__item">{link(_path("category", name), name)}</li>'
            for name in CATEGORIES
        ),
    )
    return page(f"{heading} | Dog-Ear Books", body, "bookshop/shop.css")


def _fill(template: str, book: Book, **more: str) -> str:
    return fill(
        f"bookshop/{template}",
        **{name: escape(str(value)) for name, value in book._asdict().items()},
        **more,
        code=book.code,
        path=_path("book", book.title),
        hue=CATEGORIES.index(book.category) * 60 + 15,
        disabled="" if book.stock else " disabled",
    )


def _card(book: Book) -> str:
    stars = (f'<i class="star star--{"on" if n < book.rating else "off"}"></i>' for n in range(5))
    availability = "In stock" if book.stock else "Sold out"
    return _fill("card.html", book, stars="".join(stars), availability=availability)


def _shelf(books: Sequence[Book]) -> str:
    return f'<ol class="product-grid">\n{"".join(map(_card, books))}</ol>'


def _product(book: Book) -> str:
    rows = "\n".join(
        f'<dt class="product-facts__label">{label}</dt>'
        f'<dd class="product-facts__value">{escape(value)}</dd>'
        for label, value in facts(book).items()
    )
    content = _fill("product.html", book, facts=rows, description=escape(book.description))
    return _page(book.title, content, book.category)


def _catalogue() -> dict[str, str]:
    shelves = [BOOKS[first : first + _PER_PAGE] for first in range(0, len(BOOKS), _PER_PAGE)]
    paths = ["/", *(f"/page/{n}" for n in range(2, len(shelves) + 1))]
    pages = {}
    for n, books in enumerate(shelves):
        steps = [f"Page {n + 1} of {len(paths)}"]
        if n:
            steps.insert(0, link(paths[n - 1], "Previous"))
        if n + 1 < len(paths):
            steps.append(link(paths[n + 1], "Next"))
        items = "".join(f'<li class="page-item">{step}</li>' for step in steps)
        pager = f'<nav aria-label="Pages"><ul class="pagination">{items}</ul></nav>'
        heading = f"Catalogue, page {n + 1}" if n else "Welcome"
        pages[paths[n]] = _page(heading, _shelf(books) + pager)
    return pages


PAGES = {
    **_catalogue(),
    **{
        _path("category", name): _page(name, _shelf([b for b in BOOKS if b.category == name]))
        for name in CATEGORIES
    },
    **{_path("book", book.title): _product(book) for book in BOOKS},
    "/basket": _page("Basket", "<p>Nothing here is for sale, so the basket stays empty.</p>"),
    "/delivery": _page("Delivery", "<p>Parcels leave on the morning ferry.</p>"),
    "/about": _page("About us", "<p>We keep a small shop at the top of the harbour steps.</p>"),
    **WEATHER,
}
