"""A scrolling view of a document of any length. Only the visible rows are drawn."""

import re
from collections.abc import Sequence
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Offset, Size
from textual.selection import Selection
from textual.strip import Strip
from textual.timer import Timer

from stillframe._core.evidence.base.text import escape_controls, one_line
from stillframe.tui import styles
from stillframe.tui.styled_document import StyledDocument
from stillframe.tui.widgets.row_view import Row, RowView
from stillframe.tui.widgets.text_bar import to_segments
from stillframe.tui.wrapped_text import WrappedText

Highlight = tuple[re.Pattern[str], str]
"""A pattern, and the style for its matches."""

_ROWS_PER_BATCH = 1000
_FIRST_BATCH_DELAY_SECONDS = 0.05  # So that the visible rows are drawn first.
_NEXT_BATCH_DELAY_SECONDS = 0.002
_GUTTER_WIDTH = 1
_SCROLLBAR_WIDTH = 1
_NO_STYLE = Style()
_WORD = re.compile(r"[\w@%+-]+(?:[.'][\w@%+-]+)*")
_MAX_MATCH_LENGTH = 200
"""How far beyond a row to look for a highlight or a word that reaches into it."""


class Pager(RowView, can_focus=True, inherit_bindings=False):
    """It wraps the visible rows at once, and the rest in batches between redraws."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("J,shift+down", "scroll_down", show=False),
        Binding("K,shift+up", "scroll_up", show=False),
        Binding("pagedown,space", "page_down", show=False),
        Binding("pageup,b", "page_up", show=False),
        Binding("home", "scroll_home", show=False),
        Binding("end", "last_row", show=False),
    ]

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._document = StyledDocument()
        self._highlights: Sequence[Highlight] = ()
        self._rows = WrappedText("", 0)
        self._wrap_timer: Timer | None = None
        self._pinned_offset: int | None = None
        """A character to keep visible through changes of size, until the user scrolls."""
        self._is_pin_centred = False
        self._pinned_scroll_y = 0
        self._fitted_size = Size()

    def show(
        self,
        document: StyledDocument,
        title: str = "",
        subtitle: str = "",
        highlights: Sequence[Highlight] = (),
    ) -> None:
        self._document = document
        self._highlights = highlights
        self._pin(document.initial_offset, centre=document.initial_offset == document.chosen_offset)
        if title:
            suffix = f"  {escape_controls(one_line(subtitle, 200))}" if subtitle else ""
            self.border_title = Content.assemble(" ", (title, "bold"), suffix, " ")
        self._rewrap()

    def scroll_to_match(self, pattern: re.Pattern[str], *, below_view: bool = False) -> bool:
        """Scroll to the first match, or the first below the visible rows. False if it has none."""
        last_visible = min(self.scroll_offset.y + self.size.height, len(self._rows)) - 1
        start = self._rows[last_visible].end if below_view and last_visible >= 0 else 0
        match = pattern.search(self._document.text, start)
        if match:
            self._pin(match.start(), centre=True)
            self._scroll_to_pin()
        return bool(match)

    def on_mount(self) -> None:
        # Textual sends no Resize for a size that it has first worked out on demand.
        self.screen.screen_layout_refresh_signal.subscribe(self, self._fit_if_resized)

    def _fit_if_resized(self, _: object) -> None:
        if self.container_size != self._fitted_size:
            self.on_resize()

    def on_resize(self) -> None:
        self._fitted_size = self.container_size
        if self._rows.width == self._text_width:
            self._scroll_to_pin()
            return
        if self._pinned_offset is None and self.scroll_offset.y < len(self._rows):
            self._pin(self._rows[self.scroll_offset.y].start, centre=False)
        self._rewrap()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if round(new_value) not in (self._pinned_scroll_y, self.max_scroll_y):
            self._pinned_offset = None

    def action_last_row(self) -> None:
        self._pinned_offset = self._document.size
        self._scroll_to_pin()

    @property
    def _text_width(self) -> int:
        return self.size.width - _GUTTER_WIDTH - _SCROLLBAR_WIDTH

    def _rewrap(self) -> None:
        self._rows = WrappedText(self._document.text if self.size.width else "", self._text_width)
        self._rows.wrap_more(self.app.size.height)
        self._scroll_to_pin()
        self.refresh()
        self._schedule_batch(_FIRST_BATCH_DELAY_SECONDS)

    def _schedule_batch(self, delay: float) -> None:
        if self._wrap_timer:
            self._wrap_timer.stop()
        is_complete = self._rows.is_complete
        self._wrap_timer = None if is_complete else self.set_timer(delay, self._wrap_next_batch)

    def _wrap_next_batch(self) -> None:
        self._rows.wrap_more(_ROWS_PER_BATCH)
        self.set_row_count(len(self._rows))
        self._schedule_batch(_NEXT_BATCH_DELAY_SECONDS)

    def _pin(self, offset: int, *, centre: bool) -> None:
        self._pinned_offset = offset
        self._is_pin_centred = centre

    def _scroll_to_pin(self) -> None:
        if self._pinned_offset is None:
            return
        row = self._rows.find_row(self._pinned_offset)
        height = self.size.height
        self._rows.wrap_more(row + height - len(self._rows))
        self.set_row_count(len(self._rows))
        if not self._is_pin_centred:
            top = row
        elif row < height - 1:  # It is visible without scrolling.
            top = 0
        else:
            top = row - height // 2
        top = self._pinned_scroll_y = max(0, min(top, len(self._rows) - height))
        self.scroll_target_y = self.scroll_y = self.vertical_scrollbar.position = top

    def render_line(self, y: int) -> Strip:
        """Textual asks for this to find the character under the mouse."""
        row = self.scroll_offset.y + y
        strip = super().render_line(y)
        return strip.apply_offsets(0, row) if row < len(self._rows) else strip

    def render_rows(self, rows: range) -> list[Row]:
        top, selection = self.scroll_offset.y, self.text_selection
        return [self._render_row(top + y, selection) for y in rows]

    def _render_row(self, row: int, selection: Selection | None) -> Row:
        if row >= len(self._rows):
            return ()
        start, end, indent = self._rows[row]
        text = self._rows.text[start:end].replace("\t", " ")
        spans = [
            it for it in self._find_spans(start, end, selection) if it[0] < end and it[1] > start
        ]
        chosen = self._document.chosen_offset
        is_chosen = chosen is not None and start <= chosen < end
        if not (spans or is_chosen):
            return (Segment(" " * (_GUTTER_WIDTH + indent) + text, _NO_STYLE),)
        line = Text(text, end="")
        for span_start, span_end, style in spans:
            line.stylize(style, max(0, span_start - start), span_end - start)
        line = Text.assemble(("▶" if is_chosen else " ", styles.GOOD), " " * indent, line, end="")
        return to_segments(line, self.app.console)

    def _find_spans(
        self, start: int, end: int, selection: Selection | None
    ) -> list[tuple[int, int, str]]:
        """Return the styled spans near a row: the document's, the highlights, the selection."""
        spans = list(self._document.styled_spans(start, end))
        for pattern, style in self._highlights:
            spans += [(*match.span(), style) for match in self._match_near(pattern, start, end)]
        if selection:
            spans.append((*self._to_span(selection), f"not bold {styles.SELECTED}"))
        return spans

    def _match_near(self, pattern: re.Pattern[str], start: int, end: int) -> list[re.Match[str]]:
        first = max(0, start - _MAX_MATCH_LENGTH)
        return list(pattern.finditer(self._rows.text, first, end + _MAX_MATCH_LENGTH))

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        start, end = self._to_span(selection)
        return self._rows.text[start:end], "\n"

    def selection_updated(self, selection: Selection | None) -> None:
        self.refresh()

    def on_click(self, event: events.Click) -> None:
        """A double click selects a word, where Textual would select the whole document."""
        if event.chain < 2:
            return
        event.prevent_default().stop()
        _, position = self.screen.get_widget_and_offset_at(*event.screen_offset)
        if position is None:
            return
        offset = self._to_offset(position)
        for word in self._match_near(_WORD, offset, offset):
            if word.start() <= offset < word.end():
                selection = Selection(*map(self._to_position, word.span()))
                self.screen.selections = {self: selection}

    def _to_span(self, selection: Selection) -> tuple[int, int]:
        start, end = selection
        return (
            0 if start is None else self._to_offset(start),
            len(self._rows.text) if end is None else self._to_offset(end),
        )

    def _to_offset(self, position: Offset) -> int:
        """Convert a column and a row to an offset in the text."""
        if position.y >= len(self._rows):
            return len(self._rows.text)
        start, end, indent = self._rows[position.y]
        return min(end, start + max(0, position.x - _GUTTER_WIDTH - indent))

    def _to_position(self, offset: int) -> Offset:
        row = self._rows.find_row(offset)
        start, _, indent = self._rows[row]
        return Offset(offset - start + _GUTTER_WIDTH + indent, row)
