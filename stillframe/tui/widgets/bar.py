"""One line of text, with a part at each end."""

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from stillframe._core.evidence.base.text import escape_controls

Part = str | tuple[str, str]
"""Text, or text and its style."""

_PLAIN = Style()


def joined(*parts: Part) -> Text:
    text = Text(no_wrap=True, end="")
    for part in parts:
        words, style = (part, "") if isinstance(part, str) else part
        text.append(escape_controls(words[:1000]).replace("\n", " ").replace("\t", " "), style)
    return text


def as_strip(text: Text, widget: Widget, width: int) -> Strip:
    """A row as Textual draws it. It takes no style from the widget, which is slow to work out."""
    segments = (Segment(s.text, s.style or _PLAIN) for s in text.render(widget.app.console))
    return Strip(segments).adjust_cell_length(width, _PLAIN)


class Bar(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Bar { height: 1; padding: 0 1; }"

    _left = _right = Text()

    def show(self, *left: Part, right: tuple[Part, ...] = ()) -> None:
        self._left, self._right = joined(*left), joined(*right)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        line, gap = self._left.copy(), Text(" " if self._right else "")
        room = max(1, self.size.width - self._right.cell_len - len(gap))
        line.truncate(room, overflow="ellipsis", pad=True)
        return as_strip(line + gap + self._right, self, self.size.width)
