"""The base of the screens that show a table, and under it the details of the current row."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from stillframe.tui.bindings import bind
from stillframe.tui.screens.base import BaseScreen
from stillframe.tui.styles import TextPart
from stillframe.tui.widgets.standalone_pager import StandalonePager
from stillframe.tui.widgets.virtual_table import TableColumn, VirtualTable


class TableScreen(BaseScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("J,shift+down", "scroll_detail(1)", "Scroll the lower pane down"),
        bind("K,shift+up", "scroll_detail(-1)", "Scroll the lower pane up"),
    ]

    def __init__(self, columns: Sequence[TableColumn]) -> None:
        super().__init__()
        self.table = VirtualTable(columns, self.get_row)
        self.detail = StandalonePager(id="detail")

    def compose_body(self) -> ComposeResult:
        yield self.table
        yield self.detail

    @abstractmethod
    def get_row(self, index: int) -> Sequence[TextPart]:
        """Return a row's cells, one for each column."""

    @abstractmethod
    def show_detail(self, index: int) -> None:
        """Fill the lower pane with the details of a row."""

    def show_rows(self, row_count: int, cursor: int | None = None) -> None:
        self.table.show(row_count, cursor)
        self.detail.display = bool(row_count)
        self.refresh_detail()

    def refresh_detail(self) -> None:
        if self.table.row_count:
            self.show_detail(self.table.cursor)

    def on_virtual_table_cursor_moved(self) -> None:
        self.refresh_detail()

    def action_scroll_detail(self, rows: int) -> None:
        self.detail.scroll_relative(y=rows, animate=False)
