"""Background jobs: threads that report progress, can be cancelled, and pause for key presses."""

import asyncio
import contextvars
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from textual.app import App
from textual.message_pump import MessagePump
from textual.widget import Widget

from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.base.text import escape_controls

T = TypeVar("T")

_PROGRESS_INTERVAL_SECONDS = 0.2
_MAX_PAUSE_SECONDS = 1.0
_PAUSE_AFTER_DRAW_SECONDS = 0.1
_paused_until = 0.0


class JobCancelled(BaseException):
    """Not an Exception, so that code which reads a run cannot mistake it for damage."""


def pause_jobs_until_drawn(node: MessagePump) -> None:
    """Pause every job until the screen is redrawn, since they compete with it for the GIL."""
    _pause_jobs(_MAX_PAUSE_SECONDS)
    node.call_after_refresh(_pause_jobs, _PAUSE_AFTER_DRAW_SECONDS)


def _pause_jobs(seconds: float) -> None:
    global _paused_until
    _paused_until = time.monotonic() + seconds


class BackgroundJob:
    """The handle that a background function is given, to be used from its own thread."""

    def __init__(self, on_progress: Callable[[str], None] | None) -> None:
        self._loop = asyncio.get_running_loop()
        self._context = contextvars.copy_context()  # Textual's timers find the app through it.
        self._on_progress = on_progress
        self._reported_at = time.monotonic()
        self._cancelled = threading.Event()

    def checkpoint(self, progress: str = "", is_urgent: Callable[[], bool] | None = None) -> None:
        """Stop if cancelled, wait while jobs are paused, and report progress now and then.

        The job does not pause while `is_urgent` says that the screen is waiting for it.
        """
        if self._cancelled.is_set():
            raise JobCancelled
        while time.monotonic() < _paused_until and not (is_urgent and is_urgent()):
            self.sleep(0.02)
        if time.monotonic() > self._reported_at + _PROGRESS_INTERVAL_SECONDS:
            self._reported_at = time.monotonic()
            self.report_progress(progress)

    def report_progress(self, progress: str) -> None:
        """Report at once. Unlike `checkpoint`, this never waits and never stops the job."""
        if self._on_progress:
            self.call_on_ui_thread(self._on_progress, progress)

    def sleep(self, seconds: float) -> None:
        """Wait, but raise JobCancelled as soon as the job is cancelled."""
        if self._cancelled.wait(seconds):
            raise JobCancelled

    def call_on_ui_thread(self, function: Callable[..., object], *arguments: Any) -> None:
        """Schedule a call. It is dropped if the job has been cancelled by then."""

        def call() -> None:
            if not self._cancelled.is_set():
                function(*arguments)

        with suppress(RuntimeError):  # The viewer has closed, and its event loop with it.
            self._loop.call_soon_threadsafe(call, context=self._context)

    def cancel(self) -> None:
        self._cancelled.set()


def run_in_background(
    owner: Widget,
    name: str,
    work: Callable[[BackgroundJob], T],
    *,
    on_done: Callable[[T], object],
    on_error: Callable[[str], None],
    on_progress: Callable[[str], None] | None = None,
) -> None:
    """Run `work` in a thread, and the callbacks on the UI thread.

    This cancels the owner's earlier job of the same name. A job is also cancelled with its owner.
    """

    async def supervise() -> None:
        job = BackgroundJob(on_progress)
        future = asyncio.Future[T]()

        def run() -> None:
            try:
                job.call_on_ui_thread(future.set_result, work(job))
            except JobCancelled:
                pass
            except Exception as error:
                logger.debug("The viewer's job %r failed", name, exc_info=True)
                job.call_on_ui_thread(future.set_exception, error)

        # Not one of Textual's thread workers: quitting would wait for those.
        threading.Thread(target=run, daemon=True).start()
        try:
            result = await asyncio.shield(future)
        except (StillframeError, OSError) as error:
            on_error(str(error))
        except Exception as error:  # The other steps can still be read, and the choices saved.
            on_error(f"{name} failed, by a fault in stillframe: {error!r}")
        else:
            on_done(result)
        finally:
            job.cancel()

    owner.run_worker(supervise, name, group=name, exclusive=True)  # type: ignore[arg-type]


def notify_error(app: App[Any], message: str) -> None:
    """Show an error in a toast. It may quote a recording, so it is never read as markup."""
    app.notify(escape_controls(message), severity="error", timeout=10, markup=False)
