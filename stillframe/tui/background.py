"""Long work beside the screen: it has progress, can be stopped, and gives way to the keys."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from textual.message_pump import MessagePump
from textual.widget import Widget

from stillframe._core.evidence.base.errors import StillframeError

T = TypeVar("T")

_TELL_EVERY = 0.2
_LONGEST_HOLD, _AFTER_DRAWING = 1.0, 0.1
_held_until = 0.0


class Stopped(BaseException):
    """Not an Exception, so that no reader takes it for a fault in the run."""


def give_way(node: MessagePump) -> None:
    """Hold all work until the screen is drawn, since Python runs one thread at a time."""
    _hold(_LONGEST_HOLD)
    node.call_after_refresh(_hold, _AFTER_DRAWING)


def _hold(seconds: float) -> None:
    global _held_until
    _held_until = time.monotonic() + seconds


class Job:
    """The work's side. Its methods are called from the work's own thread."""

    def __init__(self, told: Callable[[str], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._told = told
        self._told_at = time.monotonic()
        self.stopped = threading.Event()

    def tell(self, progress: str = "", is_awaited: Callable[[], bool] = lambda: False) -> None:
        """This is also where the work gives way, unless the screen is waiting for it."""
        self.rest(0)
        while time.monotonic() < _held_until and not is_awaited():
            self.rest(0.02)
        if time.monotonic() > self._told_at + _TELL_EVERY:
            self._told_at = time.monotonic()
            self.report(progress)

    def report(self, progress: str) -> None:
        """As `tell`, but it never waits and never stops the work."""
        self.send(self._told, progress)

    def rest(self, seconds: float) -> None:
        if self.stopped.wait(seconds) if seconds > 0 else self.stopped.is_set():
            raise Stopped

    def send(self, function: Callable[..., object], *arguments: Any) -> None:
        """Call a function on the screen's thread, unless the work was stopped."""
        with suppress(RuntimeError):  # The viewer has closed.
            self._loop.call_soon_threadsafe(lambda: self.stopped.is_set() or function(*arguments))


def in_background(
    owner: Widget,
    name: str,
    work: Callable[[Job], T],
    done: Callable[[T], object],
    *,
    told: Callable[[str], None] = lambda _: None,
    failed: Callable[[str], None],
) -> None:
    """Start work, and stop the owner's earlier work of this name. It ends with its owner."""

    async def supervise() -> None:
        job, ended = Job(told), asyncio.Future[T]()

        def run() -> None:
            try:
                job.send(ended.set_result, work(job))
            except Stopped:
                pass
            except Exception as error:
                job.send(ended.set_exception, error)

        # Not Textual's own threads: quitting would wait for those.
        threading.Thread(target=run, daemon=True).start()
        try:
            result = await asyncio.shield(ended)
        except (StillframeError, OSError) as error:
            failed(str(error))
        except Exception as error:  # The other steps can still be read, and the choices saved.
            failed(f"{name} failed, by a fault in stillframe: {error!r}")
        else:
            done(result)
        finally:
            job.stopped.set()

    owner.run_worker(supervise, name, group=name, exclusive=True)  # type: ignore[arg-type]
