"""One line of text, with a part at each end."""

from rich.text import Text
from textual.widget import Widget

from evidence.text import visible

Part = str | tuple[str, str]
"""Text, or text and its style."""


def joined(*parts: Part) -> Text:
    text = Text(no_wrap=True, end="")
    for part in parts:
        words, style = (part, "") if isinstance(part, str) else part
        text.append(visible(words[:1000]).replace("\n", " ").replace("\t", " "), style)
    return text


class Bar(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Bar { height: 1; padding: 0 1; }"

    _left = _right = Text()

    def show(self, *left: Part, right: tuple[Part, ...] = ()) -> None:
        self._left, self._right = joined(*left), joined(*right)
        self.refresh()

    def render(self) -> Text:
        line, gap = self._left.copy(), Text(" " if self._right else "")
        room = max(1, self.size.width - self._right.cell_len - len(gap))
        line.truncate(room, overflow="ellipsis", pad=True)
        return line + gap + self._right
