"""A screen that is one document."""

from textual.app import ComposeResult

from stillframe.tui import looks
from stillframe.tui.document import Document
from stillframe.tui.screens.frame import Frame
from stillframe.tui.widgets.pager import LonePager


class TextScreen(Frame):
    def __init__(self, title: str, document: Document | None = None) -> None:
        super().__init__()
        self.pager = LonePager(classes="plain")
        self.head.show((title, looks.STRONG))
        self._document = document or Document()

    def body(self) -> ComposeResult:
        yield self.pager

    def on_mount(self) -> None:
        self.pager.show(self._document)
