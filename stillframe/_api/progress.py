"""Progress bars, with an estimate. They go to stderr, and only if that is a terminal."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


class ProgressBars:
    def __init__(self, is_wanted: bool) -> None:
        self._is_shown = is_wanted and sys.stderr.isatty()

    def track(self, items: Iterable[T], what: str, total: int | None = None) -> Iterable[T]:
        if not self._is_shown:
            return items
        from rich.console import Console
        from rich.progress import track

        return track(items, what, total, console=Console(stderr=True), transient=True)

    @contextmanager
    def track_answers(self) -> Iterator[Callable[[int, int | None], None]]:
        """Yield a callback that takes the number of answers so far, and the total if known."""
        if not self._is_shown:
            yield lambda done, total: None
            return
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = *Progress.get_default_columns(), MofNCompleteColumn()
        console = Console(stderr=True)
        # An answer can take a phone a minute, so the estimate looks far back.
        with Progress(*columns, console=console, transient=True, speed_estimate_period=600) as bar:
            task = bar.add_task("Asking", total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
