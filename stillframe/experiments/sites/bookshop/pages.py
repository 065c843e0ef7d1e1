"""The practice bookshop's pages, by path."""

import re
from collections.abc import Sequence
from html import escape

from stillframe.experiments.sites.bookshop.books import BOOKS, CATEGORIES, Book
from stillframe.experiments.sites.bookshop.weather import WEATHER_PAGES
from stillframe.experiments.sites.templates import render, render_link, render_page

_PER_PAGE = 20


def render_search(query: str) -> str:
    found = [book for book in BOOKS if query.lower() in f"{book.title} {book.author}".lower()]
    content = _render_grid(found) if found else "<p>No book matches.</p>"
    return _render_shop_page("Search results", content)


def _path_for(kind: str, name: str) -> str:
    return f"/{kind}/" + re.sub(r"[^a-z0-9]+", "-", name.lower())


def _render_shop_page(heading: str, content: str, category: str = "") -> str:
    breadcrumbs = [render_link("/", "Home"), escape(heading)]
    if category:
        breadcrumbs.insert(1, render_link(_path_for("category", category), category))
    body = render(
        "bookshop/shop.html",
        heading=escape(heading),
        content=content,
        trail="".join(f'<li class="breadcrumb-item">{crumb}</li>' for crumb in breadcrumbs),
        categories="\n".join(
            f'<li class="category-list__item">{render_link(_path_for("category", name), name)}</li>'
            for name in CATEGORIES
        ),
    )
    return render_page(f"{heading} | Dog-Ear Books", body, "bookshop/shop.css")


def _render_book(template: str, book: Book, **extra: str) -> str:
    return render(
        f"bookshop/{template}",
        **{name: escape(str(value)) for name, value in book._asdict().items()},
        **extra,
        code=book.code,
        path=_path_for("book", book.title),
        hue=CATEGORIES.index(book.category) * 60 + 15,
        disabled="" if book.stock else " disabled",
    )


def _render_card(book: Book) -> str:
    states = ["on" if index < book.rating else "off" for index in range(5)]
    stars = "".join(f'<i class="star star--{state}"></i>' for state in states)
    availability = "In stock" if book.stock else "Sold out"
    return _render_book("card.html", book, stars=stars, availability=availability)


def _render_grid(books: Sequence[Book]) -> str:
    return f'<ol class="product-grid">\n{"".join(map(_render_card, books))}</ol>'


def _render_product(book: Book) -> str:
    rows = "\n".join(
        f'<dt class="product-facts__label">{label}</dt>'
        f'<dd class="product-facts__value">{escape(value)}</dd>'
        for label, value in book.facts.items()
    )
    content = _render_book("product.html", book, facts=rows, description=escape(book.description))
    return _render_shop_page(book.title, content, book.category)


def _render_catalogue() -> dict[str, str]:
    """The list of all books, in numbered pages. The first is the home page."""
    batches = [BOOKS[first : first + _PER_PAGE] for first in range(0, len(BOOKS), _PER_PAGE)]
    pages = {}
    for number, books in enumerate(batches, 1):
        heading = "Welcome" if number == 1 else f"Catalogue, page {number}"
        content = _render_grid(books) + _render_pager(number, len(batches))
        pages[_catalogue_path(number)] = _render_shop_page(heading, content)
    return pages


def _catalogue_path(number: int) -> str:
    return "/" if number == 1 else f"/page/{number}"


def _render_pager(number: int, page_count: int) -> str:
    items = [f"Page {number} of {page_count}"]
    if number > 1:
        items.insert(0, render_link(_catalogue_path(number - 1), "Previous"))
    if number < page_count:
        items.append(render_link(_catalogue_path(number + 1), "Next"))
    html = "".join(f'<li class="page-item">{item}</li>' for item in items)
    return f'<nav aria-label="Pages"><ul class="pagination">{html}</ul></nav>'


def _render_category(name: str) -> str:
    return _render_shop_page(name, _render_grid([book for book in BOOKS if book.category == name]))


PAGES = {
    **_render_catalogue(),
    **{_path_for("category", name): _render_category(name) for name in CATEGORIES},
    **{_path_for("book", book.title): _render_product(book) for book in BOOKS},
    "/basket": _render_shop_page(
        "Basket", "<p>Nothing here is for sale, so the basket stays empty.</p>"
    ),
    "/delivery": _render_shop_page("Delivery", "<p>Parcels leave on the morning ferry.</p>"),
    "/about": _render_shop_page(
        "About us", "<p>We keep a small shop at the top of the harbour steps.</p>"
    ),
    **WEATHER_PAGES,
}
