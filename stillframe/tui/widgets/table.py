"""Rows with a cursor. A row is asked for only when it is drawn, so there can be any number."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from stillframe.tui import looks
from stillframe.tui.widgets.bar import Part, as_strip, joined

_GAP = 2


class Column(NamedTuple):
    title: str
    width: int = 0
    """With none, it shares the room that the others leave."""
    right: bool = False
    optional: bool = False
    """Whether to leave it out where there is no room, the last such column first."""
    least: int = 10
    """The share that it wants before an optional column gets any room."""


class Table(ScrollView, can_focus=True, inherit_bindings=False):
    ALLOW_SELECT = False
    DEFAULT_CSS = """
    Table { overflow: hidden auto; scrollbar-size-vertical: 1; scrollbar-gutter: stable; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j,down", "move(1)", show=False),
        Binding("k,up", "move(-1)", show=False),
        Binding("pagedown", "turn(1)", show=False),
        Binding("pageup", "turn(-1)", show=False),
        Binding("g,home", "move(-1_000_000_000)", show=False),
        Binding("G,end", "move(1_000_000_000)", show=False),
        Binding("enter", "choose", show=False),
    ]

    @dataclass
    class Moved(Message):
        row: int

    @dataclass
    class Chosen(Message):
        row: int

    def __init__(self, columns: Sequence[Column], row: Callable[[int], Sequence[Part]]) -> None:
        super().__init__()
        self.columns, self._row = columns, row
        self.count = self.cursor = 0
        self.empty = ""
        """What to say while there is no row."""

    def show(self, count: int, cursor: int | None = None) -> None:
        self.count = count
        self.virtual_size = Size(0, count + 1)
        self.cursor = max(0, min(self.cursor if cursor is None else cursor, count - 1))
        if cursor is not None:
            self.on_resize()
        self.refresh()

    def on_resize(self) -> None:
        in_sight = max(1, self.size.height - 1)
        top = max(min(self.scroll_offset.y, self.cursor), self.cursor - in_sight + 1)
        self.scroll_target_y = self.scroll_y = top if self.size.height else 0

    def move_to(self, row: int) -> None:
        if self.count:
            self.show(self.count, row)
            self.post_message(self.Moved(self.cursor))

    def action_move(self, by: int) -> None:
        self.move_to(self.cursor + by)

    def action_turn(self, pages: int) -> None:
        self.action_move(pages * max(1, self.size.height - 2))

    def action_choose(self) -> None:
        if self.count:
            self.post_message(self.Chosen(self.cursor))

    def on_click(self, event: events.Click) -> None:
        place = event.get_content_offset(self)
        if place and place.y and (row := self.scroll_offset.y + place.y - 1) < self.count:
            self.move_to(row)
            if event.chain > 1:
                self.action_choose()

    def render_line(self, y: int) -> Strip:
        index = self.scroll_offset.y + y - 1
        if not y:
            line = self._line([(column.title, looks.FAINT) for column in self.columns])
        elif index == self.cursor < self.count:
            line = Text(self._line(self._row(index)).plain, end="")
            line.stylize(looks.SELECTED)
        elif index < self.count:
            line = self._line(self._row(index))
        else:
            line = joined(" ", self.empty if index == 0 else "")
        return as_strip(line, self, self.size.width)

    def _line(self, cells: Sequence[Part]) -> Text:
        parts = []
        for cell, column, width in zip(cells, self.columns, self._widths(), strict=True):
            if width:
                parts.append(part := joined(cell))
                part.truncate(width, overflow="ellipsis")
                part.align("right" if column.right else "left", width)
        return Text.assemble(" ", Text(" " * _GAP).join(parts), " ", end="")

    def _widths(self) -> list[int]:
        kept = dict(enumerate(self.columns))
        room = self.size.width - 1
        spare = [place for place, column in kept.items() if column.optional]

        def left() -> int:
            return room - sum(column.width + _GAP for column in kept.values())

        sharing = [column.least for column in self.columns if not column.width]
        while spare and left() < sum(sharing):
            del kept[spare.pop()]
        share = max(1, left() // max(1, len(sharing)))
        return [(c.width or share) * (place in kept) for place, c in enumerate(self.columns)]
