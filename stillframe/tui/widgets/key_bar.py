"""The footer, which lists a screen's main keys. Unlike Textual's, it cuts none of them off."""

from collections.abc import Sequence

from textual import events
from textual.binding import Binding
from textual.strip import Strip
from textual.widget import Widget

from stillframe.tui import styles
from stillframe.tui.widgets.text_bar import join_parts, to_strip


class KeyBar(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "KeyBar { height: 1; }"

    def __init__(self, optional_labels: Sequence[str]) -> None:
        """Where there is no room for all keys, those with these labels go, from the first on."""
        super().__init__()
        self._optional_labels = optional_labels

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render_line(self, y: int) -> Strip:
        line = join_parts()
        for key, binding in self._fit_keys():
            line += join_parts(
                (f" {key} ", f"{styles.STRONG} {styles.LABEL}"), f"{binding.description} "
            )
        return to_strip(line, self)

    def on_click(self, event: events.Click) -> None:
        right = 0
        for key, binding in self._fit_keys():
            right += _measure(key, binding)
            if event.x < right:
                self.app.simulate_key(binding.key)
                return

    def _fit_keys(self) -> list[tuple[str, Binding]]:
        by_action: dict[str, Binding] = {}
        for _, binding, _, _ in self.screen.active_bindings.values():
            if binding.show:
                by_action.setdefault(binding.action, binding)
        keys = [(self.app.get_key_display(binding), binding) for binding in by_action.values()]
        for label in self._optional_labels:
            if sum(_measure(*key) for key in keys) > self.size.width + 1:
                keys = [key for key in keys if key[1].description != label]
        return keys


def _measure(key: str, binding: Binding) -> int:
    return len(f" {key} {binding.description} ")
