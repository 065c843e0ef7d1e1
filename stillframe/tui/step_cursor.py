"""The current step of a run that is still being read, and the job that reads it."""

import sys
import time
from collections.abc import Callable

from stillframe._core.evidence.step_index.summary import StepSummary
from stillframe.tui.background import BackgroundJob
from stillframe.tui.step_index import StepIndex

LAST_STEP = sys.maxsize
"""Beyond every step number. A cursor that is sent there follows a live run as it grows."""

_REDRAW_INTERVAL_SECONDS = 0.5
_POLL_INTERVAL_SECONDS = 0.25


class StepCursor:
    """A position in a `StepIndex`. It can be sent to a step that has not been read yet.

    It then stays where it is, and keeps that step's number in `pending`. Call `go_to` with that
    number again when more has been read.
    """

    def __init__(self, steps: StepIndex, start: int | None = None) -> None:
        self.steps = steps
        self.index: int | None = None
        """None until the cursor has reached a step."""
        self.pending: int | None = start or 0
        self.is_fully_read = steps.was_stored
        """Whether the last step is known. A live run may still grow."""

    @property
    def current(self) -> StepSummary | None:
        return None if self.index is None else self.steps.summaries[self.index]

    @property
    def number(self) -> int:
        """The number of the current step, or 0 if there is none."""
        return self.current.number if self.current else 0

    @property
    def is_following(self) -> bool:
        return self.pending == LAST_STEP

    def is_waiting(self) -> bool:
        """Whether the first reading of the run has yet to reach the pending step."""
        pending = self.pending  # Read it once, since the reader's thread calls this too.
        if self.is_fully_read or pending is None:
            return False
        summaries = self.steps.summaries
        return not summaries or summaries[-1].number < pending

    def select(self, index: int) -> None:
        self.index = index
        self.pending = None

    def move(self, by: int) -> None:
        """Move by a number of steps. Moves beyond what has been read add up in `pending`."""
        index = by - 1 if self.index is None else self.index + by
        if 0 <= index < len(self.steps.summaries):
            self.select(index)
        elif by > 0 and not self.is_fully_read:
            self.go_to(min(LAST_STEP, max(self.pending or 0, self.number) + by))

    def go_to(self, number: int) -> None:
        """Go to the step with this number. If there will be none, go to the nearest."""
        count = len(self.steps.summaries)
        index = self.steps.index_of(number)
        if index < count:
            self.select(index)
            return
        may_come = self.steps.may_grow or not self.is_fully_read
        self.pending = number if may_come else None
        if count and self.is_fully_read:
            self.index = count - 1

    def mark_fully_read(self) -> None:
        self.is_fully_read = True


def read_steps(
    job: BackgroundJob,
    cursor: StepCursor,
    on_more_read: Callable[[], None],
    on_all_read: Callable[[], None],
) -> None:
    """Fill the cursor's index. A live run is read again each time it grows, until it ends."""
    steps = cursor.steps
    while True:
        started_at = notified_at = time.monotonic()
        notified_revision = steps.revision
        for summary in steps.read():
            has_arrived = cursor.pending is not None and not cursor.is_waiting()
            is_overdue = (
                steps.revision != notified_revision
                and time.monotonic() > notified_at + _REDRAW_INTERVAL_SECONDS
            )
            if (has_arrived and not cursor.is_fully_read) or is_overdue:
                notified_at, notified_revision = time.monotonic(), steps.revision
                job.call_on_ui_thread(on_more_read)
            job.checkpoint(f"step {summary.number:,}", is_urgent=cursor.is_waiting)
        job.call_on_ui_thread(on_all_read)
        if not steps.is_live:
            return
        # A long run takes long to read again, and must not keep a core busy.
        job.sleep(2 * (time.monotonic() - started_at))
        while steps.is_live and not steps.has_changed():
            job.sleep(_POLL_INTERVAL_SECONDS)
        if not steps.is_live:
            return
