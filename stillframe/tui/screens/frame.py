"""What every full screen has: a title, a status line, a footer and work in the background."""

import time
from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, cast

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import Footer

from stillframe.tui import looks
from stillframe.tui.background import Job, in_background
from stillframe.tui.widgets.bar import Bar, Part

if TYPE_CHECKING:
    from stillframe.tui.app import Viewer

T = TypeVar("T")


def key(keys: str, action: str, words: str, footer: str = "", shown_as: str = "") -> Binding:
    """`words` go in the help and the palette. With a `footer`, the key is in the footer too."""
    display = shown_as or None
    return Binding(keys, action, footer, bool(footer), display, tooltip=words, id=action)


class Frame(Screen[Any]):
    BINDINGS: ClassVar[list[BindingType]] = [key("escape", "back", "Go back", "Back")]

    def __init__(self) -> None:
        super().__init__()
        self.head, self.status = Bar(id="head"), Bar(id="status")
        self._said: tuple[Part, ...] = ()
        self._busy: dict[str, tuple[str, float]] = {}

    @property
    def viewer(self) -> "Viewer":
        return cast("Viewer", self.app)

    def compose(self) -> ComposeResult:
        yield self.head
        yield from self.body()
        yield self.status
        yield Footer(show_command_palette=False)

    @abstractmethod
    def body(self) -> ComposeResult: ...

    def on_mount(self) -> None:
        self.set_interval(1, self._tick)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "back" or self.app.screen_stack[1:2] != [self]

    def action_back(self) -> None:
        self.dismiss()

    def say(self, *parts: Part) -> None:
        self._said = parts
        self._draw_status()

    def warn(self, words: str) -> None:
        """A message that may be too long for the status line."""
        if len(words) + 2 > self.size.width:
            self.viewer.tell(words)
        self.say((words, looks.BAD))

    def work(
        self,
        name: str,
        work: Callable[[Job], T],
        done: Callable[[T], object],
        failed: Callable[[str], None] | None = None,
    ) -> None:
        """`name` says what is being done, such as Searching. New work ends the old of its name."""
        began = time.monotonic()

        def told(progress: str) -> None:
            self._busy[name] = f"{name}: {progress}" if progress else name, began
            self._draw_status()

        def ending(then: Callable[[Any], object]) -> Callable[[Any], None]:
            def end(result: Any) -> None:
                self.rest(name)
                then(result)

            return end

        self._busy[name] = name, began
        in_background(self, name, work, ending(done), told=told, failed=ending(failed or self.warn))

    def rest(self, name: str) -> None:
        """Stop telling of this work."""
        self._busy.pop(name, None)
        self._draw_status()

    def stop(self, name: str) -> None:
        self.workers.cancel_group(self, name)
        self.rest(name)

    def is_busy(self, name: str | None = None) -> bool:
        return name in self._busy if name else bool(self._busy)

    def _tick(self) -> None:
        if self._busy:
            self._draw_status()

    def _draw_status(self) -> None:
        progress = ""
        for words, began in self._busy.values():
            seconds = time.monotonic() - began
            progress = f"{words}… {seconds:.0f} s" if seconds >= 2 else f"{words}…"
        self.status.show(*self._said, right=((progress, looks.LABEL),))
