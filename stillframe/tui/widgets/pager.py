"""A document of any length. Only the rows in sight are drawn."""

import re
from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Offset, Size
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

from stillframe._core.evidence.base.text import escape_controls, one_line
from stillframe.tui import looks
from stillframe.tui.document import Document
from stillframe.tui.widgets.bar import as_strip
from stillframe.tui.wrapping import Rows

Highlight = tuple[re.Pattern[str], str]

_AT_A_TIME = 1000
_GUTTER = 1
_WORD = re.compile(r"[\w@%+-]+(?:[.'][\w@%+-]+)*")
_LONGEST_MATCH = 200


class Pager(ScrollView, can_focus=True, inherit_bindings=False):
    DEFAULT_CSS = """
    Pager { overflow: hidden auto; scrollbar-size-vertical: 1; scrollbar-gutter: stable; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("J,shift+down", "scroll_down", show=False),
        Binding("K,shift+up", "scroll_up", show=False),
        Binding("pagedown,space", "page_down", show=False),
        Binding("pageup,b", "page_up", show=False),
        Binding("home", "scroll_home", show=False),
        Binding("end", "last_row", show=False),
    ]

    document = Document()
    highlights: Sequence[Highlight] = ()
    _rows = Rows("", 0)
    _wanted: int | None = None
    """An offset to keep in sight through changes of size, until the reader scrolls."""
    _placed = 0
    _is_centred = _is_wrapping = False

    def show(self, document: Document, title: str = "", detail: str = "") -> None:
        self.document, self._wanted = document, document.opens_at
        self._is_centred = document.opens_at == document.chosen
        if title:
            more = f"  {escape_controls(one_line(detail, 200))}" if detail else ""
            self.border_title = Content.assemble(" ", (title, "bold"), more, " ")
        self._wrap()

    def reveal(self, pattern: re.Pattern[str], *, further: bool = False) -> bool:
        """Bring a match into sight, if there is one: the first, or the first further down."""
        last = min(self.scroll_offset.y + self.size.height, len(self._rows)) - 1
        start = self._rows[last][1] if further and last >= 0 else 0
        if found := pattern.search(self.document.text, start):
            self._wanted, self._is_centred = found.start(), True
            self._place()
        return bool(found)

    def on_resize(self) -> None:
        if self._rows.width == self._room:
            self._place()
            return
        if self._wanted is None and self.scroll_offset.y < len(self._rows):
            self._wanted, self._is_centred = self._rows[self.scroll_offset.y][0], False
        self._wrap()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if round(new_value) not in (self._placed, self.max_scroll_y):
            self._wanted = None

    def action_last_row(self) -> None:
        self._wanted = self.document.size
        self._place()

    @property
    def _room(self) -> int:
        return self.size.width - _GUTTER - 1

    def _wrap(self) -> None:
        self._rows = Rows(self.document.text if self.size.width else "", self._room)
        self._rows.extend(self.app.size.height)
        self._place()
        self.refresh()
        if not (self._rows.is_whole or self._is_wrapping):
            self._is_wrapping = True
            self.call_after_refresh(self._wrap_more)

    def _wrap_more(self) -> None:
        self._rows.extend(_AT_A_TIME)
        self._is_wrapping = not self._rows.is_whole
        self.virtual_size = Size(0, len(self._rows))
        if self._is_wrapping:
            self.set_timer(0.002, self._wrap_more)

    def _place(self) -> None:
        wanted = self._wanted
        if wanted is None:
            return
        row, height = self._rows.row_of(wanted), self.size.height
        self._rows.extend(row + height - len(self._rows))
        self.virtual_size = Size(0, len(self._rows))
        top = row if not self._is_centred else 0 if row < height - 1 else row - height // 2
        self._placed = max(0, min(top, len(self._rows) - height))
        self.scroll_target_y = self.scroll_y = self.vertical_scrollbar.position = self._placed

    def render_line(self, y: int) -> Strip:
        row = self.scroll_offset.y + y
        if row >= len(self._rows):
            return as_strip(Text(), self, self.size.width)
        start, end, indent = self._rows[row]
        text, chosen = self._rows.text, self.document.chosen
        line = Text(text[start:end].replace("\t", " "), end="")
        spans = list(self.document.styles(start, end))
        for pattern, style in self.highlights:
            near = pattern.finditer(text, max(0, start - _LONGEST_MATCH), end + _LONGEST_MATCH)
            spans += [(*match.span(), style) for match in near]
        if self.text_selection:
            spans.append((*self._selected(self.text_selection), f"not bold {looks.SELECTED}"))
        for first, last, style in spans:
            if first < end and last > start:
                line.stylize(style, max(0, first - start), last - start)
        pointer = "▶" if chosen is not None and start <= chosen < end else " "
        line = Text.assemble((pointer, looks.GOOD), " " * indent, line, end="")
        return as_strip(line, self, self.size.width).apply_offsets(0, row)

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        return self._rows.text[slice(*self._selected(selection))], "\n"

    def selection_updated(self, selection: Selection | None) -> None:
        self.refresh()

    def on_click(self, event: events.Click) -> None:
        """A double click selects a word, where Textual would select the whole document."""
        if event.chain < 2:
            return
        event.prevent_default().stop()
        _, place = self.screen.get_widget_and_offset_at(*event.screen_offset)
        if place is None:
            return
        at, text = self._offset(place), self._rows.text
        for word in _WORD.finditer(text, max(0, at - _LONGEST_MATCH), at + _LONGEST_MATCH):
            if word.start() <= at < word.end():
                self.screen.selections = {self: Selection(*map(self._position, word.span()))}

    def _selected(self, selection: Selection) -> tuple[int, int]:
        start, end = selection
        return (
            0 if start is None else self._offset(start),
            len(self._rows.text) if end is None else self._offset(end),
        )

    def _offset(self, position: Offset) -> int:
        if position.y >= len(self._rows):
            return len(self._rows.text)
        start, end, indent = self._rows[position.y]
        return min(end, start + max(0, position.x - _GUTTER - indent))

    def _position(self, offset: int) -> Offset:
        row = self._rows.row_of(offset)
        start, _, indent = self._rows[row]
        return Offset(offset - start + _GUTTER + indent, row)


class LonePager(Pager):
    """One that has the screen to itself, and so the arrows too."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j,down", "scroll_down", show=False),
        Binding("k,up", "scroll_up", show=False),
    ]
