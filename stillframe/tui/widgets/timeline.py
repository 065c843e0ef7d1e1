"""The time and the tokens of every step, and under them the marks and the current step."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

from rich.text import Text
from textual import events
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from stillframe.cli.render.format import duration
from stillframe.tui import looks
from stillframe.tui.sparks import bars, shares
from stillframe.tui.step_index import Line
from stillframe.tui.widgets.bar import as_strip

Sign = tuple[str, str]

_ROWS = "time", "tokens", ""
_LABEL, _FIGURE, _WIDEST_STEP = 7, 23, 4


class Timeline(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Timeline { height: 3; padding: 0 1; }"

    @dataclass
    class Clicked(Message):
        index: int

    _lines: Sequence[Line] = ()
    _signs: Mapping[int, Sign] = {}
    _slice = range(0)
    _index = 0
    _drawn: tuple[int, str, str, list[Sign]] | None = None
    """The costly part, which stays as it is from step to step: a width, two rows, the marks."""

    def show(self, lines: Sequence[Line], signs: Mapping[int, Sign], kept: range) -> None:
        """`signs` and `kept` go by a step's index."""
        self._lines, self._signs, self._slice, self._drawn = list(lines), signs, kept, None
        self.refresh()

    def point_at(self, index: int) -> None:
        self._index = index
        self.refresh()

    @property
    def _room(self) -> int:
        return max(1, self.size.width - _LABEL - _FIGURE)

    @property
    def _each(self) -> int:
        return max(1, min(_WIDEST_STEP, self._room // max(1, len(self._lines))))

    def on_click(self, event: events.Click) -> None:
        parts = shares(len(self._lines), self._room)
        if 0 <= (bar := (event.x - 1 - _LABEL) // self._each) < len(parts):
            marked = (index for index in parts[bar] if index in self._signs)
            self.post_message(self.Clicked(next(marked, parts[bar].start)))

    def render_line(self, y: int) -> Strip:
        row, room = Text(end=""), self._room
        if self._index < len(self._lines) and y < len(_ROWS):
            parts, line = shares(len(self._lines), room), self._lines[self._index]
            if not self._drawn or self._drawn[0] != room:
                self._drawn = room, *self._draw(parts)
            _, times, tokens, signs = self._drawn
            cells = self._marks(parts, signs) if y == 2 else self._bars(parts, (times, tokens)[y])
            row.append(f"{_ROWS[y]:{_LABEL}}", looks.FAINT)
            for style, alike in groupby(cells, key=itemgetter(1)):
                row.append("".join(cell for cell, _ in alike), style)
            row.append(" " + (duration(line.seconds) or "not recorded", _tokens(line), "")[y])
        return as_strip(row, self, self.size.width)

    def _bars(self, parts: list[range], heights: str) -> Iterator[Sign]:
        each, kept = self._each, self._slice
        for part, bar in zip(parts, heights, strict=True):
            is_kept = part.start < kept.stop and part.stop > kept.start
            style = looks.STRONG if self._index in part else looks.LABEL if is_kept else looks.FAINT
            yield ((bar if is_kept else "┄") * max(1, each - 1)).ljust(each), style

    def _marks(self, parts: list[range], signs: list[Sign]) -> Iterator[Sign]:
        each = self._each
        wide = max(1, each - 1)
        for part, (sign, style) in zip(parts, signs, strict=True):
            mark = ("▲" + sign)[:wide] if self._index in part else sign
            yield mark.center(wide).ljust(each), style or looks.STRONG

    def _draw(self, parts: list[range]) -> tuple[str, str, list[Sign]]:
        tokens = [
            None
            if line.input_tokens is None and line.output_tokens is None
            else (line.input_tokens or 0) + (line.output_tokens or 0)
            for line in self._lines
        ]
        signs = [next((self._signs[i] for i in p if i in self._signs), ("", "")) for p in parts]
        times = bars([line.seconds for line in self._lines], self._room)
        return times, bars(tokens, self._room), signs


def _tokens(line: Line) -> str:
    known = {"in": line.input_tokens, "out": line.output_tokens}
    told = [f"{count:,} {way}" for way, count in known.items() if count is not None]
    return ", ".join(told) or "not recorded"
