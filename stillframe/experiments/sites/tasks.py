"""The practice tasks, and the known values that they are checked against."""

import re

from stillframe.experiments.sites.bookshop.books import BOOKS, Book


def task_for(book: Book) -> str:
    return (
        f'Open the category "{book.category}", open the book "{book.title}", '
        "and report its price, rating and stock."
    )


def checks_for(book: Book) -> dict[str, str]:
    """Patterns for `record --check NAME=REGEX` that a right report on this book matches."""
    return {
        label.lower(): rf"{label.lower()}: {re.escape(book.facts[label])}(?!\S)"
        for label in ("Price", "Rating", "Stock")
    }


TASK = task_for(BOOKS[0])
CHECKS = checks_for(BOOKS[0])
CHANGED_TASK = task_for(BOOKS[2])
