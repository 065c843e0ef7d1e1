"""A table above, and below it the whole of the row under the cursor."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from stillframe.tui.screens.frame import Frame, key
from stillframe.tui.widgets.bar import Part
from stillframe.tui.widgets.pager import LonePager
from stillframe.tui.widgets.table import Column, Table


class Listing(Frame):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("J,shift+down", "scroll_detail(1)", "Scroll the lower pane down"),
        key("K,shift+up", "scroll_detail(-1)", "Scroll the lower pane up"),
    ]
    COLUMNS: Sequence[Column] = ()

    def body(self) -> ComposeResult:
        self.table, self.detail = Table(self.COLUMNS, self.row), LonePager(id="detail")
        yield self.table
        yield self.detail

    @abstractmethod
    def row(self, index: int) -> Sequence[Part]: ...

    @abstractmethod
    def describe(self, index: int) -> None:
        """Fill the lower pane."""

    def show_rows(self, count: int, cursor: int | None = None) -> None:
        self.table.show(count, cursor)
        self.detail.display = bool(count)
        if count:
            self.describe(self.table.cursor)

    def on_table_moved(self) -> None:
        if self.table.count:
            self.describe(self.table.cursor)

    def action_scroll_detail(self, rows: int) -> None:
        self.detail.scroll_relative(y=rows, animate=False)
