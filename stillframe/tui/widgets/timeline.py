"""The time and the tokens of every step, and under them the marks and the current step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rich.text import Text
from textual import events
from textual.message import Message
from textual.widget import Widget

from evidence.outline import Line
from stillframe.cli.words import duration
from stillframe.tui import looks
from stillframe.tui.sparks import bars, shares

Sign = tuple[str, str]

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

    def render(self) -> Text:
        if self._index >= len(self._lines):
            return Text()
        parts, line = shares(len(self._lines), self._room), self._lines[self._index]
        if not self._drawn or self._drawn[0] != self._room:
            self._drawn = self._room, *self._draw(parts)
        _, times, tokens, signs = self._drawn
        rows = [Text(f"{name:{_LABEL}}", looks.FAINT) for name in ("time", "tokens", "")]
        rows = [Text.assemble(row) for row in rows]
        wide = max(1, self._each - 1)
        for part, time, count, (sign, style) in zip(parts, times, tokens, signs, strict=True):
            is_here = self._index in part
            is_kept = part.start < self._slice.stop and part.stop > self._slice.start
            shade = looks.STRONG if is_here else looks.LABEL if is_kept else looks.FAINT
            for row, bar in zip(rows, (time, count), strict=False):
                row.append((bar * wide if is_kept else "┄" * wide).ljust(self._each), shade)
            mark = ("▲" + sign)[:wide] if is_here else sign
            rows[2].append(mark.center(wide).ljust(self._each), style or looks.STRONG)
        rows[0].append(f" {duration(line.seconds) or 'not recorded'}")
        rows[1].append(f" {_tokens(line)}")
        return Text("\n", no_wrap=True, overflow="crop").join(rows)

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
