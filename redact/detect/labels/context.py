"""What stands around a label."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from stillframe._core.redact.detect.batch import BETWEEN_TEXTS
from stillframe._core.redact.detect.labels.cells import Cell, read_cells, read_shown_attributes
from stillframe._core.redact.detect.labels.search import Label

MAX_REACH = 3000
"""In characters. A table of codes in HTML needs this many."""

_MAX_BEFORE = 200
_MAX_HEADING_WORDS = 5
_REST_OF_TAG = re.compile(r"[^<>\n]*>")
_OPEN_TAG = re.compile(r"<[A-Za-z][\w-]*\s[^<>]*\Z")
_CELL_START = re.compile(r"""[^\n\t"'>|\]]*\Z""")
# What these name is no secret, even where it stands near a label of one.
_HARMLESS_NAME = re.compile(
    r"""(?x)(?:(?<![A-Za-z])(?i:
        ids?|uuid|guid|order|invoice|receipt|ticket|case|booking|confirmation|ref|reference|sku|isbn
        |ean|upc|asin|item|part|product|model|serial|tracking|shipment|parcel|transaction|request
        |trace|context|commit|revision|rev|build|release|version|firmware|etag
        |(?:sha-?\d*|md5|hash|checksum|digest)(?:[ ]of(?:[ ]the)?[ ](?:download|file|release))?
        |fingerprint|integrity|class|src|href|for|coupon|promo|price|total|amount|balance|created
        |updated|changed|issued|expires|expiry|since|joined|bestellnummer|bestellung|commande|pedido
    )|[a-z]I[Dd])(?i:[ _-]?(?:number|no\.?|code|id|hash|on|at|date|is))?[\s"':=\#]*\Z"""
)


class Place(NamedTuple):
    """A cell in which a label's value may be."""

    text: str
    distance: int
    """0 for the rest of the label's own cell, 1 for the next cell, and so on."""
    previous: str
    is_control: bool

    def is_named_harmless(self, offset: int = 0) -> bool:
        """Whether what begins at this offset has a label of its own, such as `Order number`."""
        return is_harmless_name(self.text[:offset] if offset else self.previous)


def is_harmless_name(before: str) -> bool:
    return bool(_HARMLESS_NAME.search(before[-24:]))


class Context:
    def __init__(self, text: str, label: Label) -> None:
        self.word = text[label.start : label.end]
        before = text[max(label.start - _MAX_BEFORE, 0) : label.start]
        self.before = before.rpartition("\n")[2]
        """The label's line, up to the label."""
        self.after = text[label.end : label.end + MAX_REACH].partition(BETWEEN_TEXTS)[0]

    @cached_property
    def line(self) -> str:
        """The label's line, from the label's end."""
        return self.after.partition("\n")[0]

    @cached_property
    def tag(self) -> str:
        """The HTML tag that has the label in an attribute, if one does."""
        start = _OPEN_TAG.search(self.before) if "<" in self.before else None
        rest = start and _REST_OF_TAG.match(self.after)
        return start[0] + self.word + rest[0] if start and rest else ""

    @cached_property
    def is_heading(self) -> bool:
        """Whether the label has a cell nearly to itself, and so is not part of a sentence."""
        start = _CELL_START.search(self.before[-60:])
        end = "" if self.tag else next(read_cells(self.after[:60])).text
        words = f"{start[0] if start else ''}_{end}".split()
        return len(words) <= _MAX_HEADING_WORDS

    def read_places(self, reach: int) -> Iterator[Place]:
        """The rest of the label's cell, and `reach` cells more."""
        previous = ""
        for distance, cell in enumerate(islice(self._read_cells(), reach + 1)):
            yield Place(cell.text, distance, previous, cell.is_control)
            previous = cell.text

    def _read_cells(self) -> Iterator[Cell]:
        if not self.tag:
            yield from read_cells(self.after)
            return
        # The value is in another attribute, or in the element's text.
        yield Cell("")
        yield from map(Cell, read_shown_attributes(self.tag))
        yield from (cell for cell in read_cells(self.after.partition(">")[2]) if cell.text)
