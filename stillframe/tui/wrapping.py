"""Cutting a text into rows, a few at a time, so that megabytes of it open at once."""

from array import array
from bisect import bisect_right

from rich.cells import cell_len


class Rows:
    """Every character is in some row. A row that goes on is indented under its line's start."""

    def __init__(self, text: str, width: int) -> None:
        self.text, self.width = text, max(width, 4)
        self._starts = array("q", [0])
        self._indents = array("H")
        self._hanging = 0

    def __len__(self) -> int:
        return len(self._indents)

    def __getitem__(self, row: int) -> tuple[int, int, int]:
        """Its start, its end and its indent."""
        start, end = self._starts[row : row + 2]
        return start, end - (self.text[end - 1] == "\n"), self._indents[row]

    @property
    def is_whole(self) -> bool:
        return self._starts[-1] >= len(self.text)

    def row_of(self, offset: int) -> int:
        while self._starts[-1] <= offset and not self.is_whole:
            self.extend(200)
        return max(0, min(bisect_right(self._starts, offset), len(self)) - 1)

    def extend(self, count: int) -> None:
        text, start = self.text, self._starts[-1]
        for _ in range(count):
            if start >= len(text):
                return
            room = self.width - self._hanging
            row, newline, _ = text[start : start + room + 1].partition("\n")
            self._indents.append(self._hanging)
            if len(row) <= room and (row.isascii() or cells(row) <= room) and newline:
                start, self._hanging = start + len(row) + 1, 0
            else:
                start += _fitting(row, room, is_last=start + len(row) == len(text))
                indent = len(row) - len(row.lstrip())
                self._hanging = self._hanging or min(indent + 2, self.width // 2)
            self._starts.append(start)


def cells(text: str) -> int:
    return cell_len(text.replace("\t", " "))


def _fitting(row: str, room: int, *, is_last: bool) -> int:
    """How many characters go in the row. It ends after a space, if one is near."""
    size = min(len(row), room)
    while not row.isascii() and size > 1 and (over := cells(row[:size]) - room) > 0:
        size = max(1, size - (over + 1) // 2)
    if is_last and size == len(row):
        return size
    return row.rfind(" ", size // 2, size) + 1 or size
