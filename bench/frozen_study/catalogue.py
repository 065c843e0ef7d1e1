"""The invented books that every application of the study holds."""

from typing import NamedTuple


class Book(NamedTuple):
    title: str
    author: str
    year: int
    shelf: str

    @property
    def slug(self):
        return self.title.lower().replace(" ", "_")

    @property
    def text(self):
        return f"Written by {self.author} in {self.year}. It stands on shelf {self.shelf}."


BOOKS = [
    Book("Amber Harbour", "Ines Varga", 1987, "K4"),
    Book("Copper Orchard", "Tomas Reyl", 2003, "B7"),
    Book("Glass Meridian", "Oda Fenwick", 1964, "M2"),
    Book("Salt Lantern", "Ines Varga", 2011, "D9"),
    Book("Winter Ledger", "Bram Okoro", 1995, "F1"),
]
USER, PASSWORD = "ada", "heron-marsh-41"
