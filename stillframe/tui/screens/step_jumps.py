"""Searching a run, and jumping to its matches, failures, findings and divergences."""

from collections.abc import Callable, Sequence
from functools import partial

from stillframe._core.evidence.run import Run
from stillframe._core.evidence.search import Match
from stillframe._core.evidence.store import Store
from stillframe.tui import markers
from stillframe.tui.background import BackgroundJob
from stillframe.tui.comparison import find_retests
from stillframe.tui.markers import MarkerKind, MarkerTexts, StepMarker, StepMarkers
from stillframe.tui.progress_run import ProgressRun
from stillframe.tui.screens.base import BaseScreen
from stillframe.tui.step_cursor import StepCursor
from stillframe.tui.step_search import StepSearch

READ_JOB = "Reading"
_JOBS: dict[MarkerKind, str] = {
    "match": "Searching",
    "failure": READ_JOB,
    "finding": "Auditing",
    "divergence": "Comparing",
}
_NO_MARKER_MESSAGES: dict[MarkerKind, str] = {
    "match": "There is no match. / searches.",
    "failure": "No step has an error, a failed check or damage.",
    "finding": "The audit found nothing at any step.",
    "divergence": "There is no divergence. c compares this run with another.",
}


class StepJumps:
    """The steps screen owns one of these. It finds the markers, in that screen's jobs."""

    def __init__(
        self,
        screen: BaseScreen,
        store: Store,
        cursor: StepCursor,
        *,
        on_markers: Callable[[bool], None],
        on_jump: Callable[[MarkerKind, StepMarker], None],
        start_reading: Callable[[], None],
    ) -> None:
        """`on_markers` is told whether the current step has to be drawn again too."""
        self._screen = screen
        self._store = store
        self._cursor = cursor
        self._on_markers = on_markers
        self._on_jump = on_jump
        self._start_reading = start_reading
        self._is_reading_postponed = False
        self.search = StepSearch()
        self.markers = StepMarkers()
        self.compared_runs: Sequence[Run] = ()
        """Until the user picks some, divergences are those from the run's retests."""

    def jump(self, kind: MarkerKind, direction: int) -> None:
        if kind in ("finding", "divergence") and kind not in self.markers:
            self.find_markers(kind, then_jump=True)
        else:
            self._jump_from(self._cursor.number, kind, direction)

    def compare_with(self, others: Sequence[Run]) -> None:
        self.compared_runs = others
        self._screen.cancel_job(_JOBS["divergence"])
        self.markers.pop("divergence", None)

    def find_markers(self, kind: MarkerKind, *, then_jump: bool = False) -> None:
        """Look for findings or for divergences, in the background."""
        run = self._cursor.steps.run

        def find(job: BackgroundJob) -> MarkerTexts:
            job.checkpoint()
            if kind == "finding":
                return markers.mark_findings(markers.find_findings(run, job.checkpoint))
            others = self.compared_runs or find_retests(self._store, run)
            return markers.mark_divergences(ProgressRun(run, job.checkpoint), others)

        def show(found: MarkerTexts) -> None:
            self.markers[kind] = found
            self._on_markers(not then_jump and self._cursor.number in found)
            if then_jump:
                self.jump(kind, 1)

        self._screen.start_job(_JOBS[kind], find, show)

    def start_search(self, query: str | None) -> None:
        """An empty query ends the search. None, from a cancelled dialog, leaves it as it is."""
        if query is None:
            return
        self._screen.cancel_job(_JOBS["match"])
        self.search = StepSearch(query)
        self.markers["match"] = self.search.matches  # The search fills this in as it goes.
        self._on_markers(True)
        if query:
            scan = partial(self.search.scan, run=self._cursor.steps.run, on_match=self._add_match)
            self._postpone_reading()
            self._screen.start_job(_JOBS["match"], scan, self._finish_search, self._resume_reading)
        else:
            self._resume_reading()

    def _postpone_reading(self) -> None:
        """Two readers would each hold the whole history, and an indexed run can do without this."""
        if self._cursor.steps.was_stored and self._screen.is_busy(READ_JOB):
            self._screen.cancel_job(READ_JOB)
            self._is_reading_postponed = True

    def _resume_reading(self) -> None:
        if self._is_reading_postponed:
            self._is_reading_postponed = False
            self._start_reading()

    def _add_match(self, match: Match) -> None:
        if self.search.add_match(match, self._cursor.number):
            self._jump_from(self._cursor.number - 1, "match", 1)

    def _finish_search(self, _: None) -> None:
        self._resume_reading()
        self._on_markers(False)
        search = self.search
        if not search.matches:
            self._screen.show_status(f"{search.query!r} is nowhere in this run.")
        elif not search.has_match_ahead or self._cursor.number in search.matches:
            # Wrap round to the first match, or stay on this one and show the final count.
            self._jump_from(self._cursor.number - 1, "match", 1)

    def _jump_from(self, step: int, kind: MarkerKind, direction: int) -> None:
        if marker := self.markers.find_next(kind, step, direction):
            self._on_jump(kind, marker)
        elif self._screen.is_busy(_JOBS[kind]) or (
            kind == "failure" and self._is_reading_postponed
        ):
            self._screen.show_status("There is none so far.")
        else:
            self._screen.show_status(_NO_MARKER_MESSAGES[kind])
