"""A one-line bar with text at each end, and the conversion of styled text to a drawn row."""

from collections.abc import Sequence

from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from stillframe._core.evidence.base.text import escape_controls
from stillframe.tui.styles import TextPart

_NO_STYLE = Style()
_MAX_PART_LENGTH = 1000


def join_parts(*parts: TextPart) -> Text:
    """Join parts into one line, with their control characters escaped."""
    line = Text(no_wrap=True, end="")
    for part in parts:
        text, style = (part, "") if isinstance(part, str) else part
        escaped = escape_controls(text[:_MAX_PART_LENGTH])
        line.append(escaped.replace("\n", " ").replace("\t", " "), style)
    return line


def to_segments(line: Text, console: Console) -> tuple[Segment, ...]:
    return tuple(Segment(it.text, it.style or _NO_STYLE) for it in line.render(console))


def to_strip(line: Text, widget: Widget) -> Strip:
    """Render a row as wide as the widget. It skips the widget's style, which is slow to compute."""
    strip = Strip(to_segments(line, widget.app.console))
    return strip.adjust_cell_length(widget.size.width, _NO_STYLE)


class TextBar(Widget):
    """Where both ends do not fit, the left one is cut."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "TextBar { height: 1; padding: 0 1; }"

    def __init__(self, *left: TextPart, id: str | None = None) -> None:
        super().__init__(id=id)
        self._left = join_parts(*left)
        self._right = Text()

    def show(self, *left: TextPart, right: Sequence[TextPart] = ()) -> None:
        ends = join_parts(*left), join_parts(*right)
        if ends != (self._left, self._right):
            self._left, self._right = ends
            self.refresh()

    def render_line(self, y: int) -> Strip:
        gap = Text(" " if self._right else "")
        left = self._left.copy()
        left_width = max(1, self.size.width - self._right.cell_len - len(gap))
        left.truncate(left_width, overflow="ellipsis", pad=True)
        return to_strip(left + gap + self._right, self)
