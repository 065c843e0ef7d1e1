"""Word wrapping that is done a few rows at a time, so that megabytes of text open at once."""

from array import array
from bisect import bisect_right
from typing import NamedTuple

from rich.cells import cell_len


class WrappedRow(NamedTuple):
    start: int
    end: int
    indent: int


class WrappedText:
    """The rows that have been wrapped so far. No character is dropped but the line breaks.

    The rows that continue a line have a hanging indent.
    """

    def __init__(self, text: str, width: int) -> None:
        self.text = text
        self.width = max(width, 4)
        self._starts = array("q", [0])
        """Where each row starts, and last where the next one will."""
        self._indents = array("H")
        self._next_indent = 0

    def __len__(self) -> int:
        return len(self._indents)

    def __getitem__(self, row: int) -> WrappedRow:
        start, end = self._starts[row : row + 2]
        if self.text[end - 1] == "\n":
            end -= 1
        return WrappedRow(start, end, self._indents[row])

    @property
    def is_complete(self) -> bool:
        return self._starts[-1] >= len(self.text)

    def find_row(self, offset: int) -> int:
        """Return the row that holds a character, wrapping as far as that if need be."""
        while self._starts[-1] <= offset and not self.is_complete:
            self.wrap_more(200)
        return max(0, min(bisect_right(self._starts, offset), len(self)) - 1)

    def wrap_more(self, rows: int) -> None:
        text = self.text
        start = self._starts[-1]
        for _ in range(rows):
            if start >= len(text):
                return
            width = self.width - self._next_indent
            line, newline, _ = text[start : start + width + 1].partition("\n")
            self._indents.append(self._next_indent)
            if newline and len(line) <= width and (line.isascii() or cell_width(line) <= width):
                start += len(line) + 1
                self._next_indent = 0
            else:
                start += _find_break(line, width, is_last=start + len(line) == len(text))
                if not self._next_indent:
                    line_indent = len(line) - len(line.lstrip())
                    self._next_indent = min(line_indent + 2, self.width // 2)
            self._starts.append(start)


def cell_width(text: str) -> int:
    """Return how many terminal cells a text takes. A tab is drawn as one space."""
    return cell_len(text.replace("\t", " "))


def _find_break(line: str, width: int, *, is_last: bool) -> int:
    """Return how many characters go in the row. It breaks after a space, if one is near."""
    length = min(len(line), width)
    while length > 1 and not line.isascii():
        excess = cell_width(line[:length]) - width
        if excess <= 0:
            break
        length = max(1, length - (excess + 1) // 2)  # A character takes at most two cells.
    if is_last and length == len(line):
        return length
    space = line.rfind(" ", length // 2, length)
    return space + 1 if space >= 0 else length
