"""A question on the last line, as in a pager."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import ModalScreen
from textual.widgets import Input, Label


class Ask(ModalScreen[str | None]):
    """Gives the answer, or None after Escape. `typed` hears of each change."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", show=False)]

    def __init__(
        self, question: str, value: str = "", typed: Callable[[str], None] = lambda _: None
    ) -> None:
        super().__init__()
        self._question, self._value, self._typed = question, value, typed

    def compose(self) -> ComposeResult:
        yield Horizontal(Label(self._question), Input(self._value, compact=True))

    def on_input_changed(self, changed: Input.Changed) -> None:
        self._typed(changed.value)

    def on_input_submitted(self, submitted: Input.Submitted) -> None:
        self.dismiss(submitted.value)
