"""Reads CSV as spreadsheets and people write it: any separator, titles above, totals below."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from math import isclose
from typing import Any, NamedTuple

from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.importers.decoded_file import DecodedFile
from stillframe._core.evidence.importers.input_file import FileRecord
from stillframe._core.evidence.importers.mapped.fields import fold_name
from stillframe._core.evidence.importers.parsers.values import number_candidates, try_parse_number
from stillframe._core.evidence.importers.verdicts import is_verdict

_SEPARATORS = "\t;,|"
_SAMPLE_ROWS = 200
_MAX_HEADER_ROW = 30
_MIN_REGULARITY = 0.6
# Spaces, zero-width spaces and DOS's end of file.
_INVISIBLE = " \t\u00a0\u200b\ufeff\x1a"
_TOTAL_LABELS = {"total", "totals", "grand total", "sum", "average", "mean"}
_RULE_OR_UNIT = re.compile(r":?---+:?|\([^()]{1,12}\)|\[[^\d\[\]]{1,12}\]")
_BARE_UNIT = re.compile(
    r"(?i)[mµun]?s|(?:milli)?sec(?:ond)?s?|min(?:ute)?s?|h|hours?|[kmg]i?b|bytes|(?:tok(?:en)?s?|t)/s"
    r"|tokens|[%$£€#°-]|°c|usd|eur|gbp|percent|count|bool(?:ean)?|y(?:es)?/no?|true/false|pass/fail"
    r"|0/1|text|str(?:ing)?|int|float|units?:?"
)
_BOOLEANS = {"true": True, "false": False}

NumberedRow = tuple[int, list[str]]
"""The number of the line on which a row begins, and its cells."""


class _SeparatorFit(NamedTuple):
    """How well a separator explains a file. The greater is the better."""

    expected_columns: int
    regularity: float
    """The share of rows that have the usual width."""
    width: int


class CsvTable:
    def __init__(
        self,
        file: DecodedFile,
        expected: Collection[str] = (),
        decimal: str | None = None,
        verdicts: Collection[str] = (),
    ) -> None:
        """`expected` are names that the header may hold, which help to find it.

        `verdicts` are those of the columns with verdicts, which tell a run from a row of totals.
        """
        csv.field_size_limit(max(BODY.value, csv.field_size_limit()))
        self._file = file
        self._expected = set(map(fold_name, expected))
        self._has_line_end = True
        self._is_past_last_line = False
        fits = {separator: self._fit(separator) for separator in _SEPARATORS}
        self._separator = max(fits, key=lambda separator: fits[separator])
        sample = self._sample(self._separator)
        self._header_line, self.names = self._find_header(sample)
        self.is_regular = fits[self._separator].regularity > _MIN_REGULARITY
        self.has_expected_column = bool(self._count_expected(self.names))
        self.decimal = decimal or self._detect_decimal(sample)
        folded = set(map(fold_name, verdicts))
        self._verdict_columns = [
            index for index, name in enumerate(self.names) if fold_name(name) in folded
        ]
        self._row_count = 0
        self._sums = defaultdict[int, float](float)
        """By column, the sum of the numbers in the rows so far."""

    def records(self) -> Iterator[FileRecord]:
        self._refuse_repeated_names()
        rows = self._rows(self._separator, strict=True)
        body = ((number, cells) for number, cells in rows if number > self._header_line)
        for index, (number, cells) in enumerate(body):
            if index == 0 and _are_units(cells):
                self._file.warn(f"Line {number} is a row of units, and was left out.")
            elif self._accept_row(number, cells):
                pairs = zip(self.names, cells, strict=False)
                fields = {name: cell for name, cell in pairs if name and cell}
                try:
                    typed = {name: self._parse_cell(cell) for name, cell in fields.items()}
                except ValueError as error:
                    raise self._file.error(f"line {number}", error) from None
                self._add_to_sums(map(typed.get, self.names))
                yield FileRecord(f"line {number}", fields, typed)

    def _rows(self, separator: str, strict: bool = False) -> Iterator[NumberedRow]:
        """The rows that are not empty. A broken row ends them, with an error if `strict`."""
        reader = csv.reader(self._lines(), delimiter=separator, skipinitialspace=True)
        number = 1
        try:
            for row in reader:
                # The reader looks past the last line only for a quote's end.
                if strict and self._is_past_last_line and reader.line_num > number:
                    raise csv.Error("a quote is never closed")
                cells = [cell.strip(_INVISIBLE) for cell in row]
                if any(cells):
                    yield number, cells
                number = reader.line_num + 1
        except csv.Error as error:
            if strict:
                raise self._file.error(f"line {number}", f"{error}. Mend this row.") from None

    def _lines(self) -> Iterator[str]:
        self._is_past_last_line = False
        for _, line in self._file.byte_lines():
            self._has_line_end = line.endswith(b"\n")
            yield self._file.decode(line).replace("\r\n", "\n")
        self._is_past_last_line = True

    def _sample(self, separator: str) -> list[NumberedRow]:
        return list(islice(self._rows(separator), _SAMPLE_ROWS))

    def _fit(self, separator: str) -> _SeparatorFit:
        rows = [cells for _, cells in self._sample(separator)]
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        usual_width = _commonest(widths, default=1)
        return _SeparatorFit(
            expected_columns=max(map(self._count_expected, rows[:_MAX_HEADER_ROW]), default=0),
            regularity=widths[usual_width] / (len(rows) or 1),
            width=usual_width,
        )

    def _count_expected(self, cells: list[str]) -> int:
        return len(self._expected.intersection(map(fold_name, cells)))

    def _find_header(self, sample: list[NumberedRow]) -> NumberedRow:
        # A title fills fewer cells than the rows below it, even where a spreadsheet pads it.
        usual = _commonest(Counter(_count_filled(cells) for _, cells in sample), default=0)

        def likeness(row: NumberedRow) -> tuple[int, bool]:
            _, cells = row
            return self._count_expected(cells), _count_filled(cells) >= usual

        return max(sample[:_MAX_HEADER_ROW], key=likeness, default=(0, []))

    def _detect_decimal(self, sample: list[NumberedRow]) -> str | None:
        numbers = (number_candidates(cell) for _, cells in sample for cell in cells)
        marks = {mark for candidates in numbers if len(candidates) == 1 for mark in candidates}
        if len(marks) == 1:
            return marks.pop()
        return "." if self._separator == "," else None

    def _refuse_repeated_names(self) -> None:
        for name, times in Counter(filter(None, self.names)).items():
            if times > 1:
                problem = f"{times} columns are named {name}. Rename all but one."
                raise self._file.error(f"line {self._header_line}", problem)

    def _accept_row(self, number: int, cells: list[str]) -> bool:
        """Whether a row is a record. Warns of one that is left out, and refuses one too wide."""
        width = len(self.names)
        filled = [cell for cell in cells if cell]
        if cells == self.names or all(_RULE_OR_UNIT.fullmatch(cell) for cell in filled):
            return False
        if self._is_past_last_line or (len(cells) < width and not self._has_line_end):
            self._file.warn(f"The last line, {number}, is torn. The lines before it were read.")
            return False
        is_remark = len(filled) == 1 and (len(cells) < width or filled[0].startswith("#"))
        is_total = filled[0].lower().rstrip(":") in _TOTAL_LABELS and not self._is_run(cells)
        if is_remark or is_total:
            self._file.warn(f"Line {number} is a remark or a total, and was left out.")
            return False
        if any(cells[width:]):
            problem = f"it has {len(cells)} cells under {width} names. Put quotes around text."
            raise self._file.error(f"line {number}", problem)
        return True

    def _is_run(self, cells: list[str]) -> bool:
        """Whether a row that is called `sum` has a verdict, and does not sum up those above it."""
        if not any(is_verdict(cells[index]) for index in self._verdict_columns if cells[index:]):
            return False
        numbers = {index: self._parse_cell(cell) for index, cell in enumerate(cells)}
        matches = [
            any(isclose(number, self._sums[index] / n, rel_tol=0.01) for n in (1, self._row_count))
            for index, number in numbers.items()
            if type(number) in (int, float) and self._row_count > 1
        ]
        return len(matches) < 2 or not all(matches)

    def _add_to_sums(self, values: Iterable[Any]) -> None:
        self._row_count += 1
        for index, value in enumerate(values):
            if isinstance(value, int | float) and abs(value) < 1e100:
                self._sums[index] += value

    def _parse_cell(self, cell: str) -> Any:
        return _BOOLEANS.get(cell.lower(), number_or_text(cell, self.decimal))


def number_or_text(text: str, decimal: str | None) -> Any:
    """A number where the text is one. An id such as 007 stays text."""
    if not re.match(r"[-+\u2212]?(?!0\d)[.,]?\d", text):
        return text
    number = try_parse_number(text, decimal)
    return text if number is None else number


def _commonest(widths: Counter[int], default: int) -> int:
    """The most common width, and of several the widest."""
    return max(widths, key=lambda width: (widths[width], width), default=default)


def _count_filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell)


def _are_units(cells: list[str]) -> bool:
    bare = [cell for cell in cells if cell and not _RULE_OR_UNIT.fullmatch(cell)]
    return bool(bare) and all(map(_BARE_UNIT.fullmatch, bare))
