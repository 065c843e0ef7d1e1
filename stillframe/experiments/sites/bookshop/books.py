"""The practice bookshop's stock. Every title and author is invented."""

from typing import NamedTuple
from zlib import crc32

_BLURBS = {
    "Travel": "takes the long way round, and writes down what the timetables leave out",
    "Mystery": "lays every clue in plain sight, and still keeps the last page a surprise",
    "Cookery": "cooks from an ordinary cupboard, with recipes that forgive a late start",
    "Science": "starts from a simple question, and follows it further than seems wise",
    "Poetry": "finds short, plain lines for things that most of us walk past",
    "History": "reads the ledgers and letters of people whom the chronicles forgot",
}


class Book(NamedTuple):
    category: str
    title: str
    author: str
    price: str
    rating: int
    stock: int

    @property
    def code(self) -> str:
        return f"DE-{crc32(self.title.encode()):08X}"

    @property
    def facts(self) -> dict[str, str]:
        """What the book's page says of it, by label."""
        return {
            "Author": self.author,
            "Price": self.price,
            "Rating": f"{self.rating} out of 5",
            "Stock": f"{self.stock} available" if self.stock else "Sold out",
            "Product code": self.code,
        }

    @property
    def description(self) -> str:
        return f"In {self.title}, {self.author} {_BLURBS[self.category]}."


_BOOKS_BY_CATEGORY = {
    "Travel": [
        ("The Slow Ferry North", "Ines Halloway", "£23.40", 4, 12),
        ("The Slow Ferry South", "Ines Halloway", "£21.95", 3, 7),
        ("Salt Roads by Bicycle", "Tomas Okwell", "£17.25", 5, 3),
        ("A Winter of Small Stations", "Mirela Dunst", "£31.10", 4, 19),
        ("Eleven Harbours", "Padraig Lunn", "£12.99", 2, 26),
        ("Maps I Left Behind", "Yuna Brackett", "£45.60", 5, 0),
    ],
    "Mystery": [
        ("The Clockmender's Alibi", "Odile Farrant", "£9.85", 4, 31),
        ("Fog over Tanner Street", "Hugo Mbeki-Rowe", "£14.30", 3, 8),
        ("Return to Tanner Street", "Hugo Mbeki-Rowe", "£15.70", 2, 14),
        ("Nobody Rang the Ninth Bell", "Celia Vantongeren", "£18.05", 5, 2),
        ("A Key Made of Sugar", "Anselm Pryor", "£11.45", 4, 22),
        ("Inspector Quill Takes the Stairs", "Odile Farrant", "£13.15", 3, 5),
    ],
    "Cookery": [
        ("Bread for Impatient People", "Dara Wintle", "£26.50", 5, 17),
        ("More Bread for Impatient People", "Dara Wintle", "£28.75", 4, 9),
        ("One Pan & a Lemon", "Luc Abernethy", "£19.20", 4, 40),
        ("Soups of the Long Evening", "Noor Castellane", "£22.35", 3, 6),
        ("The Honest Turnip", "Bea Lindqvist", "£8.60", 1, 33),
        ("Crêpes at Midnight", "Luc Abernethy", "£16.80", 5, 1),
    ],
    "Science": [
        ("What Moss Remembers", "Edda Korhonen", "£24.15", 5, 11),
        ("Tides Explained, Volume 1", "Rafiq Stroud", "£38.90", 4, 4),
        ("Tides Explained, Volume 2", "Rafiq Stroud", "£39.55", 4, 13),
        ("A Short Life of the Electron", "Wen Ashgrove", "£20.65", 3, 21),
        ("Counting Starlings", "Ottilie Marsh", "£15.05", 4, 16),
        ("Rust, Frost and Other Slow Fires", "Edda Korhonen", "£27.30", 2, 10),
    ],
    "Poetry": [
        ("Letters to a Parked Car", "Sabine Oyelaran", "£10.20", 4, 15),
        ("Paper Orchard", "Emrys Tull", "£7.95", 3, 28),
        ("Paper Orchards", "Livia Crane-Sato", "£12.40", 5, 18),
        ("Forty Kinds of Drizzle", "Emrys Tull", "£9.10", 2, 0),
        ("The Lighthouse Keeps a Diary", "Joss Amadi", "£13.85", 5, 24),
        ("Low Tide Psalms", "Sabine Oyelaran", "£11.70", 4, 20),
    ],
    "History": [
        ("The Button Makers of Veld", "Cornelia Asp", "£29.45", 4, 23),
        ("An Empire of Wheelbarrows", "Matthias Orrel", "£34.80", 3, 27),
        ("Six Queens and a Canal", "Ruth Ekdahl", "£25.25", 5, 29),
        ("When the Post Came Twice", "Ivo Pellam", "£18.50", 4, 30),
        ("The Candle Tax", "Cornelia Asp", "£21.05", 2, 25),
        ("After the Candle Tax", "Cornelia Asp", "£22.90", 3, 32),
    ],
}
CATEGORIES = tuple(_BOOKS_BY_CATEGORY)
BOOKS = tuple(Book(category, *row) for category, rows in _BOOKS_BY_CATEGORY.items() for row in rows)
