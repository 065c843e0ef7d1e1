"""The base of the scrolling widgets, which draws all their visible rows in one go."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.scrollbar import ScrollBar
from textual.strip import Strip
from textual.widget import Widget

Row = tuple[Segment, ...]

_NO_STYLE = Style()


class _Border(NamedTuple):
    """Its rows above and below the content, and its two ends of each row between them."""

    top: list[Strip]
    bottom: list[Strip]
    left: Row
    right: Row


class RowView(ScrollView, inherit_bindings=False):
    """Textual looks up a widget's styles again for each row, which is most of the time of a frame.

    So it only draws the border here, and that only when it has changed.
    """

    DEFAULT_CSS = """
    RowView { overflow: hidden auto; scrollbar-size-vertical: 1; scrollbar-gutter: stable; }
    """

    _border: tuple[object, _Border] | None = None

    @abstractmethod
    def render_rows(self, rows: range) -> Sequence[Row]:
        """Return these rows, counted from the top of the view. They need not fill its width."""

    def on_mount(self) -> None:
        # Textual lets a widget choose no class for its scroll bar.
        bar = self.vertical_scrollbar
        bar.render_lines = partial(_render_scroll_bar, bar)  # type: ignore[method-assign]

    def set_row_count(self, count: int) -> None:
        """Textual would lay out the whole screen, though only the scroll bar changes."""
        size = Size(0, count)
        if self.show_vertical_scrollbar == (count > self.container_size.height):
            self.set_reactive(Widget.virtual_size, size)
            self.scroll_y = min(self.scroll_y, self.max_scroll_y)
            if self.show_vertical_scrollbar:
                self.vertical_scrollbar.window_virtual_size = count
        else:
            self.virtual_size = size

    def render_line(self, y: int) -> Strip:
        [row] = self.render_rows(range(y, y + 1))
        return _frame_row((), row, (), self.size.width)

    def render_lines(self, crop: Region) -> list[Strip]:
        width, height = self.size
        if not (width and height):
            return super().render_lines(crop)
        top, bottom, left, right = self._get_border()
        rows = [_frame_row(left, row, right, width) for row in self.render_rows(range(height))]
        return _crop([*top, *_apply_filters(self, rows), *bottom], crop)

    def _get_border(self) -> _Border:
        width, height = size = self.region.size
        key = size, self.styles.border, self.border_title
        if self._border is None or self._border[0] != key:
            gutter = self.styles.gutter
            *top, first = super().render_lines(Region(0, 0, width, gutter.top + 1))
            bottom = super().render_lines(Region(0, height - gutter.bottom, width, gutter.bottom))
            left, right = first.crop(0, gutter.left), first.crop(width - gutter.right, width)
            self._border = key, _Border(top, bottom, tuple(left), tuple(right))
        return self._border[1]


def _render_scroll_bar(bar: ScrollBar, crop: Region) -> list[Strip]:
    console, (width, height) = bar.app.console, bar.size
    segments = console.render(bar.render(), console.options.update_dimensions(width, height))
    rows = [_frame_row((), tuple(row), (), width) for row in Segment.split_lines(segments)]
    return _crop(_apply_filters(bar, rows), crop)


def _apply_filters(widget: Widget, strips: list[Strip]) -> list[Strip]:
    """One of them takes the colours out under NO_COLOR."""
    for line_filter in widget.get_line_filters():
        background = widget.background_colors[1]
        strips = [strip.apply_filter(line_filter, background) for strip in strips]
    return strips


def _crop(strips: list[Strip], crop: Region) -> list[Strip]:
    return [strip.crop(crop.x, crop.right) for strip in strips[crop.y : crop.bottom]]


@lru_cache(512)  # A strip keeps what it was turned into for the terminal.
def _frame_row(left: Row, row: Row, right: Row, width: int) -> Strip:
    return Strip([*left, *Segment.adjust_line_length(list(row), width, _NO_STYLE), *right])
