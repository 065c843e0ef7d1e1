"""CSV as spreadsheets and people write it: any separator, titles above, totals below."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.importers import values
from stillframe._core.evidence.importers.input_file import SavedFile
from stillframe._core.evidence.importers.mapped.fields import folded
from stillframe._core.evidence.importers.records import Record

_SEPARATORS = "\t;,|"
_SAMPLE = 200
_SUMS = {"total", "totals", "grand total", "sum", "average", "mean"}
_RULE_OR_UNIT = re.compile(r":?---+:?|\([^()]{1,12}\)|\[[^\d\[\]]{1,12}\]")
_BARE_UNIT = re.compile(
    r"(?i)[mµun]?s|(?:milli)?sec(?:ond)?s?|min(?:ute)?s?|h|hours?|[kmg]i?b|bytes|(?:tok(?:en)?s?|t)/s"
    r"|tokens|[%$£€#°-]|°c|usd|eur|gbp|percent|count|bool(?:ean)?|y(?:es)?/no?|true/false|pass/fail"
    r"|0/1|text|str(?:ing)?|int|float|units?:?"
)
_BOOLEANS = {"true": True, "false": False}


class Table:
    def __init__(self, file: SavedFile, wanted: Collection[str] = (), decimal: str | None = None):
        """`wanted` are names that the header is expected to hold."""
        csv.field_size_limit(max(BODY.value, csv.field_size_limit()))
        self._file = file
        self._wanted = set(map(folded, wanted))
        self._ends_whole, self._is_spent = True, False
        self._separator = max(_SEPARATORS, key=self._fit)
        sample = self._sample(self._separator)
        self._header_line, self.names = self._header(sample)
        self.is_regular = self._fit(self._separator)[1] > 0.6
        self.has_wanted = bool(self._named(self.names))
        self.decimal = decimal or self._decimal(sample)

    def records(self) -> Iterator[Record]:
        self._refuse_repeated_names()
        rows = (
            row for row in self._rows(self._separator, strict=True) if row[0] > self._header_line
        )
        for index, (number, cells) in enumerate(rows):
            if index == 0 and _are_units(cells):
                self._file.warn(f"Line {number} is a row of units, and was left out.")
            elif self._is_record(number, cells):
                fields = {n: cell for n, cell in zip(self.names, cells, strict=False) if n and cell}
                try:
                    kept = {name: self._typed(cell) for name, cell in fields.items()}
                except ValueError as error:
                    raise self._file.refusal(f"line {number}", error) from None
                yield Record(f"line {number}", fields, kept)

    def _rows(self, separator: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(self._lines(), delimiter=separator, skipinitialspace=True)
        number = 1
        try:
            for cells in reader:
                # The reader looks past the last line only for a quote's end.
                if strict and self._is_spent and reader.line_num > number:
                    raise csv.Error("a quote is never closed")
                if any(cells := [cell.strip(" \t\u00a0\u200b\ufeff\x1a") for cell in cells]):
                    yield number, cells
                number = reader.line_num + 1
        except csv.Error as error:
            if strict:
                raise self._file.refusal(f"line {number}", f"{error}. Mend this row.") from None

    def _lines(self) -> Iterator[str]:
        self._is_spent = False
        for _, line in self._file.lines():
            self._ends_whole = line.endswith(b"\n")
            yield self._file.text(line).replace("\r\n", "\n")
        self._is_spent = True

    def _sample(self, separator: str) -> list[tuple[int, list[str]]]:
        return list(islice(self._rows(separator), _SAMPLE))

    def _fit(self, separator: str) -> tuple[int, float, int]:
        """How well a separator explains the file: the wanted names found, then even rows."""
        rows = [cells for _, cells in self._sample(separator)]
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        width, rows_so_wide = max(widths.items(), key=lambda pair: pair[::-1], default=(1, 0))
        return max(map(self._named, rows[:30]), default=0), rows_so_wide / (len(rows) or 1), width

    def _named(self, cells: list[str]) -> int:
        return len(self._wanted.intersection(map(folded, cells)))

    def _header(self, sample: list[tuple[int, list[str]]]) -> tuple[int, list[str]]:
        # A title fills fewer cells than the rows below it, even where a spreadsheet pads it.
        widths = Counter(sum(map(bool, cells)) for _, cells in sample)
        usual = max(widths, key=lambda width: (widths[width], width), default=0)
        return max(
            sample[:30],
            key=lambda row: (self._named(row[1]), sum(map(bool, row[1])) >= usual),
            default=(0, []),
        )

    def _decimal(self, sample: list[tuple[int, list[str]]]) -> str | None:
        found = (values.readings(cell) for _, cells in sample for cell in cells)
        marks = {mark for readings in found if len(readings) == 1 for mark in readings}
        if len(marks) == 1:
            return marks.pop()
        return "." if self._separator == "," else None

    def _refuse_repeated_names(self) -> None:
        for name, times in Counter(filter(None, self.names)).items():
            if times > 1:
                problem = f"{times} columns are named {name}. Rename all but one."
                raise self._file.refusal(f"line {self._header_line}", problem)

    def _is_record(self, number: int, cells: list[str]) -> bool:
        width, filled = len(self.names), [cell for cell in cells if cell]
        if cells == self.names or all(_RULE_OR_UNIT.fullmatch(cell) for cell in filled):
            return False
        is_remark = len(filled) == 1 and (len(cells) < width or filled[0].startswith("#"))
        if self._is_spent or (len(cells) < width and not self._ends_whole):
            self._file.warn(f"The last line, {number}, is torn. The lines before it were read.")
        elif is_remark or filled[0].lower().rstrip(":") in _SUMS:
            self._file.warn(f"Line {number} is a remark or a total, and was left out.")
        elif any(cells[width:]):
            problem = f"it has {len(cells)} cells under {width} names. Put quotes around text."
            raise self._file.refusal(f"line {number}", problem)
        else:
            return True
        return False

    def _typed(self, cell: str) -> Any:
        return _BOOLEANS.get(cell.lower(), typed(cell, self.decimal))


def _are_units(cells: list[str]) -> bool:
    bare = [cell for cell in cells if cell and not _RULE_OR_UNIT.fullmatch(cell)]
    return bool(bare) and all(map(_BARE_UNIT.fullmatch, bare))


def typed(text: str, decimal: str | None) -> Any:
    """A number where the text is one. An id such as 007 stays text."""
    if not re.match(r"[-+\u2212]?(?!0\d)[.,]?\d", text):
        return text
    number = values.spelled(text, decimal)
    return text if number is None else number
