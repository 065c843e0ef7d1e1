"""The base of every full screen: a title bar, a status line, a footer and background jobs."""

import time
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, TypeVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.screen import Screen

from stillframe._core.evidence.base.text import escape_controls
from stillframe._core.evidence.run import Run
from stillframe.tui import styles
from stillframe.tui.background import BackgroundJob, notify_error, run_in_background
from stillframe.tui.bindings import bind
from stillframe.tui.styles import TextPart
from stillframe.tui.widgets.key_bar import KeyBar
from stillframe.tui.widgets.text_bar import TextBar

T = TypeVar("T")

StepsScreenFactory = Callable[[Run, int], Screen[Any]]
"""Makes the screen that shows a run, opened at the step with this number."""


class _JobProgress(NamedTuple):
    text: str
    started_at: float


class BaseScreen(Screen[Any]):
    """Textual calls the handlers of every base class too, so `on_mount` needs no `super()`."""

    BINDINGS: ClassVar[list[BindingType]] = [bind("escape", "back", "Go back", "Back")]
    OPTIONAL_KEYS: ClassVar[tuple[str, ...]] = ()
    """The labels that a narrow footer leaves out, from the first on."""

    def __init__(self) -> None:
        super().__init__()
        self.title_bar = TextBar(id="title")
        self._status_bar = TextBar(id="status")
        self._status: tuple[TextPart, ...] = ()
        self._jobs: dict[str, _JobProgress] = {}

    def compose(self) -> ComposeResult:
        yield self.title_bar
        yield from self.compose_body()
        yield self._status_bar
        yield KeyBar(self.OPTIONAL_KEYS)

    @abstractmethod
    def compose_body(self) -> ComposeResult:
        """Yield the widgets between the title bar and the status line."""

    def on_mount(self) -> None:
        self.set_interval(1, self._update_elapsed_time)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        # Under the first screen there is only Textual's blank default one.
        is_first_screen = self.app.screen_stack[1:2] == [self]
        return not (action == "back" and is_first_screen)

    def action_back(self) -> None:
        self.dismiss()

    def show_status(self, *parts: TextPart) -> None:
        """Replace the message on the status line. With no parts, clear it."""
        self._status = parts
        self._draw_status()

    @property
    def has_status(self) -> bool:
        return any(self._status)

    def show_long_status(self, message: str) -> None:
        """Show a message on the status line, and also in a toast if it would be cut there."""
        if len(message) + 2 > self.size.width:
            self.app.notify(escape_controls(message), timeout=10, markup=False)
        self.show_status(message)

    def show_error(self, message: str) -> None:
        """Show an error on the status line, and also in a toast if it would be cut there."""
        if len(message) + 2 > self.size.width:
            notify_error(self.app, message)
        self.show_status((message, styles.BAD))

    def start_job(
        self,
        name: str,
        work: Callable[[BackgroundJob], T],
        on_done: Callable[[T], object] | None = None,
        on_failed: Callable[[], object] | None = None,
    ) -> None:
        """Run `work` in the background, in place of any job with the same name.

        The status line shows the name, such as "Searching", with the job's progress.
        """
        started_at = time.monotonic()

        def show_progress(progress: str) -> None:
            self._jobs[name] = _JobProgress(f"{name}: {progress}" if progress else name, started_at)
            self._draw_status()

        def finish(result: T) -> None:
            self.hide_progress(name)
            if on_done:
                on_done(result)

        def fail(message: str) -> None:
            self.hide_progress(name)
            self.show_error(message)
            if on_failed:
                on_failed()

        self._jobs[name] = _JobProgress(name, started_at)
        run_in_background(
            self, name, work, on_done=finish, on_error=fail, on_progress=show_progress
        )

    def cancel_job(self, name: str) -> None:
        self.workers.cancel_group(self, name)
        self.hide_progress(name)

    def hide_progress(self, name: str) -> None:
        """Take a job off the status line, until it next reports progress."""
        self._jobs.pop(name, None)
        self._draw_status()

    def is_busy(self, name: str | None = None) -> bool:
        """Whether the job with this name, or else any job, is in progress."""
        return name in self._jobs if name else bool(self._jobs)

    def _update_elapsed_time(self) -> None:
        if self._jobs:
            self._draw_status()

    def _draw_status(self) -> None:
        progress = ""
        if self._jobs:
            newest = next(reversed(self._jobs.values()))
            seconds = time.monotonic() - newest.started_at
            progress = f"{newest.text}… {seconds:.0f} s" if seconds >= 2 else f"{newest.text}…"
        self._status_bar.show(*self._status, right=[(progress, styles.LABEL)])
