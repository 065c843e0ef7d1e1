"""The screen that lists the runs of the store, a series, a bundle or a file."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import ClassVar

from textual.binding import BindingType

from stillframe._core.evidence.analysis.series import series_figures
from stillframe._core.evidence.audit.results import Finding
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.run import Run
from stillframe.tui import styles
from stillframe.tui.background import BackgroundJob
from stillframe.tui.bindings import bind
from stillframe.tui.progress_run import ProgressRun
from stillframe.tui.publish_state import PublishState, SliceBound
from stillframe.tui.screens.findings import FindingsScreen
from stillframe.tui.screens.pick_run import PickRunScreen
from stillframe.tui.screens.publish_actions import PUBLISH_BINDINGS, PublishActions
from stillframe.tui.screens.redact import RedactScreen
from stillframe.tui.screens.review import ReviewScreen
from stillframe.tui.screens.run_table import RunTableScreen
from stillframe.tui.screens.steps import StepsScreen
from stillframe.tui.series_summary import SeriesTotals, summarize_series
from stillframe.tui.styles import TextPart
from stillframe.tui.workspace import Workspace, why_not_publishable


class RunsScreen(RunTableScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("o", "open", "Open this run (also Enter)", "Open", "⏎"),
        bind("a", "audit", "List what the audit finds in these runs", "Audit"),
        bind(
            "i",
            "toggle_summary",
            "Show the summary of this run's series, or the run again",
            "Summary",
        ),
        bind("c", "compare", "Compare this run with another, or with its retests", "Compare"),
        bind("r", "redact", "Go through the secrets that were found", "Redact"),
        bind("R", "review", "List what is still shown and might matter"),
        bind(
            "[",
            "slice('first')",
            "Begin a series' slice at this run, or unset that",
            "Slice",
            "[ ]",
        ),
        bind("]", "slice('last')", "End a series' slice at this run, or unset that"),
        *PUBLISH_BINDINGS,
    ]
    OPTIONAL_KEYS = ("Redact", "Summary", "Compare", "Open", "Publish")

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.target.name)
        self._workspace = workspace
        self._publish_actions = PublishActions(
            self, workspace, self._request_publish_state, self.draw_runs
        )
        self._shows_series = False
        self._series_runs: Sequence[Run] = ()
        """The runs of the series that the lower pane last showed."""
        self._series_totals: SeriesTotals | None = None

    def find_runs(self) -> Iterable[Run]:
        return self._workspace.target.runs or self._workspace.list_stored_runs()

    def on_screen_resume(self) -> None:
        if self.all_runs:
            self.draw_runs()

    def get_badges(self) -> list[TextPart]:
        run = self.current_run
        if isinstance(run, BundleRun):
            return [self._workspace.verifier.request_badge(run.bundle, self.app)]
        if run and self._workspace.target.is_series:
            state = self._workspace.find_publish_state(run)
            if state and state.describe_slice():
                return [(f"[{state.describe_slice()}]", styles.NOTICE)]
        return []

    def get_name_style(self, run: Run) -> str:
        state = self._workspace.find_publish_state(run)
        is_outside = state and not state.policy.has_run(run.header.position or 1)
        return styles.OUTSIDE_SLICE if is_outside else ""

    def action_toggle_summary(self) -> None:
        self._shows_series = not self._shows_series
        self.refresh_detail()

    def show_detail(self, index: int) -> None:
        """Show the run's own details, or else the summary of its series."""
        series = self.filtered_runs[index].header.series
        runs = self._find_series_runs(series) if self._shows_series else []
        if len(runs) < 2:
            super().show_detail(index)
            return
        if runs != self._series_runs:
            self._series_runs = list(runs)
            self._series_totals = None
            self.start_job("Summing up", self._compute_totals, self._show_totals)
        document = summarize_series(runs, self._series_totals, self.size.width)
        self.detail.show(document, "Series", series or "")

    def _find_series_runs(self, series: str | None) -> list[Run]:
        if self._workspace.target.is_series:
            return self.all_runs
        runs = [run for run in self.all_runs if series and run.header.series == series]
        return sorted(runs, key=lambda run: run.header.position or 0)

    def _compute_totals(self, job: BackgroundJob) -> SeriesTotals:
        def with_progress(run: Run) -> Run:
            return ProgressRun(run, lambda _: job.checkpoint(run.header.label))

        return series_figures(map(with_progress, self._series_runs))

    def _show_totals(self, totals: SeriesTotals) -> None:
        self._series_totals = totals
        self.refresh_detail()

    def on_virtual_table_row_selected(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        if self.current_run:
            self.app.push_screen(StepsScreen(self._workspace, self.current_run))

    def action_audit(self) -> None:
        def make_steps_screen(run: Run, step: int, findings: list[Finding]) -> StepsScreen:
            return StepsScreen(self._workspace, run, step, findings=findings)

        if self.filtered_runs:
            self.app.push_screen(FindingsScreen(self.filtered_runs, make_steps_screen))

    def action_compare(self) -> None:
        run = self.current_run
        if run is None:
            return

        def open_comparison(others: Sequence[Run] | None) -> None:
            if others:
                self.app.push_screen(StepsScreen(self._workspace, run, against=others))

        self.app.push_screen(PickRunScreen(self._workspace, run), open_comparison)

    def _request_publish_state(self) -> PublishState | None:
        """Return the choices for the current run, or tell the user why it cannot be published."""
        run = self.current_run
        if run is None:
            return None
        if reason := why_not_publishable(run):
            self.show_error(reason)
            return None
        return self._workspace.ensure_publish_state(run)

    def action_slice(self, bound: SliceBound) -> None:
        if not self._workspace.target.is_series:
            self.show_status("Open a run to slice its steps. To slice by run, view one series.")
        elif self.current_run and (state := self._request_publish_state()):
            state.toggle_slice_bound("runs", bound, self.current_run.header.position or 1)
            self.draw_runs()

    def action_redact(self) -> None:
        if state := self._request_publish_state():
            make_steps_screen = partial(StepsScreen, self._workspace, is_raw=True)
            self.app.push_screen(RedactScreen(self._workspace, state, make_steps_screen))

    def action_review(self) -> None:
        if state := self._request_publish_state():
            make_steps_screen = partial(StepsScreen, self._workspace, is_raw=True)
            screen = ReviewScreen(self._workspace, state, make_steps_screen)
            self.app.push_screen(screen, lambda _: self.draw_runs())

    def action_hide(self) -> None:
        self._publish_actions.hide()

    def action_undo(self) -> None:
        self._publish_actions.undo()

    def action_publish(self) -> None:
        self._publish_actions.publish()
