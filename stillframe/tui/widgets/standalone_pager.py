"""A pager for screens on which j, k and the arrow keys are free to scroll it."""

from typing import ClassVar

from textual.binding import Binding, BindingType

from stillframe.tui.widgets.pager import Pager


class StandalonePager(Pager):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j,down", "scroll_down", show=False),
        Binding("k,up", "scroll_up", show=False),
    ]
