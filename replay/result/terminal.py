"""Turns printed bytes into the lines that a terminal would be left with."""

import codecs
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

_MAX_LINE_CHARACTERS = 1 << 16  # A longer line is cut into several.
_SCREEN_ROWS = 100
_CONTROL = re.compile(r"(\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\a\x1b]*(?:\a|\x1b\\)|\x1b[78]|[\r\b])")
_SPINNER = re.compile(r"(?:^|(?<= ))[\u2801-\u28ff◐-◓◴-◷](?: |$)")
_ASCII_SPINNER = re.compile(r"^[|/\\-](?: |$)|(?<=[ .])[|/\\-]$")
_PROGRESS_BAR = re.compile(r"[━█▓#=]{2}.*\d(?:%|/\d)|\d%.*[━█▓#=]{2}")
_TQDM = re.compile(r"\[[\d:]+(?:<[\d:?]+)?, +[\d.?]+ ?\w*/\w+[],]")


@dataclass(slots=True)
class _Row:
    number: int
    text: str = ""
    is_redrawn: bool = False


def read_lines(chunks: Iterable[bytes]) -> Iterator[tuple[int, str]]:
    """Each line with its number, without colours, spinners, progress bars and blank lines."""
    for row in _Screen().draw(_split_lines(chunks)):
        text = _SPINNER.sub("", row.text).rstrip()
        if row.is_redrawn:
            text = "" if _PROGRESS_BAR.search(text) else _ASCII_SPINNER.sub("", text).rstrip()
        if text and not _TQDM.search(text):
            yield row.number, text


def _split_lines(chunks: Iterable[bytes]) -> Iterator[str]:
    """Lines without their newlines. Where the chunks end makes no difference."""
    rest = ""
    for text in codecs.iterdecode(chunks, "utf-8", "backslashreplace"):
        *lines, rest = (rest + text).split("\n")
        for line in lines:
            yield from _cut(line)
        *pieces, rest = _cut(rest)
        yield from pieces
    yield rest


def _cut(line: str) -> Iterator[str]:
    while len(line) > _MAX_LINE_CHARACTERS:
        yield line[:_MAX_LINE_CHARACTERS]
        line = line[_MAX_LINE_CHARACTERS:]
    yield line


class _Screen:
    """Just enough of a terminal for text that is drawn again: it has rows, and no columns."""

    def __init__(self) -> None:
        self._rows = deque([_Row(1)])
        self._cursor = -1
        """The index of the cursor's row, from the end."""
        self._overwrites = False

    def draw(self, lines: Iterable[str]) -> Iterator[_Row]:
        """Yields each row once it has scrolled out of the cursor's reach."""
        for line in lines:
            for position, part in enumerate(_CONTROL.split(line)):
                if position % 2:
                    self._obey(part)
                elif part:
                    self._write(part)
            self._overwrites = True
            if self._cursor < -1:
                self._cursor += 1
            else:
                self._rows.append(_Row(self._rows[-1].number + 1))
            if len(self._rows) > _SCREEN_ROWS:
                yield self._rows.popleft()
        yield from self._rows

    def _write(self, text: str) -> None:
        row = self._rows[self._cursor]
        if self._overwrites and row.text:
            row.text, row.is_redrawn = "", True
        row.text += text
        self._overwrites = False

    def _obey(self, control: str) -> None:
        row = self._rows[self._cursor]
        command, argument = control[-1], control[2:-1]
        times = int(argument) if argument.isdecimal() and len(argument) < 5 else 1
        if command == "\b":
            row.text, row.is_redrawn = row.text[:-1], True
        elif command == "\r" or (command == "G" and times <= 1):
            self._overwrites = True
        elif command in "AF":
            self._cursor = max(self._cursor - times, -len(self._rows))
            self._overwrites = True
        elif command in "BE":
            self._cursor = min(self._cursor + times, -1)
        elif command in "KJ":
            if self._overwrites or control == "\x1b[2K":
                row.text, row.is_redrawn = "", row.is_redrawn or bool(row.text)
            if command == "J" and argument in ("", "0"):
                for below in range(self._cursor + 1, 0):
                    self._rows[below].text = ""
