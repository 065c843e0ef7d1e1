"""Declares key bindings, and lists them for the help screen and the command palette."""

from collections.abc import Iterator
from typing import Any

from textual.binding import Binding
from textual.screen import Screen


def bind(
    keys: str, action: str, help_text: str, footer: str = "", key_display: str | None = None
) -> Binding:
    """Make a binding that the help and the palette list. With a `footer` label, so does that."""
    return Binding(
        keys,
        action,
        description=footer,
        show=bool(footer),
        key_display=key_display,
        tooltip=help_text,
        id=action,
    )


def list_bindings(screen: Screen[Any]) -> Iterator[tuple[str, Binding]]:
    """Yield each enabled binding that has help text, with the name of its first key."""
    by_keys = {}
    for owner in [*reversed(type(screen).__mro__), type(screen.app)]:
        for binding in vars(owner).get("BINDINGS", ()):
            # Textual's own bindings have no id.
            if isinstance(binding, Binding) and binding.tooltip and binding.id:
                by_keys[binding.key] = binding
    escape_last = sorted(by_keys.values(), key=lambda binding: binding.key == "escape")
    for binding in escape_last:
        if screen.check_action(binding.action, ()):
            first_key = binding.key.partition(",")[0]
            yield "esc" if first_key == "escape" else first_key, binding
