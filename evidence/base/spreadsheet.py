"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable

from stillframe._core.evidence.base.text import printable_line

Cell = str | float | None

# Where commas are decimal points, a spreadsheet splits at semicolons, so each can begin a cell.
# Some take the full-width signs for the plain ones.
_FORMULA_START = re.compile(r'(?:^|(?<=;))(?=[ "]*[-=+@\uff1d\uff0b\uff0d\uff20])')
_MAX_CELL_LENGTH = 32_000
"""Excel's limit is 32,767. It spills a longer text into the next row, where it can be a formula."""


def format_csv_row(cells: Iterable[Cell]) -> str:
    """One line of CSV, with its end."""
    line = io.StringIO()
    csv.writer(line).writerow(map(_format_cell, cells))
    return line.getvalue()


def _format_cell(value: Cell) -> Cell:
    if not isinstance(value, str):
        return None if value is None else round(value, 6)
    text = printable_line(value)
    if len(text) > _MAX_CELL_LENGTH:
        text = text[:_MAX_CELL_LENGTH] + "…"
    # Recorded text comes from pages and models, and a spreadsheet would run it as a formula.
    return _FORMULA_START.sub("'", text)
