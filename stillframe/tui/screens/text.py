"""The base of the screens that show one document."""

from textual.app import ComposeResult

from stillframe.tui import styles
from stillframe.tui.screens.base import BaseScreen
from stillframe.tui.styled_document import StyledDocument
from stillframe.tui.widgets.standalone_pager import StandalonePager


class TextScreen(BaseScreen):
    def __init__(self, title: str, document: StyledDocument | None = None) -> None:
        super().__init__()
        self.title_bar.show((title, styles.STRONG))
        self.pager = StandalonePager(classes="plain")
        self._initial_document = document or StyledDocument()

    def compose_body(self) -> ComposeResult:
        yield self.pager

    def on_mount(self) -> None:
        self.pager.show(self._initial_document)
