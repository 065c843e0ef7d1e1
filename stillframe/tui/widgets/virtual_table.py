"""A table with a row cursor. It asks for a row only to draw it, so there can be any number."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, NamedTuple

from rich.console import Console
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message

from stillframe.tui import styles
from stillframe.tui.styles import TextPart
from stillframe.tui.widgets.row_view import Row, RowView
from stillframe.tui.widgets.text_bar import join_parts, to_segments


class TableColumn(NamedTuple):
    title: str
    width: int | None = None
    """None for a flexible column. Those share the room that the others leave."""
    align_right: bool = False
    optional: bool = False
    """Whether to drop it when there is no room. The last optional column is dropped first."""
    preferred_width: int = 10
    """What a flexible column should have before an optional one gets any room."""
    weight: int = 1
    """Its share of the room, beside the other flexible columns."""
    is_hidden: bool = False


class _FittedColumn(NamedTuple):
    position: int
    width: int
    align_right: bool


class VirtualTable(RowView, can_focus=True, inherit_bindings=False):
    """The first line holds the column titles, and does not scroll."""

    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j,down", "move(1)", show=False),
        Binding("k,up", "move(-1)", show=False),
        Binding("pagedown", "move_pages(1)", show=False),
        Binding("pageup", "move_pages(-1)", show=False),
        Binding("g,home", "first_row", show=False),
        Binding("G,end", "last_row", show=False),
        Binding("enter", "select", show=False),
    ]

    @dataclass
    class CursorMoved(Message):
        row: int

    @dataclass
    class RowSelected(Message):
        """Posted on Enter or a double click."""

        row: int

    @dataclass
    class TitleClicked(Message):
        title: str

    def __init__(
        self, columns: Sequence[TableColumn], get_row: Callable[[int], Sequence[TextPart]]
    ) -> None:
        super().__init__()
        self.row_count = 0
        self.cursor = 0
        self.column_gap = 2
        self.visible_rows = slice(0)
        """The rows that were last drawn. A background job may read this."""
        self._columns = columns
        self._get_row = get_row
        self._empty_message = ""

    def set_columns(self, columns: Sequence[TableColumn]) -> None:
        self._columns = columns
        self.refresh()

    def set_empty_message(self, message: str) -> None:
        """Set what is shown while there is no row."""
        self._empty_message = message
        self.refresh()

    def show(self, row_count: int, cursor: int | None = None) -> None:
        """Redraw. If `cursor` is given, put the cursor on that row and scroll to it."""
        self.row_count = row_count
        self.set_row_count(row_count + 1)
        self.cursor = max(0, min(self.cursor if cursor is None else cursor, row_count - 1))
        if cursor is not None:
            self._scroll_to_cursor()
        self.refresh()

    def move_cursor_to(self, row: int) -> None:
        if self.row_count:
            self.show(self.row_count, row)
            self.post_message(self.CursorMoved(self.cursor))

    def action_move(self, by: int) -> None:
        self.move_cursor_to(self.cursor + by)

    def action_move_pages(self, pages: int) -> None:
        self.action_move(pages * max(1, self.size.height - 2))

    def action_first_row(self) -> None:
        self.move_cursor_to(0)

    def action_last_row(self) -> None:
        self.move_cursor_to(self.row_count - 1)

    def action_select(self) -> None:
        if self.row_count:
            self.post_message(self.RowSelected(self.cursor))

    def on_resize(self) -> None:
        self._scroll_to_cursor()

    def on_click(self, event: events.Click) -> None:
        position = event.get_content_offset(self)
        if position is None:
            return
        if position.y == 0:
            self._click_title(position.x)
            return
        row = self.scroll_offset.y + position.y - 1
        if row < self.row_count:
            self.move_cursor_to(row)
            if event.chain > 1:
                self.action_select()

    def render_rows(self, rows: range) -> list[Row]:
        console, top, gap = self.app.console, self.scroll_offset.y, self.column_gap
        self.visible_rows = slice(top, top + self.size.height)
        columns = tuple(
            _FittedColumn(index, width, self._columns[index].align_right)
            for index, width in self._fit_columns().items()
        )

        def render(y: int) -> Row:
            row = top + y - 1
            if y == 0:
                titles = tuple((column.title, styles.FAINT) for column in self._columns)
                return _format_row(titles, columns, gap, console)
            if row >= self.row_count:
                message = self._empty_message if row == 0 else ""
                return to_segments(join_parts(" ", message), console) if message else ()
            cells = tuple(self._get_row(row))
            return _format_row(cells, columns, gap, console, is_selected=row == self.cursor)

        return list(map(render, rows))

    def _click_title(self, x: int) -> None:
        for index, width in self._fit_columns().items():
            x -= width + self.column_gap
            if x < 0:
                self.post_message(self.TitleClicked(self._columns[index].title))
                return

    def _scroll_to_cursor(self) -> None:
        visible_rows = max(1, self.size.height - 1)
        top = max(min(self.scroll_offset.y, self.cursor), self.cursor - visible_rows + 1)
        self.scroll_target_y = self.scroll_y = top if self.size.height else 0

    def _fit_columns(self) -> dict[int, int]:
        """Return the width of each column that is shown, by the column's index."""
        shown = {index: it for index, it in enumerate(self._columns) if not it.is_hidden}
        optional = [index for index, column in shown.items() if column.optional]
        preferred = [column.preferred_width for column in self._columns if column.width is None]

        def flexible_room() -> int:
            fixed = sum((column.width or 0) + self.column_gap for column in shown.values())
            return self.size.width - 1 - fixed

        while optional and flexible_room() < sum(preferred):
            del shown[optional.pop()]
        room, weights = flexible_room(), sum(it.weight for it in shown.values() if not it.width)
        return {at: it.width or max(1, room * it.weight // weights) for at, it in shown.items()}


@lru_cache(256)
def _format_row(
    cells: tuple[TextPart, ...],
    columns: tuple[_FittedColumn, ...],
    gap: int,
    console: Console,
    *,
    is_selected: bool = False,
) -> Row:
    texts = []
    for position, width, align_right in columns:
        text = join_parts(cells[position])
        text.truncate(width, overflow="ellipsis")
        text.align("right" if align_right else "left", width)
        texts.append(text)
    line = Text.assemble(" ", Text(" " * gap).join(texts), " ", end="")
    if is_selected:
        line = Text(line.plain, end="")
        line.stylize(styles.SELECTED)
    return to_segments(line, console)
