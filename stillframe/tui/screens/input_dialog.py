"""A dialog that asks for one line of text at the bottom of the screen, as `less` does."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import ModalScreen
from textual.widgets import Input, Label


class InputDialog(ModalScreen[str | None]):
    """Its result is the text that was entered, or None after Escape."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", show=False)]

    def __init__(
        self, label: str, value: str = "", on_change: Callable[[str], None] | None = None
    ) -> None:
        super().__init__()
        self._label = label
        self._initial_value = value
        self._change_callback = on_change

    def compose(self) -> ComposeResult:
        yield Horizontal(Label(self._label), Input(self._initial_value, compact=True))

    def on_input_changed(self, event: Input.Changed) -> None:
        if self._change_callback:
            self._change_callback(event.value)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)
